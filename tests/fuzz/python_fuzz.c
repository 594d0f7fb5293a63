/*
 * The input as a Python process: a byte for its version, and then its memory from address 0, with
 * _PyRuntime at 8. Its frames are walked, named, and put in a native stack.
 */
#include "runtime/python/blocked.h"
#include "runtime/python/layouts.h"
#include "runtime/python/merge.h"

enum {
	RUNTIME_ADDRESS = 8,
	THREAD_POINTER = 0x100,
	NATIVE_FRAMES = 6,
	NATIVE_FRAME_BYTES = 0x100,
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void must(struct error *error)
{
	if (error)
		abort();
}

static size_t read_input(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct cursor in = *(const struct cursor *)memory->source;

	cursor_bytes(&in, address);
	size = MIN(size, in.left);
	if (size)
		memcpy(bytes, in.at, size);
	return size;
}

static void identify(struct recorded_files *files, struct log_object *object)
{
}

static void walk(struct python_codes *codes, struct objects *objects)
{
	static struct walk_payload payload;
	struct python_interpreter interpreter = { &arch_x86_64, objects_unknown(objects), 1, 2 };
	AUTO_ARRAY struct stack stack = { .end = LOG_STACK_WHOLE };
	AUTO_ARRAY struct stack scratch = { 0 };

	for (size_t i = 0; i < NATIVE_FRAMES; i++)
		must(ARRAY_PUSH(&stack, (struct frame){ interpreter.object, .address = i % 2,
							.sp = (i + 1) * NATIVE_FRAME_BYTES }));
	must(python_read_frames(codes, RUNTIME_ADDRESS, THREAD_POINTER, &payload));
	if (payload.count > WALK_RUNTIME_WORDS)
		abort();
	must(python_merge(&interpreter, codes,
			  cursor_over(payload.words, payload.count * sizeof(*payload.words)),
			  &scratch, &stack));
	if (!stack.count || stack.count > LOG_DEEPEST_STACK)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size);
	SCOPED(python_codes)
	codes = { .minor = 9 + cursor_u8(&in) % 7, .memory = { read_input, &in } };
	uint64_t debug_offsets[PYTHON_DEBUG_WORDS];
	struct recorded_files files = { identify };
	struct objects *objects;

	memory_read(&codes.memory, RUNTIME_ADDRESS, debug_offsets, sizeof(debug_offsets));
	if (!python_find_layout(0x030000f0 | codes.minor << 16, debug_offsets, &codes.layout))
		return 0;
	must(objects_create(&files, &objects));
	must(managed_functions_create(objects, &codes.functions));
	walk(&codes, objects);
	managed_functions_destroy(codes.functions);
	objects_destroy(objects);
	return 0;
}
