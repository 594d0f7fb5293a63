#include "symbol/debug_scopes.h"

enum {
	MOST_REFERENCES = 8
};

struct scope_walk {
	struct debug_scopes *scopes;
	const struct debug_unit *unit;
	struct debug_ranges *found;
	unsigned wanted_tag;
	bool goes_everywhere;
	uint64_t reached; /* entries come in order, unless they are damaged */
};

void debug_scopes_release(struct debug_scopes *scopes)
{
	ARRAY_EACH(scope, &scopes->all)
		free(scope->inner.items);
	free(scopes->all.items);
}

static bool may_hold_code(const struct scope_walk *walk, unsigned tag)
{
	switch (tag) {
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return walk->goes_everywhere;
	default:
		return false;
	}
}

static struct error *add_scope(struct scope_walk *walk, struct debug_entry entry)
{
	size_t before = walk->found->count;

	TRY(debug_ranges_add(walk->found, walk->unit, entry, walk->scopes->all.count));
	if (walk->found->count == before)
		return NULL;
	return ARRAY_PUSH(&walk->scopes->all, (struct debug_scope){ .entry = walk->reached });
}

static struct error *walk_children(struct scope_walk *walk, struct debug_entry parent,
				   unsigned depth)
{
	for (SCOPED(debug_entry) child = debug_entry_child(parent); child.die;
	     debug_entry_advance(&child)) {
		unsigned tag = debug_entry_tag(child);
		uint64_t offset = debug_entry_offset(child);

		if (offset <= walk->reached)
			break;
		walk->reached = offset;
		if (tag == walk->wanted_tag)
			TRY(add_scope(walk, child));
		if (depth < DEBUG_DEEPEST_NESTING && may_hold_code(walk, tag))
			TRY(walk_children(walk, child, depth + 1));
	}
	return NULL;
}

static struct error *expand(struct debug_scopes *scopes, const struct debug_unit *unit,
			    uint32_t number, bool goes_everywhere)
{
	SCOPED(debug_entry) entry = debug_entry_at(unit->file, scopes->all.items[number].entry);
	AUTO_ARRAY struct debug_ranges found = { 0 };
	struct scope_walk walk = { scopes, unit, &found,
				   number ? DW_TAG_inlined_subroutine : DW_TAG_subprogram,
				   goes_everywhere };

	TRY(walk_children(&walk, entry, 0));
	TRY(debug_ranges_sort(&found));

	struct debug_scope *scope = &scopes->all.items[number];

	free(scope->inner.items);
	scope->inner = (struct debug_ranges){ TAKE(found.items), found.count, found.capacity };
	scope->is_expanded = true;
	return NULL;
}

struct error *debug_scopes_find(struct debug_scopes *scopes, const struct debug_unit *unit,
				uint64_t address, struct debug_chain *out)
{
	if (!scopes->all.count)
		TRY(ARRAY_PUSH(&scopes->all, (struct debug_scope){ .entry = unit->root }));
	out->count = 0;
	for (uint32_t number = 0; out->count < DEBUG_DEEPEST_NESTING;) {
		if (!scopes->all.items[number].is_expanded)
			TRY(expand(scopes, unit, number, false));

		const struct debug_range *range =
			debug_ranges_find(&scopes->all.items[number].inner, address);

		if (range) {
			number = out->scopes[out->count++] = range->owner;
			continue;
		}
		if (number || scopes->has_searched_everywhere)
			break;
		/* Lambdas and nested functions are inside functions, some methods inside types. */
		scopes->has_searched_everywhere = true;
		TRY(expand(scopes, unit, 0, true));
	}
	return NULL;
}

/* In C, a linkage name is an assembler label, which says less than the name in the source. */
static const char *mangled_name(struct debug_entry entry)
{
	const char *name = debug_entry_text(entry, DW_AT_linkage_name)
				   ?: debug_entry_text(entry, DW_AT_MIPS_linkage_name);

	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R' || name[1] == 'D')
		       ? name
		       : NULL;
}

/* The name may be behind DW_AT_abstract_origin, and then behind DW_AT_specification. */
static const char *name_of(struct debug_entry entry, const char *plain, unsigned references)
{
	if (!entry.die || references > MOST_REFERENCES)
		return plain;

	const char *mangled = mangled_name(entry);

	if (mangled)
		return mangled;

	SCOPED(debug_entry) origin = debug_entry_follow(entry, DW_AT_abstract_origin);

	if (!origin.die)
		origin = debug_entry_follow(entry, DW_AT_specification);
	return name_of(origin, plain ?: debug_entry_text(entry, DW_AT_name), references + 1);
}

const struct debug_scope *debug_scopes_describe(struct debug_scopes *scopes,
						const struct debug_unit *unit, uint32_t number)
{
	struct debug_scope *scope = &scopes->all.items[number];

	if (scope->is_described)
		return scope;

	SCOPED(debug_entry) entry = debug_entry_at(unit->file, scope->entry);
	struct debug_value file = debug_entry_value(entry, DW_AT_call_file);

	scope->is_described = true;
	scope->name = name_of(entry, NULL, 0);
	scope->call.file = file.form ? file.number : UINT32_MAX;
	scope->call.line = debug_entry_value(entry, DW_AT_call_line).number;
	return scope;
}

static uint32_t first_line_of(struct debug_entry entry, unsigned references)
{
	if (!entry.die || references > MOST_REFERENCES)
		return 0;

	struct debug_value line = debug_entry_value(entry, DW_AT_decl_line);

	if (line.form)
		return line.number;

	SCOPED(debug_entry) origin = debug_entry_follow(entry, DW_AT_abstract_origin);

	if (!origin.die)
		origin = debug_entry_follow(entry, DW_AT_specification);
	return first_line_of(origin, references + 1);
}

const struct debug_scope *debug_scopes_describe_origin(struct debug_scopes *scopes,
						       const struct debug_unit *unit,
						       uint32_t number)
{
	struct debug_scope *scope = &scopes->all.items[number];

	if (scope->has_origin)
		return scope;

	SCOPED(debug_entry) entry = debug_entry_at(unit->file, scope->entry);

	scope->has_origin = true;
	scope->first_line = first_line_of(entry, 0);
	scope->call.discriminator = debug_entry_value(entry, DW_AT_GNU_discriminator).number;
	return debug_scopes_describe(scopes, unit, number);
}
