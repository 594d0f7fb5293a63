/* The input: which architecture, the sizes of three sections and those, and then registers and a
 * stack. */
#include "unwind/cfi.h"
#include "unwind/join.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct fuzzed_code {
	struct code_source source;
	struct cfi *cfi;
	struct cursor text;
	struct site site;
};

static const struct site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	struct fuzzed_code *code = (struct fuzzed_code *)source;

	code->site = (struct site){ .offset = address, .kind = SITE_FILE };
	error_destroy(cfi_find(code->cfi, address - is_return, &code->site.rule));
	if (!code->site.rule)
		code->site.kind = address % (SITE_SIGNAL_RETURN + 1);
	return &code->site;
}

static bool read_code(struct code_source *source, struct code_window *window)
{
	struct cursor text = ((struct fuzzed_code *)source)->text;

	cursor_bytes(&text, window->address % 256);

	const uint8_t *bytes = cursor_bytes(&text, sizeof(window->bytes));

	return bytes && memcpy(window->bytes, bytes, sizeof(window->bytes));
}

static struct elf_span next_span(struct cursor *in)
{
	struct cursor part = cursor_part(in, cursor_u16(in));

	return (struct elf_span){ (uint8_t *)part.at, part.left };
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	const struct arch *arch = cursor_u8(&in) % 2 ? &arch_arm64 : &arch_x86_64;
	struct elf_span header = next_span(&in);
	struct elf_span eh_frame = next_span(&in);
	struct elf_span debug_frame = next_span(&in);
	AUTO(cfi) *cfi = NULL;
	SCOPED(stack_memory) memory = { 0 };
	AUTO_ARRAY struct stack stack = { 0 };
	struct registers registers = { 0 };
	bool was_joined;

	if (!error_absent(cfi_from_spans(header, eh_frame, debug_frame, &cfi)))
		return 0;
	registers_load(&arch->perf_order, arch->perf_mask, &in, &registers);

	struct fuzzed_code code = { { locate, read_code }, cfi, in };
	struct stack_copy copy = { registers.values[arch->sp], in.at, in.left };

	for (unsigned round = 0; round < 2; round++, copy.size /= 2) {
		stack.count = 0;
		error_destroy(unwind(arch, &code.source, &registers, &copy, &stack));
		error_destroy(stack_join(&memory, &stack, 0, round, NULL, NULL, &was_joined));
		if (!stack.count || stack.count > LOG_DEEPEST_STACK)
			abort();
	}
	return 0;
}
