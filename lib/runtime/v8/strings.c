#include "runtime/v8/strings.h"

/* The bits of a string's instance type. They are the same in every version that has a row. */
enum {
	FIRST_OTHER_TYPE = 128,
	REPRESENTATION_MASK = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED_EXTERNAL = 16,
};

enum {
	MOST_PIECES = 128,
	LONGEST_TEXT_UNITS = 4096,
	REPLACEMENT_CHARACTER = 0xfffd,
};

struct v8_string_reader {
	struct v8_heap *heap;
	unsigned pieces_left;
};

static uint32_t read_string(struct v8_heap *heap, uint64_t string, struct v8_object *out)
{
	int32_t type = v8_read(heap, string, out);

	return type != V8_NO_TYPE && type < FIRST_OTHER_TYPE
		       ? v8_u32(out, heap->layout.string_length)
		       : 0;
}

uint32_t v8_string_length(struct v8_heap *heap, uint64_t string)
{
	struct v8_object object;

	return read_string(heap, string, &object);
}

static bool read_flat(struct v8_heap *heap, const struct v8_object *string, uint64_t chars,
		      uint32_t start, uint32_t count, uint16_t *out)
{
	size_t unit_bytes = string->type & ONE_BYTE ? 1 : 2;

	if (!memory_read(&heap->process->memory, chars + start * unit_bytes, out,
			 count * unit_bytes))
		return false;
	for (uint32_t i = count; unit_bytes == 1 && i-- > 0;)
		out[i] = ((const uint8_t *)out)[i];
	return true;
}

static bool read_units(struct v8_string_reader *reader, uint64_t string, uint32_t start,
		       uint32_t count, uint16_t *out)
{
	struct v8_heap *heap = reader->heap;
	const struct v8_layout *layout = &heap->layout;
	struct v8_object object;

	if (!count)
		return true;
	if (!reader->pieces_left || (uint64_t)start + count > read_string(heap, string, &object))
		return false;
	reader->pieces_left--;
	switch (object.type & REPRESENTATION_MASK) {
	case SEQUENTIAL:
		return read_flat(heap, &object, string - V8_POINTER_TAG + layout->string_chars,
				 start, count, out);
	case EXTERNAL:
		return !(object.type & UNCACHED_EXTERNAL) &&
		       read_flat(heap, &object, v8_word(&object, layout->external_data), start,
				 count, out);
	case THIN:
		return read_units(reader, v8_word(&object, layout->thin_actual), start, count, out);
	case SLICED:
		return read_units(reader, v8_word(&object, layout->sliced_parent),
				  start + v8_smi(v8_word(&object, layout->sliced_offset)), count,
				  out);
	case CONS: {
		uint64_t first = v8_word(&object, layout->cons_first);
		uint32_t split = v8_string_length(heap, first);
		uint32_t in_first = start < split ? MIN(count, split - start) : 0;

		return read_units(reader, first, start, in_first, out) &&
		       read_units(reader, v8_word(&object, layout->cons_second),
				  start + in_first - split, count - in_first, out + in_first);
	}
	default:
		return false;
	}
}

bool v8_string_units(struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		     uint16_t *out)
{
	return read_units(&(struct v8_string_reader){ heap, MOST_PIECES }, string, start, count,
			  out);
}

/* Takes one character. A zero would end the text, and half a surrogate pair is no character. */
static uint32_t next_character(const uint16_t *units, uint32_t count, uint32_t *at)
{
	uint32_t unit = units[(*at)++];

	if ((unit & 0xfc00) == 0xd800 && *at < count && (units[*at] & 0xfc00) == 0xdc00)
		return 0x10000 + ((unit & 0x3ff) << 10 | (units[(*at)++] & 0x3ff));
	return !unit || (unit & 0xf800) == 0xd800 ? REPLACEMENT_CHARACTER : unit;
}

bool v8_string_text(struct v8_heap *heap, uint64_t string, char *text, size_t size)
{
	static const uint8_t first_bits[] = { 0, 0xc0, 0xe0, 0xf0 };
	uint16_t units[LONGEST_TEXT_UNITS];
	struct v8_object object;
	uint32_t length = read_string(heap, string, &object);
	uint32_t count = MIN(length, MIN(size, COUNT_OF(units)));
	size_t used = 0;

	*text = 0;
	if (v8_has_moved(&object) || !v8_string_units(heap, string, 0, count, units))
		return false;
	for (uint32_t at = 0; at < count;) {
		uint32_t character = next_character(units, count, &at);
		unsigned more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

		if (used + more + 1 >= size)
			break;
		text[used++] = (char)(first_bits[more] | character >> 6 * more);
		while (more--)
			text[used++] = (char)(0x80 | (character >> 6 * more & 0x3f));
	}
	text[used] = 0;
	return true;
}
