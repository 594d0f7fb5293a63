#include "elf/variables.h"

#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "elf/symbols.h"

struct elf_variable {
	uint64_t address;
	uint64_t size;
	size_t name; /* an offset in `names` */
	enum elf_binding binding;
};

struct elf_variables {
	ARRAY_MEMBERS(struct elf_variable);
	ARRAY(GElf_Phdr) segments;
	struct buffer names;
	uint64_t link_bias;
	bool is_complete;
};

static struct error *add_table(struct elf_variables *variables, struct elf_file *file,
			       const char *table_name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, table_name, &header);
	Elf_Data *table = section ? (Elf_Data *)elf_file_section_data(file, section) : NULL;
	size_t first_name = variables->names.size;
	GElf_Sym symbol;

	if (!table)
		return NULL;

	const Elf_Data *names =
		elf_file_section_data(file, elf_getscn(elf_file_handle(file), header.sh_link));

	if (!names || !names->d_size)
		return NULL;
	buffer_append(&variables->names, names->d_buf, names->d_size);
	buffer_unsigned(&variables->names, 0, 1);
	TRY(buffer_check(&variables->names));
	/* A name ends before its version, as in stdout@GLIBC_2.2.5. */
	for (size_t i = first_name; i < variables->names.size; i++)
		if (variables->names.bytes[i] == '@')
			variables->names.bytes[i] = 0;
	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		unsigned binding = GELF_ST_BIND(symbol.st_info);

		if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
		    !symbol.st_size || !symbol.st_name || symbol.st_name >= names->d_size)
			continue;
		TRY(ARRAY_PUSH(variables,
			       (struct elf_variable){ symbol.st_value, symbol.st_size,
						      first_name + symbol.st_name,
						      binding == STB_LOCAL  ? ELF_LOCAL
						      : binding == STB_WEAK ? ELF_WEAK
									    : ELF_GLOBAL }));
	}
	return NULL;
}

static const char *name_of(const struct elf_variables *variables,
			   const struct elf_variable *variable)
{
	return (const char *)variables->names.bytes + variable->name;
}

static void drop_aliases(struct elf_variables *variables)
{
	size_t kept = 0;

	ARRAY_EACH(variable, variables) {
		struct elf_variable *last = kept ? &variables->items[kept - 1] : NULL;

		if (!last || last->address != variable->address)
			variables->items[kept++] = *variable;
		else if (variable->size != last->size
				 ? variable->size > last->size
				 : elf_alias_is_better(name_of(variables, variable),
						       variable->binding, name_of(variables, last),
						       last->binding))
			*last = *variable;
	}
	variables->count = kept;
}

struct error *elf_variables_load(struct elf_file *file, struct elf_file *debug_file,
				 struct elf_variables **out)
{
	AUTO(elf_variables) *variables = NULL;
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	TRY_ALLOC(variables = calloc(1, sizeof(*variables)));
	variables->link_bias = elf_file_link_bias(file);
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD)
			TRY(ARRAY_PUSH(&variables->segments, segments[i]));
	TRY(add_table(variables, debug_file ?: file, ".symtab"));
	variables->is_complete = variables->count;
	if (!variables->is_complete)
		TRY(add_table(variables, file, ".dynsym"));
	TRY(array_sort_by_key(variables->items, variables->count, sizeof(*variables->items)));
	drop_aliases(variables);
	*out = TAKE(variables);
	return NULL;
}

void elf_variables_destroy(struct elf_variables *variables)
{
	if (!variables)
		return;
	free(variables->items);
	free(variables->segments.items);
	buffer_release(&variables->names);
	free(variables);
}

bool elf_variables_are_complete(const struct elf_variables *variables)
{
	return variables->is_complete;
}

bool elf_variables_span(const struct elf_variables *variables, uint64_t offset)
{
	ARRAY_EACH(segment, &variables->segments)
		if (offset + variables->link_bias - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

const char *elf_variables_find(const struct elf_variables *variables, uint64_t offset)
{
	uint64_t address = offset + variables->link_bias;
	size_t count = array_count_up_to(variables->items, variables->count,
					 sizeof(*variables->items), address);
	const struct elf_variable *last = count ? &variables->items[count - 1] : NULL;

	return last && address - last->address < last->size ? name_of(variables, last) : NULL;
}
