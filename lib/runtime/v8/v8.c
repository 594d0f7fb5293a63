#include "runtime/v8/v8.h"

#include <inttypes.h>

#include "runtime/v8/frames.h"

#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define BYTECODE_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* From the file, since the process may not have mapped its data yet. A zero is in no file. */
static bool read_number(const struct runtime_process *process, const char *symbol, int32_t *out)
{
	uint64_t address = runtime_symbol(process, symbol);

	if (address && !runtime_read_file(process, address, out, sizeof(*out)))
		*out = 0;
	return address;
}

static bool read_constant(const void *process, const char *name, int32_t *out)
{
	char symbol[128];

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
	return read_number(process, symbol, out);
}

/* Newer versions do not export the table. Without it, baseline frames have no line. */
static void read_bytecode_sizes(const struct runtime_process *process, size_t count,
				struct v8_bytecode_sizes *out)
{
	uint64_t address = runtime_symbol(process, BYTECODE_SIZES_SYMBOL);
	struct elf_file *file = object_file(process->object);

	if (!address && file && (address = elf_symbol_value(file, BYTECODE_SIZES_SYMBOL)))
		address += process->load_bias;
	if (address && runtime_read_file(process, address, out->bytes, V8_OPERAND_SCALES * count))
		out->count = count;
}

static struct error *attach(struct runtime_process *process)
{
	const struct v8_registers *registers = v8_registers_of(process->context->arch);
	int32_t major = 0, minor = 0;
	struct v8_layout layout;
	struct v8_walk *walk;
	char version[64];

	read_number(process, MAJOR_SYMBOL, &major);
	read_number(process, MINOR_SYMBOL, &minor);
	if (!registers || !v8_layout_load(major, minor, read_constant, process, &layout)) {
		snprintf(version, sizeof(version), "this node's V8 %" PRId32 ".%" PRId32, major,
			 minor);
		return runtime_refuse(process, version);
	}
	memory_u32(&process->memory, runtime_symbol(process, MAJOR_SYMBOL));
	if (process->memory.is_denied)
		return runtime_refuse_unreadable(process);
	TRY(v8_walk_create(process, &layout, registers, &walk));
	read_bytecode_sizes(process, layout.bytecode_count, &walk->codes.sizes);
	process->state = walk;
	return NULL;
}

static void detach(struct runtime_process *process)
{
	v8_walk_destroy(process->state);
}

static struct error *step(struct runtime_process *process, struct runtime_step *frame)
{
	return v8_walk_step(process->state, frame);
}

const struct runtime runtime_v8 = {
	.name = "node",
	.marker = "v8dbg_HeapObjectTag",
	.folding = LOG_FOLD_BETWEEN,
	.attach = attach,
	.detach = detach,
	.step = step,
};
