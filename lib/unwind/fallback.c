/* Steps out of code that has no rule: by what its instructions prove, by frame pointer, by
 * scanning. */
#include "unwind/walk.h"

enum {
	WORD_BYTES = 8,
	FRAME_RECORD_BYTES = 16,
	FARTHEST_SCAN_BYTES = 8192,
	LARGEST_FUNCTION_BYTES = 32768,
	LARGEST_FRAME_BYTES = 8 << 20,
};

/* How well a value fits as the current frame's return address. Lower is better. */
#define FIT_NONE UINT64_MAX /* it follows no call */
#define FIT_ANY_CALL                                                                               \
	(FIT_NONE - 1) /* below this: how far before the frame the call's target is                \
			*/

static uint64_t stack_pointer(const struct walk *walk)
{
	return walk->registers.values[walk->arch->sp];
}

static bool read_code(const struct walk *walk, uint64_t address, struct code_window *code)
{
	code->address = address;
	return walk->code->read(walk->code, code);
}

static uint64_t fit_of(const struct walk *walk, uint64_t address)
{
	enum site_kind kind = walk_locate_return(walk, &address)->kind;
	struct code_window code;
	uint64_t target;

	if (kind == SITE_SIGNAL_RETURN)
		return FIT_ANY_CALL;
	if (kind == SITE_UNMAPPED || kind == SITE_GENERATED || !read_code(walk, address, &code) ||
	    !walk->arch->follows_call(&code, &target))
		return FIT_NONE;

	uint64_t distance = walk->registers.pc - target;

	if (!target || distance >= LARGEST_FUNCTION_BYTES)
		return FIT_ANY_CALL;

	/* A function has rules throughout or not at all, so a target that differs is a neighbour.
	 */
	bool has_rule = walk->code->locate(walk->code, target, false)->rule;

	return has_rule == (walk->site.rule != NULL) ? distance : FIT_ANY_CALL;
}

/*
 * Old return addresses lie about in a frame's unused bytes. A call of code just before the current
 * address is taken for a call of this function, unless a nearer target follows before the caller's
 * frame can be trusted to; any other call is the second choice.
 */
bool walk_scan(const struct walk *walk, uint64_t *slot)
{
	uint64_t start = stack_pointer(walk);
	uint64_t best = FIT_NONE;
	uint64_t value;

	for (uint64_t at = start;
	     at - start < FARTHEST_SCAN_BYTES && stack_read(walk->copy, at, &value);
	     at += WORD_BYTES) {
		uint64_t fit = fit_of(walk, value);

		if (fit < best) {
			best = fit;
			*slot = at;
		} else if (fit != FIT_NONE && best < FIT_ANY_CALL) {
			break;
		}
	}
	return best != FIT_NONE;
}

static enum step leave_by_scan(struct walk *walk)
{
	struct code_window code;
	uint64_t slot;
	uint64_t address;

	/* A frame that no call made is a made-up root, as of a coroutine: nothing lies above it. */
	if (walk->is_return && read_code(walk, walk->registers.pc, &code) &&
	    !walk->arch->follows_call(&code, &address))
		return STEP_FAILED;
	if (!walk_scan(walk, &slot))
		return walk->copy->size ? STEP_FAILED : STEP_CUT;
	stack_read(walk->copy, slot, &address);

	enum step step = walk_return_to(walk, address, slot, slot + WORD_BYTES);

	walk->is_guess = true;
	return step;
}

/* The return address of a function that has pushed only so many bytes. */
static bool frameless_return(const struct walk *walk, size_t pushed, uint64_t *address,
			     uint64_t *slot)
{
	*slot = 0;
	if (walk->arch->link != NO_REGISTER) {
		*address = walk->registers.values[walk->arch->link];
		return register_is_known(&walk->registers, walk->arch->link);
	}
	*slot = stack_pointer(walk) + pushed;
	return stack_read(walk->copy, *slot, address);
}

static enum step leave_frameless(struct walk *walk, size_t pushed)
{
	uint64_t address;
	uint64_t slot;

