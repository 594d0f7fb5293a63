#include <inttypes.h>

#include "base/text.h"
#include "export/pmcstat.h"

enum {
	COUNT_COLUMNS = 12,
	ROOT = 0, /* as a child or a sibling, it means none */
};

struct pmcstat_node {
	struct pmcstat_node_key {
		/* `name_id` is where the name is. `number` is an offset or an address, if shown. */
		WITHOUT_PADDING(uint32_t parent; uint32_t object; uint64_t name_id;
				uint64_t number;)
	} key;
	const char *name;
	uint64_t samples;
	uint32_t depth; /* the root's is 0 */
	uint32_t first_child;
	uint32_t next_sibling;
	bool has_range; /* otherwise its name is its address already */
};

struct pmcstat_forest {
	const struct pmcstat_graph *graph;
	struct labels *labels;
	TABLE(struct pmcstat_node) nodes;
};

static struct pmcstat_node *node_at(const struct pmcstat_forest *forest, uint32_t id)
{
	return &forest->nodes.items[id];
}

static struct pmcstat_node_key key_of(const struct pmcstat_forest *forest,
				      const struct frame_place *place, const char *name,
				      uint32_t parent)
{
	struct pmcstat_node_key key = { parent, place->object, (uintptr_t)name };

	if (forest->graph->naming == PMCSTAT_ADDRESSES)
		key.number = place->address;
	if (forest->graph->naming == PMCSTAT_OFFSETS)
		key.number = place->address - place->function_address;
	return key;
}

static struct error *add_stack(struct pmcstat_forest *forest, uint32_t stack, uint64_t samples)
{
	const struct catalog *catalog = forest->graph->series->profile->catalog;
	uint32_t id = ROOT, depth = 0;

	node_at(forest, ROOT)->samples += samples;
	for (; pmcstat_shows_node(catalog, stack) && depth < forest->graph->depth;
	     stack = catalog_node(catalog, stack)->parent) {
		const struct frame_place *place;

		TRY(labels_place_of_node(forest->labels, stack, &place));
		for (uint32_t level = 0; level < place->level_count && depth < forest->graph->depth;
		     level++) {
			const char *name =
				labels_get(forest->labels, place->levels[level].label)->name;
			struct pmcstat_node_key key = key_of(forest, place, name, id);
			struct pmcstat_node *node;

			TRY(TABLE_INTERN(&forest->nodes, key, &node, NULL));
			id = node - forest->nodes.items;
			node->name = name;
			node->samples += samples;
			node->depth = ++depth;
			node->has_range = place->function_size || !place->is_unresolved;
		}
	}
	return NULL;
}

static int compare_lightest_first(const void *left, const void *right, void *forest)
{
	const struct pmcstat_node *a = node_at(forest, *(const uint32_t *)left);
	const struct pmcstat_node *b = node_at(forest, *(const uint32_t *)right);

	return COMPARE(a->samples, b->samples) ?: strcmp(b->name, a->name) ?:
		       COMPARE(b->key.number, a->key.number) ?: COMPARE(b->key.object, a->key.object);
}

static void push_child(const struct pmcstat_forest *forest, uint32_t id)
{
	struct pmcstat_node *parent = node_at(forest, node_at(forest, id)->key.parent);

	node_at(forest, id)->next_sibling = parent->first_child;
	parent->first_child = id;
}

static struct error *link_heaviest_first(struct pmcstat_forest *forest)
{
	AUTO_ARRAY struct id_map siblings = { 0 };

	for (uint32_t id = forest->nodes.count - 1; id > ROOT; id--)
		push_child(forest, id);
	for (uint32_t id = ROOT; id < forest->nodes.count; id++) {
		uint32_t child = node_at(forest, id)->first_child;

		if (!child || !node_at(forest, child)->next_sibling)
			continue;
		for (siblings.count = 0; child; child = node_at(forest, child)->next_sibling)
			TRY(ARRAY_PUSH(&siblings, child));
		qsort_r(siblings.items, siblings.count, sizeof(uint32_t), compare_lightest_first,
			forest);
		node_at(forest, id)->first_child = ROOT;
		ARRAY_EACH(sibling, &siblings)
			push_child(forest, *sibling);
	}
	return NULL;
}

