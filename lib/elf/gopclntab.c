/* The layout is that of pcHeader, functab, _func and moduledata in Go's runtime/symtab.go. */
#include "elf/gopclntab.h"

#include "base/array.h"
#include "elf/unwind_sections.h"

#define MAGIC_1_16 UINT32_C(0xfffffffa)
#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)
#define BUILD_INFO_MAGIC "\xff Go buildinf:"

enum {
	LONGEST_HEADER_BYTES = 72,
	LARGEST_TABLE_BYTES = 1 << 30,
	LONGEST_STRING_BYTES = 8192,
	LONGEST_PC_TABLE_BYTES = 1 << 20,
	PC_STEP_BYTES = 10, /* two varints of 32 bits */
	READ_AHEAD_BYTES = 512,
	SEARCH_STEP_BYTES = 1 << 16,
	MODULEDATA_TEXT_WORD = 22,
	FLAG_TOP_FRAME = 1,
	FLAG_SP_WRITE = 2,
};

struct gopclntab {
	struct elf_span span;
	uint32_t magic;
	uint8_t pc_quantum;
	uint8_t pointer_bytes;
	uint8_t functab_field_bytes;
	uint64_t function_count;
	uint64_t
		text_start; /* what entries count from; 0 before Go 1.18, where they are absolute */
	uint64_t funcnametab, cutab, filetab, pctab, functab; /* offsets in span */
};

static bool read_header(const uint8_t bytes[LONGEST_HEADER_BYTES], uint64_t size,
			struct gopclntab *table)
{
	struct cursor in = cursor_over(bytes, LONGEST_HEADER_BYTES);

	table->magic = cursor_u32(&in);
	if ((table->magic != MAGIC_1_16 && table->magic != MAGIC_1_18 &&
	     table->magic != MAGIC_1_20) ||
	    cursor_u16(&in))
		return false;
	table->pc_quantum = cursor_u8(&in);

	size_t word = table->pointer_bytes = cursor_u8(&in);

	if (!table->pc_quantum || table->pc_quantum > 4 || (word != 4 && word != 8))
		return false;
	table->functab_field_bytes = table->magic == MAGIC_1_16 ? word : 4;
	table->function_count = cursor_unsigned(&in, word);
	cursor_unsigned(&in, word); /* the number of files */
	table->text_start = table->magic == MAGIC_1_16 ? 0 : cursor_unsigned(&in, word);
	table->funcnametab = cursor_unsigned(&in, word);
	table->cutab = cursor_unsigned(&in, word);
	table->filetab = cursor_unsigned(&in, word);
	table->pctab = cursor_unsigned(&in, word);
	table->functab = cursor_unsigned(&in, word);
	return table->function_count && table->funcnametab < table->cutab &&
	       table->cutab <= table->filetab && table->filetab <= table->pctab &&
	       table->pctab <= table->functab && table->functab < size &&
	       table->function_count < (size - table->functab) / 2 / table->functab_field_bytes;
}

/* Takes the table to start at offset, if a sound header does. */
static bool place_at(struct gopclntab *table, const struct elf_file *file, uint64_t offset,
		     uint64_t address, uint64_t size)
{
	uint8_t header[LONGEST_HEADER_BYTES];

	size = MIN(size, LARGEST_TABLE_BYTES);
	if (!elf_file_read(file, offset + size - 1, header, 1) ||
	    !elf_file_read(file, offset, header, sizeof(header)) ||
	    !read_header(header, size, table))
		return false;
	table->span = (struct elf_span){
		.size = size, .address = address, .file = file, .offset = offset
	};
	return true;
}

/* Without section headers, Go's linker still puts its build info first among the writable data. */
static bool is_go_program(const struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	char magic[sizeof(BUILD_INFO_MAGIC) - 1];

	if (elf_file_header(file)->e_shnum)
		return elf_file_section(file, ".go.buildinfo", NULL);
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_W) &&
		    elf_file_read(file, segments[i].p_offset, magic, sizeof(magic)) &&
		    memcmp(magic, BUILD_INFO_MAGIC, sizeof(magic)) == 0)
			return true;
	return false;
}

