#include "runtime/v8/positions.h"

enum {
	SCRIPT_OFFSET_BITS = 30,
	INLINING_BITS = 16,
	/* Wide, ExtraWide, and the debugger's form of each. They scale the next one's operands. */
	PREFIX_BYTECODES = 4,
	MOST_SAFEPOINTS = 1 << 17,
	FUNCTION_ENTRY_OFFSET = -1,
};

struct v8_position_list {
	ARRAY_MEMBERS(struct v8_position);
};

/* Each field holds its value plus one. The lowest bit marks a position in V8's own source. */
struct v8_position v8_position_unpack(uint64_t packed)
{
	int32_t script_offset = (int32_t)(packed >> 1 & ((1U << SCRIPT_OFFSET_BITS) - 1));
	int32_t inlining =
		(int32_t)(packed >> (1 + SCRIPT_OFFSET_BITS) & ((1U << INLINING_BITS) - 1));

	return (struct v8_position){ 0, packed & 1 ? -1 : script_offset - 1, inlining - 1 };
}

static uint64_t read_zigzag(struct cursor *in)
{
	uint64_t encoded = cursor_uleb(in);

	return encoded >> 1 ^ -(encoded & 1);
}

static uint32_t read_code_step(struct cursor *in, int32_t flag_bits)
{
	if (flag_bits)
		return cursor_uleb(in) >> flag_bits;

	int32_t step = (int32_t)read_zigzag(in);

	return step < 0 ? ~step : step;
}

static struct v8_positions keep(struct v8_heap *heap, const struct v8_position_list *list)
{
	struct v8_position *items = v8_keep(heap, list->items, list->count * sizeof(*items));

	return (struct v8_positions){ items, items ? list->count : 0 };
}

struct v8_positions v8_positions_read(struct v8_heap *heap, uint64_t table)
{
	AUTO_ARRAY struct v8_position_list list = { 0 };
	struct cursor in = v8_read_bytes(heap, table, heap->layout.array_data, &heap->scratch);
	uint32_t code_offset = FUNCTION_ENTRY_OFFSET;
	uint64_t packed = 0;

	while (in.left) {
		code_offset += read_code_step(&in, heap->layout.position_flag_bits);
		packed += read_zigzag(&in);

		struct v8_position position = v8_position_unpack(packed);

		position.code_offset = (int32_t)code_offset;
		if (in.failed || !v8_succeeds(heap, ARRAY_PUSH(&list, position)))
			return (struct v8_positions){ 0 };
	}
	return keep(heap, &list);
}

/* 0 at the end, or for a bytecode that is not known. */
static size_t skip_bytecode(struct cursor *bytecodes, const struct v8_bytecode_sizes *sizes)
{
	uint8_t first = cursor_u8(bytecodes);
	bool has_prefix = first < PREFIX_BYTECODES;
	uint8_t bytecode = has_prefix ? cursor_u8(bytecodes) : first;
	size_t scale = has_prefix ? 1 + first % 2 : 0;
	size_t size = bytecode < sizes->count ? sizes->bytes[scale * sizes->count + bytecode] : 0;

	cursor_bytes(bytecodes, size - 1);
	return bytecodes->failed ? 0 : has_prefix + size;
}

/* The table has the size of the prologue, and then that of each bytecode's machine code. */
struct v8_positions v8_positions_read_baseline(struct v8_heap *heap, uint64_t table,
					       uint64_t bytecode,
					       const struct v8_bytecode_sizes *sizes)
{
	AUTO_ARRAY struct v8_position_list list = { 0 };
	SCOPED(buffer) copy = { 0 };
	struct cursor bytecodes = v8_read_bytes(heap, bytecode, heap->layout.bytecode_data, &copy);
	struct cursor in = v8_read_bytes(heap, table, heap->layout.array_data, &heap->scratch);
	uint32_t code_offset = cursor_uleb(&in);
	size_t offset = 0;

	while (in.left) {
		struct v8_position position = { (int32_t)code_offset, (int32_t)offset,
						V8_NOT_INLINED };
		size_t size = skip_bytecode(&bytecodes, sizes);

		if (!size || !v8_succeeds(heap, ARRAY_PUSH(&list, position)))
			return (struct v8_positions){ 0 };
		code_offset += cursor_uleb(&in);
		offset += size;
	}
	return keep(heap, &list);
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_position *)a)->code_offset,
		       ((const struct v8_position *)b)->code_offset);
}

/*
 * The header gives the sizes of an entry's fields: a return address, an index, an exit, the rest.
 */
bool v8_positions_read_exits(struct v8_heap *heap, uint64_t table, bool is_maglev,
			     const struct v8_positions *calls, struct v8_positions *out)
{
	const struct v8_layout *layout = &heap->layout;
	struct target_memory *memory = &heap->process->memory;
	int32_t entries = is_maglev ? layout->maglev_safepoints : layout->turbofan_safepoints;
	AUTO_ARRAY struct v8_position_list list = { 0 };
	struct {
		uint32_t count, sizes;
	} header;

	if (!entries ||
	    !memory_read(memory, table + layout->safepoint_count, &header, sizeof(header)) ||
	    header.count > MOST_SAFEPOINTS)
		return false;

	bool has_exits = header.sizes & 1;
	size_t rest_bytes = (header.sizes >> 1 & 7) + is_maglev;
	size_t pc_bytes = header.sizes >> 4 & 7;
	size_t index_bytes = header.sizes >> 7 & 7;
	size_t size = has_exits ? header.count * (2 * pc_bytes + index_bytes + rest_bytes) : 0;
	uint8_t *bytes = buffer_room(&heap->scratch, size + 1);

	if (!bytes || !memory_read(memory, table + entries, bytes, size))
		return false;
	for (struct cursor in = cursor_over(bytes, size); in.left;) {
		const struct v8_position *call =
			v8_positions_find(calls, (int64_t)cursor_unsigned(&in, pc_bytes) - 1);

		cursor_bytes(&in, index_bytes);

		/* The field holds the offset plus one, or 0. */
		uint32_t exit_field = cursor_unsigned(&in, pc_bytes);
		struct v8_position exit =
			call ? *call : (struct v8_position){ 0, 0, V8_NOT_INLINED };

		cursor_bytes(&in, rest_bytes);
		exit.code_offset = (int32_t)(exit_field - 2);
		if (exit_field && !v8_succeeds(heap, ARRAY_PUSH(&list, exit)))
			return false;
	}
	ARRAY_SORT(&list, compare_offsets);
	*out = keep(heap, &list);
	return out->items;
}

const struct v8_position *v8_positions_find(const struct v8_positions *positions,
					    int64_t code_offset)
{
	size_t low = 0, high = positions->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (positions->items[middle].code_offset <= code_offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &positions->items[low - 1] : NULL;
}
