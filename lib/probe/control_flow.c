#include "probe/control_flow.h"

#include "probe/instruction.h"

enum {
	FURTHEST_ENTRY = 6 /* how many instructions may precede an entry probe */
};

/* What is known of each byte. */
enum {
	BYTE_STARTS = 1, /* an instruction */
	BYTE_INSIDE = 2,
	BYTE_TARGET = 4, /* of a jump */
};

struct flow_path {
	size_t offset;
	bool has_frame;	      /* if so, an indirect jump is not a tail call */
	int64_t pushed_bytes; /* valid only while the stack is simple */
};

struct flow_scan {
	struct cursor code;
	uint64_t address;
	uint8_t *marks;
	ARRAY(struct flow_path) pending;
	struct control_flow *flow;
	bool uses_stack;
	bool may_hold_data;
};

static void flow_scan_release(struct flow_scan *scan)
{
	free(scan->marks);
	free(scan->pending.items);
}

static bool holds(const struct flow_scan *scan, uint64_t address)
{
	return address - scan->address < scan->code.left;
}

static bool decode_at(const struct flow_scan *scan, size_t offset, struct instruction *out)
{
	struct cursor rest = scan->code;

	cursor_bytes(&rest, offset);
	return rest.left && instruction_decode(&rest, scan->address + offset, out);
}

static void mark(struct flow_scan *scan, size_t offset, const struct instruction *instruction)
{
	uint8_t *marks = scan->marks + offset;

	if (marks[0] & BYTE_INSIDE)
		scan->may_hold_data = true;
	marks[0] |= BYTE_STARTS;
	for (size_t i = 1; i < instruction->size; i++) {
		if (marks[i] & (BYTE_STARTS | BYTE_INSIDE))
			scan->may_hold_data = true;
		marks[i] |= BYTE_INSIDE;
	}
	if (instruction->data_address != scan->address && holds(scan, instruction->data_address))
		scan->may_hold_data = true;
}

static struct error *add_exit(struct flow_scan *scan, enum exit_kind kind, size_t offset,
			      const struct instruction *instruction)
{
	return ARRAY_PUSH(&scan->flow->exits, (struct function_exit){
						      .kind = kind,
						      .address = scan->address + offset,
						      .target = instruction->target,
						      .can_be_probed = instruction->can_be_probed,
					      });
}

static struct error *follow_jump(struct flow_scan *scan, struct flow_path from,
				 const struct instruction *jump)
{
	size_t offset = jump->target - scan->address;

	if (!holds(scan, jump->target)) {
		scan->flow->has_simple_stack &= !from.pushed_bytes;
		TRY(ARRAY_PUSH(&scan->flow->callees, jump->target));
		return add_exit(scan,
				jump->kind == INSTRUCTION_JUMP ? EXIT_BY_JUMP : EXIT_BY_BRANCH,
				from.offset, jump);
	}
	scan->marks[offset] |= BYTE_TARGET;
	return ARRAY_PUSH(&scan->pending,
			  (struct flow_path){ offset, from.has_frame, from.pushed_bytes });
}

static bool stays_in_frame(struct flow_path *path, const struct instruction *instruction)
{
	path->pushed_bytes +=
		instruction->drops_frame ? -path->pushed_bytes : instruction->pushed_bytes;
	if (instruction->kind == INSTRUCTION_RETURN && path->pushed_bytes)
		return false;
	return instruction->has_simple_stack && path->pushed_bytes >= 0 &&
	       instruction->stack_reach <= path->pushed_bytes;
}

/* Follows one path until it ends or meets code that was seen before. */
static struct error *scan_path(struct flow_scan *scan, struct flow_path path)
{
	unsigned sum_register = 0;
	struct instruction instruction = { 0 };

