/* Turns the bytes of one log into blocks. It does no I/O: the caller feeds it. */
#pragma once

#include "base/array.h"
#include "log/records.h"

/*
 * What one block adds. Objects, threads, frames, nodes and attributes are numbered in order of
 * arrival within a segment: from 0, nodes from LOG_FIRST_NODE. Every id has been checked against
 * those tables, and no stack is deeper than LOG_DEEPEST_STACK.
 *
 * A log that begins with a later part of a split recording reads like a recording that started
 * there: the header's start, all times and all totals count from the beginning of that part.
 */
struct log_block {
	uint64_t recording; /* a random id; it changes only where a segment starts */
	const struct log_header *header;
	bool starts_segment; /* forget all earlier ids */
	bool ends_recording;
	struct log_totals totals; /* this block included */
	ARRAY(struct log_object) objects;
	ARRAY(struct log_thread) threads;
	ARRAY(struct log_symbol) symbols; /* may follow the frames that they name */
	ARRAY(struct log_frame) frames;
	ARRAY(struct log_node) nodes;
	ARRAY(struct log_sample) samples;
	ARRAY(struct log_attribute) attributes;
	ARRAY(struct log_attribute_ref) attribute_refs;
	ARRAY(struct log_heap_change) heap_changes; /* in the order that they happened */
	ARRAY(struct log_count) counts;
	ARRAY(struct log_event_count) event_counts;
	ARRAY(struct log_line) lines; /* like symbols, they may follow their frames */
	const uint8_t *bytes;	      /* as received, to keep a copy */
	size_t size_bytes;
};

/* How reading has gone so far, summed over the recordings in the input (nearly always one). */
struct log_status {
	struct log_totals totals; /* the newest that were seen, in unreadable blocks too */
	uint64_t missing;	  /* samples that were written but could not be read */
	uint64_t gaps;		  /* places where bytes were damaged or blocks absent */
	uint64_t blocks;	  /* yielded */
	uint64_t size_bytes;	  /* of the blocks yielded */
	bool has_ended;	    /* the newest recording, its part or the window was read to its end */
	bool has_next_part; /* what ended is a part, and the recording goes on in another */
};

/* The log ended properly and nothing in it is damaged. */
static inline bool log_status_is_complete(const struct log_status *status)
{
	return status->has_ended && !status->gaps;
}

enum {
	LOG_IDENTIFY_BYTES = 28
};

/*
 * Whether bytes, at least LOG_IDENTIFY_BYTES of them, begin with an intact block header (of any
 * version), and of which recording: enough to tell a recorder from any other client.
 */
bool log_identify(const void *bytes, size_t size, uint64_t *recording);

/* The times that are of interest. Each limit that is not 0 applies. */
struct log_window {
	uint64_t from_ns; /* since the start of each recording */
	uint64_t until_ns;
	uint64_t from_unix_ns;
	uint64_t until_unix_ns;
};

enum log_window_side {
	LOG_WINDOW_UNKNOWN, /* until the recording's header has been read */
	LOG_WINDOW_BEFORE,
	LOG_WINDOW_INSIDE,
	LOG_WINDOW_AFTER,
};

/* Where a reader is, for a caller that can skip input. */
struct log_position {
	uint64_t recording;
	enum log_window_side side;
	uint64_t from_ns; /* the window's start, comparable with the totals that log_peek gives */
};

struct log_reader;

MUST_CHECK struct error *log_reader_create(struct log_reader **out);
void log_reader_destroy(struct log_reader *reader);
DEFINE_AUTO(log_reader)

/*
 * From now on, segments that end before the window and blocks that follow it are not decoded, and
 * the status counts only the blocks that overlap it. The first block of a recording always comes.
 * Samples are not filtered: some from outside the window still come.
 */
void log_reader_set_window(struct log_reader *reader, const struct log_window *window);
struct log_position log_reader_position(const struct log_reader *reader);

/* Copies more input. Take all blocks between feeds, and memory stays bounded. */
MUST_CHECK struct error *log_reader_feed(struct log_reader *reader, const void *bytes, size_t size);

/*
 * Yields the next block, valid until the next call on reader, or NULL if it needs more input.
 * Damage is no error: it is counted, and reading resumes with the next segment. Blocks that
 * were seen before, as a recorder sends after a reconnect, are passed over. A newer format
 * version and a block past the limits are errors.
 */
MUST_CHECK struct error *log_reader_next(struct log_reader *reader, const struct log_block **out);

/* No more input will come: call log_reader_next until NULL to take what is left. */
void log_reader_finish(struct log_reader *reader);

/* Frees what decoding needs. Afterwards, only the status may be asked for. */
void log_reader_free_buffers(struct log_reader *reader);

/* A connection broke or a file ended: drops the unfinished block, since its rest will not come. */
void log_reader_restart(struct log_reader *reader);

struct log_status log_reader_status(const struct log_reader *reader);
