#include "unwind/derive.h"

#include "base/array.h"
#include "base/saturating.h"
#include "unwind/paths.h"

enum {
	MOST_NESTED_SEARCHES = 2,
	SHORT_SEARCH_INSNS = 1024,
	LONGEST_FUNCTION_BYTES = 128 << 10,
	ENTRY_SWEEP_BYTES = 2048,
	LONGEST_PROLOGUE_BYTES = 64,
	MOST_ENTRIES = 8,
};

/* Where a value is at the start of the search. cfa is the caller's stack pointer. */
static struct location location_of(struct formula value, struct formula cfa)
{
	struct formula address = formula_address(value);

	if (formula_is_near(address, cfa))
		return (struct location){ .kind = LOCATION_AT_CFA,
					  .offset = formula_distance(address, cfa) };
	if (value.base >= UNWIND_REGISTERS || value.loads > 1)
		return (struct location){ .kind = LOCATION_UNDEFINED };
	if (!value.loads)
		return (struct location){ .kind = LOCATION_IS_REGISTER,
					  .base = value.base,
					  .offset = value.offset };
	return (struct location){ .kind = LOCATION_AT_REGISTER,
				  .base = value.base,
				  .offset = value.inner[0],
				  .addend = value.offset };
}

static void add_saved(struct unwind_rule *rule, unsigned number, struct location location)
{
	if (location.kind == LOCATION_IS_REGISTER && location.base == number && !location.offset)
		return;
	location.number = number;
	rule->saved[rule->count++] = location;
}

static bool start_rule(struct unwind_rule *rule, struct location cfa,
		       struct location return_address)
{
	rule->cfa = cfa;
	rule->return_address = return_address;
	rule->flags = RULE_DERIVED;
	rule->count = 0;
	return cfa.kind != LOCATION_UNDEFINED && return_address.kind != LOCATION_UNDEFINED;
}

/* The state as control leaves by the current instruction, which on ARM may pop registers too. */
static struct emulator state_at_exit(const struct path_search *search)
{
	struct emulator emulator = search->path.emulator;

	if (search->insn.effect_count)
		emulator_run(&emulator, search->code->arch, &search->insn);
	return emulator;
}

/* The rule for the start of a search that has come to a return. */
static bool rule_at_return(const struct path_search *search, struct unwind_rule *out)
{
	const struct arch *arch = search->code->arch;
	struct emulator state = state_at_exit(search);
	const struct emulator *emulator = &state;
	const struct insn *insn = &search->insn;
	struct formula sp = emulator->registers[arch->sp];
	struct formula cfa = sp;
	struct formula return_address;
	bool moves_sp = insn->popped_bytes;

	if (insn->return_register == NO_REGISTER) {
		return_address = emulator_load(emulator, sp);
		cfa = formula_plus(formula_address(return_address), arch->word_bytes);
		moves_sp |= !formula_equals(cfa, formula_plus(sp, arch->word_bytes));
	} else {
		return_address = emulator->registers[insn->return_register];
	}
	if (formula_is_near(cfa, formula_of_register(arch->sp)) &&
	    cfa.offset < (int32_t)arch_call_bytes(arch))
		return false;
	if (!start_rule(out, location_of(cfa, formula_of_register(FORMULA_UNKNOWN)),
			location_of(return_address, cfa)))
		return false;
	out->flags |= moves_sp ? RULE_POPS_ARGUMENTS : 0;
	for (uint32_t left = arch->callee_saved; left; left &= left - 1)
		add_saved(out, __builtin_ctz(left),
			  location_of(emulator->registers[__builtin_ctz(left)], cfa));
	return true;
}

/* Of an emulation that began at a function's entry. */
static bool has_frame(const struct arch *arch, const struct emulator *emulator)
{
	return !formula_equals(emulator->registers[arch->sp], formula_of_register(arch->sp));
}

static bool callee_returns(struct code_source *code, uint64_t target, unsigned depth);

/*
 * After a call that never returns, a path runs on into whatever comes next: usually another
 * function, which returns with the stack pointer as it found it. A real caller has a frame, unless
 * it knows its callee so well that it need not align the stack.
 */
