/* Capstone is loaded on first use: relocating its megabytes of tables would slow every command. */
#include "annotate/disassembler.h"

#include <dlfcn.h>

#include <capstone.h>

#include "base/array.h"
#include "base/text.h"
#include "unwind/arm.h"
#include "unwind/x86_64.h"

#define QUOTED(number) #number
#define LIBRARY_OF(version) "libcapstone.so." QUOTED(version)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)
#define MEMBER(name) __typeof__(cs_##name) *name
#define BIND(owner, name) ((owner)->name = dlsym((owner)->library, "cs_" #name))

enum {
	LONGEST_X86_BYTES = 15
};

struct capstone_machine {
	unsigned number;
	cs_arch arch;
	cs_mode mode;
	size_t shortest;
	const char *branches[3]; /* how the mnemonics of calls and jumps begin */
};

static const struct capstone_machine machines[] = {
	{ EM_X86_64, CS_ARCH_X86, CS_MODE_64, 1, { "call", "j" } },
	{ EM_386, CS_ARCH_X86, CS_MODE_32, 1, { "call", "j" } },
	{ EM_ARM, CS_ARCH_ARM, CS_MODE_ARM, 2, { "b" } },
	{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, 4, { "b" } },
};

struct disassembler {
	const struct capstone_machine *machine;
	void *library;
	MEMBER(open);
	MEMBER(close);
	MEMBER(option);
	MEMBER(malloc);
	MEMBER(free);
	MEMBER(disasm_iter);
	csh handle;
	cs_insn *decoded;
};

static bool load(struct disassembler *disassembler)
{
	disassembler->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NODELETE);
	return disassembler->library && BIND(disassembler, open) && BIND(disassembler, close) &&
	       BIND(disassembler, option) && BIND(disassembler, malloc) &&
	       BIND(disassembler, free) && BIND(disassembler, disasm_iter);
}

struct error *disassembler_create(const struct elf_file *file, struct disassembler **out)
{
	AUTO(disassembler) *created = NULL;

	TRY_ALLOC(created = calloc(1, sizeof(*created)));
	for (size_t i = 0; i < COUNT_OF(machines); i++)
		if (machines[i].number == elf_file_header(file)->e_machine)
			created->machine = &machines[i];
	if (!created->machine)
		return error_create("only x86, ARM and arm64 code is disassembled");
	if (!load(created))
		return error_create("disassembly needs Capstone: install " LIBRARY);

	cs_err code =
		created->open(created->machine->arch, created->machine->mode, &created->handle);

	TRY_ALLOC(code != CS_ERR_MEM);
	if (code != CS_ERR_OK)
		return error_create(LIBRARY " was built without this architecture");
	/* The syntax of objdump, gdb and perf. */
	if (created->machine->arch == CS_ARCH_X86)
		created->option(created->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	TRY_ALLOC(created->decoded = created->malloc(created->handle));
	*out = TAKE(created);
	return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->decoded)
		(disassembler->free)(disassembler->decoded, 1);
	if (disassembler->handle)
		disassembler->close(&disassembler->handle);
	if (disassembler->library)
		dlclose(disassembler->library);
	free(disassembler);
}

void disassembler_start_function(struct disassembler *disassembler, const uint8_t *code,
				 size_t size, uint64_t address)
{
	struct code_window window = { address };

	if (disassembler->machine->arch != CS_ARCH_ARM)
		return;
	memcpy(window.bytes + CODE_WINDOW_BYTES, code, MIN(size, CODE_WINDOW_BYTES));
	disassembler->option(disassembler->handle, CS_OPT_MODE,
			     arm_is_thumb_code(&window) ? CS_MODE_THUMB : CS_MODE_ARM);
}

static uint64_t branch_target(const struct capstone_machine *machine, const cs_insn *decoded)
{
	const char *operand = decoded->op_str + (decoded->op_str[0] == '#');
	char *end;
	uint64_t target = strtoull(operand, &end, 16);

	for (const char *const *prefix = machine->branches; *prefix; prefix++)
		if (text_starts_with(decoded->mnemonic, *prefix) &&
		    strcmp(decoded->mnemonic, "brk") != 0 && !*end)
			return target;
	return 0;
}

/*
 * Capstone 4 does not know much of AVX-512, and gets a few lengths wrong. Ours keeps the
 * instructions that follow such a one in step. 0 if it is not known.
 */
static size_t known_size(const struct capstone_machine *machine, const uint8_t *code, size_t size)
{
	struct cursor rest = cursor_over(code, MIN(size, LONGEST_X86_BYTES));
	struct x86_fields fields;

	return machine->number == EM_X86_64 && x86_64_read_fields(&rest, &fields) ? rest.at - code
										  : 0;
}

struct disassembly disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				       size_t size, uint64_t address)
{
	const cs_insn *decoded = disassembler->decoded;
	size_t known = known_size(disassembler->machine, code, size);
	struct disassembly out = { .size = known ?: MIN(size, disassembler->machine->shortest) };
	const uint8_t *next = code;

	if (!disassembler->disasm_iter(disassembler->handle, &next, &size, &address,
				       disassembler->decoded) ||
	    (known && decoded->size != known)) {
		for (size_t i = 0; i < out.size; i++)
			sprintf(strchr(out.text, 0), "%s0x%02x", i ? ", " : ".byte   ", code[i]);
		return out;
	}
	out.size = decoded->size;
	out.target = branch_target(disassembler->machine, decoded);
	snprintf(out.text, sizeof(out.text), *decoded->op_str ? "%-7s %s" : "%s%s",
		 decoded->mnemonic, decoded->op_str);
	return out;
}
