#include "sampler/skid.h"

enum {
	/* How far a thread is taken to get between the sample and the interrupt. */
	MOST_NEW_FRAMES = 6,
	MOST_CODE_BYTES = 256,
	MOST_STACK_BYTES = 512,

	/* A walk with this many sound steps is on the thread's real stack. */
	CHECKED_STEPS = 4,

	X86_CALL_OPCODE = 0xe8,
	X86_CALL_BYTES = 5,
};

static bool is_x86(const struct arch *arch)
{
	return arch == &arch_x86_64 || arch == &arch_i386;
}

/* Software events have no skid, and arm64's PMU driver ignores precise_ip. */
bool skid_is_possible(const struct arch *arch, const struct perf_event_attr *attr)
{
	return attr->precise_ip && is_x86(arch) && attr->type != PERF_TYPE_SOFTWARE &&
	       attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT;
}

/* Its size is 0 if the function is unknown. */
static struct error *find_function(const struct skid_context *context, const struct frame *frame,
				   struct elf_symbol *out)
{
	enum log_object_kind kind = frame->object->described.kind;

	*out = (struct elf_symbol){ 0 };
	if (kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE)
		TRY(kernel_space_find_symbol(context->kernel, frame, out));
	else if (object_file(frame->object))
		TRY(object_find_function(frame->object, frame_lookup(frame, frame->offset), out));
	if (!out->name)
		out->size = 0;
	return NULL;
}

static bool is_within(const struct frame *frame, const struct object *object,
		      const struct elf_symbol *function)
{
	return frame->object == object &&
	       frame_lookup(frame, frame->offset) - function->address < function->size;
}

static void keep_only(const struct frame *precise, struct stack *stack)
{
	stack->items[0] = *precise;
	stack->count = 1;
	stack->end = LOG_STACK_NOT_WALKED;
}

/* Puts the precise address in the place of the first `replaced` frames, which may be none. */
static struct error *replace_leaf(const struct frame *precise, size_t replaced, struct stack *stack)
{
	size_t callers = MIN(stack->count - replaced, LOG_DEEPEST_STACK - 1);

	TRY(ARRAY_RESERVE(stack, callers + 1));
	memmove(stack->items + 1, stack->items + replaced, callers * sizeof(*stack->items));
	stack->items[0] = *precise;
	stack->count = callers + 1;
	if (callers)
		stack->items[1].flags |= LOG_FRAME_GUESS;
	if (stack->end == LOG_STACK_WHOLE)
		stack->end = LOG_STACK_GUESSED;
	return NULL;
}

/* Looks just before a frame's address for a call of the precise function, and moves it there. */
static struct error *move_to_recent_call(const struct skid_context *context,
					 const struct frame *precise, struct frame *frame,
					 bool *is_found)
{
	uint8_t code[MOST_CODE_BYTES];
	struct elf_symbol function;
	struct elf_file *file = is_x86(context->arch) ? object_file(frame->object) : NULL;

	*is_found = false;
	if (!file)
		return NULL;
	TRY(find_function(context, frame, &function));

	size_t size = function.size ? MIN(frame->offset - function.address, sizeof(code)) : 0;

	if (!elf_file_read(file, frame->offset - size, code, size))
		return NULL;
	for (size_t back = 0; back + X86_CALL_BYTES <= size && !*is_found; back++) {
		enum call_check check;
		struct frame call;

		if (code[size - back - X86_CALL_BYTES] != X86_CALL_OPCODE)
			continue;
		TRY(walker_locate(context->walker, context->process, frame->address - back,
				  LOG_FRAME_RETURN, &call));
		TRY(walker_check_call(context->walker, context->process, &call, precise, &check));
		*is_found = check == CALL_CONFIRMED;
		if (*is_found)
			*frame = call;
	}
	return NULL;
}

struct error *skid_move_leaf(const struct skid_context *context, const struct frame *precise,
			     struct stack *stack, bool *has_callers)
{
	size_t count = MIN(stack->count, MOST_NEW_FRAMES);
	struct elf_symbol function;

	*has_callers = true;
	if (stack->items[0].address == precise->address)
		return NULL;
	TRY(find_function(context, precise, &function));
	/* Without function boundaries nothing can be checked; most skids stay in their function. */
	if (!function.size && stack->items[0].object == precise->object)
		return replace_leaf(precise, 1, stack);