static bool calls_were_real(const struct path_search *search, unsigned depth)
{
	const struct code_path *path = &search->path;
	struct formula sp = state_at_exit(search).registers[search->code->arch->sp];

	if (!path->has_called || !formula_is_near(sp, path->call_sp) ||
	    sp.offset > path->call_sp.offset)
		return true;
	if (sp.offset < path->call_sp.offset)
		return false;
	/* With a link register, only one that moved its return address elsewhere can do that. */
	if (search->insn.return_register != NO_REGISTER)
		return search->insn.return_register != search->code->arch->link &&
		       !search->insn.effect_count;
	return callee_returns(search->code, path->call_target, depth + 1);
}

static bool callee_returns(struct code_source *code, uint64_t target, unsigned depth)
{
	struct path_search search;

	if (!target || depth > MOST_NESTED_SEARCHES)
		return false;
	path_search_start(&search, code, target, UINT32_MAX, SHORT_SEARCH_INSNS);
	while (path_search_next(&search))
		if (search.insn.flow == INSN_RETURN)
			return !has_frame(code->arch, &search.path.emulator) &&
			       calls_were_real(&search, depth);
	return false;
}

static bool never_returns(struct code_source *code, uint64_t address, unsigned depth);

static bool leaves_arguments(struct code_source *code, uint64_t target, uint64_t return_address,
			     unsigned depth)
{
	return target && depth <= MOST_NESTED_SEARCHES &&
	       path_may_leave_arguments(code, return_address) &&
	       never_returns(code, target, depth + 1);
}

/* Ends the path if it is at a call that leaves its arguments on the stack. */
static void end_at_last_call(struct path_search *search, unsigned depth)
{
	const struct insn *insn = &search->insn;

	if (insn->flow == INSN_CALL &&
	    leaves_arguments(search->code, insn->target, insn_end(insn), depth))
		path_search_abandon(search);
}

static bool never_returns(struct code_source *code, uint64_t address, unsigned depth)
{
	struct path_search search;

	path_search_start(&search, code, address, UINT32_MAX, SHORT_SEARCH_INSNS);
	while (path_search_next(&search)) {
		if ((search.insn.flow == INSN_RETURN || insn_is_indirect_jump(&search.insn)) &&
		    calls_were_real(&search, MOST_NESTED_SEARCHES))
			return false;
		end_at_last_call(&search, depth);
	}
	return !search.is_incomplete;
}

bool derive_never_returns(struct code_source *code, uint64_t address)
{
	return never_returns(code, address, 0);
}

/* One of these registers has been loaded from a part of the stack that has since been given up. */
static bool has_popped(const struct path_search *search, uint32_t registers)
{
	const struct emulator *emulator = &search->path.emulator;
	struct formula sp = emulator->registers[search->code->arch->sp];

	for (; registers; registers &= registers - 1) {
		struct formula slot =
			formula_address(emulator->registers[__builtin_ctz(registers)]);

		if (formula_is_near(slot, sp) && slot.offset < sp.offset)
			return true;
	}
	return false;
}

enum exit_proof {
	EXIT_NONE,
	EXIT_LIKELY,
	EXIT_PROVED,
};

/*
 * Whether the current instruction leaves the function in which the search began. What looks like a
 * tail call may be a computed goto, so it takes an epilogue before it, or a jump out of code
 * without a name into code with one, such as a PLT. Generated code jumps to stubs that work in its
 * frame.
 */
static enum exit_proof leaves_function(const struct path_search *search, uint64_t start,
				       bool is_generated)
{
	struct code_source *code = search->code;
	const struct insn *insn = &search->insn;
	uint32_t link = code->arch->link == NO_REGISTER ? 0 : 1U << code->arch->link;

	if (insn->flow == INSN_RETURN)
		return EXIT_PROVED;
	if (is_generated || !insn_is_indirect_jump(insn))
		return EXIT_NONE;
	if (insn->flow != INSN_TAIL_CALL)
		return has_popped(search, link) ? EXIT_PROVED : EXIT_NONE;
	return has_popped(search, code->arch->callee_saved | link) ||
			       (code->find_function(code, insn->address).start &&
				!code->find_function(code, start).start)
		       ? EXIT_PROVED
		       : EXIT_LIKELY;
}

