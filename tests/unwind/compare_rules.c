/*
 * compare_rules FILE EVERY: reads instructions as lines of "ADDRESS LENGTH", both in hexadecimal,
 * as a disassembler found them in an ELF file of any architecture, with bit 0 set in Thumb code.
 * Checks our decoder's length for each, and for every EVERYth the rule that we derive against the
 * one in the file's own table. Counts go to the standard output as JSON, and the differences to the
 * standard error.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "made_up_code.h"
#include "unwind/arm.h"
#include "unwind/derive.h"

struct rule_counts {
	uint64_t instructions, wrong_lengths, wrong_states;
	uint64_t rules, same, different, not_derived; /* the rest count from another register */
};

static void must(struct error *error)
{
	if (error) {
		fprintf(stderr, "compare_rules: %s\n", error->message);
		exit(1);
	}
}

static void load_text(struct elf_file *file, struct made_up_code *code)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(file, &count);

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;

		void *bytes = malloc(segment->p_filesz);

		if (!bytes || !elf_file_read(file, segment->p_offset, bytes, segment->p_filesz))
			exit(1);
		code->start = segment->p_vaddr;
		code->text = cursor_over(bytes, segment->p_filesz);
		return;
	}
}

/* A table's rule for a register may outlast the pop, so only those that we name are compared. */
static bool rules_agree(const struct unwind_rule *derived, const struct unwind_rule *table)
{
	for (size_t i = 0; i < derived->count; i++) {
		const struct location *ours = &derived->saved[i];
		const struct location *theirs = rule_find_saved(table, ours->number);

		if (theirs && ours->kind == LOCATION_AT_CFA && theirs->kind == LOCATION_AT_CFA &&
		    ours->offset != theirs->offset)
			return false;
	}
	return derived->cfa.offset == table->cfa.offset &&
	       (derived->return_address.kind != table->return_address.kind ||
		derived->return_address.offset == table->return_address.offset);
}

static void compare(struct made_up_code *code, uint64_t address, bool is_return,
		    struct rule_counts *counts)
{
	const struct unwind_rule *table;
	struct unwind_rule derived;

	must(cfi_find(code->cfi, arch_plain_address(code->source.arch, address) - is_return,
		      &table));
	if (table && table->flags & RULE_AT_CALLS && !is_return &&
	    !derive_is_in_body(&code->source, address, table->cfa.base))
		return;
	if (!table || table->cfa.kind != LOCATION_IS_REGISTER ||
	    table->return_address.kind == LOCATION_UNDEFINED)
		return;
	counts->rules++;
	if (!derive_rule(&code->source, address, is_return, false, &derived) ||
	    derived.flags & RULE_UNCERTAIN) {
		counts->not_derived++;
	} else if (derived.cfa.kind != table->cfa.kind || derived.cfa.base != table->cfa.base) {
		return;
	} else if (rules_agree(&derived, table)) {
		counts->same++;
	} else {
		counts->different++;
		fprintf(stderr, "%" PRIx64 "%s: CFA offset %" PRId64 ", in the table %" PRId64 "\n",
			address, is_return ? " (return)" : "", derived.cfa.offset,
			table->cfa.offset);
	}
}

static const struct arch *arch_of_file(const struct elf_file *file)
{
	const struct arch *all[] = { &arch_arm, &arch_arm64, &arch_i386, &arch_riscv64 };

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i]->elf_machine == elf_file_header(file)->e_machine)
			return all[i];
	return &arch_x86_64;
}

static void check_state(struct code_source *code, uint64_t address, struct rule_counts *counts)
{
	struct code_window window;

	code_read_window(code, address & ~THUMB_CODE, &window);
	if (arm_is_thumb_code(&window) != !!(address & THUMB_CODE)) {
		counts->wrong_states++;
		fprintf(stderr, "%" PRIx64 ": taken for the other instruction set\n", address);
	}
}

int main(int argc, char **argv)
{
	AUTO(elf_file) *file = NULL;
	AUTO(cfi) *cfi = NULL;
	struct made_up_code code = { 0 };
	struct rule_counts counts = { 0 };
	uint64_t address, length;
	struct insn insn;

	if (argc != 3 || atoi(argv[2]) < 1)
		return 2;
	must(elf_file_open(open(argv[1], O_RDONLY), &file));
	must(cfi_create(file, &cfi));
	load_text(file, &code);
	code.cfi = cfi;
	code.source = (struct code_source){ arch_of_file(file), made_up_locate, made_up_read,
					    made_up_find_function };
	while (scanf("%" SCNx64 " %" SCNx64, &address, &length) == 2) {
		address = arch_code_address(code.source.arch, address);
		if (!code_decode(&code.source, address, &insn) || insn.length != length) {
			counts.wrong_lengths++;
			fprintf(stderr, "%" PRIx64 ": length %d\n", address, insn.length);
		}
		if (code.source.arch == &arch_arm && !insn.is_padding)
			check_state(&code.source, address, &counts);
		if (counts.instructions++ % atoi(argv[2]) || insn.is_padding)
			continue;
		compare(&code, address, false, &counts);
		if (insn.flow == INSN_CALL)
			compare(&code, insn_end(&insn), true, &counts);
	}
	printf("{\"instructions\": %" PRIu64 ", \"wrong_lengths\": %" PRIu64 ", \"rules\": %" PRIu64
	       ", \"same\": %" PRIu64 ", \"different\": %" PRIu64 ", \"not_derived\": %" PRIu64
	       ", \"wrong_states\": %" PRIu64 "}\n",
	       counts.instructions, counts.wrong_lengths, counts.rules, counts.same,
	       counts.different, counts.not_derived, counts.wrong_states);
	free((void *)code.text.at);
	return 0;
}
