#include "log/format.h"

#include <xxhash.h>

enum {
	CHECKED_HEAD_BYTES = BLOCK_HEAD_BYTES - 4
};

const char *const log_stack_end_names[LOG_STACK_ENDS + 1] = {
	[LOG_STACK_WHOLE] = "whole",
	[LOG_STACK_GUESSED] = "guessed",
	[LOG_STACK_CUT] = "cut",
	[LOG_STACK_NO_RULE] = "no_rule",
	[LOG_STACK_FRAME_POINTER] = "frame_pointer",
	[LOG_STACK_NOT_WALKED] = "not_walked",
};

/* In the order that a block lists them. New ones go last. */
static const size_t total_offsets[] = {
	offsetof(struct log_totals, time_ns),	 offsetof(struct log_totals, samples),
	offsetof(struct log_totals, lost),	 offsetof(struct log_totals, dropped),
	offsetof(struct log_totals, throttled),	 offsetof(struct log_totals, lost_records),
	offsetof(struct log_totals, joined),	 offsetof(struct log_totals, walked_in_kernel),
	offsetof(struct log_totals, lost_frees), offsetof(struct log_totals, unseen_heaps),
};

static uint64_t *total_at(const struct log_totals *totals, size_t index)
{
	return (uint64_t *)((const char *)totals + total_offsets[index]);
}

static uint8_t *put(uint8_t *at, uint64_t value, size_t size)
{
	value = htole64(value);
	return mempcpy(at, &value, size);
}

/* Seeded from the head, so that a body fails its checksum behind any other head. */
static uint64_t body_checksum(const uint8_t *block, const struct block_head *head)
{
	return XXH64(block + BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES,
		     head->body_bytes - BLOCK_CHECKSUM_BYTES, XXH32(block, CHECKED_HEAD_BYTES, 0));
}

void block_seal(uint8_t *block, const struct block_head *head)
{
	uint8_t *at = mempcpy(block, BLOCK_MAGIC, BLOCK_MAGIC_BYTES);

	at = put(at, head->version, 2);
	at = put(at, head->flags, 2);
	at = put(at, head->body_bytes, 4);
	at = put(at, head->sequence, 4);
	at = put(at, head->recording, 8);
	at = put(at, XXH32(block, CHECKED_HEAD_BYTES, 0), 4);
	put(at, body_checksum(block, head), BLOCK_CHECKSUM_BYTES);
}

bool block_read_head(const uint8_t *block, struct block_head *head)
{
	struct cursor in =
		cursor_over(block + BLOCK_MAGIC_BYTES, BLOCK_HEAD_BYTES - BLOCK_MAGIC_BYTES);

	head->version = cursor_u16(&in);
	head->flags = cursor_u16(&in);
	head->body_bytes = cursor_u32(&in);
	head->sequence = cursor_u32(&in);
	head->recording = cursor_u64(&in);
	return memcmp(block, BLOCK_MAGIC, BLOCK_MAGIC_BYTES) == 0 &&
	       cursor_u32(&in) == XXH32(block, CHECKED_HEAD_BYTES, 0);
}

bool block_is_intact(const uint8_t *block, const struct block_head *head)
{
	struct cursor in = cursor_over(block + BLOCK_HEAD_BYTES, head->body_bytes);
	uint64_t checksum = cursor_u64(&in);

	return !in.failed && checksum == body_checksum(block, head);
}

void totals_write(struct buffer *out, const struct log_totals *totals)
{
	buffer_uleb(out, COUNT_OF(total_offsets));
	for (size_t i = 0; i < COUNT_OF(total_offsets); i++)
		buffer_uleb(out, *total_at(totals, i));
}

struct log_totals totals_read(struct cursor *in)
{
	struct log_totals totals = { 0 };
	uint64_t count = cursor_uleb(in);

	for (uint64_t i = 0; i < count && !in->failed; i++) {
		uint64_t value = cursor_uleb(in);

		if (i < COUNT_OF(total_offsets))
			*total_at(&totals, i) = value;
	}
	return totals;
}

void totals_add(struct log_totals *sum, const struct log_totals *more)
{
	for (size_t i = 0; i < COUNT_OF(total_offsets); i++)
		*total_at(sum, i) += *total_at(more, i);
}

void log_totals_subtract(struct log_totals *totals, const struct log_totals *earlier)
{
	for (size_t i = 0; i < COUNT_OF(total_offsets); i++)
		*total_at(totals, i) -= MIN(*total_at(totals, i), *total_at(earlier, i));
}
