#include "runtime/python/trampolines.h"

#include "base/text.h"

#define NAME_PREFIX "py::" /* then the function, a colon and the file */

enum {
	MAP_BUDGET_BYTES = 16 << 20,
	FRAME_BYTES = 2 * STACK_WORD_BYTES, /* the return address is in the upper word */
};

static struct error *find_name(struct runtime_process *process, const struct frame *frame,
			       const char **out)
{
	struct jit_process *jit = frame->object->jit;
	uint64_t time_ns = process->context->time_ns;
	uint64_t address = frame_lookup(frame, frame->address);
	struct jit_match match = jit_process_find(jit, address, time_ns);

	/* A trampoline is listed before it is called. */
	if (match.verdict == JIT_UNLISTED && jit_process_progress(jit)->checked_ns < time_ns) {
		TRY(jit_process_update(jit, MAP_BUDGET_BYTES));
		match = jit_process_find(jit, address, time_ns);
	}
	*out = match.verdict == JIT_NAMED ? match.function.name : "";
	return NULL;
}

/* *out is NULL unless the frame is a trampoline's. */
static struct error *find(struct python_trampolines *trampolines, struct runtime_process *process,
			  const struct frame *frame, const struct python_trampoline **out)
{
	struct managed_function function;
	struct python_trampoline *added;
	AUTO_FREE char *name = NULL;
	const char *listed;

	*out = frame->object->jit ? TABLE_FIND(trampolines, frame->address) : NULL;
	if (*out || !frame->object->jit)
		return NULL;
	TRY(find_name(process, frame, &listed));
	if (!text_starts_with(listed, NAME_PREFIX))
		return NULL;
	TRY_ALLOC(name = strdup(listed + strlen(NAME_PREFIX)));

	char *file = name;

	strsep(&file, ":");
	TRY(runtime_function(process, name, file ?: "", &function));
	TRY(TABLE_INTERN(trampolines, frame->address, &added, NULL));
	added->function = function;
	*out = added;
	return NULL;
}

struct error *python_trampolines_step(struct python_trampolines *trampolines,
				      struct runtime_process *process, struct runtime_step *step)
{
	struct unwinder *unwinder = step->unwinder;
	const struct python_trampoline *trampoline;
	uint64_t sp = unwinder_sp(unwinder);
	uint64_t saved_fp, address;

	if (unwinder->position.site.kind != CODE_GENERATED || !unwinder->position.is_return ||
	    unwinder->is_sp_inexact || unwinder->is_guess ||
	    !stack_read(unwinder->copy, sp, &saved_fp) ||
	    !stack_read(unwinder->copy, sp + STACK_WORD_BYTES, &address))
		return NULL;
	TRY(find(trampolines, process, &step->stack->items[step->stack->count - 1], &trampoline));
	if (!trampoline)
		return NULL;

	struct code_position caller = step_locate_return(unwinder, address);
	uint64_t *fp = &unwinder->registers.values[unwinder->arch->fp];

	if (caller.site.object != process->object || caller.site.kind != CODE_FILE)
		return NULL;
	/* Some versions set the frame pointer, and save the caller's in the lower word. */
	if (*fp == sp)
		*fp = saved_fp;
	step_enter_caller(unwinder, &caller, sp + STACK_WORD_BYTES, sp + FRAME_BYTES);
	step->result = STEP_TAKEN;
	return NULL;
}

struct error *python_trampolines_replace(struct python_trampolines *trampolines,
					 struct runtime_process *process, bool drops,
					 struct stack *stack)
{
	size_t kept = 0;

	for (size_t i = 0; i < stack->count; i++) {
		const struct python_trampoline *trampoline;
		struct frame frame = stack->items[i];

		TRY(find(trampolines, process, &frame, &trampoline));
		if (trampoline && drops && stack->count > 1)
			continue;
		stack->items[kept++] =
			trampoline ? managed_frame((struct managed_place){ trampoline->function },
						   &frame)
				   : frame;
	}
	stack->count = MAX(kept, 1);
	return NULL;
}
