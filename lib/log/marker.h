/*
 * Markers: blocks without a payload at both ends of each part of a split recording. They tell a
 * reader that the blocks before and after are in other files, and so are not missing.
 */
#pragma once

#include "base/buffer.h"
#include "log/records.h"

enum {
	LOG_PEEK_BYTES = 256 /* enough for a block's head and totals */
};

enum log_block_kind {
	LOG_BLOCK_CONTINUES_SEGMENT,
	LOG_BLOCK_STARTS_SEGMENT,
	LOG_MARKER_STARTS_PART,
	LOG_MARKER_ENDS_PART,
};

/* What a block says without being decompressed. */
struct log_block_info {
	enum log_block_kind kind;
	uint64_t recording;
	uint32_t next_sequence; /* of the block with a payload that follows this one */
	bool ends_recording;
	struct log_totals totals;
	uint32_t series; /* in a marker: the same for all parts that one process wrote */
};

static inline bool log_is_marker(const struct log_block_info *info)
{
	return info->kind >= LOG_MARKER_STARTS_PART;
}

/* False unless bytes begin with an intact head and its totals. The body is not verified. */
bool log_peek(const void *bytes, size_t size, struct log_block_info *out);
/* The same for the block at the start of a file. */
bool log_peek_file(int fd, struct log_block_info *out);

/*
 * The marker for a log that starts with `first`, a block of `samples` samples. `previous` is the
 * block before that, or NULL if it is not known.
 */
struct log_block_info log_start_marker(const struct log_block_info *previous,
				       const struct log_block_info *first, uint64_t samples);
/* Returns 0 or an errno value. Adds what it wrote to *size_bytes. */
int log_marker_write(int fd, const struct log_block_info *marker, uint64_t *size_bytes);
