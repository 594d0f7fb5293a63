/*
 * LLVM's text format for sample profiles. A place is a line, counted from its function's first,
 * and a discriminator. Code that was inlined is nested under the place of its call.
 */
#include <inttypes.h>

#include "base/names.h"
#include "export/estimated_flow.h"
#include "log/output.h"
#include "symbol/object_files.h"

#define NEEDED_FLAGS "clang's -g -fdebug-info-for-profiling, or rustc's -C debuginfo=1"

enum llvm_kind {
	LLVM_LINE,
	LLVM_FUNCTION, /* at the top, or inlined at a place */
	LLVM_CALL,     /* a target of the calls on a line */
};

struct llvm_node {
	struct llvm_key {
		WITHOUT_PADDING(uint32_t parent; uint32_t kind; uint32_t line;
				uint32_t discriminator; uint32_t name;)
	} key;
	uint64_t count; /* of a function, the total */
	uint64_t entries;
	uint32_t first_child, next; /* ids, or 0 */
};

struct llvm_profile {
	struct optimised_object object;
	struct debug_info *dwarf;
	TABLE(struct llvm_node) nodes; /* the first is the parent of all functions */
	struct names names;
	bool has_discriminators;
};

/* The nodes from a function down to a line. */
struct llvm_path {
	uint32_t ids[SYMBOL_MOST_LEVELS + 1];
	size_t count; /* 0 if the address has no place */
	unsigned copies;
};

static void llvm_profile_release(struct llvm_profile *profile)
{
	TABLE_RELEASE(&profile->nodes);
	names_release(&profile->names);
	optimised_object_release(&profile->object);
}

/*
 * LLVM packs numbers into a discriminator: the base one, and then how many copies unrolling or
 * vectorising has made of the code. Each takes 1 bit if it is 0, or else 7 or 14.
 */
static unsigned take_component(uint32_t *packed)
{
	uint32_t bits = *packed;

	if (bits & 1) {
		*packed >>= 1;
		return 0;
	}
	*packed >>= bits & 0x40 ? 14 : 7;
	return (bits >> 1 & 0x1f) | (bits & 0x40 ? bits >> 2 & 0xfe0 : 0);
}

static struct error *find_node(struct llvm_profile *profile, struct llvm_key key, const char *name,
			       uint32_t *id)
{
	struct llvm_node *node;

	TRY(names_intern(&profile->names, name, &key.name));
	TRY(TABLE_INTERN(&profile->nodes, key, &node, NULL));
	*id = node - profile->nodes.items;
	return NULL;
}

static struct error *find_path(struct llvm_profile *profile, uint64_t address,
			       struct llvm_path *path)
{
	struct debug_origins origins;
	struct llvm_key key = { .kind = LLVM_FUNCTION };

	path->count = 0;
	TRY(debug_info_find_origins(profile->dwarf, address, &origins));
	for (size_t i = 0; i < origins.count; i++)
		if (!origins.items[i].line || !origins.items[i].first_line ||
		    !optimised_name_is_writable(origins.items[i].name))
			return NULL;
	for (size_t i = 0; i < origins.count; i++) {
		struct debug_origin origin = origins.items[i];

		TRY(find_node(profile, key, origin.name, &key.parent));
		path->ids[path->count++] = key.parent;
		profile->has_discriminators |= origin.discriminator != 0;
		key.line = (origin.line - origin.first_line) & 0xffff;
		key.discriminator = take_component(&origin.discriminator);
		path->copies = take_component(&origin.discriminator) ?: 1;
	}
	key.kind = LLVM_LINE;
	return path->count ? find_node(profile, key, "", &path->ids[path->count++]) : NULL;
}

/*
 * Runs say how often each instruction ran, so a line gets the most of any of its own. Where they
 * could not be estimated, it gets the sum of its samples. Lines that got nothing are listed too,
 * which tells LLVM that they are cold and not unknown.
 */
static struct error *add_function(struct llvm_profile *profile,
				  const struct optimised_function *function, bool *has_places)
{
	const struct optimised_object *object = &profile->object;
	struct llvm_path path;

	*has_places = false;
	for (uint64_t at = 0; at < function->size; at++) {
		const struct code_hit *hit = TABLE_FIND(&object->hits, function->key + at);
		uint64_t count =
			hit ? hit->samples : branch_runs_through(&object->runs, function->key + at);

		TRY(find_path(profile, function->address + at, &path));
		if (!path.count)
			continue;
		*has_places = true;

		struct llvm_node *line = &profile->nodes.items[path.ids[path.count - 1]];

		line->count = hit ? line->count + count : MAX(line->count, count * path.copies);
		for (size_t i = 0; i + 1 < path.count; i++)
			profile->nodes.items[path.ids[i]].count += count;
	}
	return NULL;
}

static struct error *add_call(struct llvm_profile *profile, const struct branch_edge *edge)
{
	const struct optimised_object *object = &profile->object;
	const struct optimised_function *callee =
		TABLE_FIND(&object->functions, edge->key.to.offset);
	struct llvm_path entry, call;
	uint32_t id;

