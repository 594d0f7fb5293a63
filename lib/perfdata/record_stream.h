/* Cuts the data of a perf.data file into records, and unpacks those that are compressed. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"

struct record_window {
	struct buffer bytes;
	size_t position;
};

/* All zeroes is a stream at its start. */
struct record_stream {
	struct record_window outer;
	struct record_window inner;
	ZSTD_DStream *zstd; /* one stream runs through all compressed records */
	ZSTD_inBuffer packed;
	bool is_unpacking;
	uint64_t skip_bytes; /* of a payload that follows its record */
	uint64_t trace_bytes;
	bool is_over; /* what follows is no record */
	bool is_damaged;
};

void record_stream_release(struct record_stream *stream);

/* Once next has run dry: room for `size` more bytes, or NULL. Then tell how many were put there. */
uint8_t *record_stream_room(struct record_stream *stream, size_t size);
void record_stream_add(struct record_stream *stream, size_t size);

/* Yields a whole record, valid until the next call, or an empty cursor if it needs more input. */
MUST_CHECK struct error *record_stream_next(struct record_stream *stream, struct cursor *out);
/* The input so far ends where a record does. */
bool record_stream_is_whole(const struct record_stream *stream);