	/* At the level of functions this is the stack that an imprecise sample would have had. */
	if (is_within(&stack->items[0], precise->object, &function)) {
		stack->items[0] = *precise;
		return NULL;
	}

	/* The function is still running, beneath calls that it has made since. */
	for (size_t i = 1; i < count; i++)
		if (is_within(&stack->items[i], precise->object, &function))
			return replace_leaf(precise, i + 1, stack);

	/* It has returned, to a function that may have made another call since. */
	for (size_t i = 0; i < MIN(count, 2); i++) {
		TRY(move_to_recent_call(context, precise, &stack->items[i], has_callers));
		if (*has_callers)
			return replace_leaf(precise, i, stack);
	}
	keep_only(precise, stack);
	return NULL;
}

/* Walks from an address that may not belong to the registers, and says if the result is sound. */
static struct error *try_walk(const struct skid_context *context, struct registers registers,
			      uint64_t address, const struct stack_copy *copy, struct stack *stack,
			      bool *is_sound)
{
	registers.pc = address;
	stack->count = 0;
	TRY(walker_walk(context->walker, context->process, &registers, copy, stack));
	*is_sound = stack->end == LOG_STACK_WHOLE ||
		    (stack->end == LOG_STACK_CUT && stack->count > CHECKED_STEPS / 2);
	for (size_t i = 1; *is_sound && i < MIN(stack->count, CHECKED_STEPS + 1); i++) {
		const struct frame *caller = &stack->items[i];
		enum call_check check = CALL_POSSIBLE;

		/* The frames on both sides of a signal's trampoline made no call. */
		if (caller->flags & LOG_FRAME_RETURN)
			TRY(walker_check_call(context->walker, context->process, caller, caller - 1,
					      &check));
		*is_sound = check != CALL_IMPOSSIBLE;
	}
	return NULL;
}

/* Looks in the copy for the return address of a direct call of the precise function. */
static struct error *walk_from_return_address(const struct skid_context *context,
					      const struct frame *precise,
					      struct registers registers,
					      const struct stack_copy *copy, struct stack *stack,
					      bool *is_sound)
{
	uint64_t address;

	*is_sound = false;
	for (uint64_t slot = copy->start; !*is_sound && slot - copy->start < MOST_STACK_BYTES &&
					  stack_read(copy, slot, &address);
	     slot += context->arch->word_bytes) {
		enum call_check check;
		struct frame caller;

		if (!process_find(context->process, address - 1))
			continue;
		TRY(walker_locate(context->walker, context->process, address, LOG_FRAME_RETURN,
				  &caller));
		TRY(walker_check_call(context->walker, context->process, &caller, precise, &check));
		if (check != CALL_CONFIRMED)
			continue;
		register_set(&registers, context->arch->sp, slot + context->arch->word_bytes);
		TRY(try_walk(context, registers, address - X86_CALL_BYTES, copy, stack, is_sound));
		stack->items[0] = caller;
	}
	return *is_sound ? replace_leaf(precise, 0, stack) : NULL;
}

struct error *skid_walk(const struct skid_context *context, uint64_t precise, uint64_t interrupted,
			const struct registers *registers, const struct stack_copy *copy,
			struct stack *stack)
{
	struct frame leaf;
	bool is_sound = false;

	TRY(walker_locate(context->walker, context->process, precise, 0, &leaf));
	if (interrupted)
		TRY(try_walk(context, *registers, interrupted, copy, stack, &is_sound));
	if (is_sound)
		TRY(skid_move_leaf(context, &leaf, stack, &is_sound));
	if (!is_sound)
		TRY(try_walk(context, *registers, precise, copy, stack, &is_sound));
	if (is_sound)
		return replace_leaf(&leaf, 1, stack);
	TRY(walk_from_return_address(context, &leaf, *registers, copy, stack, &is_sound));
	if (!is_sound)
		keep_only(&leaf, stack);
	return NULL;
}

struct error *skid_check_entry(const struct skid_context *context, const struct frame *entered,
			       struct stack *stack)
{
	struct frame precise = stack->items[0];
	struct elf_symbol function;

	TRY(find_function(context, &precise, &function));
	return is_within(entered, precise.object, &function) ? NULL
							     : replace_leaf(&precise, 1, stack);
}
