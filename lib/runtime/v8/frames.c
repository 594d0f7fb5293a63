/*
 * Compiled functions are known by their address. Interpreted ones all run in one builtin, and are
 * known by what their frame holds. Many builtins have no frame, and leave the frame pointer at
 * their caller's; so a builtin is named one step later, when its return address shows whose frame
 * it was.
 */
#include "runtime/v8/frames.h"

#include "base/text.h"
#include "runtime/v8/callers.h"

enum {
	DEEPEST_INLINING = 64,
	MOST_BUILTIN_ROWS = 1 << 16,
};

static const struct v8_registers architectures[] = {
	{ "x86_64", .closure = 5, .bytecode = 12, .bytecode_offset = 9 },
	{ "aarch64", .closure = 1, .bytecode = 20, .bytecode_offset = 19 },
};

const struct v8_registers *v8_registers_of(const struct arch *arch)
{
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (!strcmp(architectures[i].arch, arch->name))
			return &architectures[i];
	return NULL;
}

struct error *v8_walk_create(struct runtime_process *process, const struct v8_layout *layout,
			     const struct v8_registers *registers, struct v8_walk **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct v8_walk){ { process, *layout }, .registers = registers };
	return NULL;
}

static void forget(struct v8_walk *walk)
{
	v8_codes_forget(&walk->codes);
	v8_heap_forget(&walk->heap);
}

void v8_walk_destroy(struct v8_walk *walk)
{
	if (!walk)
		return;
	forget(walk);
	TABLE_RELEASE(&walk->builtins);
	free(walk);
}

static uint64_t register_value(const struct unwinder *unwinder, unsigned number)
{
	return register_is_known(&unwinder->registers, number) ? unwinder->registers.values[number]
							       : 0;
}

/* 0 for a slot that the frame, whose stack pointer is given, has not pushed. */
static uint64_t frame_slot(const struct stack_copy *copy, uint64_t sp, uint64_t fp, int32_t offset)
{
	uint64_t word;

	return fp && fp + offset >= sp && stack_read(copy, fp + offset, &word) ? word : 0;
}

/* Other frames than a function's have their type where its context would be. */
static struct v8_witness read_witness(const struct v8_layout *layout, const struct stack_copy *copy,
				      uint64_t sp, uint64_t fp)
{
	uint64_t closure = frame_slot(copy, sp, fp, layout->frame_function);
	uint64_t bytecode = frame_slot(copy, sp, fp, layout->frame_bytecode);

	if (!v8_is_pointer(frame_slot(copy, sp, fp, layout->frame_context)) ||
	    !v8_is_pointer(closure))
		return (struct v8_witness){ 0 };
	return (struct v8_witness){ closure, v8_is_pointer(bytecode) ? bytecode : 0 };
}

static enum v8_builtin_kind kind_of_builtin(const char *name)
{
	static const struct {
		const char *prefix;
		enum v8_builtin_kind kind;
	} kinds[] = {
		{ "Builtins_InterpreterEnt", V8_BUILTIN_INTERPRETER },
		{ "Builtins_Baseline", V8_BUILTIN_INTERPRETER },
		{ "Builtins_NotifyDeoptimized", V8_BUILTIN_INTERPRETER },
		{ "Builtins_CallFunction_", V8_BUILTIN_CALL },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (text_starts_with(name, kinds[i].prefix))
			return kinds[i].kind;
	return V8_BUILTIN_OTHER;
}

static struct error *find_builtin(struct v8_walk *walk, const struct frame *frame,
				  struct v8_builtin *out)
{
	struct runtime_process *process = walk->heap.process;
	/* No builtin ends with a call, and the deoptimizer makes frames that return to a start. */
	uint64_t offset = frame->offset;
	struct v8_builtin *row = TABLE_FIND(&walk->builtins, offset);
	struct elf_symbol symbol;