static void write_node(const struct pmcstat_forest *forest, const struct pmcstat_node *node,
		       bool shows_object, FILE *stream)
{
	const struct symbolizer *symbolizer = forest->graph->series->profile->catalog->symbolizer;
	uint64_t whole = node_at(forest, node->key.parent)->samples;
	double share = percent_of(node->samples, whole);
	int indent = (int)node->depth - 1;
	char count[32];

	/* A share that rounds to 100.00 would take a column too many. */
	if (share >= 99.995)
		fprintf(stream, "%*s100.0%% ", indent, "");
	else
		fprintf(stream, "%*s%05.2f%% ", indent, "", share);
	snprintf(count, sizeof(count), " [%" PRIu64 "] ", node->samples);
	fprintf(stream, "%-*s%*s", COUNT_COLUMNS, count, indent, "");
	if (forest->graph->naming == PMCSTAT_ADDRESSES)
		fprintf(stream, "0x%" PRIx64, node->key.number);
	else
		text_write(stream, node->name, "");
	if (forest->graph->naming == PMCSTAT_OFFSETS && node->has_range)
		fprintf(stream, "+0x%" PRIx64, node->key.number);
	if (shows_object) {
		fputs(" @ ", stream);
		text_write(stream, symbolizer_object(symbolizer, node->key.object)->path, "");
	}
	fputc('\n', stream);
}

static uint32_t next_node(const struct pmcstat_forest *forest, uint32_t id)
{
	if (node_at(forest, id)->first_child)
		return node_at(forest, id)->first_child;
	while (id != ROOT && !node_at(forest, id)->next_sibling)
		id = node_at(forest, id)->key.parent;
	return node_at(forest, id)->next_sibling;
}

static void write_forest(const struct pmcstat_forest *forest, const char *event, FILE *stream)
{
	uint32_t shown_object = LABEL_NO_OBJECT;

	fputs("@ ", stream);
	text_write(stream, event, "");
	fprintf(stream, " [%" PRIu64 " samples]\n\n", node_at(forest, ROOT)->samples);
	for (uint32_t id = next_node(forest, ROOT); id != ROOT;) {
		const struct pmcstat_node *node = node_at(forest, id);

		write_node(forest, node, node->depth == 1 || node->key.object != shown_object,
			   stream);
		shown_object = node->key.object;
		id = next_node(forest, id);
		if (node_at(forest, id)->depth <= 1)
			fputc('\n', stream);
	}
}

static struct error *write_event(const struct pmcstat_graph *graph, struct labels *labels,
				 const struct selection *selection, FILE *stream)
{
	const struct profile *profile = graph->series->profile;
	struct pmcstat_forest forest = { graph, labels };
	struct pmcstat_node_key root_key = { 0 };
	struct pmcstat_node *root;
	struct error *error = TABLE_INTERN(&forest.nodes, root_key, &root, NULL);

	for (size_t id = 0; !error && id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (selection_has(selection, entry->event))
			error = add_stack(&forest, entry->stack, entry->weight.samples);
	}
	error = error ?: link_heaviest_first(&forest);
	if (!error)
		write_forest(&forest, selection->name, stream);
	TABLE_RELEASE(&forest.nodes);
	return error;
}

struct error *pmcstat_graph_write(const struct pmcstat_graph *graph, FILE *stream)
{
	struct label_options options = { .keeps_places = true,
					 .skips_inlines = graph->naming != PMCSTAT_NAMES };
	AUTO(labels) *labels = NULL;

	TRY(labels_create(graph->series->profile->catalog, options, &labels));
	for (size_t i = 0; i < graph->series->count; i++)
		TRY(write_event(graph, labels, &graph->series->items[i], stream));
	return NULL;
}