static bool search_range(struct gopclntab *table, const struct elf_file *file, uint64_t offset,
			 uint64_t address, uint64_t size)
{
	uint32_t words[SEARCH_STEP_BYTES / 4];

	for (uint64_t done = -address % 4; done < size; done += sizeof(words)) {
		size_t bytes = MIN(sizeof(words), size - done);

		if (!elf_file_read(file, offset + done, words, bytes))
			return false;
		for (size_t i = 0; i < bytes / 4; i++) {
			uint64_t at = done + 4 * i;
			uint32_t word = le32toh(words[i]);

			if ((word == MAGIC_1_16 || word == MAGIC_1_18 || word == MAGIC_1_20) &&
			    place_at(table, file, offset + at, address + at, size - at))
				return true;
		}
	}
	return false;
}

static bool locate(struct gopclntab *table, const struct elf_file *file)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);
	uint64_t searched_end = 0;
	GElf_Shdr section;

	if (elf_file_section(file, ".gopclntab", &section) ||
	    elf_file_section(file, ".data.rel.ro.gopclntab", &section))
		return place_at(table, file, section.sh_offset, section.sh_addr, section.sh_size);
	if (!is_go_program(file))
		return false;
	/* An external linker merges the table of a position-independent program into this. */
	if (elf_file_section(file, ".data.rel.ro", &section))
		return search_range(table, file, section.sh_offset, section.sh_addr,
				    section.sh_size);
	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) ||
		    segment->p_offset < searched_end)
			continue;
		if (search_range(table, file, segment->p_offset, segment->p_vaddr,
				 segment->p_filesz))
			return true;
		searched_end = segment->p_offset + MIN(segment->p_filesz, ~segment->p_offset);
	}
	return false;
}

/* The pointer that the program has at address. Some linkers leave it to a relocation alone. */
static uint64_t read_pointer(struct elf_file *file, uint64_t address, size_t size)
{
	uint64_t offset, value = 0;
	GElf_Rela relocation;

	if (elf_file_offset_of(file, address, &offset) &&
	    elf_file_read(file, offset, &value, size) && value)
		return le64toh(value);

	Elf_Data *relocations =
		(Elf_Data *)elf_file_section_data(file, elf_file_section(file, ".rela.dyn", NULL));

	for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++)
		if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
			return relocation.r_addend;
	return 0;
}

/* From Go 1.26 the header leaves runtime.text out, and moduledata has a section of its own. */
static uint64_t find_text_start(const struct gopclntab *table, struct elf_file *file)
{
	size_t word = table->pointer_bytes;
	GElf_Shdr module;

	if (elf_file_section(file, ".go.module", &module))
		return read_pointer(file, module.sh_addr + MODULEDATA_TEXT_WORD * word, word);
	return read_pointer(file, table->span.address + 8 + 2 * word, word);
}

struct error *gopclntab_open(struct elf_file *file, struct gopclntab **out)
{
	AUTO(gopclntab) *table = NULL;
	struct gopclntab found = { 0 };

	*out = NULL;
	if (!locate(&found, file))
		return NULL;
	if (found.magic != MAGIC_1_16 && !found.text_start &&
	    !(found.text_start = find_text_start(&found, file)))
		return NULL;
	TRY_ALLOC(table = malloc(sizeof(*table)));
	*table = found;
	table->span = (struct elf_span){ 0 };
	TRY(elf_span_create(file, found.span.offset, found.span.address, found.span.size,
			    &table->span));
	*out = TAKE(table);
	return NULL;
}

void gopclntab_destroy(struct gopclntab *table)
{
	if (!table)
		return;
	elf_span_release(&table->span);
	free(table);
}

/* Up to `size` bytes: fewer at the end of the table. */
static struct cursor read_at(const struct gopclntab *table, uint64_t offset, uint64_t size)
{
	return elf_span_cursor(&table->span, offset, MIN(size, table->span.size - offset));
}

/* NULL if there is no string at offset, or an empty one. */
static const char *string_at(const struct gopclntab *table, uint64_t offset)
{
	for (size_t size = READ_AHEAD_BYTES; size <= LONGEST_STRING_BYTES; size *= 4) {
		struct cursor in = read_at(table, offset, size);
		const char *text = cursor_string(&in);

		if (!in.failed)
			return *text ? text : NULL;
	}
	return NULL;
}

