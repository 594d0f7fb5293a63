/* A stub is named after the GOT slot that it jumps through, whichever linker laid it out. */
#include "elf/stubs.h"

#include "base/cursor.h"
#include "base/table.h"

enum {
	LONGEST_TARGET_NAME = 8000
};

struct got_slot {
	uint64_t key; /* its address */
	const char *name;
};

struct plt_scan {
	struct elf_file *file;
	const struct elf_symbols *known;
	bool is_32_bit;
	const struct plt_machine *machine;
	TABLE(struct got_slot) slots;
};

struct plt_code {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	uint64_t got; /* DT_PLTGOT */
};

struct plt_machine {
	unsigned number;
	unsigned jump_slot, global_data, indirect; /* kinds of relocation */
	size_t step, longest_stub;
	/* If the jump at `at` goes through a slot, gives that and where its stub starts. */
	bool (*decode)(struct plt_code code, size_t at, uint64_t *slot, size_t *start);
};

static bool follows(struct plt_code code, size_t at, size_t distance, const char *bytes)
{
	return at >= distance && memcmp(code.bytes + at - distance, bytes, strlen(bytes)) == 0;
}

static uint32_t word_before(struct plt_code code, size_t at)
{
	struct cursor before = cursor_over(code.bytes, at);

	cursor_bytes(&before, (uint64_t)at - 4);
	return cursor_u32(&before);
}

static bool decode_x86(struct plt_code code, size_t at, uint64_t *slot, size_t *start)
{
	struct cursor jump = cursor_over(code.bytes + at, code.size - at);

	if (cursor_u16(&jump) != 0x25ff) /* jmp *disp32(%rip) */
		return false;
	*slot = code.address + at + 6 + (int32_t)cursor_u32(&jump);
	if (at % 8 && follows(code, at, 1, "\xf2")) /* bnd */
		at -= 1;
	else if (at % 8 && follows(code, at, 6, "\x41\xbb")) /* mov $index, %r11d */
		at -= 6;
	*start = follows(code, at, 4, X86_ENDBR64) ? at - 4 : at;
	return !jump.failed;
}

static bool decode_arm64(struct plt_code code, size_t at, uint64_t *slot, size_t *start)
{
	struct cursor jump = cursor_over(code.bytes + at, code.size - at);
	uint32_t page = cursor_u32(&jump);
	uint32_t load = cursor_u32(&jump);

	/* adrp x16, page; ldr x17, [x16, #offset] */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return false;

	uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);

	pages = (pages ^ 0x100000) - 0x100000;
	*slot = ((code.address + at) & ~UINT64_C(0xfff)) + (pages << 12) + (load >> 10 & 0xfff) * 8;
	*start = word_before(code, at) == ARM64_BTI_C ? at - 4 : at;
	return true;
}

static bool decode_i386(struct plt_code code, size_t at, uint64_t *slot, size_t *start)
{
	struct cursor jump = cursor_over(code.bytes + at, code.size - at);
	uint16_t opcode = cursor_u16(&jump);

	if (opcode != 0x25ff && opcode != 0xa3ff) /* jmp *address, jmp *offset(%ebx) */
		return false;
	*slot = (uint32_t)(cursor_u32(&jump) + (opcode == 0xa3ff ? code.got : 0));
	*start = follows(code, at, 4, "\xf3\x0f\x1e\xfb") ? at - 4 : at; /* endbr32 */
	return !jump.failed;
}

/* add ip, pc, #a; add ip, ip, #b, once or twice; ldr pc, [ip, #c]! */
static bool decode_arm(struct plt_code code, size_t at, uint64_t *slot, size_t *start)
{
	struct cursor jump = cursor_over(code.bytes + at, code.size - at);
	uint32_t address = (uint32_t)(code.address + at + 8);
	uint32_t word = cursor_u32(&jump);

	if (word >> 12 != 0xe28fc)
		return false;
	for (int count = 0; count < 3 && (!count || word >> 12 == 0xe28cc); count++) {
		unsigned rotation = (word >> 8 & 15) * 2;

		address += (word & 0xff) >> rotation | (word & 0xff) << (32 - rotation) % 32;
		word = cursor_u32(&jump);
	}
	*slot = (uint32_t)(address + (word & 0xfff));
	/* Thumb code enters by a `bx pc` before it. */
	*start = (word_before(code, at) & 0xffff) == 0x4778 ? at - 4 : at;
	return word >> 12 == 0xe5bcf;
}

/* auipc t3, page; ld t3, offset(t3) */
static bool decode_riscv(struct plt_code code, size_t at, uint64_t *slot, size_t *start)
{
	struct cursor jump = cursor_over(code.bytes + at, code.size - at);
	uint32_t page = cursor_u32(&jump);
	uint32_t load = cursor_u32(&jump);

	*slot = code.address + at + (int32_t)(page & 0xfffff000) + ((int32_t)load >> 20);
	*start = at;
	return (page & 0xfff) == 0xe17 && (load & 0xfffff) == 0xe3e03;
}

static const struct plt_machine machines[] = {
	{ EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, 1, 16, decode_i386 },
	{ EM_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE, 4, 20, decode_arm },
	{ EM_RISCV, R_RISCV_JUMP_SLOT, R_RISCV_64, R_RISCV_IRELATIVE, 4, 16, decode_riscv },
	{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, 1, 16, decode_x86 },
	{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, 4, 24,
	  decode_arm64 },
};