	*out = (struct v8_builtin){ offset };
	if (frame->object != process->object)
		return NULL;
	if (row) {
		*out = *row;
		return NULL;
	}
	TRY(object_find_symbol(process->object, offset, &symbol));
	out->kind = symbol.name ? kind_of_builtin(symbol.name) : V8_BUILTIN_UNKNOWN;
	out->name = symbol.name;
	if (walk->builtins.count >= MOST_BUILTIN_ROWS)
		TABLE_CLEAR(&walk->builtins);
	TRY(TABLE_INTERN(&walk->builtins, offset, &row, NULL));
	*row = *out;
	return NULL;
}

/*
 * The interpreter saves its offset in the frame only before a call. Until then a register has it.
 */
static struct managed_place interpreted_place(const struct v8_walk *walk,
					      const struct v8_bytecode *bytecode,
					      const struct v8_witness *witness, uint64_t fp,
					      uint64_t saved)
{
	int64_t first = walk->heap.layout.bytecode_data - V8_POINTER_TAG;

	if (!saved || !v8_is_smi(saved))
		return (struct managed_place){ bytecode->function.managed };
	if (fp == walk->live_fp && witness->bytecode == walk->live_bytecode &&
	    walk->live_offset - first < bytecode->size)
		return v8_bytecode_place(bytecode, (int64_t)walk->live_offset - first);
	return v8_bytecode_place(bytecode, v8_smi(saved) - first);
}

/* Names a builtin's frame, if that is the frame of a function. */
static struct error *name_builtin(struct v8_walk *walk, const struct stack_copy *copy, uint64_t fp,
				  struct frame *frame)
{
	struct v8_heap *heap = &walk->heap;
	struct v8_witness witness = read_witness(&heap->layout, copy, frame->sp, fp);
	const struct v8_bytecode *bytecode = NULL;
	struct managed_place place = { 0 };
	bool is_leaf = !(frame->flags & LOG_FRAME_RETURN);
	struct v8_builtin builtin;

	if (!witness.closure)
		return NULL;
	TRY(find_builtin(walk, frame, &builtin));
	/* While a builtin moves its return address, it seems to own its caller's frame. */
	if (witness.bytecode &&
	    (builtin.kind == V8_BUILTIN_INTERPRETER || !builtin.name || is_leaf))
		bytecode =
			v8_bytecode_find(heap, &walk->codes.bytecodes, witness.bytecode,
					 witness.closure, builtin.kind == V8_BUILTIN_INTERPRETER);
	if (bytecode) {
		place = interpreted_place(
			walk, bytecode, &witness, fp,
			frame_slot(copy, frame->sp, fp, heap->layout.frame_bytecode_offset));
	} else if (builtin.name && builtin.kind != V8_BUILTIN_INTERPRETER) {
		/* As a managed frame it is not folded away. */
		TRY(runtime_function(heap->process, builtin.name, "", &place.function));
	} else if (builtin.name || !v8_builtin_read(heap, witness.closure, &place.function)) {
		/* An interrupted frame may be half built. Generated code may be in a perf map. */
		if ((is_leaf && !witness.bytecode) || frame->object != heap->process->object)
			return NULL;
		TRY(runtime_unnamed_function(heap->process, &place.function));
	}
	*frame = managed_frame(place, frame);
	return NULL;
}

/* In its prologue, baseline code calls a builtin to build its frame. Another one removes it. */
static enum step_result leave_baseline(struct unwinder *unwinder, const struct v8_code *code,
				       const struct v8_witness *witness)
{
	const struct code_position *position = &unwinder->position;

	if (v8_code_is_prologue(code, position->address - position->is_return) &&
	    unwinder->arch->link == NO_REGISTER && v8_leave_without_frame(unwinder) == STEP_TAKEN)
		return STEP_TAKEN;
	return witness->bytecode == code->bytecode ? v8_leave_frame(unwinder) : STEP_DECLINED;
}

/* Declines unless it is certain whether the code has a frame. Then its instructions tell. */
static enum step_result leave_code(struct v8_heap *heap, struct unwinder *unwinder,
				   const struct v8_code *code, const struct v8_witness *witness)
{
	const struct code_position *position = &unwinder->position;
	const struct v8_layout *layout = &heap->layout;
	uint64_t fp = register_value(unwinder, unwinder->arch->fp);
	bool has_frame;

	switch (code ? code->kind : V8_CODE_OTHER) {
	case V8_CODE_BASELINE:
		return leave_baseline(unwinder, code, witness);
	case V8_CODE_REGEXP:
		has_frame = layout->frame_type_regexp &&
			    frame_slot(unwinder->copy, 0, fp, layout->frame_context) ==
				    (uint64_t)layout->frame_type_regexp << 1;
		break;
	case V8_CODE_OPTIMIZED:
		/* The frame's closure proves nothing: by now another may have its address. */
		has_frame = position->is_return ||
			    v8_is_inside_frame(unwinder, code->start, code->size);
		break;
	default:
		has_frame = position->is_return && witness->closure &&
			    !v8_has_return_address_on_top(unwinder);
	}
	return has_frame ? v8_leave_frame(unwinder) : STEP_DECLINED;
}

static struct error *step_in_generated(struct v8_walk *walk, struct runtime_step *step, uint64_t fp)
{
	struct v8_heap *heap = &walk->heap;
	struct unwinder *unwinder = step->unwinder;
	bool is_return = unwinder->position.is_return;
	uint64_t address = unwinder->position.address - is_return;
	struct v8_witness witness = read_witness(&heap->layout, unwinder->copy, 0, fp);
	struct managed_place places[DEEPEST_INLINING];
	size_t count = 1;
	bool is_found;

