#include "base/buffer.h"

#include <endian.h>
#include <string.h>

#include "base/array.h"

void buffer_release(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

struct error *buffer_check(const struct buffer *buffer)
{
	return buffer->failed ? error_no_memory() : NULL;
}

uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
	if (!buffer->failed && (!buffer->bytes || size > buffer->capacity - buffer->size))
		buffer->failed = size > SIZE_MAX / 4 ||
				 !error_absent(array_grow(&buffer->bytes, &buffer->capacity,
							  buffer->size + size, 1));
	return buffer->failed ? NULL : buffer->bytes + buffer->size;
}

void buffer_drop(struct buffer *buffer, size_t size)
{
	buffer->size -= size;
	if (size)
		memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = size ? buffer_room(buffer, size) : NULL;

	if (room) {
		memcpy(room, bytes, size);
		buffer->size += size;
	}
}

void buffer_unsigned(struct buffer *buffer, uint64_t value, size_t size)
{
	value = htole64(value);
	buffer_append(buffer, &value, size);
}

void buffer_uleb(struct buffer *buffer, uint64_t value)
{
	uint8_t *room = buffer_room(buffer, LONGEST_LEB_BYTES);

	if (room)
		buffer->size += uleb_put(room, value);
}

void buffer_sleb(struct buffer *buffer, int64_t value)
{
	if (!buffer_room(buffer, LONGEST_LEB_BYTES))
		return;
	for (; value >= 0x40 || value < -0x40; value >>= 7)
		buffer->bytes[buffer->size++] = value | 0x80;
	buffer->bytes[buffer->size++] = value & 0x7f;
}

void buffer_string(struct buffer *buffer, const char *text, size_t longest)
{
	buffer_append(buffer, text, strnlen(text, longest));
	buffer_unsigned(buffer, 0, 1);
}
