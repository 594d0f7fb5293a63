#include "log/marker.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "log/format.h"

enum {
	BLOCK_STARTS_PART = 4,
	BLOCK_ENDS_PART = 8,
	TOTALS_OFFSET = BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES,
};

/* A block's samples are at most this much older than its totals. */
#define LONGEST_BLOCK_NS NS_PER_S

static enum log_block_kind kind_of(uint16_t flags)
{
	if (flags & BLOCK_STARTS_PART)
		return LOG_MARKER_STARTS_PART;
	if (flags & BLOCK_ENDS_PART)
		return LOG_MARKER_ENDS_PART;
	return flags & BLOCK_STARTS_SEGMENT ? LOG_BLOCK_STARTS_SEGMENT
					    : LOG_BLOCK_CONTINUES_SEGMENT;
}

bool log_peek(const void *bytes, size_t size, struct log_block_info *out)
{
	struct block_head head;

	*out = (struct log_block_info){ 0 };
	if (size < TOTALS_OFFSET || !block_read_head(bytes, &head))
		return false;

	struct cursor body =
		cursor_over((const uint8_t *)bytes + TOTALS_OFFSET, size - TOTALS_OFFSET);

	out->kind = kind_of(head.flags);
	out->recording = head.recording;
	out->next_sequence = head.sequence + !log_is_marker(out);
	out->ends_recording = head.flags & BLOCK_ENDS_RECORDING;
	out->totals = totals_read(&body);
	if (log_is_marker(out))
		out->series = cursor_u32(&body);
	return !body.failed;
}

bool log_peek_file(int fd, struct log_block_info *out)
{
	uint8_t bytes[LOG_PEEK_BYTES];
	ssize_t got = pread(fd, bytes, sizeof(bytes), 0);

	return log_peek(bytes, MAX(got, 0), out);
}

struct log_block_info log_start_marker(const struct log_block_info *previous,
				       const struct log_block_info *first, uint64_t samples)
{
	struct log_block_info marker = { .kind = LOG_MARKER_STARTS_PART,
					 .recording = first->recording,
					 .next_sequence = first->next_sequence - 1 };

	if (previous) {
		marker.next_sequence = previous->next_sequence;
		marker.totals = previous->totals;
		/* The recorder has set its totals back to zero. */
		if (previous->totals.samples + samples > first->totals.samples)
			marker.totals = (struct log_totals){ .time_ns = previous->totals.time_ns };
	} else if (marker.next_sequence) {
		marker.totals = first->totals;
		marker.totals.samples -= MIN(samples, marker.totals.samples);
		marker.totals.time_ns -= MIN(LONGEST_BLOCK_NS, marker.totals.time_ns);
	}
	return marker;
}

int log_marker_write(int fd, const struct log_block_info *marker, uint64_t *size_bytes)
{
	SCOPED(buffer) block = { 0 };

	buffer_append(&block, (uint8_t[TOTALS_OFFSET]){ 0 }, TOTALS_OFFSET);
	totals_write(&block, &marker->totals);
	buffer_unsigned(&block, marker->series, sizeof(marker->series));
	if (block.failed)
		return ENOMEM;

	struct block_head head = {
		.version = LOG_FORMAT_VERSION,
		.flags = marker->kind == LOG_MARKER_ENDS_PART ? BLOCK_ENDS_PART : BLOCK_STARTS_PART,
		.body_bytes = block.size - BLOCK_HEAD_BYTES,
		.sequence = marker->next_sequence,
		.recording = marker->recording,
	};

	block_seal(block.bytes, &head);
	*size_bytes += block.size;
	return file_write_all(fd, block.bytes, block.size);
}
