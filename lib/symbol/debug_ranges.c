#include "symbol/debug_ranges.h"

enum {
	MOST_OVERLAPS = 8,
	MOST_LIST_ENTRIES = 1 << 20
};

struct range_sink {
	struct debug_ranges *ranges;
	const struct debug_unit *unit;
	uint32_t owner;
};

static uint64_t indexed_address(const struct debug_unit *unit, uint64_t index)
{
	struct cursor table = debug_file_cursor(unit->linked, DEBUG_ADDR,
						unit->address_base + index * unit->address_size);

	return cursor_unsigned(&table, unit->address_size);
}

static bool is_address(struct debug_value value)
{
	return value.form == DW_FORM_addr || value.form == DW_FORM_addrx ||
	       value.form == DW_FORM_GNU_addr_index ||
	       (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

static uint64_t address_of(const struct debug_unit *unit, struct debug_value value)
{
	return !value.form || value.form == DW_FORM_addr ? value.number
							 : indexed_address(unit, value.number);
}

void debug_unit_read_bases(struct debug_unit *unit, struct debug_entry root)
{
	unit->address_base =
		debug_entry_value(root, unit->version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base)
			.number;
	unit->list_base = debug_entry_value(root, DW_AT_rnglists_base).number;
	unit->base_address = address_of(unit, debug_entry_value(root, DW_AT_low_pc));
}

static struct error *add(struct range_sink sink, uint64_t start, uint64_t end)
{
	if (start < sink.unit->code_start || end <= start)
		return NULL;
	return ARRAY_PUSH(sink.ranges,
			  (struct debug_range){ start, MIN(end - start, UINT32_MAX), sink.owner });
}

/* DWARF 4: pairs of addresses. */
static struct error *add_pairs(struct range_sink sink, uint64_t offset)
{
	const struct debug_unit *unit = sink.unit;
	struct cursor list =
		debug_file_cursor(unit->linked, DEBUG_RANGES, unit->ranges_base + offset);
	uint64_t base = unit->base_address;

	for (size_t i = 0; i < MOST_LIST_ENTRIES; i++) {
		uint64_t start = cursor_unsigned(&list, unit->address_size);
		uint64_t end = cursor_unsigned(&list, unit->address_size);

		if (!start && !end)
			break;
		if (start == UINT64_MAX >> (64 - 8 * unit->address_size))
			base = end;
		else
			TRY(add(sink, base + start, base + end));
	}
	return NULL;
}

static uint64_t next_address(const struct debug_unit *unit, struct cursor *list, bool is_indexed)
{
	return is_indexed ? indexed_address(unit, cursor_uleb(list))
			  : cursor_unsigned(list, unit->address_size);
}

/* DWARF 5: entries of several kinds. */
static struct error *add_list(struct range_sink sink, uint64_t offset)
{
	const struct debug_unit *unit = sink.unit;
	struct cursor list = debug_file_cursor(unit->file, DEBUG_RNGLISTS, offset);
	uint64_t base = unit->base_address;
	bool is_discarded = false;

	for (size_t i = 0; i < MOST_LIST_ENTRIES; i++) {
		uint8_t kind = cursor_u8(&list);
		bool is_indexed = kind < DW_RLE_offset_pair;

		if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
			break;

		uint64_t start = kind == DW_RLE_offset_pair ? base + cursor_uleb(&list)
							    : next_address(unit, &list, is_indexed);

		if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
			base = start;
			is_discarded = base < unit->code_start;
		} else if (kind == DW_RLE_offset_pair) {
			uint64_t end = base + cursor_uleb(&list);

			TRY(is_discarded ? NULL : add(sink, start, end));
		} else if (kind == DW_RLE_start_end || kind == DW_RLE_startx_endx) {
			TRY(add(sink, start, next_address(unit, &list, is_indexed)));
		} else {
			TRY(add(sink, start, start + cursor_uleb(&list)));
		}
	}
	return NULL;
}

static uint64_t list_offset(const struct debug_unit *unit, struct debug_value value)
{
	if (value.form != DW_FORM_rnglistx)
		return value.number;

	struct cursor table = debug_file_cursor(unit->file, DEBUG_RNGLISTS,
						unit->list_base + value.number * unit->offset_size);

	return unit->list_base + cursor_unsigned(&table, unit->offset_size);
}

struct error *debug_ranges_add(struct debug_ranges *ranges, const struct debug_unit *unit,
			       struct debug_entry entry, uint32_t owner)
{
	struct range_sink sink = { ranges, unit, owner };
	struct debug_value list = debug_entry_value(entry, DW_AT_ranges);

	if (list.form)
		return unit->version >= 5 ? add_list(sink, list_offset(unit, list))
					  : add_pairs(sink, list.number);

	struct debug_value high = debug_entry_value(entry, DW_AT_high_pc);

	if (!high.form)
		return NULL;

	uint64_t start = address_of(unit, debug_entry_value(entry, DW_AT_low_pc));

	return add(sink, start, is_address(high) ? address_of(unit, high) : start + high.number);
}

struct error *debug_ranges_sort(struct debug_ranges *ranges)
{
	return array_sort_by_key(ranges->items, ranges->count, sizeof(*ranges->items));
}

const struct debug_range *debug_ranges_find(const struct debug_ranges *ranges, uint64_t address)
{
	size_t end =
		array_count_up_to(ranges->items, ranges->count, sizeof(*ranges->items), address);
	const struct debug_range *found = NULL;

	/* Of copies that the linker merged into one, the first is the one that it kept. */
	for (size_t back = 1; back <= end && (found || back <= MOST_OVERLAPS); back++) {
		const struct debug_range *range = &ranges->items[end - back];

		if (found && range->start != found->start)
			break;
		if (address - range->start < range->size)
			found = range;
	}
	return found;
}
