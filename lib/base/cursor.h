/*
 * The one way to read bytes from outside. A read past the end yields zeroes and sets `failed`,
 * which stays set, so a parser reads a whole structure and checks once. Little-endian.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .at = bytes, .left = size };
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->left = 0;
	cursor->failed = true;
}

/* Steps over `size` bytes and returns where they are, or NULL. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor->left) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return bytes;
}

/* Steps over `size` bytes and returns a cursor that is confined to them. */
static inline struct cursor cursor_part(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);

	return cursor->failed ? (struct cursor){ .failed = true } : cursor_over(bytes, size);
}

/* An unsigned number of one to eight bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

/* These three are in this machine's byte order, as the kernel's records are. */
static inline uint16_t cursor_host_u16(struct cursor *cursor)
{
	return htole16(cursor_u16(cursor));
}

static inline uint32_t cursor_host_u32(struct cursor *cursor)
{
	return htole32(cursor_u32(cursor));
}

static inline uint64_t cursor_host_u64(struct cursor *cursor)
{
	return htole64(cursor_u64(cursor));
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb(cursor, true);
}

/* A terminated string, in place; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
	const uint8_t *text = cursor_bytes(cursor, end ? (size_t)(end - cursor->at) + 1 : SIZE_MAX);

	return text ? (const char *)text : "";
}
