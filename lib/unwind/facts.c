#include "unwind/facts.h"

#include "unwind/derive.h"
#include "unwind/rule_set.h"

enum {
	MOST_ROWS = 1 << 15
};

struct position_key {
	WITHOUT_PADDING(uint64_t object; uint64_t offset; uint32_t version; uint32_t is_return;)
};

struct position_facts {
	struct position_key key;
	const struct unwind_rule *rule;
	bool has_sought_rule;
	bool has_use;
	enum frame_pointer_use use;
};

struct call_key {
	WITHOUT_PADDING(struct position_key caller; struct position_key callee;)
};

struct call_facts {
	struct call_key key;
	const struct unwind_rule *rule;
	bool has_sought_rule;
	bool has_check;
	enum call_check check;
};

struct code_facts {
	TABLE(struct position_facts) positions;
	TABLE(struct call_facts) calls;
	struct rule_set rules;
	uint64_t derivation_count;
};

struct error *code_facts_create(struct code_facts **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	return NULL;
}

void code_facts_destroy(struct code_facts *facts)
{
	if (!facts)
		return;
	TABLE_RELEASE(&facts->positions);
	TABLE_RELEASE(&facts->calls);
	rule_set_release(&facts->rules);
	free(facts);
}

void code_facts_forget(struct code_facts *facts)
{
	TABLE_CLEAR(&facts->positions);
	TABLE_CLEAR(&facts->calls);
	rule_set_release(&facts->rules);
}

static struct position_key key_of(const struct code_position *position)
{
	const struct code_site *site = &position->site;

	return (struct position_key){ (uintptr_t)site->object, site->offset, site->version,
				      position->is_return };
}

/* NULL without memory. The row moves when another is added. */
static struct position_facts *position_row(struct code_source *code,
					   const struct code_position *position)
{
	struct position_facts *row = NULL;

	if (code->facts->positions.count >= MOST_ROWS)
		TABLE_CLEAR(&code->facts->positions);
	code_fail(code, TABLE_INTERN(&code->facts->positions, key_of(position), &row, NULL));
	return row;
}

static struct call_facts *call_row(struct code_source *code, const struct code_position *caller,
				   const struct code_position *callee)
{
	struct call_key key = { key_of(caller), key_of(callee) };
	struct call_facts *row = NULL;

	if (code->facts->calls.count >= MOST_ROWS)
		TABLE_CLEAR(&code->facts->calls);
	code_fail(code, TABLE_INTERN(&code->facts->calls, key, &row, NULL));
	return row;
}

const struct unwind_rule *facts_keep_rule(struct code_source *code, const struct unwind_rule *rule)
{
	const struct unwind_rule *kept = NULL;

	code_fail(code, rule_set_keep(&code->facts->rules, rule, &kept));
	return kept;
}

const struct unwind_rule *facts_derived_rule(struct code_source *code,
					     const struct code_position *position)
{
	struct position_facts *row = position_row(code, position);
	struct unwind_rule rule;

	if (!row)
		return NULL;
	code->facts->derivation_count += !row->has_sought_rule;
	if (!row->has_sought_rule && derive_rule(code, position->address, position->is_return,
						 position->site.kind == CODE_GENERATED, &rule))
		row->rule = facts_keep_rule(code, &rule);
	row->has_sought_rule = true;
	return row->rule;
}

uint64_t facts_derivation_count(const struct code_source *code)
{
	return code->facts->derivation_count;
}

/* FRAME_POINTER_UNKNOWN where the rule does not settle it. */
static enum frame_pointer_use use_by_rule(const struct arch *arch, const struct unwind_rule *rule)
{
	const struct location *saved = rule_find_saved(rule, arch->fp);

