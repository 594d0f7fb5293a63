/*
 * The input: a byte that chooses the architecture and the kind of code, the sizes and bytes of
 * three unwind sections, and then registers. The rest is both the code, at address 0, and the
 * stack.
 */
#include "../unwind/made_up_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static struct elf_span next_span(struct cursor *in)
{
	struct cursor part = cursor_part(in, cursor_u16(in));

	return (struct elf_span){ (uint8_t *)part.at, part.left };
}

enum {
	VISITED_START = 16,
	VISITED_END = 1 << 16,
};

static struct error *check_span(void *context, const struct cfi_span *span)
{
	uint64_t *last_end = context;

	if (span->start < *last_end || span->end <= span->start || span->end > VISITED_END)
		abort();
	*last_end = span->end;
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const enum code_kind kinds[] = { CODE_FILE, CODE_GENERATED, CODE_PLT_STUB,
						CODE_SWITCHES_STACK, CODE_SIGNAL_RETURN };
	struct cursor in = cursor_over(bytes, size);
	uint8_t choice = cursor_u8(&in);
	const struct arch *arch = made_up_arch(choice);
	struct elf_span header = next_span(&in);
	struct elf_span eh_frame = next_span(&in);
	struct elf_span debug_frame = next_span(&in);
	AUTO(cfi) *cfi = NULL;
	AUTO_ARRAY struct stack stack = { 0 };
	struct registers registers = { 0 };

	if (!error_absent(cfi_from_spans(header, eh_frame, debug_frame, &cfi)))
		return 0;
	error_destroy(cfi_visit_spans(cfi, VISITED_START, VISITED_END, arch->fp, check_span,
				      &(uint64_t){ VISITED_START }));
	registers_load(&arch->perf_order, arch->perf_mask, &in, &registers);

	struct made_up_code code = { .end = 1 << 24,
				     .text = in,
				     .cfi = cfi,
				     .kind = kinds[choice / 2 % COUNT_OF(kinds)],
				     .root = 64 };
	struct stack_copy copy = { registers.values[arch->sp], in.at, in.left };

	error_destroy(made_up_unwind(&code, arch, &registers, &copy, &stack));
	if (!stack.count || stack.count > LOG_DEEPEST_STACK)
		abort();
	ARRAY_EACH(frame, &stack)
		if (frame->flags & LOG_FRAME_GUESS && stack.end != LOG_STACK_GUESSED)
			abort();
	return 0;
}
