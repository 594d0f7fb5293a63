#include "probe/sites.h"

#include "probe/flow.h"

#define STUB_SUFFIX "@plt"

enum {
	LARGEST_FUNCTION = 16 << 20
};

struct cookie_row {
	struct code_place place;
	union probe_cookie cookie;
};

struct sites sites_empty(const struct probe_objects *objects)
{
	return (struct sites){ objects, TABLE_OF(struct code_place, struct cookie_row),
			       TABLE_OF(struct code_place, struct code_place),
			       TABLE_OF(struct code_place, struct code_range) };
}

void sites_release(struct sites *sites)
{
	table_release(&sites->cookies);
	table_release(&sites->returns);
	table_release(&sites->followed);
}

static const struct probe_object *object_at(const struct sites *sites, struct code_place place)
{
	return &sites->objects->items[place.object];
}

struct error *sites_add(struct sites *sites, struct code_place place, uint32_t actions,
			uint32_t function)
{
	uint32_t id;

	TRY(table_intern(&sites->cookies, &place, &id, NULL));
	if (id >= SITES_MOST)
		return error_hint(
			error_create("the functions need more than %d probes", SITES_MOST),
			"narrow the patterns, or choose objects with --object");

	union probe_cookie *cookie = &((struct cookie_row *)table_row(&sites->cookies, id))->cookie;

	if (actions & PROBE_ENTER)
		cookie->function = function;
	cookie->actions |= actions;
	return NULL;
}

/* Code that cannot be read has no entry and no way out. */
static struct error *analyse(const struct sites *sites, struct code_range range, struct flow *flow)
{
	if (!range.size || range.size > LARGEST_FUNCTION)
		return NULL;

	const struct elf_file *file = object_at(sites, range.start)->file;
	AUTO_FREE uint8_t *bytes = malloc(range.size);
	uint64_t offset;

	TRY_ALLOC(bytes);
	if (!elf_file_offset_of(file, range.start.address, &offset) ||
	    !elf_file_read(file, offset, bytes, range.size))
		return NULL;
	return flow_analyse(cursor_over(bytes, range.size), range.start.address, flow);
}

static struct error *follow(struct sites *sites, struct code_range range)
{
	uint32_t id;

	TRY(table_intern(&sites->followed, &range.start, &id, NULL));

	struct code_range *known = table_row(&sites->followed, id);

	known->size = MAX(known->size, range.size);
	return NULL;
}

/* Which definition the loader takes is not known, and a probe on the others does no harm. */
static struct error *follow_stub(struct sites *sites, const char *stub, bool *is_followed)
{
	AUTO_FREE char *name = strndup(stub, strlen(stub) - strlen(STUB_SUFFIX));
	struct elf_symbol symbol;
	size_t position = 0;
	uint32_t object;

	TRY_ALLOC(name);
	while (probe_objects_next_named(sites->objects, name, &position, &object, &symbol)) {
		*is_followed = !symbol.is_indirect;
		if (symbol.is_indirect)
			break;
		TRY(follow(sites, (struct code_range){ { object, symbol.address }, symbol.size }));
	}
	return NULL;
}

bool sites_is_stub(const char *name)
{
	const char *suffix = strrchr(name, '@');

	return suffix && strcmp(suffix, STUB_SUFFIX) == 0;
}

static struct error *follow_jump(struct sites *sites, struct code_place target, bool *is_followed)
{
	const struct probe_object *object = object_at(sites, target);
	struct code_range range = { target };
	struct elf_symbol symbol;

	if (elf_symbols_find(object->own_symbols, target.address, &symbol) &&
	    sites_is_stub(symbol.name))
		return follow_stub(sites, symbol.name, is_followed);
	if (elf_symbols_find(object->symbols, target.address, &symbol) && !symbol.is_label)
		range = (struct code_range){ { target.object, symbol.address }, symbol.size };
	else
		TRY(cfi_find_function(object->cfi, target.address, &range.start.address,
				      &range.size));
	*is_followed = range.size > 0;
	return *is_followed ? follow(sites, range) : NULL;
}

static struct error *add_exit(struct sites *sites, struct code_place start,
			      const struct way_out *way)
{
	struct code_place place = { start.object, way->address };
	bool is_followed = false;

	if (way->kind == WAY_JUMP || way->kind == WAY_BRANCH)
		TRY(follow_jump(sites, (struct code_place){ start.object, way->target },
				&is_followed));
	if (is_followed || way->kind == WAY_BRANCH || !way->can_be_probed)
		return NULL;
	return sites_add(sites, place, way->kind == WAY_RETURN ? PROBE_EXIT : PROBE_LEAVE, 0);
}

static struct error *add_exits(struct sites *sites, struct code_range function)
{
	TRY(follow(sites, function));
	while (sites->followed_count < sites->followed.count) {
		struct code_range range =
			*(struct code_range *)table_row(&sites->followed, sites->followed_count++);
		SCOPED(flow) flow = { 0 };

		TRY(analyse(sites, range, &flow));
		ARRAY_EACH(way, &flow.ways)
			TRY(add_exit(sites, range.start, way));
	}
	return NULL;
}

static uint32_t traits_of(const struct flow *flow)
{
	uint32_t traits = flow->loops ? PROBE_LOOPS : 0;

	ARRAY_EACH(way, &flow->ways)
		if (way->kind == WAY_JUMP || way->kind == WAY_BRANCH)
			traits |= PROBE_TAIL_CALLS;
	return traits;
}

struct error *sites_add_function(struct sites *sites, struct code_range function,
				 struct entry_wish wish, bool *is_probed)
{
	SCOPED(flow) flow = { 0 };

	TRY(analyse(sites, function, &flow));
	*is_probed = flow.entry != 0;
	if (!flow.entry)
		return NULL;

	struct code_place entry = { function.start.object,
				    wish.may_be_late ? flow.cheap_entry : flow.entry };
	uint32_t id;

	if (wish.actions & PROBE_ENTER)
		wish.actions |= traits_of(&flow);
	TRY(sites_add(sites, entry, wish.actions, wish.function));
	if (!wish.wants_exits)
		return NULL;
	if (sites->may_probe_returns && flow.is_leaf && !flow.loops)
		return table_intern(&sites->returns, &entry, &id, NULL);
	return add_exits(sites, function);
}

struct error *sites_list(const struct sites *sites, size_t object, struct probe_sites *list)
{
	static const union probe_cookie returned = { { PROBE_EXIT | PROBE_RETURNED } };

	list->count = 0;
	for (size_t i = 0; i < sites->cookies.count; i++) {
		const struct cookie_row *row = table_row(&sites->cookies, i);
		uint64_t offset;

		if (row->place.object != object ||
		    !elf_file_offset_of(object_at(sites, row->place)->file, row->place.address,
					&offset))
			continue;
		TRY(ARRAY_PUSH(list, (struct probe_site){ offset, row->cookie }));
		if (table_find(&sites->returns, &row->place))
			TRY(ARRAY_PUSH(list, (struct probe_site){ offset, returned }));
	}
	return NULL;
}
