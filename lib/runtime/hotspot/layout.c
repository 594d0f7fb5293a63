#include "runtime/hotspot/layout.h"

enum {
	MOST_TABLE_ROWS = 4096,
	LARGEST_ROW_BYTES = 128,
	LONGEST_TABLE_NAME = 48,
};

static const struct hotspot_release releases[] = {
	{ 17, false, 0, 4, "_ZN14NMethodSweeper11_traversalsE" },
	{ 25, true, 1, 2, "_ZN9CodeCache9_gc_epochE" },
};

static const struct hotspot_machine machines[] = {
	{ &arch_x86_64, 0, 3, 13, 13, -8 },
	{ &arch_arm64, 17, 12, 22, 13, -9 },
	{ &arch_arm64, 25, 12, 22, 19, -9 },
};

static const struct wanted_field {
	size_t member;
	const char *type;
	const char *name;
	uint32_t major;
} wanted_fields[] = {
#define DESCRIBE(member, ...) { offsetof(struct hotspot_fields, member), __VA_ARGS__ },
	HOTSPOT_FIELDS(DESCRIBE)
#undef DESCRIBE
};

struct layout_search {
	struct target_memory *memory;
	struct hotspot_fields *fields;
	bool is_found[COUNT_OF(wanted_fields)];
};

static uint64_t exported_word(struct runtime_process *process, const char *name)
{
	return memory_u64(&process->memory, runtime_symbol(process, name));
}

struct hotspot_tables hotspot_tables_find(struct runtime_process *process)
{
	return (struct hotspot_tables){
		.fields = exported_word(process, "gHotSpotVMStructs"),
		.field_bytes = exported_word(process, "gHotSpotVMStructEntryArrayStride"),
		.field_type = exported_word(process, "gHotSpotVMStructEntryTypeNameOffset"),
		.field_name = exported_word(process, "gHotSpotVMStructEntryFieldNameOffset"),
		.is_static = exported_word(process, "gHotSpotVMStructEntryIsStaticOffset"),
		.offset = exported_word(process, "gHotSpotVMStructEntryOffsetOffset"),
		.address = exported_word(process, "gHotSpotVMStructEntryAddressOffset"),
		.types = exported_word(process, "gHotSpotVMTypes"),
		.type_bytes = exported_word(process, "gHotSpotVMTypeEntryArrayStride"),
		.type_name = exported_word(process, "gHotSpotVMTypeEntryTypeNameOffset"),
		.type_size = exported_word(process, "gHotSpotVMTypeEntrySizeOffset"),
	};
}

/* name is NULL for the size of the type. */
static void note_value(struct layout_search *search, const char *type, const char *name,
		       uint64_t value)
{
	for (size_t i = 0; i < COUNT_OF(wanted_fields); i++) {
		const struct wanted_field *wanted = &wanted_fields[i];

		if (strcmp(wanted->type, type) == 0 &&
		    strcmp(wanted->name ?: "", name ?: "") == 0 && !wanted->name == !name) {
			memcpy((char *)search->fields + wanted->member, &value, sizeof(value));
			search->is_found[i] = true;
		}
	}
}

static bool is_wanted_type(const char *type)
{
	for (size_t i = 0; i < COUNT_OF(wanted_fields); i++)
		if (strcmp(wanted_fields[i].type, type) == 0)
			return true;
	return false;
}

/* A table's row, or a cursor over nothing. */
static struct cursor read_row(struct target_memory *memory, uint64_t table, uint64_t row_bytes,
			      size_t index, uint8_t row[LARGEST_ROW_BYTES])
{
	bool is_read = index < MOST_TABLE_ROWS && row_bytes <= LARGEST_ROW_BYTES &&
		       memory_read(memory, table + index * row_bytes, row, row_bytes);

	return cursor_over(row, is_read ? row_bytes : 0);
}

static void read_fields(struct layout_search *search, const struct hotspot_tables *tables)
{
	char type[LONGEST_TABLE_NAME], name[LONGEST_TABLE_NAME];
	uint8_t bytes[LARGEST_ROW_BYTES];
	uint64_t last_type = 0;

	for (size_t i = 0;; i++) {
		struct cursor row =
			read_row(search->memory, tables->fields, tables->field_bytes, i, bytes);
		uint64_t type_address = hotspot_field(row, tables->field_type, 8);
		bool is_static = hotspot_field(row, tables->is_static, 4);

		if (!type_address)
			return;
		if (type_address != last_type)
			memory_string(search->memory, type_address, type, sizeof(type));
		last_type = type_address;
		if (is_wanted_type(type) &&
		    memory_string(search->memory, hotspot_field(row, tables->field_name, 8), name,
				  sizeof(name)))
			note_value(search, type, name,
				   hotspot_field(row, is_static ? tables->address : tables->offset,
						 8));
	}
}

static void read_sizes(struct layout_search *search, const struct hotspot_tables *tables)
{
	uint8_t bytes[LARGEST_ROW_BYTES];
	char type[LONGEST_TABLE_NAME];

	for (size_t i = 0;; i++) {
		struct cursor row =
			read_row(search->memory, tables->types, tables->type_bytes, i, bytes);
		uint64_t name = hotspot_field(row, tables->type_name, 8);

		if (!name)
			return;
		if (memory_string(search->memory, name, type, sizeof(type)))
			note_value(search, type, NULL, hotspot_field(row, tables->type_size, 8));
	}
}

static bool has_all_fields(const struct layout_search *search, uint32_t major)
{
	for (size_t i = 0; i < COUNT_OF(wanted_fields); i++)
		if (!search->is_found[i] && (wanted_fields[i].major ?: major) == major)
			return false;
	return true;
}

void hotspot_layout_read(struct target_memory *memory, const struct arch *arch,
			 const struct hotspot_tables *tables, struct hotspot_layout *out)
{
	struct layout_search search = { memory, &out->at };

	*out = (struct hotspot_layout){ 0 };
	read_fields(&search, tables);
	read_sizes(&search, tables);
	memory_string(memory, memory_u64(memory, out->at.release_name), out->version,
		      sizeof(out->version));

	uint32_t major = memory_u32(memory, out->at.major_version);

	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (machines[i].arch == arch && (machines[i].major ?: major) == major)
			out->machine = &machines[i];
	/* The VM of JDK 8 calls itself 25 too, but has other fields. */
	for (size_t i = 0; i < COUNT_OF(releases); i++)
		if (releases[i].major == major && out->machine && has_all_fields(&search, major))
			out->release = &releases[i];
}

uint32_t hotspot_read_number(const struct hotspot_layout *layout, struct cursor *in)
{
	uint32_t sum = 0;

	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = cursor_u8(in);

		sum += (byte - layout->release->excluded_bytes) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}
