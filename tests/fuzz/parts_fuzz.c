/*
 * Markers, windows and the names of parts. The input is a window and then steps, each of which
 * feeds the reader a sealed block with any flags, sequence number and totals, or a piece of one.
 */
#include <zstd.h>

#include "base/clock.h"
#include "log/format.h"
#include "log/marker.h"
#include "log/part_name.h"
#include "log/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
	STEP_CUTS_BLOCK = 0x10,
	STEP_ENDS_FILE = 0x20,
	STEP_OTHER_RECORDING = 0x40,
	STEP_FLAGS = 0x0f,
};

/* One column: a header of five empty strings, a start and no events. */
static const uint8_t payload[] = { 1, 7, 0, 0, 0, 0, 0, 1, 0 };

static uint64_t read_time(struct cursor *in)
{
	uint8_t tenths = cursor_u8(in);

	return tenths == UINT8_MAX ? UINT64_MAX : tenths * NS_PER_S / 10;
}

static void make_block(struct buffer *block, uint8_t step, struct cursor *in)
{
	struct block_head head = { LOG_FORMAT_VERSION, step & STEP_FLAGS,
				   .recording = step & STEP_OTHER_RECORDING };
	struct log_totals totals = { .time_ns = read_time(in) };
	uint8_t frame[128];

	totals.samples = cursor_u8(in);
	head.sequence = (uint32_t)(int8_t)cursor_u8(in);
	buffer_append(block, (uint8_t[BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES]){ 0 },
		      BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES);
	totals_write(block, &totals);
	buffer_uleb(block, sizeof(payload));
	buffer_append(block, frame,
		      ZSTD_compress(frame, sizeof(frame), payload, sizeof(payload), -5));
	head.body_bytes = block->size - BLOCK_HEAD_BYTES;
	if (!block->failed)
		block_seal(block->bytes, &head);
}

/* Returns how many blocks came. */
static size_t drain(struct log_reader *reader)
{
	const struct log_block *block;
	size_t count = 0;

	while (error_absent(log_reader_next(reader, &block)) && block)
		count++;
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *name = strndup((const char *)bytes, size);
	AUTO(log_reader) *reader = NULL;
	struct cursor in = cursor_over(bytes, size);
	struct log_window window = { .from_ns = read_time(&in) };
	size_t fed = 0, yielded = 0;

	if (!name || !error_absent(log_reader_create(&reader)))
		return 0;
	part_name_parse(name, NULL, &(struct part_id){ 0 });
	log_peek(bytes, size, &(struct log_block_info){ 0 });
	window.until_ns = read_time(&in);
	window.from_unix_ns = read_time(&in);
	window.until_unix_ns = read_time(&in);
	log_reader_set_window(reader, &window);
	for (; in.left && fed < 64; fed++) {
		SCOPED(buffer) block = { 0 };
		uint8_t step = cursor_u8(&in);

		make_block(&block, step, &in);
		error_destroy(log_reader_feed(reader, block.bytes,
					      block.size - (step & STEP_CUTS_BLOCK ? 5 : 0)));
		yielded += drain(reader);
		if (step & STEP_ENDS_FILE)
			log_reader_restart(reader);
	}
	log_reader_finish(reader);
	yielded += drain(reader);
	if (yielded > fed || log_reader_status(reader).blocks != yielded)
		abort();
	return 0;
}
