#include "probe/flow.h"

#include "probe/instruction.h"

enum {
	FURTHEST_ENTRY = 6 /* instructions that an entry probe may lie behind */
};

/* What is known of each byte. */
enum {
	BYTE_STARTS = 1, /* an instruction */
	BYTE_INSIDE = 2,
	BYTE_TARGET = 4, /* of a jump */
};

struct path {
	size_t offset;
	bool has_frame;	      /* so an indirect jump is no tail call */
	int64_t pushed_bytes; /* only good in an orderly function */
};

struct walk {
	struct cursor code;
	uint64_t address;
	uint8_t *marks;
	ARRAY(struct path) pending;
	struct flow *flow;
	bool uses_stack;
	bool is_doubtful; /* some of its bytes may be data */
};

static void walk_release(struct walk *walk)
{
	free(walk->marks);
	free(walk->pending.items);
}

static bool holds(const struct walk *walk, uint64_t address)
{
	return address - walk->address < walk->code.left;
}

static bool decode_at(const struct walk *walk, size_t offset, struct instruction *out)
{
	struct cursor rest = walk->code;

	cursor_bytes(&rest, offset);
	return rest.left && instruction_decode(&rest, walk->address + offset, out);
}

static void mark(struct walk *walk, size_t offset, const struct instruction *instruction)
{
	uint8_t *marks = walk->marks + offset;

	if (marks[0] & BYTE_INSIDE)
		walk->is_doubtful = true;
	marks[0] |= BYTE_STARTS;
	for (size_t i = 1; i < instruction->size; i++) {
		if (marks[i] & (BYTE_STARTS | BYTE_INSIDE))
			walk->is_doubtful = true;
		marks[i] |= BYTE_INSIDE;
	}
	if (instruction->data_address != walk->address && holds(walk, instruction->data_address))
		walk->is_doubtful = true;
}

static struct error *add_way(struct walk *walk, enum way_kind kind, size_t offset,
			     const struct instruction *instruction)
{
	return ARRAY_PUSH(&walk->flow->ways, (struct way_out){
						     .kind = kind,
						     .address = walk->address + offset,
						     .target = instruction->target,
						     .can_be_probed = instruction->can_be_probed,
					     });
}

static struct error *follow_jump(struct walk *walk, struct path from,
				 const struct instruction *jump)
{
	size_t offset = jump->target - walk->address;

	if (!holds(walk, jump->target)) {
		walk->flow->is_orderly &= !from.pushed_bytes;
		TRY(ARRAY_PUSH(&walk->flow->callees, jump->target));
		return add_way(walk, jump->kind == INSTRUCTION_JUMP ? WAY_JUMP : WAY_BRANCH,
			       from.offset, jump);
	}
	walk->marks[offset] |= BYTE_TARGET;
	return ARRAY_PUSH(&walk->pending,
			  (struct path){ offset, from.has_frame, from.pushed_bytes });
}

static bool keeps_to_frame(struct path *path, const struct instruction *instruction)
{
	path->pushed_bytes +=
		instruction->drops_frame ? -path->pushed_bytes : instruction->pushed_bytes;
	if (instruction->kind == INSTRUCTION_RETURN && path->pushed_bytes)
		return false;
	return instruction->is_orderly && path->pushed_bytes >= 0 &&
	       instruction->stack_reach <= path->pushed_bytes;
}

/* Follows one path until it ends or meets code that was seen before. */
static struct error *walk_path(struct walk *walk, struct path path)
{
	unsigned sum_register = 0;
	struct instruction instruction = { 0 };