	if (rule->return_address.kind == LOCATION_UNDEFINED)
		return FRAME_POINTER_ROOT;
	if (!saved)
		return FRAME_POINTER_UNSET;
	if (rule->cfa.kind == LOCATION_IS_REGISTER && rule->cfa.base == arch->fp &&
	    saved->kind == LOCATION_AT_CFA &&
	    saved->offset == arch->frame_record_offset - rule->cfa.offset &&
	    rule->return_address.offset == saved->offset + arch->word_bytes)
		return FRAME_POINTER_SET;
	return FRAME_POINTER_UNKNOWN;
}

static enum frame_pointer_use find_use(struct code_source *code,
				       const struct code_position *position)
{
	enum code_kind kind = position->site.kind;
	enum frame_pointer_use use = FRAME_POINTER_UNKNOWN;

	if (kind == CODE_ROOT || kind == CODE_COROUTINE_ROOT)
		return FRAME_POINTER_ROOT;
	if (kind != CODE_FILE && kind != CODE_GENERATED && kind != CODE_SWITCHES_STACK)
		return FRAME_POINTER_UNSET;

	const struct unwind_rule *rule = position->site.rule ?: facts_derived_rule(code, position);

	if (rule && kind != CODE_SWITCHES_STACK && !(rule->flags & RULE_UNCERTAIN))
		use = use_by_rule(code->arch, rule);
	if (use != FRAME_POINTER_UNKNOWN)
		return use;
	switch (derive_frame_pointer_fate(code, position->address, position->is_return,
					  kind == CODE_GENERATED)) {
	case FATE_FRAME_RECORD:
		return FRAME_POINTER_SET;
	case FATE_UNTOUCHED:
		return kind == CODE_SWITCHES_STACK ? FRAME_POINTER_INHERITED : FRAME_POINTER_UNSET;
	case FATE_OTHER_USE:
		return FRAME_POINTER_UNSET;
	default:
		return FRAME_POINTER_UNKNOWN;
	}
}

enum frame_pointer_use facts_frame_pointer_use(struct code_source *code,
					       const struct code_position *position)
{
	struct position_facts *row = position_row(code, position);

	if (row && row->has_use)
		return row->use;

	enum frame_pointer_use use = find_use(code, position);

	if ((row = position_row(code, position))) {
		row->use = use;
		row->has_use = true;
	}
	return use;
}

void facts_note_frame_record(struct code_source *code, const struct code_position *position)
{
	struct position_facts *row = position_row(code, position);

	if (row && row->has_use && row->use == FRAME_POINTER_UNKNOWN)
		row->use = FRAME_POINTER_SET;
}

enum call_check facts_check_call(struct code_source *code, const struct code_position *caller,
				 const struct code_position *callee)
{
	enum code_kind kind = caller->site.kind;

	if (kind == CODE_UNMAPPED || kind == CODE_AFTER_NO_CALL)
		return CALL_IMPOSSIBLE;
	if (kind == CODE_SIGNAL_RETURN || kind == CODE_COROUTINE_ROOT)
		return CALL_POSSIBLE;

	struct call_facts *row = call_row(code, caller, callee);

	if (!row)
		return CALL_POSSIBLE;
	if (!row->has_check)
		row->check = call_check(code, caller->address, callee->address, callee->is_return);
	row->has_check = true;

	/* A JIT compiler redirects calls that are in progress, and pushes return addresses. */
	return kind == CODE_GENERATED && row->check == CALL_IMPOSSIBLE ? CALL_POSSIBLE : row->check;
}

const struct unwind_rule *facts_rule_if_called(struct code_source *code,
					       const struct code_position *caller,
					       const struct code_position *callee)
{
	struct call_facts *row = call_row(code, caller, callee);
	struct unwind_rule rule;

	if (!row)
		return NULL;
	if (!row->has_sought_rule) {
		uint64_t entry = call_target(code, caller->address);

		if (entry &&
		    derive_rule_from_entry(code, entry, callee->address, callee->is_return, &rule))
			row->rule = facts_keep_rule(code, &rule);
	}
	row->has_sought_rule = true;
	return row->rule;
}