/* 0 if there is no such entry. */
static uint64_t dynamic_value(struct elf_file *file, int64_t tag)
{
	Elf_Scn *section = elf_file_section(file, ".dynamic", NULL);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static const char *target_name(const struct plt_scan *scan, size_t table, const Elf64_Rela *entry)
{
	Elf *handle = elf_file_handle(scan->file);
	unsigned kind = ELF64_R_TYPE(entry->r_info);
	struct elf_symbol resolver;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (kind == scan->machine->indirect)
		return elf_symbols_find(scan->known, entry->r_addend, &resolver) ? resolver.name
										 : NULL;
	if (kind != scan->machine->jump_slot && kind != scan->machine->global_data)
		return NULL;

	Elf_Scn *section = elf_getscn(handle, table);

	if (!gelf_getshdr(section, &header) ||
	    !gelf_getsym(elf_getdata(section, NULL), (int)ELF64_R_SYM(entry->r_info), &symbol))
		return NULL;
	return elf_strptr(handle, header.sh_link, symbol.st_name);
}

/* The 32-bit machines keep a relocation's addend in its slot. */
static Elf64_Rela widen(const struct elf_file *file, const Elf32_Rel *entry)
{
	uint32_t addend = 0;
	uint64_t offset;

	if (!ELF32_R_SYM(entry->r_info) && elf_file_offset_of(file, entry->r_offset, &offset))
		elf_file_read(file, offset, &addend, sizeof(addend));
	return (Elf64_Rela){ entry->r_offset,
			     ELF64_R_INFO(ELF32_R_SYM(entry->r_info), ELF32_R_TYPE(entry->r_info)),
			     le32toh(addend) };
}

static struct error *add_slots(struct plt_scan *scan, const char *name, uint64_t skipped)
{
	size_t entry_bytes = scan->is_32_bit ? sizeof(Elf32_Rel) : sizeof(Elf64_Rela);
	GElf_Shdr header;

	if (!elf_file_section(scan->file, name, &header) || skipped >= header.sh_size / entry_bytes)
		return NULL;
	skipped *= entry_bytes;

	const Elf_Data *data = elf_getdata_rawchunk(
		elf_file_handle(scan->file), (int64_t)(header.sh_offset + skipped),
		header.sh_size - skipped, scan->is_32_bit ? ELF_T_REL : ELF_T_RELA);

	for (size_t i = 0; data && i < data->d_size / entry_bytes; i++) {
		Elf64_Rela entry = scan->is_32_bit
					   ? widen(scan->file, (const Elf32_Rel *)data->d_buf + i)
					   : ((const Elf64_Rela *)data->d_buf)[i];
		const char *target = target_name(scan, header.sh_link, &entry);
		struct got_slot *slot;

		if (!target || !*target)
			continue;
		TRY(TABLE_INTERN(&scan->slots, entry.r_offset, &slot, NULL));
		slot->name = target;
	}
	return NULL;
}

static struct error *add_stub(struct elf_stubs *stubs, struct arena *names, const char *target,
			      uint64_t address, uint64_t size)
{
	size_t length = strnlen(target, LONGEST_TARGET_NAME);
	struct elf_symbol *last = stubs->count ? &stubs->items[stubs->count - 1] : NULL;
	char *name;

	if (last && address - last->address < last->size)
		last->size = address - last->address;
	TRY_ALLOC(name = arena_alloc(names, length + sizeof("@plt")));
	memcpy(mempcpy(name, target, length), "@plt", sizeof("@plt"));
	return ARRAY_PUSH(stubs, (struct elf_symbol){ address, size, name });
}

static struct error *scan_section(const struct plt_scan *scan, const char *name,
				  struct arena *names, struct elf_stubs *stubs)
{
	const struct plt_machine *machine = scan->machine;
	GElf_Shdr header;
	const Elf_Data *data =
		elf_file_section_data(scan->file, elf_file_section(scan->file, name, &header));

	if (!data)
		return NULL;

	struct plt_code code = { data->d_buf, data->d_size, header.sh_addr,
				 dynamic_value(scan->file, DT_PLTGOT) };

	for (size_t at = 0; at < code.size; at += machine->step) {
		const struct got_slot *slot;
		uint64_t address;
		size_t start;

		if (machine->decode(code, at, &address, &start) &&
		    (slot = TABLE_FIND(&scan->slots, address)))
			TRY(add_stub(stubs, names, slot->name, code.address + start,
				     MIN(machine->longest_stub, code.size - start)));
	}
	return NULL;
}

static void plt_scan_release(struct plt_scan *scan)
{
	TABLE_RELEASE(&scan->slots);
}

struct error *elf_find_plt_stubs(struct elf_file *file, const struct elf_symbols *known,
				 struct arena *names, struct elf_stubs *stubs)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	const GElf_Ehdr *header = elf_file_header(file);
	SCOPED(plt_scan)
	scan = { file, known, header->e_machine == EM_386 || header->e_machine == EM_ARM };

	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (machines[i].number == header->e_machine)
			scan.machine = &machines[i];
	if (!scan.machine ||
	    header->e_ident[EI_CLASS] != (scan.is_32_bit ? ELFCLASS32 : ELFCLASS64) ||
	    header->e_type == ET_REL)
		return NULL;
	TRY(add_slots(&scan, scan.is_32_bit ? ".rel.plt" : ".rela.plt", 0));
	/* The relative relocations come first, name nothing, and may run to megabytes. */
	TRY(add_slots(&scan, scan.is_32_bit ? ".rel.dyn" : ".rela.dyn",
		      dynamic_value(file, scan.is_32_bit ? DT_RELCOUNT : DT_RELACOUNT)));
	for (size_t i = 0; i < COUNT_OF(sections); i++)
		TRY(scan_section(&scan, sections[i], names, stubs));
	return NULL;
}
