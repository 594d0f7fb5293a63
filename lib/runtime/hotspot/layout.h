/* Where a HotSpot VM keeps things: from its own gHotSpotVMStructs, and a row for each release. */
#pragma once

#include "runtime/runtime.h"

/*
 * Each is the offset of a field, the address of a static field, or with no field the size of a
 * type. A row has a release if only that one has the field.
 */
#define HOTSPOT_FIELDS(X)                                                                          \
	X(major_version, "Abstract_VM_Version", "_vm_major_version", 0)                            \
	X(release_name, "Abstract_VM_Version", "_s_vm_release", 0)                                 \
	X(call_stub_return, "StubRoutines", "_call_stub_return_address", 0)                        \
	X(heaps, "CodeCache", "_heaps", 0)                                                         \
	X(array_length, "GrowableArrayBase", "_len", 0)                                            \
	X(array_data, "GrowableArray<int>", "_data", 0)                                            \
	X(heap_memory, "CodeHeap", "_memory", 0)                                                   \
	X(heap_segment_map, "CodeHeap", "_segmap", 0)                                              \
	X(heap_segment_bits, "CodeHeap", "_log2_segment_size", 0)                                  \
	X(space_low, "VirtualSpace", "_low_boundary", 0)                                           \
	X(space_high, "VirtualSpace", "_high_boundary", 0)                                         \
	X(block_bytes, "HeapBlock", NULL, 0)                                                       \
	X(block_used, "HeapBlock::Header", "_used", 0)                                             \
	X(blob_name, "CodeBlob", "_name", 0)                                                       \
	X(blob_size, "CodeBlob", "_size", 0)                                                       \
	X(blob_header_size, "CodeBlob", "_header_size", 0)                                         \
	X(blob_frame_words, "CodeBlob", "_frame_size", 0)                                          \
	X(blob_frame_complete, "CodeBlob", "_frame_complete_offset", 0)                            \
	X(blob_data_offset, "CodeBlob", "_data_offset", 0)                                         \
	X(blob_code_begin, "CodeBlob", "_code_begin", 17)                                          \
	X(blob_code_offset, "CodeBlob", "_code_offset", 25)                                        \
	X(blob_mutable_data, "CodeBlob", "_mutable_data", 25)                                      \
	X(blob_mutable_size, "CodeBlob", "_mutable_data_size", 25)                                 \
	X(blob_relocation_size, "CodeBlob", "_relocation_size", 25)                                \
	X(nmethod_bytes, "nmethod", NULL, 0)                                                       \
	X(compile_id, "nmethod", "_compile_id", 0)                                                 \
	X(osr_entry, "nmethod", "_osr_entry_point", 0)                                             \
	X(entry_bci, "nmethod", "_entry_bci", 0)                                                   \
	X(original_pc_offset, "nmethod", "_orig_pc_offset", 0)                                     \
	X(pcs_offset, "nmethod", "_scopes_pcs_offset", 0)                                          \
	X(compiled_method, "CompiledMethod", "_method", 17)                                        \
	X(scopes_begin, "CompiledMethod", "_scopes_data_begin", 17)                                \
	X(deopt_handler, "CompiledMethod", "_deopt_handler_begin", 17)                             \
	X(deopt_mh_handler, "CompiledMethod", "_deopt_mh_handler_begin", 17)                       \
	X(verified_entry, "nmethod", "_verified_entry_point", 17)                                  \
	X(metadata_offset, "nmethod", "_metadata_offset", 17)                                      \
	X(dependencies_offset, "nmethod", "_dependencies_offset", 17)                              \
	X(nmethod_method, "nmethod", "_method", 25)                                                \
	X(scopes_offset, "nmethod", "_scopes_data_offset", 25)                                     \
	X(deopt_handler_offset, "nmethod", "_deopt_handler_offset", 25)                            \
	X(deopt_mh_handler_offset, "nmethod", "_deopt_mh_handler_offset", 25)                      \
	X(verified_entry_offset, "nmethod", "_verified_entry_offset", 25)                          \
	X(immutable_data, "nmethod", "_immutable_data", 25)                                        \
	X(immutable_size, "nmethod", "_immutable_data_size", 25)                                   \
	X(pc_desc_bytes, "PcDesc", NULL, 0)                                                        \
	X(pc_desc_pc, "PcDesc", "_pc_offset", 0)                                                   \
	X(pc_desc_scope, "PcDesc", "_scope_decode_offset", 0)                                      \
	X(interpreter_code, "AbstractInterpreter", "_code", 0)                                     \
	X(queue_buffer, "StubQueue", "_stub_buffer", 0)                                            \
	X(queue_end, "StubQueue", "_queue_end", 0)                                                 \
	X(codelet_bytes, "InterpreterCodelet", NULL, 0)                                            \
	X(codelet_size, "InterpreterCodelet", "_size", 0)                                          \
	X(codelet_description, "InterpreterCodelet", "_description", 0)                            \
	X(method_const, "Method", "_constMethod", 0)                                               \
	X(const_bytes, "ConstMethod", NULL, 0)                                                     \
	X(const_pool, "ConstMethod", "_constants", 0)                                              \
	X(const_words, "ConstMethod", "_constMethod_size", 0)                                      \
	X(const_code_size, "ConstMethod", "_code_size", 0)                                         \
	X(const_name_index, "ConstMethod", "_name_index", 0)                                       \
	X(const_short_flags, "ConstMethod", "_flags", 17)                                          \
	X(const_flags, "ConstMethod", "_flags._flags", 25)                                         \
	X(pool_bytes, "ConstantPool", NULL, 0)                                                     \
	X(pool_holder, "ConstantPool", "_pool_holder", 0)                                          \
	X(pool_length, "ConstantPool", "_length", 0)                                               \
	X(pool_file_index, "ConstantPool", "_source_file_name_index", 0)                           \
	X(class_name, "Klass", "_name", 0)                                                         \
	X(symbol_length, "Symbol", "_length", 0)                                                   \
	X(symbol_body, "Symbol", "_body", 0)                                                       \
	X(java_heap, "Universe", "_collectedHeap", 0)                                              \
	X(collections, "CollectedHeap", "_total_collections", 0)                                   \
	X(counters, "PerfMemory", "_prologue", 0)                                                  \
	X(counters_first, "PerfDataPrologue", "entry_offset", 0)                                   \
	X(counters_count, "PerfDataPrologue", "num_entries", 0)                                    \
	X(counter_length, "PerfDataEntry", "entry_length", 0)                                      \
	X(counter_name, "PerfDataEntry", "name_offset", 0)                                         \
	X(counter_data, "PerfDataEntry", "data_offset", 0)

