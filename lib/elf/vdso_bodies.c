/*
 * The vdso is stripped, and compilers often turn its exported functions into a jump to a local
 * one. That body gets the exported name if its unwind entry shows where it starts and ends, and
 * nothing else jumps to it in that way.
 */
#include "elf/stubs.h"

#include "base/cursor.h"
#include "base/text.h"

enum {
	LONGEST_JUMP_BYTES = 9,
	MOST_VDSO_FUNCTIONS = 64
};

static bool decode_jump(struct elf_file *file, struct elf_symbol function, uint64_t *target)
{
	unsigned machine = elf_file_header(file)->e_machine;
	uint8_t bytes[LONGEST_JUMP_BYTES] = { 0 };
	uint64_t offset;

	if (function.size > sizeof(bytes) || !elf_file_offset_of(file, function.address, &offset) ||
	    !elf_file_read(file, offset, bytes, function.size))
		return false;

	struct cursor code = cursor_over(bytes, function.size);

	*target = function.address + function.size;
	if (machine == EM_AARCH64) {
		uint32_t word = cursor_u32(&code);

		if (word == ARM64_BTI_C)
			word = cursor_u32(&code);
		*target += (int64_t)((int32_t)(word << 6) / 16) - 4;
		return word >> 26 == 5 && !code.left; /* b */
	}
	if (memcmp(bytes, X86_ENDBR64, 4) == 0)
		cursor_bytes(&code, 4);

	uint8_t opcode = cursor_u8(&code);

	*target += opcode == 0xeb ? (int8_t)cursor_u8(&code) : (int32_t)cursor_u32(&code);
	return machine == EM_X86_64 && (opcode == 0xe9 || opcode == 0xeb) && !code.left &&
	       !code.failed;
}

/* The length in the .eh_frame entry that starts at address, or 0. */
static uint64_t unwound_size(struct elf_file *file, uint64_t address)
{
	GElf_Shdr header;
	const Elf_Data *data =
		elf_file_section_data(file, elf_file_section(file, ".eh_frame", &header));

	if (!data)
		return 0;
	for (struct cursor rest = cursor_over(data->d_buf, data->d_size); rest.left;) {
		uint64_t start_field = header.sh_addr + data->d_size - rest.left + 8;
		struct cursor entry = cursor_part(&rest, cursor_u32(&rest));
		bool describes_code = cursor_u32(&entry) != 0;

		if (describes_code && start_field + (int32_t)cursor_u32(&entry) == address)
			return cursor_u32(&entry);
	}
	return 0;
}

static bool is_only_jump_to(struct elf_file *file, const struct elf_symbols *known, uint64_t from,
			    uint64_t to)
{
	for (size_t i = 0; i < elf_symbols_count(known); i++) {
		struct elf_symbol other = elf_symbols_at(known, i);
		uint64_t target;

		if (other.address != from && decode_jump(file, other, &target) && target == to)
			return false;
	}
	return true;
}

struct error *elf_find_vdso_bodies(struct elf_file *file, const struct elf_symbols *known,
				   struct elf_stubs *stubs)
{
	size_t count = elf_symbols_count(known);

	for (size_t i = 0; i < count && count <= MOST_VDSO_FUNCTIONS; i++) {
		struct elf_symbol entry = elf_symbols_at(known, i);
		struct elf_symbol body = { .name = entry.name };
		struct elf_symbol named;

		if (!text_starts_with(entry.name, "__vdso_") &&
		    !text_starts_with(entry.name, "__kernel_"))
			continue;
		if (!decode_jump(file, entry, &body.address) ||
		    elf_symbols_find(known, body.address, &named) ||
		    !is_only_jump_to(file, known, entry.address, body.address))
			continue;
		body.size = unwound_size(file, body.address);
		if (body.size)
			TRY(ARRAY_PUSH(stubs, body));
	}
	return NULL;
}
