#include "elf/symbols.h"

#include "base/text.h"
#include "elf/dynamic.h"
#include "elf/embedded.h"
#include "elf/gopclntab.h"
#include "elf/stubs.h"
#include "elf/symbol_list.h"

/* Where a section of code lies; of size 0 for any other section. */
struct code_section {
	uint64_t address;
	uint64_t size;
};

struct code_sections {
	ARRAY_MEMBERS(struct code_section);
};

/* A module's sections have no addresses: the kernel lays its code out in order from the base. */
static struct error *place_sections(struct elf_file *file, struct code_sections *sections)
{
	bool is_module = elf_file_header(file)->e_type == ET_REL;
	uint64_t next = 0;
	GElf_Shdr header;
	size_t count;

	if (elf_getshdrnum(elf_file_handle(file), &count) != 0)
		return NULL;
	TRY(ARRAY_RESIZE(sections, MIN(count, SHN_LORESERVE)));
	for (size_t i = 0; i < sections->count; i++) {
		if (!gelf_getshdr(elf_getscn(elf_file_handle(file), i), &header) ||
		    !(header.sh_flags & SHF_EXECINSTR))
			continue;
		if (is_module) {
			const char *name = elf_file_section_name(file, &header);
			uint64_t alignment = MAX(header.sh_addralign, 1);

			/* These are sized at load time, so what follows them cannot be placed. */
			if (!strcmp(name, ".plt") || !strcmp(name, ".text.ftrace_trampoline"))
				break;
			if (text_starts_with(name, ".init"))
				continue;
			header.sh_addr = roundup(next, alignment);
			next = header.sh_addr + header.sh_size;
		}
		sections->items[i] = (struct code_section){ header.sh_addr, header.sh_size };
	}
	return NULL;
}

/* Arm's $x and $d, assemblers' .L labels, and mold's NAME$plt. */
static bool is_marker(const char *name)
{
	return name[0] == '$' || text_starts_with(name, ".L") || strstr(name, "$plt");
}

/* .symtab spells versions out, as in memcpy@@GLIBC_2.14. Only in Go is @ part of a name. */
static void cut_versions(char *names, size_t size)
{
	for (char *at = names; (at = memchr(at, '@', names + size - at));)
		*at = 0;
}

static bool describe(const GElf_Ehdr *header, const GElf_Sym *symbol, struct code_section section,
		     struct elf_function *out)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	unsigned binding = GELF_ST_BIND(symbol->st_info);

	out->address = symbol->st_value + (header->e_type == ET_REL ? section.address : 0);
	if (header->e_machine == EM_ARM) /* the lowest bit marks Thumb code */
		out->address &= ~UINT64_C(1);

	uint64_t into = out->address - section.address;

	out->has_size = symbol->st_size;
	out->is_indirect = type == STT_GNU_IFUNC;
	out->size = MIN(out->has_size ? symbol->st_size : section.size - into, UINT32_MAX);
	out->binding = type == STT_NOTYPE     ? ELF_LABEL
		       : binding == STB_LOCAL ? ELF_LOCAL
		       : binding == STB_WEAK  ? ELF_WEAK
					      : ELF_GLOBAL;
	return into < section.size &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

static struct error *add_table(struct elf_symbols *symbols, struct elf_file *file, Elf_Scn *section,
			       const GElf_Shdr *header, const struct code_sections *sections)
{
	Elf *handle = elf_file_handle(file);
	const GElf_Ehdr *file_header = elf_file_header(file);
	Elf_Data *table = (Elf_Data *)elf_file_section_data(file, section);
	const Elf_Data *names = elf_file_section_data(file, elf_getscn(handle, header->sh_link));
	bool is_dynamic = header->sh_type == SHT_DYNSYM;
	GElf_Sym symbol;

	if (!table || !names || !names->d_size || ((char *)names->d_buf)[names->d_size - 1])
		return NULL;
	if (!is_dynamic && elf_file_section(file, ".go.buildinfo", NULL) == NULL)
		cut_versions(names->d_buf, names->d_size);
	TRY(ARRAY_RESERVE(&symbols->functions,
			  symbols->functions.count + table->d_size / sizeof(Elf32_Sym)));
	for (int i = 1; gelf_getsym(table, i, &symbol); i++) {
		struct elf_function function;

		if (symbol.st_shndx >= sections->count || !symbol.st_name ||
		    symbol.st_name >= names->d_size ||
		    !describe(file_header, &symbol, sections->items[symbol.st_shndx], &function))
			continue;
		function.name = (const char *)names->d_buf + symbol.st_name;
		/* In .dynsym, the next symbol says nothing of where one without a size ends. */
		if (function.has_size || (!is_dynamic && !is_marker(function.name)))
			symbols->functions.items[symbols->functions.count++] = function;
	}
	return NULL;
}

/* The executable segment stands in for the sections. */
static struct error *add_exported(struct elf_symbols *symbols, struct elf_file *file)
{
	struct dynamic_symbols exported = elf_dynamic_symbols(file);
	const Elf_Data *names = exported.names;
	GElf_Sym symbol;

