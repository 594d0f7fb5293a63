/* The layout that the writer and the reader share. Private to this folder; see pmcprof-log(5). */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "log/records.h"

#define BLOCK_MAGIC "\x89PMC"

enum {
	BLOCK_MAGIC_BYTES = 4,
	BLOCK_HEAD_BYTES = 28,
	BLOCK_CHECKSUM_BYTES = 8,
	FRAME_FLAG_BITS = 2,

	LARGEST_BODY_BYTES = 8 << 20,
	LARGEST_PAYLOAD_BYTES = 8 << 20,
	LARGEST_WINDOW_LOG = 23,
	MOST_BLOCK_RECORDS = 1 << 19,	/* of each kind */
	MOST_SEGMENT_RECORDS = 1 << 22, /* frames, and nodes */
};

enum {
	BLOCK_STARTS_SEGMENT = 1,
	BLOCK_ENDS_RECORDING = 2,
};

struct block_head {
	uint16_t version;
	uint16_t flags;
	uint32_t body_bytes;
	uint32_t sequence;
	uint64_t recording;
};

/* A payload keeps like values together, each kind in a column that is compressed on its own. */
enum log_column {
	COLUMN_HEADER,
	COLUMN_OBJECTS,
	COLUMN_THREADS,
	COLUMN_SYMBOLS,
	COLUMN_SYMBOL_NAMES,
	COLUMN_FRAME_OBJECTS,
	COLUMN_FRAME_OFFSETS,
	COLUMN_CHAIN_PARENTS,
	COLUMN_CHAIN_LENGTHS,
	COLUMN_NODE_CODES,
	COLUMN_NODE_FRAMES,
	COLUMN_SAMPLE_PLACES,
	COLUMN_SAMPLE_TIMES,
	COLUMN_SAMPLE_PERIODS,
	COLUMN_SAMPLE_STACKS,
	COLUMN_COUNTS,
	COLUMN_EVENT_COUNTS,
	COLUMN_FUNCTION_RANGES,
	COLUMN_LINES,
	COLUMN_ATTRIBUTES,
	COLUMN_SAMPLE_ATTRIBUTES,
	COLUMN_FRAME_RANGES,
	COLUMN_HEAP_CHANGES,
	COLUMNS,
};

/* Fills in the head and the checksum of a block whose body follows them in `block`. */
void block_seal(uint8_t *block, const struct block_head *head);
/* False unless `block`, of at least BLOCK_HEAD_BYTES, begins with an intact head. */
bool block_read_head(const uint8_t *block, struct block_head *head);
bool block_is_intact(const uint8_t *block, const struct block_head *head);

void totals_write(struct buffer *out, const struct log_totals *totals);
struct log_totals totals_read(struct cursor *in);
void totals_add(struct log_totals *sum, const struct log_totals *more);

/*
 * A call site has few callees, so each frame has a move-to-front list of its recent ones. The
 * writer and the reader keep the same lists, and a node is usually written as a place in one.
 */
enum {
	RECENT_CALLEES = 6
};

struct callees {
	uint32_t frames[RECENT_CALLEES]; /* ids plus one, the newest first */
};

enum {
	NODE_CODE_FRESH,  /* the frame after the highest that a node has used */
	NODE_CODE_LISTED, /* the next in COLUMN_NODE_FRAMES */
	NODE_CODE_RECENT, /* plus a place among the callees */
};

/* Moves frame to the front, and returns its former place or RECENT_CALLEES. */
static inline unsigned callees_promote(struct callees *callees, uint32_t frame)
{
	uint32_t carried = frame + 1;
	unsigned place = 0;

	for (; place < RECENT_CALLEES; place++) {
		uint32_t held = callees->frames[place];

		callees->frames[place] = carried;
		if (held == frame + 1)
			break;
		carried = held;
	}
	return place;
}

enum {
	STACK_CODE_CHAIN,  /* the end of the next chain */
	STACK_CODE_REPEAT, /* that of the sample before */
};

/* The last nodes of a block's chains, and how many of them samples have passed. */
struct chain_ends {
	ARRAY_MEMBERS(uint32_t);
	size_t passed;
};

/* 0, which is no sample's stack, if all have been passed. */
static inline uint32_t chain_ends_next(const struct chain_ends *ends)
{
	return ends->passed < ends->count ? ends->items[ends->passed] : 0;
}

static inline void chain_ends_pass(struct chain_ends *ends, uint32_t stack)
{
	while (ends->passed < ends->count && ends->items[ends->passed] <= stack)
		ends->passed++;
}

enum {
	TIME_LANES = 256
};

/* What a sample is written as a difference from. */
struct sample_history {
	uint64_t times_us[TIME_LANES]; /* by CPU, since one CPU's samples are evenly spaced */
	uint64_t periods[LOG_MOST_EVENTS];
	uint32_t stack;
	uint64_t heap_block;
	uint64_t heap_end_us;
};
