#include "probe/probe_set.h"

#include "probe/control_flow.h"

#define STUB_SUFFIX "@plt"

enum {
	LARGEST_FUNCTION = 16 << 20,
	/* Stands for "no uretprobe here". Well below the 64 that the kernel can nest. */
	UNSAFE_DEPTH = 24,
};

void probe_set_release(struct probe_set *probes)
{
	TABLE_RELEASE(&probes->points);
	TABLE_RELEASE(&probes->depths);
	TABLE_RELEASE(&probes->followed);
}

static const struct probe_object *object_at(const struct probe_set *probes, struct code_place place)
{
	return &probes->objects->items[place.object];
}

struct error *probe_set_add(struct probe_set *probes, struct code_place place, uint32_t actions,
			    uint32_t function)
{
	struct probe_point *point;

	TRY(TABLE_INTERN(&probes->points, place, &point, NULL));
	if (probes->points.count > MOST_PROBES)
		return error_hint(
			error_create("the functions need more than %d probes", MOST_PROBES),
			"narrow the patterns, or choose objects with --object");
	if (actions & PROBE_ENTER)
		point->cookie.function = function;
	point->cookie.actions |= actions;
	return NULL;
}

/* Code that cannot be read has no entry and no exit. */
static struct error *analyse(const struct probe_set *probes, struct code_range range,
			     struct control_flow *flow)
{
	if (!range.size || range.size > LARGEST_FUNCTION)
		return NULL;

	const struct elf_file *file = object_at(probes, range.start)->file;
	AUTO_FREE uint8_t *bytes = malloc(range.size);
	uint64_t offset;

	TRY_ALLOC(bytes);
	if (!elf_file_offset_of(file, range.start.address, &offset) ||
	    !elf_file_read(file, offset, bytes, range.size))
		return NULL;
	return control_flow_analyse(cursor_over(bytes, range.size), range.start.address, flow);
}

static struct error *follow(struct probe_set *probes, struct code_range range)
{
	struct followed_function *known;

	TRY(TABLE_INTERN(&probes->followed, range.start, &known, NULL));
	known->size = MAX(known->size, range.size);
	return NULL;
}

/* Which definition ld.so takes is unknown, so follow all: spare probes are harmless. */
static struct error *follow_stub(struct probe_set *probes, const char *stub, bool *is_followed)
{
	AUTO_FREE char *name = strndup(stub, strlen(stub) - strlen(STUB_SUFFIX));
	struct elf_symbol symbol;
	size_t position = 0;
	uint32_t object;

	TRY_ALLOC(name);
	while (probe_objects_next_named(probes->objects, name, &position, &object, &symbol)) {
		*is_followed = !symbol.is_indirect;
		if (symbol.is_indirect)
			break;
		TRY(follow(probes, (struct code_range){ { object, symbol.address }, symbol.size }));
	}
	return NULL;
}

bool is_plt_stub(const char *name)
{
	const char *suffix = strrchr(name, '@');

	return suffix && strcmp(suffix, STUB_SUFFIX) == 0;
}

/* The name of the stub at place, or NULL. */
static const char *stub_at(const struct probe_set *probes, struct code_place place)
{
	struct elf_symbol symbol;
	bool is_named =
		elf_symbols_find(object_at(probes, place)->own_symbols, place.address, &symbol);

	return is_named && is_plt_stub(symbol.name) ? symbol.name : NULL;
}

/* The function that holds place; a size of 0 if none is known to. */
static struct error *function_around(const struct probe_set *probes, struct code_place place,
				     struct code_range *out)
{
	const struct probe_object *object = object_at(probes, place);
	struct elf_symbol symbol;

	*out = (struct code_range){ place };
	if (!elf_symbols_find(object->symbols, place.address, &symbol) || symbol.is_label)
		return cfi_find_function(object->cfi, place.address, &out->start.address,
					 &out->size);
	*out = (struct code_range){ { place.object, symbol.address }, symbol.size };
	return NULL;
}

static struct error *follow_jump(struct probe_set *probes, struct code_place target,
				 bool *is_followed)
{
	const char *stub = stub_at(probes, target);
	struct code_range range;

	if (stub)
		return follow_stub(probes, stub, is_followed);
	TRY(function_around(probes, target, &range));
	*is_followed = range.size > 0;
	return *is_followed ? follow(probes, range) : NULL;
}

static bool ends_program(const char *stub)
{
	return !strcmp(stub, "__stack_chk_fail" STUB_SUFFIX) ||
	       !strcmp(stub, "__assert_fail" STUB_SUFFIX) || !strcmp(stub, "abort" STUB_SUFFIX);
}

