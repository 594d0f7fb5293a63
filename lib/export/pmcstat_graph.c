#include <inttypes.h>

#include "base/text.h"
#include "export/pmcstat.h"

enum {
	COUNT_COLUMNS = 12,
	ROOT = 0, /* as a child or a sibling, it means none */
};

struct node {
	struct node_key {
		uint32_t parent;
		uint32_t object;
		const char *name;
		uint64_t number; /* an offset or an address, if those are shown */
	} key;
	uint64_t samples;
	uint32_t depth; /* the root's is 0 */
	uint32_t first_child;
	uint32_t next_sibling;
	bool is_unresolved;
};

struct forest {
	const struct pmcstat_graph *graph;
	struct sites *sites;
	struct table nodes;
};

static struct node *node_at(const struct forest *forest, uint32_t id)
{
	return table_row(&forest->nodes, id);
}

static struct node_key key_of(const struct forest *forest, const struct site *site, uint32_t level,
			      uint32_t parent)
{
	const char *name = sites_function(forest->sites, site->levels[level].function)->name;
	struct node_key key = { parent, site->object, name };

	if (forest->graph->naming == PMCSTAT_ADDRESSES)
		key.number = site->address;
	if (forest->graph->naming == PMCSTAT_OFFSETS)
		key.number = site->address - site->function_address;
	return key;
}

static struct error *add_stack(struct forest *forest, uint32_t stack, uint64_t samples)
{
	const struct catalog *catalog = forest->graph->series->profile->catalog;
	uint32_t id = ROOT, depth = 0;

	node_at(forest, ROOT)->samples += samples;
	for (; stack >= LOG_FIRST_NODE && depth < forest->graph->depth;
	     stack = catalog_node(catalog, stack)->parent) {
		const struct site *site;

		TRY(sites_of_node(forest->sites, stack, &site));
		for (uint32_t level = 0; level < site->level_count && depth < forest->graph->depth;
		     level++) {
			struct node_key key = key_of(forest, site, level, id);

			TRY(table_intern(&forest->nodes, &key, &id, NULL));
			node_at(forest, id)->samples += samples;
			node_at(forest, id)->depth = ++depth;
			node_at(forest, id)->is_unresolved = site->is_unresolved;
		}
	}
	return NULL;
}

static int compare_lightest_first(const void *left, const void *right, void *forest)
{
	const struct node *a = node_at(forest, *(const uint32_t *)left);
	const struct node *b = node_at(forest, *(const uint32_t *)right);

	return COMPARE(a->samples, b->samples) ?: strcmp(b->key.name, a->key.name) ?:
		       COMPARE(b->key.number, a->key.number) ?: COMPARE(b->key.object, a->key.object);
}

static void push_child(const struct forest *forest, uint32_t id)
{
	struct node *parent = node_at(forest, node_at(forest, id)->key.parent);

	node_at(forest, id)->next_sibling = parent->first_child;
	parent->first_child = id;
}

static struct error *link_heaviest_first(struct forest *forest)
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

static void write_node(const struct forest *forest, const struct node *node, bool shows_object,
		       FILE *stream)
{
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
		text_write(stream, node->key.name, "");
	if (forest->graph->naming == PMCSTAT_OFFSETS && !node->is_unresolved)
		fprintf(stream, "+0x%" PRIx64, node->key.number);
	if (shows_object) {
		fputs(" @ ", stream);
		text_write(stream, sites_object_path(forest->sites, node->key.object), "");
	}
	fputc('\n', stream);
}

static uint32_t next_node(const struct forest *forest, uint32_t id)
{
	if (node_at(forest, id)->first_child)
		return node_at(forest, id)->first_child;
	while (id != ROOT && !node_at(forest, id)->next_sibling)
		id = node_at(forest, id)->key.parent;
	return node_at(forest, id)->next_sibling;
}

static void write_forest(const struct forest *forest, const char *event, FILE *stream)
{
	uint32_t shown_object = SITE_NO_OBJECT;

	fputs("@ ", stream);
	text_write(stream, event, "");
	fprintf(stream, " [%" PRIu64 " samples]\n\n", node_at(forest, ROOT)->samples);
	for (uint32_t id = next_node(forest, ROOT); id != ROOT;) {
		const struct node *node = node_at(forest, id);

		write_node(forest, node, node->depth == 1 || node->key.object != shown_object,
			   stream);
		shown_object = node->key.object;
		id = next_node(forest, id);
		if (node_at(forest, id)->depth <= 1)
			fputc('\n', stream);
	}
}

static struct error *write_event(const struct pmcstat_graph *graph, struct sites *sites,
				 const struct selection *selection, FILE *stream)
{
	const struct profile *profile = graph->series->profile;
	struct forest forest = { graph, sites, TABLE_OF(struct node_key, struct node) };
	uint32_t root;
	struct error *error =
		table_intern(&forest.nodes, &(struct node_key){ .name = "" }, &root, NULL);

	for (size_t id = 0; !error && id < profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(profile, id);

		if (selection_has(selection, entry->event))
			error = add_stack(&forest, entry->stack, entry->weight.samples);
	}
	error = error ?: link_heaviest_first(&forest);
	if (!error)
		write_forest(&forest, selection->name, stream);
	table_release(&forest.nodes);
	return error;
}

struct error *pmcstat_graph_write(const struct pmcstat_graph *graph, FILE *stream)
{
	enum symbol_detail detail =
		graph->naming == PMCSTAT_NAMES ? SYMBOL_INLINES : SYMBOL_FUNCTION;
	AUTO(sites) *sites = NULL;

	TRY(sites_create(graph->series->profile->catalog, detail, &sites));
	for (size_t i = 0; i < graph->series->count; i++)
		TRY(write_event(graph, sites, &graph->series->items[i], stream));
	return NULL;
}