	if (!frameless_return(walk, pushed, &address, &slot))
		return STEP_CUT;
	return walk_return_to(walk, address, slot,
			      slot ? slot + WORD_BYTES : stack_pointer(walk) + pushed);
}

/* Reads the caller's frame pointer and return address from where the frame pointer points. */
static enum step read_frame_record(const struct walk *walk, uint64_t record[2])
{
	uint64_t fp = walk->registers.values[walk->arch->fp];

	if (!register_is_known(&walk->registers, walk->arch->fp))
		return STEP_FAILED;
	if (!fp && walk->came_by_frame_pointer)
		return STEP_CHAIN_END;
	if (fp % WORD_BYTES || fp - stack_pointer(walk) > LARGEST_FRAME_BYTES)
		return STEP_FAILED;
	if (!stack_read(walk->copy, fp, &record[0]) ||
	    !stack_read(walk->copy, fp + WORD_BYTES, &record[1]))
		return STEP_CUT;
	return walk_locate_return(walk, &record[1])->kind == SITE_UNMAPPED ? STEP_FAILED
									   : STEP_TAKEN;
}

static enum step leave_by_frame_record(struct walk *walk, const uint64_t record[2])
{
	uint64_t fp = walk->registers.values[walk->arch->fp];
	enum step step = walk_return_to(walk, record[1], fp + WORD_BYTES, fp + FRAME_RECORD_BYTES);

	register_set(&walk->registers, walk->arch->fp, record[0]);
	walk->came_by_frame_pointer = true;
	return step;
}

/* Where an interrupted function has made no frame, the frame pointer would skip its caller. */
static bool seems_frameless(const struct walk *walk, const uint64_t *record, size_t *pushed)
{
	uint64_t address;
	uint64_t slot;

	*pushed = 0;
	if (!frameless_return(walk, 0, &address, &slot))
		return false;
	if (slot && address == walk->registers.values[walk->arch->fp]) {
		*pushed = WORD_BYTES;
		if (!frameless_return(walk, *pushed, &address, &slot))
			return false;
	}

	const struct site *site = walk_locate_return(walk, &address);

	/* Once a function has made a call, the link register points back into it. */
	bool is_elsewhere = site->rule || site->object != walk->site.object;

	if (site->kind == SITE_UNMAPPED || (record && address == record[1]))
		return false;
	if (!slot && is_elsewhere)
		return true;

	uint64_t fit = fit_of(walk, address);

	return fit < FIT_ANY_CALL && (!record || fit < fit_of(walk, record[1]));
}

/* STEP_FAILED if the function seems to have a frame. */
static enum step leave_leaf(struct walk *walk, const uint64_t *record)
{
	struct code_window code;
	size_t pushed;

	if (read_code(walk, walk->registers.pc, &code)) {
		if (walk->site.kind == SITE_STUB)
			return leave_frameless(walk, walk->arch->stub_frame_bytes(&code));
		if (walk->arch->is_frameless(&code))
			return leave_frameless(walk, 0);
	}
	if (!seems_frameless(walk, record, &pushed))
		return STEP_FAILED;

	enum step step = leave_frameless(walk, pushed);

	/* With a sound frame record beside it, this only fills in the frame that a chain skips. */
	if (step == STEP_TAKEN) {
		walk->is_guess = !record && walk->slot;
		walk->came_by_frame_pointer = record != NULL;
	}
	return step;
}

enum step walk_without_rule(struct walk *walk)
{
	uint64_t record[2];

	if (walk->site.kind == SITE_ENTRY)
		return STEP_ROOT;

	enum step chain = read_frame_record(walk, record);

	if (!walk->is_return) {
		enum step step = leave_leaf(walk, chain == STEP_TAKEN ? record : NULL);

		if (step != STEP_FAILED)
			return step;
	}
	if (chain == STEP_TAKEN)
		return leave_by_frame_record(walk, record);
	if (chain == STEP_CHAIN_END || (chain == STEP_CUT && walk->came_by_frame_pointer))
		return chain;

	enum step step = leave_by_scan(walk);

	return step == STEP_FAILED ? chain : step;
}