	for (; path.offset < walk->code.left && !(walk->marks[path.offset] & BYTE_STARTS);
	     path.offset += instruction.size) {
		if (!decode_at(walk, path.offset, &instruction)) {
			walk->is_doubtful = true;
			return NULL;
		}
		mark(walk, path.offset, &instruction);
		walk->flow->is_orderly &= keeps_to_frame(&path, &instruction);
		switch (instruction.kind) {
		case INSTRUCTION_RETURN:
			return add_way(walk, WAY_RETURN, path.offset, &instruction);
		case INSTRUCTION_JUMP:
			return follow_jump(walk, path, &instruction);
		case INSTRUCTION_BRANCH:
			TRY(follow_jump(walk, path, &instruction));
			break;
		case INSTRUCTION_INDIRECT_JUMP:
			if (path.has_frame ||
			    (sum_register && sum_register == instruction.jump_register))
				return NULL;
			return add_way(walk, WAY_INDIRECT, path.offset, &instruction);
		case INSTRUCTION_TABLE_JUMP:
		case INSTRUCTION_TRAP:
			return NULL;
		case INSTRUCTION_CALL:
			TRY(ARRAY_PUSH(&walk->flow->callees, instruction.target));
			break;
		case INSTRUCTION_PLAIN:
			break;
		}
		if (instruction.sum_register)
			sum_register = instruction.sum_register;
		if (instruction.stack != STACK_KEPT)
			path.has_frame = instruction.stack == STACK_GROWS;
		walk->uses_stack |= path.has_frame;
	}
	walk->flow->is_orderly &=
		path.offset < walk->code.left || instruction.kind == INSTRUCTION_CALL;
	return NULL;
}

static struct error *walk_from(struct walk *walk, size_t offset)
{
	TRY(walk_path(walk, (struct path){ offset, walk->uses_stack }));
	while (walk->pending.count)
		TRY(walk_path(walk, walk->pending.items[--walk->pending.count]));
	return NULL;
}

/*
 * No jump that can be followed leads to the cases of a switch, or to exception handlers. They
 * are found between the rest, but trusted only if the whole function then reads as clean code.
 */
static struct error *walk_gaps(struct walk *walk)
{
	struct flow before = *walk->flow;

	for (size_t offset = 0; offset < walk->code.left && !walk->is_doubtful; offset++)
		if (!(walk->marks[offset] & (BYTE_STARTS | BYTE_INSIDE)))
			TRY(walk_from(walk, offset));
	if (walk->is_doubtful)
		walk->flow->ways.count = before.ways.count;

	/* An orderly function has no switch, so nothing in its gaps runs but by an exception. */
	walk->flow->is_orderly = before.is_orderly;
	walk->flow->callees.count = before.callees.count;
	return NULL;
}

static void choose_entries(const struct walk *walk)
{
	struct flow *flow = walk->flow;
	struct instruction instruction;
	size_t offset = 0;

	flow->loops = walk->code.left && (walk->marks[0] & BYTE_TARGET);
	for (int i = 0; i <= FURTHEST_ENTRY && decode_at(walk, offset, &instruction); i++) {
		if (offset && (walk->marks[offset] & BYTE_TARGET))
			break;
		if (instruction.can_be_probed && !flow->entry)
			flow->entry = flow->cheap_entry = walk->address + offset;
		if (instruction.can_be_probed && instruction.is_cheap)
			flow->cheap_entry = walk->address + offset;
		if (instruction.kind != INSTRUCTION_PLAIN || instruction.stack != STACK_KEPT)
			break;
		offset += instruction.size;
	}
}

struct error *flow_analyse(struct cursor code, uint64_t address, struct flow *out)
{
	SCOPED(walk) walk = { .code = code, .address = address, .flow = out };

	*out = (struct flow){ .is_orderly = true };
	TRY_ALLOC(walk.marks = calloc(code.left + 1, 1));
	TRY(walk_from(&walk, 0));

	out->is_orderly &= !walk.is_doubtful;
	TRY(walk_gaps(&walk));
	choose_entries(&walk);

	/* A byte that is also part of another instruction must keep its value. */
	ARRAY_EACH(way, &out->ways)
		if (walk.marks[way->address - address] & BYTE_INSIDE)
			way->can_be_probed = false;
	return NULL;
}

void flow_release(struct flow *flow)
{
	free(flow->ways.items);
	free(flow->callees.items);
}