	for (; path.offset < scan->code.left && !(scan->marks[path.offset] & BYTE_STARTS);
	     path.offset += instruction.size) {
		if (!decode_at(scan, path.offset, &instruction)) {
			scan->may_hold_data = true;
			return NULL;
		}
		mark(scan, path.offset, &instruction);
		scan->flow->has_simple_stack &= stays_in_frame(&path, &instruction);
		switch (instruction.kind) {
		case INSTRUCTION_RETURN:
			return add_exit(scan, EXIT_BY_RETURN, path.offset, &instruction);
		case INSTRUCTION_JUMP:
			return follow_jump(scan, path, &instruction);
		case INSTRUCTION_BRANCH:
			TRY(follow_jump(scan, path, &instruction));
			break;
		case INSTRUCTION_INDIRECT_JUMP:
			if (path.has_frame ||
			    (sum_register && sum_register == instruction.jump_register))
				return NULL;
			return add_exit(scan, EXIT_BY_INDIRECT, path.offset, &instruction);
		case INSTRUCTION_TABLE_JUMP:
		case INSTRUCTION_TRAP:
			return NULL;
		case INSTRUCTION_CALL:
			TRY(ARRAY_PUSH(&scan->flow->callees, instruction.target));
			break;
		case INSTRUCTION_PLAIN:
			break;
		}
		if (instruction.sum_register)
			sum_register = instruction.sum_register;
		if (instruction.stack != STACK_KEPT)
			path.has_frame = instruction.stack == STACK_GROWS;
		scan->uses_stack |= path.has_frame;
	}
	scan->flow->has_simple_stack &=
		path.offset < scan->code.left || instruction.kind == INSTRUCTION_CALL;
	return NULL;
}

static struct error *scan_from(struct flow_scan *scan, size_t offset)
{
	TRY(scan_path(scan, (struct flow_path){ offset, scan->uses_stack }));
	while (scan->pending.count)
		TRY(scan_path(scan, scan->pending.items[--scan->pending.count]));
	return NULL;
}

/*
 * The cases of a switch and exception handlers are reached by no direct jump. They are decoded from
 * the gaps, and their exits are kept only if the whole function then decodes without conflict.
 */
static struct error *scan_gaps(struct flow_scan *scan)
{
	struct control_flow before = *scan->flow;

	for (size_t offset = 0; offset < scan->code.left && !scan->may_hold_data; offset++)
		if (!(scan->marks[offset] & (BYTE_STARTS | BYTE_INSIDE)))
			TRY(scan_from(scan, offset));
	if (scan->may_hold_data)
		scan->flow->exits.count = before.exits.count;

	/* A simple stack rules out a switch, so code in the gaps runs only after an exception. */
	scan->flow->has_simple_stack = before.has_simple_stack;
	scan->flow->callees.count = before.callees.count;
	return NULL;
}

static void choose_entries(const struct flow_scan *scan)
{
	struct control_flow *flow = scan->flow;
	struct instruction instruction;
	size_t offset = 0;

	flow->loops = scan->code.left && (scan->marks[0] & BYTE_TARGET);
	for (int i = 0; i <= FURTHEST_ENTRY && decode_at(scan, offset, &instruction); i++) {
		if (offset && (scan->marks[offset] & BYTE_TARGET))
			break;
		if (instruction.can_be_probed && !flow->entry)
			flow->entry = flow->cheap_entry = scan->address + offset;
		if (instruction.can_be_probed && instruction.is_cheap)
			flow->cheap_entry = scan->address + offset;
		if (instruction.kind != INSTRUCTION_PLAIN || instruction.stack != STACK_KEPT)
			break;
		offset += instruction.size;
	}
}

struct error *control_flow_analyse(struct cursor code, uint64_t address, struct control_flow *out)
{
	SCOPED(flow_scan) scan = { .code = code, .address = address, .flow = out };

	*out = (struct control_flow){ .has_simple_stack = true };
	TRY_ALLOC(scan.marks = calloc(code.left + 1, 1));
	TRY(scan_from(&scan, 0));

	out->has_simple_stack &= !scan.may_hold_data;
	TRY(scan_gaps(&scan));
	choose_entries(&scan);

	/* No breakpoint may go on a byte that another, overlapping instruction uses. */
	ARRAY_EACH(exit_point, &out->exits)
		if (scan.marks[exit_point->address - address] & BYTE_INSIDE)
			exit_point->can_be_probed = false;
	return NULL;
}

void control_flow_release(struct control_flow *flow)
{
	free(flow->exits.items);
	free(flow->callees.items);
}
