/* Turns samples into the blocks of a log. It does no I/O: the caller passes the blocks on. */
#pragma once

#include "base/error.h"
#include "log/records.h"

struct log_writer;

/* A finished block, valid until the next call on its writer. */
struct log_output {
	const uint8_t *bytes;
	size_t size_bytes;
	uint64_t samples; /* in this block */
	bool starts_segment;
};

/* Copies header. The first segment is open. */
MUST_CHECK struct error *log_writer_create(const struct log_header *header,
					   struct log_writer **out);
void log_writer_destroy(struct log_writer *writer);
DEFINE_AUTO(log_writer)
/* For blocks that are read back at once and never stored. Call it before the first flush. */
void log_writer_skip_compression(struct log_writer *writer);

/* Counts from 1. The ids that the calls below return hold until it changes. */
uint32_t log_writer_segment(const struct log_writer *writer);

/* Each call defines a new one: callers remember the id. */
MUST_CHECK struct error *log_writer_object(struct log_writer *writer,
					   const struct log_object *object, uint32_t *id);
MUST_CHECK struct error *log_writer_thread(struct log_writer *writer,
					   const struct log_thread *thread, uint32_t *id);

/* These are interned: a repeat within the segment writes nothing. is_new may be NULL. */
MUST_CHECK struct error *log_writer_symbol(struct log_writer *writer,
					   const struct log_symbol *symbol);
MUST_CHECK struct error *log_writer_frame(struct log_writer *writer, const struct log_frame *frame,
					  uint32_t *id, bool *is_new);
MUST_CHECK struct error *log_writer_node(struct log_writer *writer, struct log_node node,
					 uint32_t *id);

/* Its strings are compared as pointers, so they must not change while the segment lasts. */
MUST_CHECK struct error *log_writer_attribute(struct log_writer *writer,
					      const struct log_attribute *attribute, uint32_t *id);
/* Gives attributes to the sample that is written next. */
void log_writer_attach(struct log_writer *writer, const struct log_attribute_ref *refs,
		       size_t count);

/*
 * Follows frames, root first, from *node for as long as they have nodes already. Sets *node to the
 * last of those, and *depth to their number. It is much quicker than the calls above for each.
 */
MUST_CHECK struct error *log_writer_find_stack(struct log_writer *writer,
					       const struct log_frame *frames, size_t count,
					       uint32_t *node, size_t *depth);

MUST_CHECK struct error *log_writer_sample(struct log_writer *writer,
					   const struct log_sample *sample);
/* An allocation is that of the sample that is written next. */
MUST_CHECK struct error *log_writer_heap_change(struct log_writer *writer,
						const struct log_heap_change *change);
MUST_CHECK struct error *log_writer_count(struct log_writer *writer, const struct log_count *count);
MUST_CHECK struct error *log_writer_event_count(struct log_writer *writer,
						const struct log_event_count *count);
/* Not interned: write the line of each frame once. */
MUST_CHECK struct error *log_writer_line(struct log_writer *writer, const struct log_line *line);

/* The writer keeps `samples` and moves `time_ns` forward; the caller adds to the others. */
struct log_totals *log_writer_totals(struct log_writer *writer);

/* The open block, or the segment's tables, are as large as they should get. */
bool log_writer_block_is_full(const struct log_writer *writer);
bool log_writer_segment_is_full(const struct log_writer *writer);

enum log_flush {
	LOG_FLUSH_BLOCK,
	LOG_FLUSH_SEGMENT, /* what follows starts a new segment */
	LOG_FLUSH_END,	   /* nothing follows */
};

/* Closes the open block, even an empty one. */
MUST_CHECK struct error *log_writer_flush(struct log_writer *writer, enum log_flush kind,
					  struct log_output *out);
