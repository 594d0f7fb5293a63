/* A process of one piece of code, for tests and fuzzers that have no ELF file. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/unwind.h"

struct made_up_code {
	struct code_source source;
	uint64_t start;
	uint64_t end;
	struct cursor text;  /* from start on; what it does not cover cannot be read */
	struct cfi *cfi;     /* or NULL */
	enum code_kind kind; /* of the code that has no rule */
	uint64_t root;	     /* a return address that is CODE_ROOT, or 0 */
	struct code_site site;
};

/* For a fuzzer's byte. */
static inline const struct arch *made_up_arch(uint8_t choice)
{
	const struct arch *rarer[] = { &arch_arm, &arch_i386, &arch_riscv64 };

	return choice >> 6 ? rarer[(choice >> 6) - 1] : choice & 1 ? &arch_arm64 : &arch_x86_64;
}

static inline const struct code_site *made_up_locate(struct code_source *source, uint64_t address,
						     bool is_return)
{
	struct made_up_code *code = (struct made_up_code *)source;

	address = arch_plain_address(source->arch, address);
	code->site = (struct code_site){ .offset = address, .kind = CODE_UNMAPPED };
	if (address < code->start || address >= code->end)
		return &code->site;
	if (code->cfi)
		code_fail(source, cfi_find(code->cfi, address - is_return, &code->site.rule));
	code->site.kind = address == code->root ? CODE_ROOT
			  : code->site.rule	? CODE_FILE
						: code->kind;
	return &code->site;
}

static inline struct cursor made_up_read(struct code_source *source, uint64_t address)
{
	struct made_up_code *code = (struct made_up_code *)source;
	struct cursor text = code->text;

	cursor_bytes(&text, arch_plain_address(source->arch, address) - code->start);
	return text;
}

static inline struct code_extent made_up_find_function(struct code_source *source, uint64_t address)
{
	return (struct code_extent){ 0 };
}

/* Walks a stack in code of which all but `source` is filled in. */
static inline struct error *made_up_unwind(struct made_up_code *code, const struct arch *arch,
					   const struct registers *registers,
					   const struct stack_copy *copy, struct stack *stack)
{
	AUTO(code_facts) *facts = NULL;

	TRY(code_facts_create(&facts));
	code->source = (struct code_source){ arch, made_up_locate, made_up_read,
					     made_up_find_function, facts };
	TRY(unwind(&code->source, registers, copy, stack));
	return TAKE(code->source.error);
}
