#include "perfdata/record_stream.h"

#include <ctype.h>

#include "base/array.h"
#include "perfdata/format.h"

enum {
	UNPACK_BYTES = 128 << 10,
	HIGHEST_RECORD_TYPE = 255, /* far above all that exist */
};

void record_stream_release(struct record_stream *stream)
{
	buffer_release(&stream->outer.bytes);
	buffer_release(&stream->inner.bytes);
	ZSTD_freeDStream(stream->zstd);
}

static uint8_t *window_room(struct record_window *window, size_t size)
{
	buffer_drop(&window->bytes, window->position);
	window->position = 0;
	return buffer_room(&window->bytes, size);
}

static size_t window_left(const struct record_window *window)
{
	return window->bytes.size - window->position;
}

uint8_t *record_stream_room(struct record_stream *stream, size_t size)
{
	return window_room(&stream->outer, size);
}

void record_stream_add(struct record_stream *stream, size_t size)
{
	stream->outer.bytes.size += size;
}

/* `perf record -o - 2>&1` leaves its status lines after the last record. */
static bool is_text(const uint8_t *head)
{
	for (size_t i = 0; i < RECORD_HEAD_BYTES; i++)
		if (!isprint(head[i]) && !isspace(head[i]))
			return false;
	return true;
}

static struct cursor take_record(struct record_stream *stream, struct record_window *window)
{
	if (window_left(window) < RECORD_HEAD_BYTES)
		return (struct cursor){ 0 };

	const uint8_t *start = window->bytes.bytes + window->position;
	struct cursor in = cursor_over(start, RECORD_HEAD_BYTES);
	struct record_head head = record_head_read(&in);

	if (head.size < RECORD_HEAD_BYTES || head.type > HIGHEST_RECORD_TYPE) {
		stream->is_over = true;
		stream->is_damaged = !is_text(start);
	}
	if (stream->is_over || head.size > window_left(window))
		return (struct cursor){ 0 };
	window->position += head.size;
	return cursor_over(start, head.size);
}

static struct error *unpack_some(struct record_stream *stream)
{
	ZSTD_outBuffer unpacked = { window_room(&stream->inner, UNPACK_BYTES), UNPACK_BYTES };

	TRY_ALLOC(unpacked.dst);
	if (!stream->zstd)
		TRY_ALLOC(stream->zstd = ZSTD_createDStream());
	if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &unpacked, &stream->packed)))
		stream->is_over = stream->is_damaged = true;
	stream->inner.bytes.size += unpacked.pos;
	stream->is_unpacking =
		stream->packed.pos < stream->packed.size || unpacked.pos == unpacked.size;
	return NULL;
}

/* Takes a record that only frames other bytes. False for any other. */
static bool take_framing(struct record_stream *stream, struct cursor record)
{
	uint32_t type = record_head_read(&record).type;

	if (type == PERFDATA_TRACING_DATA) {
		stream->skip_bytes = cursor_u32(&record);
	} else if (type == PERFDATA_AUXTRACE) {
		stream->skip_bytes = cursor_u64(&record);
		stream->trace_bytes += stream->skip_bytes;
	} else if (type == PERFDATA_COMPRESSED || type == PERFDATA_COMPRESSED_WITH_SIZE) {
		if (type == PERFDATA_COMPRESSED_WITH_SIZE)
			record = cursor_part(&record, cursor_u64(&record));
		stream->packed = (ZSTD_inBuffer){ record.at, record.left };
		stream->is_unpacking = true;
	} else {
		return false;
	}
	if (record.failed)
		stream->is_over = stream->is_damaged = true;
	return true;
}

struct error *record_stream_next(struct record_stream *stream, struct cursor *out)
{
	for (;;) {
		*out = take_record(stream, &stream->inner);
		if (out->left || stream->is_over)
			return NULL;
		if (stream->is_unpacking) {
			TRY(unpack_some(stream));
			continue;
		}

		size_t skipped = MIN(stream->skip_bytes, window_left(&stream->outer));

		stream->outer.position += skipped;
		stream->skip_bytes -= skipped;
		*out = take_record(stream, &stream->outer);
		if (!out->left || !take_framing(stream, *out))
			return NULL;
	}
}

bool record_stream_is_whole(const struct record_stream *stream)
{
	if (stream->is_over)
		return !stream->is_damaged;
	return !window_left(&stream->outer) && !window_left(&stream->inner) && !stream->skip_bytes;
}