	if (!exported.table || !names || ((char *)names->d_buf)[names->d_size - 1])
		return NULL;
	for (int i = 1; gelf_getsym((Elf_Data *)exported.table, i, &symbol); i++) {
		struct elf_function function;
		uint64_t offset;

		if (symbol.st_shndx == SHN_UNDEF || !symbol.st_size || !symbol.st_name ||
		    symbol.st_name >= names->d_size ||
		    !elf_file_offset_of(file, symbol.st_value, &offset) ||
		    !elf_maps_code_at(file, offset) ||
		    !describe(elf_file_header(file), &symbol,
			      (struct code_section){ 0, UINT64_MAX }, &function))
			continue;
		function.name = (const char *)names->d_buf + symbol.st_name;
		TRY(ARRAY_PUSH(&symbols->functions, function));
	}
	return NULL;
}

static struct error *add_go_functions(struct elf_symbols *symbols, struct elf_file *file)
{
	TRY(gopclntab_open(file, &symbols->go));
	for (size_t i = 0; symbols->go && i < gopclntab_count(symbols->go); i++) {
		struct go_function go;

		if (!gopclntab_at(symbols->go, i, &go))
			break;
		TRY(ARRAY_PUSH(&symbols->functions,
			       (struct elf_function){ go.address, go.name, MIN(go.size, UINT32_MAX),
						      ELF_GLOBAL, .has_size = true }));
	}
	return NULL;
}

static struct error *add_tables(struct elf_symbols *symbols, struct elf_file *file)
{
	AUTO_ARRAY struct code_sections sections = { 0 };
	GElf_Shdr full_header = { 0 }, dynamic_header;
	Elf_Scn *full = elf_file_section(file, ".symtab", &full_header);
	Elf_Scn *dynamic = elf_file_section(file, ".dynsym", &dynamic_header);

	TRY(place_sections(file, &sections));
	if (full)
		TRY(add_table(symbols, file, full, &full_header, &sections));
	else
		TRY(add_go_functions(symbols, file));
	/* The full table repeats the dynamic one, unless strip kept only a part of it. */
	if (dynamic && (!full || full_header.sh_size <= dynamic_header.sh_size))
		TRY(add_table(symbols, file, dynamic, &dynamic_header, &sections));
	if (!dynamic && !full && elf_file_has_code(file))
		TRY(add_exported(symbols, file));
	return NULL;
}

/* A symbol without a size runs to the next one, unless it is only a label in a function. */
static void settle_sizes(struct elf_symbols *symbols)
{
	struct elf_function *functions = symbols->functions.items;
	size_t count = symbols->functions.count;
	uint64_t covered_end = 0;
	size_t kept = 0;

	for (size_t first = 0, next; first < count; first = next) {
		uint64_t address = functions[first].address;
		uint32_t stated = 0;

		for (next = first; next < count && functions[next].address == address; next++)
			if (functions[next].has_size)
				stated = MAX(stated, functions[next].size);
		for (size_t i = first; i < next; i++) {
			struct elf_function function = functions[i];

			if (!function.has_size && stated)
				function.size = stated;
			else if (!function.has_size && address < covered_end)
				continue;
			else if (!function.has_size && next < count)
				function.size =
					MIN(function.size, functions[next].address - address);
			functions[kept++] = function;
		}
		covered_end = MAX(covered_end, address + stated);
	}
	symbols->functions.count = kept;
}

static struct error *merge_stubs(struct elf_symbols *symbols, struct elf_stubs *stubs)
{
	size_t old = symbols->functions.count;

	TRY(array_sort_by_key(stubs->items, stubs->count, sizeof(*stubs->items)));
	TRY(ARRAY_RESIZE(&symbols->functions, old + stubs->count));

	struct elf_function *functions = symbols->functions.items;

	for (size_t left = stubs->count; left;) {
		const struct elf_symbol *stub = &stubs->items[left - 1];
		struct elf_function *place = &functions[old + left - 1];

		if (old && functions[old - 1].address > stub->address) {
			*place = functions[--old];
			continue;
		}
		*place = (struct elf_function){ stub->address, stub->name, stub->size, ELF_GLOBAL };
		left--;
	}
	return NULL;
}

struct error *elf_symbols_load(struct elf_file *file, struct elf_symbols **out)
{
	AUTO(elf_symbols) *symbols = NULL;
	AUTO_ARRAY struct elf_stubs stubs = { 0 };

	TRY_ALLOC(symbols = calloc(1, sizeof(*symbols)));
	TRY(add_tables(symbols, file));
	TRY(array_sort_by_key(symbols->functions.items, symbols->functions.count,
			      sizeof(struct elf_function)));
	settle_sizes(symbols);
	TRY(elf_find_plt_stubs(file, symbols, &symbols->stub_names, &stubs));
	TRY(elf_find_vdso_bodies(file, symbols, &stubs));
	TRY(merge_stubs(symbols, &stubs));
	*out = TAKE(symbols);
	return NULL;
}

void elf_symbols_destroy(struct elf_symbols *symbols)
{
	if (!symbols)
		return;
	free(symbols->functions.items);
	arena_release(&symbols->stub_names);
	gopclntab_destroy(symbols->go);
	free(symbols);
}

uint64_t elf_symbol_value(struct elf_file *file, const char *name)
{
	GElf_Shdr header;
	Elf_Data *table =
		(Elf_Data *)elf_file_section_data(file, elf_file_section(file, ".symtab", &header));
	GElf_Sym symbol;

	for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
		const char *found =
			elf_strptr(elf_file_handle(file), header.sh_link, symbol.st_name);

		if (found && strcmp(found, name) == 0)
			return symbol.st_value;
	}
	return 0;
}