/* The first proved way out, or else the first likely one. */
static enum exit_proof rule_from_return(struct code_source *code, uint64_t address, bool is_return,
					bool is_generated, struct unwind_rule *out)
{
	const struct arch *arch = code->arch;
	struct path_search search;
	struct code_window window;
	enum exit_proof best = EXIT_NONE;
	struct unwind_rule rule;

	path_search_start(&search, code, address,
			  is_return && arch->link != NO_REGISTER ? ~(1U << arch->link) : UINT32_MAX,
			  MOST_PATH_INSNS);
	if (is_return) {
		search.path.has_called = true;
		search.path.call_sp = formula_of_register(arch->sp);
		search.path.call_target = 0;
		if (code_read_window(code, address, &window))
			arch->follows_call(&window, &search.path.call_target);
		if (leaves_arguments(code, search.path.call_target, address, 0))
			return EXIT_NONE;
	}
	while (best != EXIT_PROVED && path_search_next(&search)) {
		enum exit_proof proof = leaves_function(&search, address - is_return, is_generated);

		end_at_last_call(&search, 0);
		if (proof > best && rule_at_return(&search, &rule) && calls_were_real(&search, 0)) {
			memcpy(out, &rule, rule_size(&rule));
			best = proof;
		}
	}
	return best;
}

bool derive_is_in_body(struct code_source *code, uint64_t address, unsigned frame_register)
{
	struct path_search search;
	const struct emulator *emulator = &search.path.emulator;
	unsigned sp = code->arch->sp;

	if (frame_register >= UNWIND_REGISTERS)
		return false;
	path_search_start(&search, code, address, UINT32_MAX, SHORT_SEARCH_INSNS);
	while (path_search_next(&search))
		if (!formula_equals(emulator->registers[sp], formula_of_register(sp)) ||
		    !formula_equals(emulator->registers[frame_register],
				    formula_of_register(frame_register)))
			path_search_abandon(&search);
		else if (search.insn.flow == INSN_CALL)
			return !emulator_find_saved(emulator,
						    formula_of_register(code->arch->link));
	return false;
}

/*
 * The state at an address, in terms of the registers at an entry. With trusts_tables, an address
 * that no path reaches is taken for a case of a jump table, and gets the state at that jump.
 */
static bool emulate_from_entry(struct code_source *code, uint64_t entry, uint64_t address,
			       bool is_return, bool trusts_tables, struct emulator *out)
{
	const struct insn *insn;
	struct path_search search;
	bool has_table = false;

	path_search_start(&search, code, entry, UINT32_MAX,
			  trusts_tables ? MOST_PATH_INSNS : SHORT_SEARCH_INSNS);
	for (insn = &search.insn; path_search_next(&search);) {
		if (is_return ? insn->flow == INSN_CALL && insn_end(insn) == address
			      : insn->address == address) {
			*out = search.path.emulator;
			if (is_return)
				emulator_run(out, code->arch, insn);
			return true;
		}
		/* A jump without a frame may be a tail call, so one with a frame is better. */
		if (insn_is_indirect_jump(insn) &&
		    (insn->flow == INSN_JUMP || has_frame(code->arch, &search.path.emulator)) &&
		    (!has_table || !has_frame(code->arch, out))) {
			*out = search.path.emulator;
			has_table = true;
		}
		end_at_last_call(&search, 0);
	}
	return trusts_tables && has_table && address - entry < LONGEST_FUNCTION_BYTES;
}

static bool has_frame_record(const struct arch *arch, const struct emulator *emulator)
{
	const struct saved_word *saved =
		emulator_find_saved(emulator, formula_of_register(arch->fp));

	return saved && formula_equals(saved->address, formula_plus(emulator->registers[arch->fp],
								    arch->frame_record_offset));
}

/* The register through which to reach an address of the frame, or NO_REGISTER. */
static unsigned choose_base(const struct arch *arch, const struct emulator *emulator,
			    struct formula wanted)
{
	/* On another path to the same place, alloca may have moved the stack pointer. */
	if (has_frame_record(arch, emulator) &&
	    formula_is_near(emulator->registers[arch->fp], wanted))
		return arch->fp;
	if (formula_is_near(emulator->registers[arch->sp], wanted))
		return arch->sp;
	/* After a true entry, a callee-saved register is saved before it is used. */
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
		if (formula_is_near(emulator->registers[number], wanted) &&
		    (!(arch->callee_saved >> number & 1) ||
		     emulator_find_saved(emulator, formula_of_register(number))))
			return number;
	return NO_REGISTER;
}

/* Turns a formula over the entry's registers into one over the present ones. */
static struct formula in_present_terms(const struct arch *arch, const struct emulator *emulator,
				       struct formula wanted)
{
	unsigned base = choose_base(arch, emulator, wanted);

