#include "runtime/runtime.h"

#include <stdarg.h>

#include "runtime/exports.h"

enum {
	MOST_NOTICES = 8
};

uint64_t runtime_symbol(const struct runtime_process *process, const char *name)
{
	struct elf_file *file = object_file(process->object);
	struct exported_symbol symbol;

	return file && exports_find(file, name, &symbol) ? symbol.address + process->load_bias : 0;
}

bool runtime_read_file(const struct runtime_process *process, uint64_t address, void *bytes,
		       size_t size)
{
	struct elf_file *file = object_file(process->object);
	uint64_t offset;

	return file && elf_file_offset_of(file, address - process->load_bias, &offset) &&
	       elf_file_read(file, offset, bytes, size);
}

struct error *runtime_notice(struct runtime_process *process, const char *format, ...)
{
	struct names *notices = &process->context->notices;
	char text[256];
	va_list arguments;
	uint32_t id;

	if (notices->table.count >= MOST_NOTICES)
		return NULL;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return names_intern(notices, text, &id);
}

struct error *runtime_refuse(struct runtime_process *process, const char *version)
{
	process->is_refused = true;
	return runtime_notice(process,
			      "%s is not a version that pmcprof knows, so its stacks are native: "
			      "see pmcprof-languages(7)",
			      version);
}

struct error *runtime_refuse_unreadable(struct runtime_process *process)
{
	process->is_refused = true;
	return runtime_notice(
		process,
		"the memory of a %s process may not be read, so its stacks are native: "
		"record with CAP_SYS_PTRACE",
		process->runtime->name);
}

struct error *runtime_function(struct runtime_process *process, const char *name, const char *file,
			       struct managed_function *out)
{
	return managed_functions_add(process->context->functions, process->runtime->name, name,
				     file, out);
}

struct error *runtime_unnamed_function(struct runtime_process *process,
				       struct managed_function *out)
{
	return runtime_function(process, "", "", out);
}

struct error *runtime_replace_frame(struct runtime_step *step, const struct managed_place *places,
				    size_t count)
{
	struct stack *stack = step->stack;
	struct frame native = stack->items[stack->count - 1];

	/* A stack needs a frame. */
	if (!count && stack->count == 1)
		return NULL;
	stack->count--;
	for (size_t i = 0; i < count && stack->count < LOG_DEEPEST_STACK; i++)
		TRY(ARRAY_PUSH(stack, managed_frame(places[i], &native)));
	return NULL;
}