/*
 * `level` is the number of callers that are being measured. A function counts as unsafe until its
 * own measurement ends, so a recursive one is always unsafe.
 */
static struct error *measure_depth(struct probe_set *probes, struct code_place place,
				   unsigned level, unsigned *depth)
{
	const char *stub = stub_at(probes, place);
	struct call_depth *known = TABLE_FIND(&probes->depths, place);
	SCOPED(control_flow) flow = { 0 };
	struct code_range range;

	*depth = known ? known->depth : stub && ends_program(stub) ? 0 : UNSAFE_DEPTH;
	if (known || stub || level >= UNSAFE_DEPTH)
		return NULL;
	TRY(TABLE_INTERN(&probes->depths, place, &known, NULL));
	known->depth = UNSAFE_DEPTH;
	TRY(function_around(probes, place, &range));
	if (range.start.address == place.address)
		TRY(analyse(probes, range, &flow));
	if (!flow.has_simple_stack)
		return NULL;

	*depth = 0;
	for (size_t i = 0; i < flow.callees.count && *depth < UNSAFE_DEPTH; i++) {
		struct code_place callee = { place.object, flow.callees.items[i] };
		unsigned below;

		TRY(measure_depth(probes, callee, level + 1, &below));
		*depth = MAX(*depth, below + 1);
	}
	TABLE_FIND(&probes->depths, place)->depth = *depth;
	return NULL;
}

static struct error *add_exit(struct probe_set *probes, struct code_place start,
			      const struct function_exit *exit_point)
{
	struct code_place place = { start.object, exit_point->address };
	bool is_followed = false;

	if (exit_point->kind == EXIT_BY_JUMP || exit_point->kind == EXIT_BY_BRANCH)
		TRY(follow_jump(probes, (struct code_place){ start.object, exit_point->target },
				&is_followed));
	if (is_followed || exit_point->kind == EXIT_BY_BRANCH || !exit_point->can_be_probed)
		return NULL;
	return probe_set_add(probes, place,
			     exit_point->kind == EXIT_BY_RETURN ? PROBE_EXIT : PROBE_LEAVE, 0);
}

static struct error *add_exits(struct probe_set *probes, struct code_range function)
{
	TRY(follow(probes, function));
	while (probes->followed_count < probes->followed.count) {
		struct followed_function next = probes->followed.items[probes->followed_count++];
		struct code_range range = { next.key, next.size };
		SCOPED(control_flow) flow = { 0 };

		TRY(analyse(probes, range, &flow));
		ARRAY_EACH(exit_point, &flow.exits)
			TRY(add_exit(probes, range.start, exit_point));
	}
	return NULL;
}

static uint32_t entry_actions(const struct control_flow *flow)
{
	uint32_t traits = flow->loops ? PROBE_LOOPS : 0;

	ARRAY_EACH(exit_point, &flow->exits)
		if (exit_point->kind == EXIT_BY_JUMP || exit_point->kind == EXIT_BY_BRANCH)
			traits |= PROBE_TAIL_CALLS;
	return traits;
}

struct error *probe_set_add_function(struct probe_set *probes, struct code_range function,
				     struct entry_request request, bool *is_probed)
{
	SCOPED(control_flow) flow = { 0 };

	TRY(analyse(probes, function, &flow));
	*is_probed = flow.entry != 0;
	if (!flow.entry)
		return NULL;

	struct code_place entry = { function.start.object,
				    request.may_be_late ? flow.cheap_entry : flow.entry };
	unsigned depth = UNSAFE_DEPTH;

	if (request.actions & PROBE_ENTER)
		request.actions |= entry_actions(&flow);
	TRY(probe_set_add(probes, entry, request.actions, request.function));
	if (!request.wants_exits)
		return NULL;
	if (probes->may_use_uretprobes && !flow.loops)
		TRY(measure_depth(probes, function.start, 0, &depth));
	if (depth >= UNSAFE_DEPTH)
		return add_exits(probes, function);
	TABLE_FIND(&probes->points, entry)->has_uretprobe = true;
	return NULL;
}

struct error *probe_set_list(const struct probe_set *probes, size_t object, struct uprobes *list)
{
	static const union probe_cookie returned = { { PROBE_EXIT | PROBE_RETURNED } };

	list->count = 0;
	ARRAY_EACH(row, &probes->points) {
		uint64_t offset;

		if (row->key.object != object ||
		    !elf_file_offset_of(object_at(probes, row->key)->file, row->key.address,
					&offset))
			continue;
		TRY(ARRAY_PUSH(list, (struct uprobe){ offset, row->cookie }));
		if (row->has_uretprobe)
			TRY(ARRAY_PUSH(list, (struct uprobe){ offset, returned }));
	}
	return NULL;
}