/* functab holds an entry address and the offset of a _func for each function, and then the end. */
static uint64_t functab_field(const struct gopclntab *table, uint64_t number)
{
	size_t size = table->functab_field_bytes;
	struct cursor in = read_at(table, table->functab + number * size, size);

	return cursor_unsigned(&in, size);
}

static uint64_t entry_address(const struct gopclntab *table, uint64_t index)
{
	return table->text_start + functab_field(table, 2 * index);
}

size_t gopclntab_count(const struct gopclntab *table)
{
	return table->function_count;
}

bool gopclntab_at(const struct gopclntab *table, size_t index, struct go_function *out)
{
	uint64_t address = entry_address(table, index), end = entry_address(table, index + 1);
	struct cursor in = read_at(table, table->functab + functab_field(table, 2 * index + 1), 48);
	uint64_t entry = table->text_start + cursor_unsigned(&in, table->functab_field_bytes);
	uint32_t name = cursor_u32(&in);

	*out = (struct go_function){ .address = address, .size = end - address };
	cursor_bytes(&in, 8); /* args, deferreturn */
	out->pcsp = cursor_u32(&in);
	out->pcfile = cursor_u32(&in);
	out->pcln = cursor_u32(&in);
	cursor_u32(&in); /* npcdata */
	out->cu_offset = cursor_u32(&in);
	cursor_bytes(&in, table->magic == MAGIC_1_20 ? 5 : 1); /* startLine, funcID */

	uint8_t flags = cursor_u8(&in);

	out->is_top_frame = flags & FLAG_TOP_FRAME;
	out->writes_sp = flags & FLAG_SP_WRITE;
	out->name = string_at(table, table->funcnametab + name);
	return !in.failed && entry == address && end > address && out->name;
}

bool gopclntab_find(const struct gopclntab *table, uint64_t address, struct go_function *out)
{
	uint64_t low = 0;

	for (uint64_t high = table->function_count; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_address(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && gopclntab_at(table, low - 1, out) && address - out->address < out->size;
}

/*
 * Runs a pc-value table, which is pairs of a change of the value and a number of instructions, as
 * far as `wanted` bytes into its function. Returns where the last step that it ran ends.
 */
static uint64_t run_pc_table(const struct gopclntab *table, uint32_t start, uint64_t wanted,
			     int32_t *out)
{
	struct cursor in = { 0 };
	uint32_t value = UINT32_MAX;
	uint64_t end = 0;

	for (uint64_t used = 0; start && end <= wanted && used < LONGEST_PC_TABLE_BYTES;) {
		if (in.left < PC_STEP_BYTES)
			in = read_at(table, table->pctab + start + used, READ_AHEAD_BYTES);

		size_t before = in.left;
		uint32_t change = cursor_uleb(&in);

		if (!change && used)
			break;

		uint32_t instructions = cursor_uleb(&in);

		if (in.failed)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)instructions * table->pc_quantum;
		used += before - in.left;
	}
	*out = (int32_t)value;
	return end;
}

static bool pc_value(const struct gopclntab *table, uint32_t start, uint64_t into, uint32_t *out)
{
	int32_t value;
	bool is_covered = run_pc_table(table, start, into, &value) > into;

	*out = value;
	return is_covered && value >= 0;
}

bool gopclntab_sp_delta(const struct gopclntab *table, const struct go_function *function,
			uint64_t address, uint32_t *delta_bytes)
{
	return pc_value(table, function->pcsp, address - function->address, delta_bytes);
}

bool gopclntab_line(const struct gopclntab *table, const struct go_function *function,
		    uint64_t address, const char **file, uint32_t *line)
{
	uint32_t number;

	if (!pc_value(table, function->pcfile, address - function->address, &number) ||
	    !pc_value(table, function->pcln, address - function->address, line))
		return false;

	struct cursor in =
		read_at(table, table->cutab + 4 * ((uint64_t)function->cu_offset + number), 4);
	uint32_t offset = cursor_u32(&in);

	*file = in.failed ? NULL : string_at(table, table->filetab + offset);
	return *file;
}

uint64_t gopclntab_code_size(const struct gopclntab *table, const struct go_function *function)
{
	int32_t last;

	return MIN(run_pc_table(table, function->pcsp, function->size, &last), function->size);
}