	witness.closure_register = step->stack->count <= 2 ? walk->live_closure : 0;
	witness.is_interrupted = !is_return;

	const struct v8_code *code = v8_code_find(heap, &walk->codes, address, &witness, &is_found);

	/* V8 may have copied its builtins here, or given a function its own copy of the
	 * interpreter. */
	if (!is_found || (code && code->kind == V8_CODE_OTHER)) {
		walk->builtin_fp = fp;
		if (!is_found || is_return)
			return NULL;
		TRY(runtime_function(heap->process, "Builtins_InterpreterEntryTrampoline", "",
				     &places[0].function));
		return runtime_replace_frame(step, &(struct managed_place){ places[0].function },
					     1);
	}
	places[0].line = 0;
	if (code && code->kind == V8_CODE_REGEXP)
		TRY(runtime_function(heap->process, "RegExp", "", &places[0].function));
	else if (!code || !(count = v8_code_places(heap, &walk->codes, code, address, &witness,
						   places, COUNT_OF(places))))
		TRY(runtime_unnamed_function(heap->process, &places[0].function));
	TRY(runtime_replace_frame(step, places, MAX(count, 1)));
	step->result = leave_code(heap, unwinder, code, &witness);
	return NULL;
}

static struct error *step_in_builtin(struct v8_walk *walk, struct runtime_step *step)
{
	const struct frame *frame = &step->stack->items[step->stack->count - 1];
	struct unwinder *unwinder = step->unwinder;
	struct v8_builtin builtin;

	TRY(find_builtin(walk, frame, &builtin));
	if (!unwinder->position.is_return) {
		if (builtin.kind == V8_BUILTIN_CALL && v8_is_about_to_jump(unwinder))
			step->result = v8_leave_without_frame(unwinder);
		/* These leave no slot unwritten, so a return address on top is no old one. */
		else if (builtin.kind == V8_BUILTIN_INTERPRETER &&
			 unwinder->arch->link == NO_REGISTER)
			step->result = v8_has_return_address_on_top(unwinder)
					       ? v8_leave_without_frame(unwinder)
					       : v8_leave_frame(unwinder);
	} else if (builtin.kind == V8_BUILTIN_INTERPRETER ||
		   (!step->is_first && frame[-1].object->described.kind == LOG_OBJECT_MANAGED)) {
		/* Nothing calls JavaScript without a frame. */
		step->result = v8_leave_frame(unwinder);
	}
	return NULL;
}

static struct error *take_step(struct v8_walk *walk, struct runtime_step *step)
{
	struct unwinder *unwinder = step->unwinder;
	const struct code_site *site = &unwinder->position.site;
	struct stack *stack = step->stack;
	uint64_t fp = register_value(unwinder, unwinder->arch->fp);
	uint64_t builtin_fp = step->is_first ? 0 : walk->builtin_fp;

	if (step->is_first) {
		walk->live_fp = fp;
		walk->live_closure = register_value(unwinder, walk->registers->closure);
		walk->live_bytecode = register_value(unwinder, walk->registers->bytecode);
		walk->live_offset = register_value(unwinder, walk->registers->bytecode_offset);
	}
	walk->builtin_fp = 0;
	if (builtin_fp && unwinder->slot == builtin_fp + STACK_WORD_BYTES && stack->count >= 2)
		TRY(name_builtin(walk, unwinder->copy, builtin_fp,
				 &stack->items[stack->count - 2]));
	if (site->kind == CODE_GENERATED)
		return step_in_generated(walk, step, fp);
	/* The builtins are the only code in the file without unwind tables. */
	if (site->object != walk->heap.process->object || site->rule || site->kind == CODE_ROOT)
		return NULL;
	walk->builtin_fp = fp;
	return step_in_builtin(walk, step);
}

struct error *v8_walk_step(struct v8_walk *walk, struct runtime_step *step)
{
	if (step->is_first && v8_heap_is_full(&walk->heap))
		forget(walk);

	struct error *error = take_step(walk, step);

	return error_first(error, TAKE(walk->heap.error));
}