	if (edge->key.to.object != object->id || !callee)
		return NULL;
	TRY(find_path(profile, callee->address, &entry));
	if (!entry.count)
		return NULL;
	call.count = 0;
	if (edge->key.from.object == object->id)
		TRY(find_path(profile, callee->address - callee->key + edge->key.from.offset,
			      &call));
	/* A jump to the part of a function that was moved away is no call. */
	if (call.count && call.ids[0] == entry.ids[0] &&
	    edge->key.from.offset - callee->key >= callee->size)
		return NULL;
	profile->nodes.items[entry.ids[0]].entries += edge->taken;
	if (!call.count)
		return NULL;
	TRY(find_node(profile, (struct llvm_key){ call.ids[call.count - 1], LLVM_CALL },
		      names_text(&profile->names, profile->nodes.items[entry.ids[0]].key.name),
		      &id));
	profile->nodes.items[id].count += edge->taken;
	return NULL;
}

static int compare_nodes(const void *first, const void *second, void *context)
{
	const struct llvm_node *nodes = context;
	const struct llvm_node *a = &nodes[*(const uint32_t *)first];
	const struct llvm_node *b = &nodes[*(const uint32_t *)second];

	return COMPARE(a->key.kind, b->key.kind) ?: COMPARE(a->key.line, b->key.line) ?: COMPARE(a->key.discriminator, b->key.discriminator) ?: COMPARE(b->count, a->count) ?: COMPARE(a, b);
}

static struct error *link_nodes(struct llvm_profile *profile)
{
	struct llvm_node *nodes = profile->nodes.items;
	AUTO_ARRAY struct id_map order = { 0 };

	for (uint32_t id = 1; id < profile->nodes.count; id++)
		TRY(ARRAY_PUSH(&order, id));
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), compare_nodes, nodes);
	while (order.count) {
		uint32_t id = order.items[--order.count];

		nodes[id].next = nodes[nodes[id].key.parent].first_child;
		nodes[nodes[id].key.parent].first_child = id;
	}
	return NULL;
}

static void write_children(const struct llvm_profile *profile, uint32_t parent, int depth,
			   FILE *stream)
{
	const struct llvm_node *nodes = profile->nodes.items;

	for (uint32_t id = nodes[parent].first_child; id; id = nodes[id].next) {
		const struct llvm_node *node = &nodes[id];
		const char *name = names_text(&profile->names, node->key.name);

		if (node->key.kind == LLVM_CALL) {
			fprintf(stream, " %s:%" PRIu64, name, node->count);
			continue;
		}
		if (!depth) {
			fprintf(stream, "%s:%" PRIu64 ":%" PRIu64 "\n", name, node->count,
				node->entries);
			write_children(profile, id, 1, stream);
			continue;
		}
		fprintf(stream, "%*s%" PRIu32, depth, "", node->key.line);
		if (node->key.discriminator)
			fprintf(stream, ".%" PRIu32, node->key.discriminator);
		if (node->key.kind == LLVM_LINE)
			fprintf(stream, ": %" PRIu64, node->count);
		else
			fprintf(stream, ": %s:%" PRIu64 "\n", name, node->count);
		write_children(profile, id, depth + 1, stream);
		fputs(node->key.kind == LLVM_LINE ? "\n" : "", stream);
	}
}

static struct error *write_profile(const void *profile, FILE *stream)
{
	write_children(profile, 0, 0, stream);
	return NULL;
}

struct error *llvm_export(const struct export_options *options, FILE *standard)
{
	SCOPED(llvm_profile) profile = { 0 };
	const struct optimised_object *object = &profile.object;
	uint64_t used_weight = 0;
	uint32_t root;

	TRY(optimised_object_load(options, &profile.object));
	if (!object->has_branches && object->arch) {
		TRY(estimated_flow_add(&profile.object));
		TABLE_RELEASE(&profile.object.hits);
	}
	TRY(object_files_dwarf(
		symbolizer_object_files(object->analysis->catalog->symbolizer, object->id),
		&profile.dwarf));
	TRY(find_node(&profile, (struct llvm_key){ UINT32_MAX }, "", &root));
	for (size_t i = 0; profile.dwarf && i < object->functions.count; i++) {
		bool has_places;

		TRY(add_function(&profile, &object->functions.items[i], &has_places));
		used_weight += has_places ? object->functions.items[i].weight : 0;
	}
	if (!used_weight)
		return error_hint(
			error_create("%s lacks the debug information that a profile for LLVM needs",
				     object->name),
			"build it with " NEEDED_FLAGS ", leave it unstripped, and record again");
	ARRAY_EACH(edge, &object->edges)
		TRY(add_call(&profile, edge));
	TRY(link_nodes(&profile));
	TRY(output_write(options->path, standard, write_profile, &profile));
	optimised_object_tell(object, used_weight, "their code was not built with " NEEDED_FLAGS);
	if (!profile.has_discriminators)
		notice(object->messages, "its lines have no discriminators: clang's "
					 "-fdebug-info-for-profiling gives a finer profile");
	return NULL;
}
