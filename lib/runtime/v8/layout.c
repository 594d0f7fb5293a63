#include "runtime/v8/layout.h"

#include <stddef.h>

#include "base/array.h"

#define SHARED_BY_ALL_ROWS                                                                         \
	.external_data = 24, .shared_data = 8, .interpreter_data_bytecode = 8,                     \
	.script_line_offset = 24, .script_id = 64, .scope_most_inline_names = 75

static const struct v8_layout versions[] = {
	/* node 18 */
	{ 10, 2, SHARED_BY_ALL_ROWS, .debug_info_script = 24, .bytecode_positions = 32,
	  .bytecode_count = 198, .code_data = 16, .code_positions = 24, .kind_regexp = 3,
	  .turbofan_safepoints = 8, .deopt_literals_index = 2, .deopt_shared_index = 6,
	  .deopt_inlinings_index = 7 },
	/* node 20 */
	{ 11, 3, SHARED_BY_ALL_ROWS, .debug_info_script = 24, .bytecode_positions = 32,
	  .bytecode_count = 198, .instructions_code = 8, .code_start = 40, .code_flags = 48,
	  .code_size = 56, .kind_regexp = 3, .turbofan_safepoints = 8 },
	/* node 26 */
	{ 14, 6, SHARED_BY_ALL_ROWS, .scope_start_index = 3, .bytecode_positions = 24,
	  .bytecode_count = 212, .position_flag_bits = 2, .instructions_code = 8, .code_data = 8,
	  .code_positions = 16, .kind_regexp = 4, .safepoint_count = 4, .turbofan_safepoints = 12,
	  .maglev_safepoints = 16 },
};

#define FIELD(name) offsetof(struct v8_layout, name)

/* A constant has had up to two names. Where it has neither, the row must give it. */
static const struct v8_constant {
	size_t field;
	const char *names[2];
	bool is_optional;
} constants[] = {
	{ FIELD(type_bytecode), { "type_BytecodeArray__BYTECODE_ARRAY_TYPE" } },
	{ FIELD(type_code), { "type_Code__CODE_TYPE" } },
	{ FIELD(type_debug_info), { "type_DebugInfo__DEBUG_INFO_TYPE" } },
	{ FIELD(type_instructions),
	  { "type_InstructionStream__INSTRUCTION_STREAM_TYPE", "type_Code__CODE_TYPE" } },
	{ FIELD(type_interpreter_data), { "type_InterpreterData__INTERPRETER_DATA_TYPE" } },
	{ FIELD(type_map), { "type_Map__MAP_TYPE" } },
	{ FIELD(type_scope_info), { "type_ScopeInfo__SCOPE_INFO_TYPE" } },
	{ FIELD(type_script), { "type_Script__SCRIPT_TYPE" } },
	{ FIELD(type_shared), { "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE" } },
	{ FIELD(frame_context), { "off_fp_context" } },
	{ FIELD(frame_function), { "off_fp_function" } },
	{ FIELD(frame_bytecode), { "off_fp_bytecode_array" } },
	{ FIELD(frame_bytecode_offset), { "off_fp_bytecode_offset" } },
	{ FIELD(frame_type_regexp), { "frametype_IrregexpFrame" }, .is_optional = true },
	{ FIELD(map_type), { "class_Map__instance_type__uint16_t" } },
	{ FIELD(array_length), { "class_FixedArrayBase__length__SMI" } },
	{ FIELD(array_data), { "class_FixedArray__data__uintptr_t" } },
	{ FIELD(string_length), { "class_String__length__int32_t" } },
	{ FIELD(string_chars), { "class_SeqOneByteString__chars__char" } },
	{ FIELD(cons_first), { "class_ConsString__first__String" } },
	{ FIELD(cons_second), { "class_ConsString__second__String" } },
	{ FIELD(sliced_parent), { "class_SlicedString__parent__String" } },
	{ FIELD(sliced_offset), { "class_SlicedString__offset__SMI" } },
	{ FIELD(thin_actual), { "class_ThinString__actual__String" } },
	{ FIELD(function_shared), { "class_JSFunction__shared__SharedFunctionInfo" } },
	{ FIELD(shared_name),
	  { "class_SharedFunctionInfo__name_or_scope_info__Object",
	    "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_" } },
	{ FIELD(shared_script),
	  { "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
	    "class_SharedFunctionInfo__script__Tagged_HeapObject_" } },
	{ FIELD(wrapper_shared),
	  { "class_SharedFunctionInfoWrapper__shared_info__Tagged_SharedFunctionInfo_" },
	  .is_optional = true },
	{ FIELD(script_source), { "class_Script__source__Object" } },
	{ FIELD(script_name), { "class_Script__name__Object" } },
	{ FIELD(scope_local_count_index), { "scopeinfo_idx_ncontextlocals" } },
	{ FIELD(scope_locals_index), { "scopeinfo_idx_first_vars" } },
	{ FIELD(bytecode_data), { "class_BytecodeArray__data__uintptr_t" } },
	{ FIELD(code_data), { "class_Code__deoptimization_data__FixedArray" } },
	{ FIELD(code_positions), { "class_Code__source_position_table__ByteArray" } },
	{ FIELD(code_start),
	  { "class_Code__instruction_start__Address",
	    "class_Code__instruction_start__uintptr_t" } },
	{ FIELD(code_size), { "class_Code__instruction_size__int" } },
	{ FIELD(code_flags), { "class_Code__flags__uint32_t" } },
	{ FIELD(kind_mask), { "CodeKindFieldMask" } },
	{ FIELD(kind_baseline), { "CodeKindBaseline" } },
	{ FIELD(deopt_shared_index),
	  { "DeoptimizationDataSharedFunctionInfoIndex",
	    "DeoptimizationDataWrappedSharedFunctionInfoIndex" } },
	{ FIELD(deopt_literals_index), { "DeoptimizationDataLiteralArrayIndex" } },
	{ FIELD(deopt_inlinings_index), { "DeoptimizationDataInliningPositionsIndex" } },
};

static bool load_constant(const struct v8_constant *constant, v8_constant_reader *read,
			  const void *source, struct v8_layout *layout)
{
	int32_t *field = (int32_t *)((char *)layout + constant->field);

	for (size_t i = 0; i < COUNT_OF(constant->names) && constant->names[i]; i++)
		if (read(source, constant->names[i], field))
			break;
	/* The symbols are the target's too, so sums of these must not overflow. */
	return (*field || constant->is_optional) && *field >= INT16_MIN && *field <= INT16_MAX;
}

bool v8_layout_load(int32_t major, int32_t minor, v8_constant_reader *read, const void *source,
		    struct v8_layout *out)
{
	const struct v8_layout *row = versions;
	int32_t tagged_bytes;

	while (row->major != major || row->minor != minor)
		if (++row == versions + COUNT_OF(versions))
			return false;
	*out = *row;
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (!load_constant(&constants[i], read, source, out))
			return false;
	return read(source, "TaggedSize", &tagged_bytes) && tagged_bytes == sizeof(uint64_t);
}
