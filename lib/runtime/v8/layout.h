/* Where V8 keeps things: from the v8dbg_ symbols, and for what they lack, from a row of data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Offsets in bytes from the start of an object, unless the name says otherwise. */
struct v8_layout {
	int32_t major, minor;

	int32_t type_bytecode, type_code, type_debug_info, type_instructions, type_interpreter_data,
		type_map, type_scope_info, type_script, type_shared;

	/* From the frame pointer. */
	int32_t frame_context, frame_function, frame_bytecode, frame_bytecode_offset;
	int32_t frame_type_regexp; /* 0 where such frames have no type */

	int32_t map_type;
	int32_t array_length, array_data;
	int32_t string_length, string_chars, cons_first, cons_second, sliced_parent, sliced_offset,
		thin_actual, external_data;

	int32_t function_shared;
	int32_t shared_data, shared_name, shared_script;
	int32_t wrapper_shared, debug_info_script, interpreter_data_bytecode;
	int32_t script_source, script_name, script_line_offset, script_id;
	/* In words, after the map. Without a fixed place, the start follows the names. */
	int32_t scope_local_count_index, scope_locals_index, scope_start_index;
	/* With this many locals, one hash table stands for their names. */
	int32_t scope_most_inline_names;

	int32_t bytecode_positions, bytecode_data;
	int32_t bytecode_count; /* in the instruction set */
	/* The low bits of a position's code offset that are flags. With none, its sign is one. */
	int32_t position_flag_bits;

	/* Where instructions_code is 0, a Code holds its instructions, from code_start on. */
	int32_t instructions_code;
	int32_t code_data, code_positions, code_start, code_size, code_flags;
	int32_t kind_mask, kind_regexp, kind_baseline;
	/* Where a table of safepoints has its count, and for each compiler, if any, its entries. */
	int32_t safepoint_count, turbofan_safepoints, maglev_safepoints;
	int32_t deopt_shared_index, deopt_literals_index, deopt_inlinings_index;
};

/* Gives the value of v8dbg_NAME. */
typedef bool v8_constant_reader(const void *source, const char *name, int32_t *out);

/* False for a version that has no row, or for a build with compressed pointers. */
bool v8_layout_load(int32_t major, int32_t minor, v8_constant_reader *read, const void *source,
		    struct v8_layout *out);
