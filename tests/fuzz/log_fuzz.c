/*
 * Checksums and compression would stop nearly every change at the door. So the input is read once
 * as it is, and once as payloads, each after its two-byte size, that are sealed into sound blocks.
 */
#include <zstd.h>

#include "log/format.h"
#include "log/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct table_sizes {
	size_t objects, threads, frames, nodes;
};

static void insist(bool promise)
{
	if (!promise)
		abort();
}

static void check_ids(const struct log_block *block, struct table_sizes *sizes)
{
	if (block->starts_segment)
		*sizes = (struct table_sizes){ .nodes = LOG_FIRST_NODE };
	sizes->objects += block->objects.count;
	sizes->threads += block->threads.count;
	sizes->frames += block->frames.count;
	ARRAY_EACH(object, &block->objects)
		insist(strlen(object->path) <= LOG_LONGEST_NAME && object->kind < LOG_OBJECT_KINDS);
	ARRAY_EACH(symbol, &block->symbols)
		insist(symbol->object < sizes->objects && strlen(symbol->name) <= LOG_LONGEST_NAME);
	ARRAY_EACH(frame, &block->frames)
		insist(frame->object < sizes->objects);
	ARRAY_EACH(node, &block->nodes)
		insist(node->frame < sizes->frames && node->parent < sizes->nodes++);
	ARRAY_EACH(sample, &block->samples)
		insist(sample->event < block->header->event_count &&
		       sample->thread < sizes->threads && sample->stack >= LOG_FIRST_NODE &&
		       sample->stack < sizes->nodes);
	ARRAY_EACH(change, &block->heap_changes)
		insist(change->kind != LOG_HEAP_ALLOCATED || change->sample < block->samples.count);
}

static void read_log(const uint8_t *bytes, size_t size)
{
	AUTO(log_reader) *reader = NULL;
	struct table_sizes sizes = { 0 };
	const struct log_block *block;

	if (!error_absent(log_reader_create(&reader)) ||
	    !error_absent(log_reader_feed(reader, bytes, size)))
		return;
	log_reader_finish(reader);
	while (error_absent(log_reader_next(reader, &block)) && block)
		check_ids(block, &sizes);
}

static void append_block(struct buffer *log, struct cursor payload, uint32_t sequence)
{
	size_t start = log->size;
	size_t room = ZSTD_compressBound(payload.left);

	buffer_append(log, (uint8_t[BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES]){ 0 },
		      BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES);
	totals_write(log, &(struct log_totals){ 0 });
	buffer_uleb(log, payload.left);
	insist(buffer_room(log, room));
	log->size += ZSTD_compress(log->bytes + log->size, room, payload.at, payload.left, -5);
	block_seal(log->bytes + start,
		   &(struct block_head){ LOG_FORMAT_VERSION,
					 sequence % 3 ? 0 : BLOCK_STARTS_SEGMENT,
					 log->size - start - BLOCK_HEAD_BYTES, sequence });
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	SCOPED(buffer) log = { 0 };
	struct cursor in = cursor_over(bytes, size);

	read_log(bytes, size);
	for (uint32_t sequence = 0; in.left && sequence < 6; sequence++) {
		size_t claimed = cursor_u16(&in);

		append_block(&log, cursor_part(&in, MIN(claimed, in.left)), sequence);
	}
	read_log(log.bytes, log.size);
	return 0;
}
