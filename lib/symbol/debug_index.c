#include "symbol/debug_index.h"

static struct error *read_set(struct cursor *index, uint64_t code_start, struct unit_offsets *units,
			      struct debug_ranges *ranges)
{
	size_t before = index->left;
	unsigned offset_size;
	struct cursor set = debug_cursor_table(index, &offset_size);
	uint16_t version = cursor_u16(&set);
	uint64_t unit = cursor_unsigned(&set, offset_size);
	uint16_t address_size = cursor_u16(&set); /* with that of segments, which is 0 */
	size_t header_size = before - index->left - set.left;
	struct unit_offset *owner;

	if (version != 2 || (address_size != 4 && address_size != 8))
		return NULL;
	TRY(TABLE_INTERN(units, unit, &owner, NULL));
	cursor_bytes(&set, roundup(header_size, 2 * address_size) - header_size);
	while (set.left) {
		uint64_t start = cursor_unsigned(&set, address_size);
		uint64_t size = cursor_unsigned(&set, address_size);

		if (size && start >= code_start)
			TRY(ARRAY_PUSH(ranges, (struct debug_range){ start, MIN(size, UINT32_MAX),
								     owner - units->items }));
	}
	return NULL;
}

static bool lists_every_unit(struct debug_file *file, const struct unit_offsets *units)
{
	struct cursor info = debug_file_cursor(file, DEBUG_INFO, 0);

	for (size_t size = info.left; info.left;) {
		uint64_t offset = size - info.left;
		unsigned offset_size;
		struct cursor unit = debug_cursor_table(&info, &offset_size);
		uint8_t kind = cursor_u16(&unit) >= 5 ? cursor_u8(&unit) : DW_UT_compile;

		if (kind != DW_UT_partial && kind != DW_UT_type && !TABLE_FIND(units, offset))
			return false;
	}
	return !info.failed;
}

struct error *debug_index_read(struct debug_file *file, uint64_t code_start,
			       struct unit_offsets *units, struct debug_ranges *ranges,
			       bool *is_complete)
{
	for (struct cursor index = debug_file_cursor(file, DEBUG_ARANGES, 0); index.left;)
		TRY(read_set(&index, code_start, units, ranges));
	*is_complete = lists_every_unit(file, units);
	return NULL;
}
