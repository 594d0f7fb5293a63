/*
 * Bytes being put together: the cursor's counterpart. When memory runs out, `failed` is set and
 * stays set, so a writer appends a whole structure and checks once. All zeroes is an empty buffer.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
	LONGEST_LEB_BYTES = 10
};

struct buffer {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
	bool failed;
};

void buffer_release(struct buffer *buffer);
MUST_CHECK struct error *buffer_check(const struct buffer *buffer);

/* Room for `size` more bytes, or NULL. The caller adds what it used to buffer->size. */
uint8_t *buffer_room(struct buffer *buffer, size_t size);
/* Forgets the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
/* A little-endian number of one to eight bytes. */
void buffer_unsigned(struct buffer *buffer, uint64_t value, size_t size);
void buffer_uleb(struct buffer *buffer, uint64_t value);
void buffer_sleb(struct buffer *buffer, int64_t value);
/* At most `longest` bytes of text, and a terminator. */
void buffer_string(struct buffer *buffer, const char *text, size_t longest);

/* buffer_uleb for a loop that has made room, LONGEST_LEB_BYTES each. Returns the bytes used. */
static inline size_t uleb_put(uint8_t *room, uint64_t value)
{
	size_t size = 0;

	for (; value >= 0x4000; value >>= 7)
		room[size++] = value | 0x80;

	/* Ids take one byte or two at random, and a branch on that would be mispredicted. */
	unsigned takes_two = value >= 0x80;

	room[size] = value | takes_two << 7;
	room[size + 1] = value >> 7;
	return size + 1 + takes_two;
}
