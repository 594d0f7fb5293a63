#include "runtime/python/decode.h"

#include <unistr.h>

enum {
	STRING_KIND_MASK = 7, /* bytes for each character */
	STRING_IS_COMPACT = 8,
	STRING_IS_ASCII = 16,
	/* os.fsdecode turns each byte of a path that is not UTF-8 into one of these. */
	FIRST_ESCAPED_BYTE = 0xdc80,
	LAST_ESCAPED_BYTE = 0xdcff,
	REPLACEMENT_CHARACTER = 0xfffd,
};

/* The kinds of entry in a location table. Those below the first stay on the same line. */
enum {
	LOCATION_ONE_LINE = 10, /* 10 to 12 move by 0 to 2 lines */
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG = 14,
	LOCATION_NO_LINE = 15,
	LOCATION_STARTS_ENTRY = 0x80,
};

/* A number in this machine's byte order; 0 beyond the end. */
static uint64_t take_number(struct cursor *in, size_t size)
{
	const uint8_t *bytes = cursor_bytes(in, size);
	union {
		uint8_t u8;
		uint16_t u16;
		uint32_t u32;
		uint64_t u64;
	} number = { .u64 = 0 };

	if (bytes)
		memcpy(&number, bytes, size);
	return size == 1 ? number.u8 : size == 2 ? number.u16 : size == 4 ? number.u32 : number.u64;
}

static uint64_t number_at(struct cursor object, size_t offset, size_t size)
{
	cursor_bytes(&object, offset);
	return take_number(&object, size);
}

static size_t encode(uint32_t character, uint8_t *out, size_t room)
{
	if (character >= FIRST_ESCAPED_BYTE && character <= LAST_ESCAPED_BYTE) {
		*out = character & 0xff;
		return 1;
	}

	int size = character ? u8_uctomb(out, character, (ptrdiff_t)room) : -1;

	return size > 0 ? size : u8_uctomb(out, REPLACEMENT_CHARACTER, (ptrdiff_t)room);
}

bool python_decode_string(const struct python_layout *layout, struct cursor object, char *text,
			  size_t size)
{
	enum {
		LONGEST_CHARACTER = 4
	};
	uint32_t state = number_at(object, layout->string_state, 4) >> layout->string_kind_shift;
	uint64_t length = number_at(object, layout->string_length, 8);
	unsigned kind = state & STRING_KIND_MASK;
	size_t used = 0;

	*text = 0;
	if (!(state & STRING_IS_COMPACT) || (kind != 1 && kind != 2 && kind != 4))
		return false;
	cursor_bytes(&object, state & STRING_IS_ASCII ? layout->string_ascii_data
						      : layout->string_wide_data);
	for (; length && object.left >= kind && size - used > LONGEST_CHARACTER; length--)
		used += encode(take_number(&object, kind), (uint8_t *)text + used,
			       LONGEST_CHARACTER);
	text[used] = 0;
	return !object.failed;
}

static struct error *add_range(struct python_lines *lines, uint32_t end, uint32_t line)
{
	struct python_line_range *last = lines->count ? &lines->items[lines->count - 1] : NULL;

	if (end <= (last ? last->end : 0))
		return NULL;
	if (!last || last->line != line)
		return ARRAY_PUSH(lines, (struct python_line_range){ end, line });
	last->end = end;
	return NULL;
}

/* 3.9's co_lnotab: pairs of a step in bytes, and the step in lines that holds from there on. */
static struct error *decode_lnotab(struct cursor in, bool is_whole, uint32_t line,
				   struct python_lines *out)
{
	uint32_t offset = 0;

	while (in.left >= 2) {
		offset += cursor_u8(&in);
		TRY(add_range(out, offset / 2, line));
		line += (int8_t)cursor_u8(&in);
	}
	return is_whole ? add_range(out, UINT32_MAX, line) : NULL;
}

/* 3.10's co_linetable: pairs of a length in bytes, and the step in lines that holds for it. */
static struct error *decode_ranges(struct cursor in, uint32_t line, struct python_lines *out)
{
	uint32_t offset = 0;

	while (in.left >= 2) {
		offset += cursor_u8(&in);

		int8_t step = (int8_t)cursor_u8(&in);

		line += step == INT8_MIN ? 0 : step;
		TRY(add_range(out, offset / 2, step == INT8_MIN ? 0 : line));
	}
	return NULL;
}

/* Six bits a byte, lowest first, with the sign in the lowest bit of all. */
static int32_t take_signed(struct cursor *in)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(in);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int32_t)(value >> 1) : (int32_t)(value >> 1);
}

/* From 3.11: an entry starts with a byte for its kind and its length, and may go on to columns. */
static struct error *decode_locations(struct cursor in, uint32_t line, struct python_lines *out)
{
	uint32_t end = 0;

	while (in.left) {
		uint8_t first = cursor_u8(&in);
		unsigned kind = first >> 3 & 0xf;

		if (!(first & LOCATION_STARTS_ENTRY))
			continue;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += take_signed(&in);
		else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NO_LINE)
			line += kind - LOCATION_ONE_LINE;
		if (in.failed)
			break;
		end += (first & 7) + 1;
		TRY(add_range(out, end, kind == LOCATION_NO_LINE ? 0 : line));
	}
	return NULL;
}

struct error *python_decode_lines(const struct python_layout *layout, unsigned minor,
				  struct cursor object, uint32_t first_line,
				  struct python_lines *out)
{
	uint64_t size = number_at(object, layout->bytes_size, 8);

	out->count = 0;
	cursor_bytes(&object, layout->bytes_data);
	if (object.failed)
		return NULL;

	struct cursor table = cursor_over(object.at, MIN(size, object.left));

	if (minor == 9)
		return decode_lnotab(table, table.left == size, first_line, out);
	return (minor == 10 ? decode_ranges : decode_locations)(table, first_line, out);
}

uint32_t python_find_line(const struct python_lines *lines, uint32_t instruction)
{
	size_t low = 0, high = lines->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lines->items[middle].end <= instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low < lines->count ? lines->items[low].line : 0;
}
