/*
 * The input: a byte each for V8's major and minor version, the constants as a string of
 * " NAME=VALUE", the stack, and then pieces of memory, each an address and bytes. The stack and the
 * bytes have their size before them. The stack begins with the sampled address, and is walked three
 * times: the second time later, and the third with only half of the pieces left.
 */
#include "../unwind/made_up_code.h"
#include "runtime/v8/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
	STACK_START = 0x1000,
	FIRST_FRAME_BYTES = 64,
};

struct v8_fuzz_hook {
	struct step_hook hook;
	struct v8_walk *walk;
};

static bool read_constant(const void *constants, const char *name, int32_t *out)
{
	char key[128];
	int length = snprintf(key, sizeof(key), " %s=", name);
	const char *found = strstr(constants, key);

	if (found)
		*out = (int32_t)strtol(found + length, NULL, 10);
	return found;
}

struct v8_fuzz_memory {
	struct v8_fuzz_piece {
		uint64_t start;
		struct cursor bytes;
	} pieces[256];
	size_t count;
};

/* Tracing these comparisons would take most of the time. */
__attribute__((no_sanitize("coverage"))) static size_t
read_memory(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct v8_fuzz_memory *source = memory->source;
	size_t longest = 0;

	for (size_t i = 0; i < source->count && longest < size; i++) {
		const struct cursor *piece = &source->pieces[i].bytes;
		uint64_t offset = address - source->pieces[i].start;

		if (offset < piece->left && piece->left - offset > longest)
			memcpy(bytes, piece->at + offset,
			       longest = MIN(size, piece->left - offset));
	}
	return longest;
}

static enum step_result take_step(struct step_hook *hook, struct unwinder *unwinder,
				  struct stack *stack)
{
	struct runtime_step step = { unwinder, stack, stack->count == 1, STEP_DECLINED };

	error_destroy(v8_walk_step(((struct v8_fuzz_hook *)hook)->walk, &step));
	return step.result;
}

static void walk_stack(struct v8_walk *walk, struct cursor in)
{
	struct runtime_process *process = walk->heap.process;
	const struct arch *arch = process->context->arch;
	struct registers registers = { .pc = cursor_u64(&in) };
	struct stack_copy copy = { STACK_START, in.at, in.left };
	struct v8_fuzz_hook hook = { { take_step }, walk };
	struct made_up_code code = { .start = 1 << 16, .end = UINT64_MAX, .kind = CODE_GENERATED };
	AUTO_ARRAY struct stack stack = { 0 };
	AUTO(code_facts) *facts = NULL;

	if (!error_absent(code_facts_create(&facts)))
		return;
	code.source =
		(struct code_source){ arch,  made_up_locate,	made_up_read, made_up_find_function,
				      facts, .hook = &hook.hook };
	register_set(&registers, arch->sp, STACK_START);
	register_set(&registers, arch->fp, STACK_START + FIRST_FRAME_BYTES);
	process->context->time_ns = clock_perf_ns();
	error_destroy(unwind(&code.source, &registers, &copy, &stack));
	error_destroy(code.source.error);
	if (!stack.count || stack.count > LOG_DEEPEST_STACK)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	uint8_t major = cursor_u8(&in);
	uint8_t minor = cursor_u8(&in);
	const char *constants = cursor_string(&in);
	struct cursor stack = cursor_part(&in, cursor_u16(&in));
	struct v8_fuzz_memory memory = { 0 };
	struct runtime_context context = { &arch_x86_64 };
	struct runtime_process process = { &(struct runtime){ "node" }, &context,
					   .memory = { read_memory, &memory } };
	struct objects *objects = NULL;
	struct v8_walk *walk = NULL;
	struct v8_layout layout;

	if (!v8_layout_load(major, minor, read_constant, constants, &layout))
		return 0;
	for (; in.left && memory.count < COUNT_OF(memory.pieces); memory.count++) {
		memory.pieces[memory.count].start = cursor_u64(&in);
		memory.pieces[memory.count].bytes = cursor_part(&in, cursor_u16(&in));
	}
	if (error_absent(objects_create(NULL, &objects)) &&
	    error_absent(managed_functions_create(objects, &context.functions)) &&
	    error_absent(v8_walk_create(&process, &layout, v8_registers_of(context.arch), &walk))) {
		process.object = objects_unknown(objects);
		walk->codes.sizes.count = layout.bytecode_count;
		memset(walk->codes.sizes.bytes, 1, sizeof(walk->codes.sizes.bytes));
		walk_stack(walk, stack);
		walk_stack(walk, stack);
		memory.count /= 2;
		walk_stack(walk, stack);
	}
	v8_walk_destroy(walk);
	managed_functions_destroy(context.functions);
	objects_destroy(objects);
	return 0;
}