struct hotspot_fields {
#define DECLARE(member, ...) uint64_t member;
	HOTSPOT_FIELDS(DECLARE)
#undef DECLARE
};

/* What the VM does not export about a release. */
struct hotspot_release {
	uint32_t major;
	bool has_data_outside_blobs; /* and keeps offsets, not addresses, in their headers */
	uint8_t excluded_bytes;	     /* the lowest values, which its compressed numbers never use */
	uint8_t short_field_bytes;   /* of a blob's _header_size and _frame_complete_offset */
	const char *code_epoch;	     /* the symbol of a counter: see epochs.h */
};

/* The interpreter's conventions on an architecture. Registers have their DWARF numbers. */
struct hotspot_machine {
	const struct arch *arch;
	uint32_t major; /* 0: every release */
	uint8_t method_register;
	uint8_t bytecode_register;
	uint8_t sender_sp_register;
	int8_t bytecode_slot; /* in words from the frame pointer */
};

struct hotspot_layout {
	struct hotspot_fields at;
	const struct hotspot_release *release; /* NULL unless all that it needs was found */
	const struct hotspot_machine *machine;
	char version[64]; /* as the VM gives it */
};

/* The addresses of gHotSpotVMStructs and gHotSpotVMTypes, and the shape of their rows. */
struct hotspot_tables {
	uint64_t fields, field_bytes, field_type, field_name, is_static, offset, address;
	uint64_t types, type_bytes, type_name, type_size;
};

struct hotspot_tables hotspot_tables_find(struct runtime_process *process);
/* Only what has been initialised is found, so the result is final once the VM has started. */
void hotspot_layout_read(struct target_memory *memory, const struct arch *arch,
			 const struct hotspot_tables *tables, struct hotspot_layout *out);

/* A number in a copy of a structure; 0 if it lies outside. */
static inline uint64_t hotspot_field(struct cursor copy, uint64_t offset, size_t size)
{
	cursor_bytes(&copy, offset);
	return cursor_unsigned(&copy, size);
}

/* HotSpot's UNSIGNED5, in which it keeps line tables and scopes. */
uint32_t hotspot_read_number(const struct hotspot_layout *layout, struct cursor *in);
