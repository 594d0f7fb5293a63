#include "probe/sites.h"

#include "probe/flow.h"

#define STUB_SUFFIX "@plt"

enum {
	LARGEST_FUNCTION = 16 << 20,
	NOT_CLOSED = 24, /* a height well below the 64 return probes that a thread may be in */
};

struct cookie_row {
	struct code_place place;
	union probe_cookie cookie;
};

struct height_row {
	struct code_place place;
	unsigned height;
};

struct sites sites_empty(const struct probe_objects *objects)
{
	return (struct sites){
		.objects = objects,
		.cookies = TABLE_OF(struct code_place, struct cookie_row),
		.returns = TABLE_OF(struct code_place, struct code_place),
		.heights = TABLE_OF(struct code_place, struct height_row),
		.followed = TABLE_OF(struct code_place, struct code_range),
	};
}

void sites_release(struct sites *sites)
{
	table_release(&sites->cookies);
	table_release(&sites->returns);
	table_release(&sites->heights);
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

/* The name of the stub at place, or NULL. */
static const char *stub_at(const struct sites *sites, struct code_place place)
{
	struct elf_symbol symbol;
	bool is_named =
		elf_symbols_find(object_at(sites, place)->own_symbols, place.address, &symbol);

	return is_named && sites_is_stub(symbol.name) ? symbol.name : NULL;
}

/* The function that holds place; a size of 0 if none is known to. */
static struct error *function_around(const struct sites *sites, struct code_place place,
				     struct code_range *out)
{
	const struct probe_object *object = object_at(sites, place);
	struct elf_symbol symbol;

	*out = (struct code_range){ place };
	if (!elf_symbols_find(object->symbols, place.address, &symbol) || symbol.is_label)
		return cfi_find_function(object->cfi, place.address, &out->start.address,
					 &out->size);
	*out = (struct code_range){ { place.object, symbol.address }, symbol.size };
	return NULL;
}

static struct error *follow_jump(struct sites *sites, struct code_place target, bool *is_followed)
{
	const char *stub = stub_at(sites, target);
	struct code_range range;

	if (stub)
		return follow_stub(sites, stub, is_followed);
	TRY(function_around(sites, target, &range));
	*is_followed = range.size > 0;
	return *is_followed ? follow(sites, range) : NULL;
}

static bool ends_program(const char *stub)
{
	return !strcmp(stub, "__stack_chk_fail" STUB_SUFFIX) ||
	       !strcmp(stub, "__assert_fail" STUB_SUFFIX) || !strcmp(stub, "abort" STUB_SUFFIX);
}

/* A function that is being measured is not closed yet, so recursion never is. */
static struct error *measure_height(struct sites *sites, struct code_place place, unsigned depth,
				    unsigned *height)
{
	const char *stub = stub_at(sites, place);
	const struct height_row *known = table_find(&sites->heights, &place);
	SCOPED(flow) flow = { 0 };
	struct code_range range;
	uint32_t id;

	*height = known ? known->height : stub && ends_program(stub) ? 0 : NOT_CLOSED;
	if (known || stub || depth >= NOT_CLOSED)
		return NULL;
	TRY(table_intern(&sites->heights, &place, &id, NULL));
	((struct height_row *)table_row(&sites->heights, id))->height = NOT_CLOSED;
	TRY(function_around(sites, place, &range));
	if (range.start.address == place.address)
		TRY(analyse(sites, range, &flow));
	if (!flow.is_orderly)
		return NULL;

	*height = 0;
	for (size_t i = 0; i < flow.callees.count && *height < NOT_CLOSED; i++) {
		struct code_place callee = { place.object, flow.callees.items[i] };
		unsigned below;

		TRY(measure_height(sites, callee, depth + 1, &below));
		*height = MAX(*height, below + 1);
	}
	((struct height_row *)table_row(&sites->heights, id))->height = *height;
	return NULL;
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
	unsigned height = NOT_CLOSED;
	uint32_t id;

	if (wish.actions & PROBE_ENTER)
		wish.actions |= traits_of(&flow);
	TRY(sites_add(sites, entry, wish.actions, wish.function));
	if (!wish.wants_exits)
		return NULL;
	if (sites->may_probe_returns && !flow.loops)
		TRY(measure_height(sites, function.start, 0, &height));
	if (height < NOT_CLOSED)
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
