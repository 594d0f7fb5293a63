#include "unwind/paths.h"

#include "base/array.h"

void path_search_start(struct path_search *search, struct code_source *code, uint64_t address,
		       uint32_t known, size_t most_insns)
{
	search->code = code;
	search->path.address = address;
	search->path.has_called = false;
	search->path.condition_end = 0;
	emulator_start(&search->path.emulator, known);
	search->is_incomplete = search->has_insn = false;
	search->has_path = true;
	search->insns_left = most_insns;
	search->waiting_count = 0;
	memset(search->visited, 0, sizeof(search->visited));
}

void path_search_abandon(struct path_search *search)
{
	search->has_insn = search->has_path = false;
}

/* The slot that holds an address, or else the empty one where it belongs. */
static uint32_t *visited_slot(struct path_search *search, uint64_t address, uint32_t *mark)
{
	*mark = (uint32_t)address | 1U << 31;

	size_t slot = *mark * 0x9e3779b1 >> (32 - VISITED_BITS);

	while (search->visited[slot] && search->visited[slot] != *mark)
		slot = (slot + 1) % COUNT_OF(search->visited);
	return &search->visited[slot];
}

static void postpone(struct path_search *search, uint64_t address)
{
	uint32_t mark;

	if (*visited_slot(search, address, &mark))
		return;
	if (search->waiting_count == MOST_WAITING_PATHS) {
		search->is_incomplete = true;
		return;
	}
	search->waiting[search->waiting_count] = search->path;
	search->waiting[search->waiting_count++].address = address;
}

/* The rest of the current path is followed only after all that wait now. */
static void postpone_to_last(struct path_search *search)
{
	size_t count = search->waiting_count;

	if (count == MOST_WAITING_PATHS)
		return;
	memmove(search->waiting + 1, search->waiting, count * sizeof(*search->waiting));
	search->waiting[0] = search->path;
	search->waiting_count++;
	search->has_path = false;
}

/* After a call that does return, the arguments are soon removed or replaced. */
bool path_may_leave_arguments(struct code_source *code, uint64_t return_address)
{
	enum {
		MOST_INSNS_TO_REMOVAL = 6
	};
	struct insn insn = { .address = return_address };

	if (code->arch != &arch_i386)
		return false;
	for (size_t i = 0; i < MOST_INSNS_TO_REMOVAL && code_decode(code, insn_end(&insn), &insn) &&
			   insn.flow == INSN_NEXT && !insn.is_padding;
	     i++) {
		const struct insn_effect *last = &insn.effects[MAX(insn.effect_count, 1) - 1];

		if (insn.effect_count && last->base == code->arch->sp && last->reg == last->base)
			return last->offset < 0;
		if (insn.effect_count && last->base == code->arch->sp &&
		    last->kind == EFFECT_STORE && !last->offset)
			return false;
	}
	return true;
}

/* i386's get_pc_thunk only loads its return address into a register. Gives its bit, or 0. */
static uint32_t pc_thunk_result(struct code_source *code, const struct insn *call)
{
	struct insn load, leave;

	return code->arch == &arch_i386 && call->flow == INSN_CALL && call->target &&
			       code_decode(code, call->target, &load) && load.effect_count == 1 &&
			       load.effects->kind == EFFECT_LOAD &&
			       code_decode(code, insn_end(&load), &leave) &&
			       leave.flow == INSN_RETURN
		       ? 1U << load.effects->reg
		       : 0;
}

static void note_call(struct code_path *path, struct formula sp, uint64_t target)
{
	if (path->has_called &&
	    (!formula_is_near(sp, path->call_sp) || sp.offset < path->call_sp.offset))
		return;
	path->has_called = true;
	path->call_sp = sp;
	path->call_target = target;
}

static void run_insn(struct path_search *search)
{
	const struct arch *arch = search->code->arch;
	const struct insn *insn = &search->insn;
	struct code_path *path = &search->path;
	bool meets_condition = path->condition_end - insn->address - 1 < LONGEST_INSN_BYTES;
	bool jumps = insn->flow == INSN_JUMP || (insn->flow == INSN_BRANCH && meets_condition);

	uint32_t thunk_result = pc_thunk_result(search->code, insn);

	if (thunk_result) {
		search->insn.flow = INSN_NEXT;
		search->insn.clobbered = thunk_result;
	}
	if (insn->flow == INSN_CALL)
		note_call(path, path->emulator.registers[arch->sp], insn->target);
	if (insn->flow == INSN_BRANCH && !jumps)
		postpone(search, insn->target);
	if (insn->skipped_bytes && !meets_condition) {
		postpone(search, insn->address + insn->skipped_bytes);
		path->condition_end = insn->address + insn->skipped_bytes;
	}
	emulator_run(&path->emulator, arch, insn);
	if (jumps)
		path->condition_end = 0;
	path->address = jumps ? insn->target : insn_end(insn);
	search->has_path = !insn_ends_block(insn) || (insn->flow == INSN_JUMP && insn->target);
	if (insn->flow == INSN_CALL && search->waiting_count &&
	    path_may_leave_arguments(search->code, insn_end(insn)))
		postpone_to_last(search);
}

bool path_search_next(struct path_search *search)
{
	if (search->has_insn)
		run_insn(search);
	for (search->has_insn = false; !search->has_insn; search->has_path = search->has_insn) {
		if (!search->has_path && !search->waiting_count)
			return false;
		if (!search->has_path)
			search->path = search->waiting[--search->waiting_count];

		uint32_t mark;
		uint32_t *slot = visited_slot(search, search->path.address, &mark);

		if (*slot)
			continue;
		if (!search->insns_left) {
			search->is_incomplete = true;
			return false;
		}
		search->insns_left--;
		*slot = mark;
		search->has_insn = code_decode(search->code, search->path.address, &search->insn);
		search->is_incomplete |= !search->has_insn;
	}
	return true;
}