	if (base == NO_REGISTER)
		return formula_of_register(FORMULA_UNKNOWN);
	return formula_plus(formula_of_register(base),
			    formula_distance(wanted, emulator->registers[base]));
}

/* The word at an address, of which the formula is over the entry's registers. */
static struct location location_in_frame(const struct arch *arch, const struct emulator *emulator,
					 struct formula address, struct formula cfa)
{
	struct formula now = in_present_terms(arch, emulator, address);

	if (formula_is_near(address, cfa))
		return (struct location){ .kind = LOCATION_AT_CFA,
					  .offset = formula_distance(address, cfa) };
	if (now.base == FORMULA_UNKNOWN)
		return (struct location){ .kind = LOCATION_UNDEFINED };
	return (struct location){ .kind = LOCATION_AT_REGISTER,
				  .base = now.base,
				  .offset = now.offset };
}

/* Where the value that a register had at the entry is by now. */
static struct location location_of_register(const struct arch *arch,
					    const struct emulator *emulator, unsigned number,
					    struct formula cfa)
{
	const struct saved_word *saved = emulator_find_saved(emulator, formula_of_register(number));
	struct formula sp = emulator->registers[arch->sp];

	if (saved && !(formula_is_near(saved->address, sp) && saved->address.offset < sp.offset))
		return location_in_frame(arch, emulator, saved->address, cfa);
	if (formula_equals(emulator->registers[number], formula_of_register(number)))
		return (struct location){ .kind = LOCATION_IS_REGISTER, .base = number };
	return (struct location){ .kind = LOCATION_UNDEFINED };
}

static struct location location_of_cfa(const struct arch *arch, const struct emulator *emulator,
				       struct formula cfa)
{
	struct formula none = formula_of_register(FORMULA_UNKNOWN);
	struct location location = location_of(in_present_terms(arch, emulator, cfa), none);

	/* A function that realigns its stack may keep the old stack pointer in its frame. */
	for (size_t i = 0; location.kind == LOCATION_UNDEFINED && i < emulator->saved_count; i++)
		if (formula_is_near(emulator->saved[i].value, cfa)) {
			location =
				location_in_frame(arch, emulator, emulator->saved[i].address, none);
			location.addend = formula_distance(cfa, emulator->saved[i].value);
		}
	return location;
}

static struct formula cfa_at_entry(const struct arch *arch)
{
	return formula_plus(formula_of_register(arch->sp), arch_call_bytes(arch));
}

static bool rule_from_state(const struct arch *arch, const struct emulator *emulator,
			    bool is_return, struct unwind_rule *out)
{
	struct formula cfa = cfa_at_entry(arch);
	struct location return_address = { .kind = LOCATION_AT_CFA, .offset = -arch->word_bytes };

	if (arch->link != NO_REGISTER)
		return_address = location_of_register(arch, emulator, arch->link, cfa);
	if ((is_return && return_address.kind == LOCATION_IS_REGISTER) ||
	    !start_rule(out, location_of_cfa(arch, emulator, cfa), return_address))
		return false;
	for (uint32_t left = arch->callee_saved; left; left &= left - 1)
		add_saved(out, __builtin_ctz(left),
			  location_of_register(arch, emulator, __builtin_ctz(left), cfa));
	return true;
}

bool derive_rule_from_entry(struct code_source *code, uint64_t entry, uint64_t address,
			    bool is_return, struct unwind_rule *out)
{
	struct emulator emulator;

	return emulate_from_entry(code, entry, address, is_return, true, &emulator) &&
	       rule_from_state(code->arch, &emulator, is_return, out);
}

static bool lowers_sp(const struct arch *arch, const struct insn *insn)
{
	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].kind == EFFECT_SET && insn->effects[i].reg == arch->sp &&
		    insn->effects[i].offset < 0)
			return true;
	return false;
}

static bool pushes_link(const struct arch *arch, const struct insn *insn)
{
	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].kind == EFFECT_STORE && insn->effects[i].reg == arch->link)
			return lowers_sp(arch, insn);
	return false;
}

/*
 * Places before an address where a function may start, nearest last: each follows the end of other
 * code, and builds a frame. Decoding that begins inside an x86 instruction soon falls into step.
 */
static size_t list_entries(struct code_source *code, uint64_t address, uint64_t *entries)
{
	uint64_t block = 0; /* where the current run of instructions began, unless it is listed */
	uint64_t last_lowered = 0;
	bool is_between = false;
	size_t count = 0;
	struct insn insn;

	/* A damaged stack can give any address, and the sweep must not wrap around. */
	if (address > UINT64_MAX - ENTRY_SWEEP_BYTES)
		return 0;
	/* The address may be in a prologue, before the frame is built. */
	for (uint64_t at = saturating_sub(address, ENTRY_SWEEP_BYTES);
	     at <= address || (block && !is_between && at - address < LONGEST_PROLOGUE_BYTES);) {
		if (!code_decode(code, at, &insn)) {
			is_between = true;
			at++;
			continue;
		}
		if (is_between && !insn.is_padding)
			block = at;
		/* ARM code has constants between functions, which hide where one begins. */
		if (code->arch->is_thumb_code && at <= address && pushes_link(code->arch, &insn) &&
		    at - last_lowered > LONGEST_INSN_BYTES)
			block = at;
		if (lowers_sp(code->arch, &insn))
			last_lowered = at;
		if (block && last_lowered == at) {
			if (count == MOST_ENTRIES)
				memmove(entries, entries + 1, --count * sizeof(*entries));
			entries[count++] = block;
			block = 0;
		}
		is_between = insn_ends_block(&insn) || insn.flow == INSN_CALL ||
			     (is_between && insn.is_padding);
		at = insn_end(&insn);
	}
	return count;
}

/* At a call, a whole frame is aligned. What lies between a false entry and the call is not. */
static bool has_whole_frame(const struct arch *arch, const struct emulator *emulator)
{
	struct formula sp = emulator->registers[arch->sp];
	struct formula cfa = cfa_at_entry(arch);

	if (arch->link != NO_REGISTER &&
	    !emulator_find_saved(emulator, formula_of_register(arch->link)))
		return false;
	return !formula_is_near(sp, cfa) ||
	       (sp.offset < 0 && formula_distance(cfa, sp) % arch->call_alignment_bytes == 0);
}

static bool emulate_from_likely_entry(struct code_source *code, uint64_t address, bool is_return,
				      struct emulator *out)
{
	uint64_t entries[MOST_ENTRIES];

	for (size_t i = list_entries(code, address, entries); i-- > 0;)
		if (emulate_from_entry(code, entries[i], address, is_return, false, out) &&
		    (!is_return || has_whole_frame(code->arch, out)))
			return true;
	return false;
}

static bool emulate_from_known_entry(struct code_source *code, uint64_t address, bool is_return,
				     struct emulator *out)
{
	struct code_extent function = code->find_function(code, address - is_return);

	return function.start && !function.is_fragment &&
	       emulate_from_entry(code, function.start, address, is_return, true, out);
}

bool derive_rule(struct code_source *code, uint64_t address, bool is_return, bool is_generated,
		 struct unwind_rule *out)
{
	struct emulator emulator;
	enum exit_proof proof = rule_from_return(code, address, is_return, is_generated, out);

	if (proof == EXIT_PROVED)
		return true;
	/* The pieces of a generated interpreter look like functions, and are not. */
	if (is_generated)
		return false;
	if (emulate_from_known_entry(code, address, is_return, &emulator))
		return rule_from_state(code->arch, &emulator, is_return, out);
	if (emulate_from_likely_entry(code, address, is_return, &emulator)) {
		if (!rule_from_state(code->arch, &emulator, is_return, out))
			return false;
		out->flags |= is_return ? 0 : RULE_UNCERTAIN;
		return true;
	}
	if (proof == EXIT_LIKELY)
		out->flags |= RULE_UNCERTAIN;
	return proof == EXIT_LIKELY;
}

enum frame_pointer_fate derive_frame_pointer_fate(struct code_source *code, uint64_t address,
						  bool is_return, bool is_generated)
{
	struct formula first = formula_of_register(code->arch->fp);
	struct emulator emulator;

	if (!emulate_from_known_entry(code, address, is_return, &emulator) &&
	    !emulate_from_likely_entry(code, address, is_return, &emulator))
		return FATE_UNKNOWN;
	if (has_frame_record(code->arch, &emulator))
		return FATE_FRAME_RECORD;
	if (is_generated && !emulator_find_saved(&emulator, first))
		return FATE_UNKNOWN;
	return formula_equals(emulator.registers[code->arch->fp], first) ? FATE_UNTOUCHED
									 : FATE_OTHER_USE;
}
