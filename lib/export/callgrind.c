/* The callgrind format, which KCachegrind and callgrind_annotate read. */
#include <inttypes.h>

#include "base/text.h"
#include "export/export.h"
#include "export/sites.h"

#define NO_CALLEE UINT32_MAX

/* What was spent at one place in a function: there, or in one callee. */
struct cost {
	struct cost_key {
		uint64_t address;
		uint32_t function;
		uint32_t line;
		uint32_t callee;
		uint32_t unused;
	} key;
	uint64_t callee_address;
	uint64_t samples;
	uint64_t amounts[]; /* one for each of the series */
};

struct graph {
	const struct series *series;
	const struct catalog *catalog;
	struct sites *sites;
	struct table costs;
	struct node_weights weights;
	uint32_t *first_child, *next_sibling; /* by node; 0 is none */
	ARRAY(uint32_t) times_on_stack;	      /* by function */
	struct names files, objects;	      /* each is spelled out once, and then numbered */
	bool *is_spelled_out;		      /* by function */
};

static void graph_release(struct graph *graph)
{
	if (graph->sites)
		sites_destroy(graph->sites);
	table_release(&graph->costs);
	node_weights_release(&graph->weights);
	free(graph->first_child);
	free(graph->next_sibling);
	free(graph->times_on_stack.items);
	names_release(&graph->files);
	names_release(&graph->objects);
	free(graph->is_spelled_out);
}

static struct cost_key place_of(const struct site *site, uint32_t level, uint32_t callee)
{
	return (struct cost_key){ site_instruction(site), site->levels[level].function,
				  site->levels[level].line, callee };
}

static struct error *add_cost(struct graph *graph, struct cost_key key, uint64_t callee_address,
			      size_t column, struct weight weight)
{
	uint32_t id;

	TRY(table_intern(&graph->costs, &key, &id, NULL));

	struct cost *cost = table_row(&graph->costs, id);

	cost->callee_address = callee_address;
	cost->samples += weight.samples;
	cost->amounts[column] += weight.amount;
	return NULL;
}

/*
 * Readers sum the calls to a function for its inclusive cost. A call to one that is on the stack
 * already is therefore listed without a cost, and each sample counts once however it recurses.
 */
static struct error *enter_node(struct graph *graph, uint32_t node, size_t column)
{
	const struct site *site, *caller = NULL;

	TRY(sites_of_node(graph->sites, node, &site));
	if (node >= LOG_FIRST_NODE)
		TRY(sites_of_node(graph->sites, catalog_node(graph->catalog, node)->parent,
				  &caller));
	TRY(ARRAY_RESIZE(&graph->times_on_stack, sites_function_count(graph->sites)));
	for (uint32_t level = site->level_count; level--;) {
		uint32_t callee = site->levels[level].function;
		struct weight weight = graph->weights.total[node];

		if (graph->times_on_stack.items[callee]++)
			weight.amount = 0;
		if (level + 1 < site->level_count)
			TRY(add_cost(graph, place_of(site, level + 1, callee),
				     site_instruction(site), column, weight));
		else if (caller && caller->level_count)
			TRY(add_cost(graph, place_of(caller, 0, callee), site->function_address,
				     column, weight));
	}
	if (!graph->weights.self[node].samples)
		return NULL;
	return add_cost(graph, place_of(site, 0, NO_CALLEE), 0, column, graph->weights.self[node]);
}

static struct error *leave_node(struct graph *graph, uint32_t node)
{
	const struct site *site;

	TRY(sites_of_node(graph->sites, node, &site));
	for (uint32_t level = 0; level < site->level_count; level++)
		graph->times_on_stack.items[site->levels[level].function]--;
	return NULL;
}

/* Depth first, without recursion. */
static struct error *walk(struct graph *graph, uint32_t root, size_t column)
{
	for (uint32_t node = root;; node = graph->next_sibling[node]) {
		TRY(enter_node(graph, node, column));
		while (graph->first_child[node]) {
			node = graph->first_child[node];
			TRY(enter_node(graph, node, column));
		}
		TRY(leave_node(graph, node));
		while (node != root && !graph->next_sibling[node]) {
			node = catalog_node(graph->catalog, node)->parent;
			TRY(leave_node(graph, node));
		}
		if (node == root)
			return NULL;
	}
}

static struct error *add_column(struct graph *graph, size_t column)
{
	size_t count = graph->catalog->nodes.count;

	TRY(node_weights_sum(&graph->weights, graph->series->profile,
			     &graph->series->items[column]));
	memset(graph->first_child, 0, count * sizeof(*graph->first_child));
	for (uint32_t node = LOG_FIRST_NODE; node < count; node++) {
		uint32_t *first = &graph->first_child[catalog_node(graph->catalog, node)->parent];

		if (graph->weights.total[node].samples) {
			graph->next_sibling[node] = *first;
			*first = node;
		}
	}
	for (uint32_t root = 0; root < LOG_FIRST_NODE; root++)
		if (graph->first_child[root])
			TRY(walk(graph, root, column));
	return NULL;
}

/* A name always follows its number, so it cannot be taken for one. */
static void write_name(FILE *stream, const char *prefix, const char *key, uint32_t id,
		       const char *name)
{
	fprintf(stream, "%s%s=(%u)%s", prefix, key, id + 1, name ? " " : "");
	if (name)
		text_write(stream, name, name[strspn(name, " ")] ? "" : " ");
	fputc('\n', stream);
}

static struct error *write_path(FILE *stream, const char *prefix, const char *key,
				struct names *known, const char *path)
{
	size_t count = known->table.count;
	uint32_t id;

	path = path && *path ? path : "???";
	TRY(names_intern(known, path, &id));
	write_name(stream, prefix, key, id, id == count ? path : NULL);
	return NULL;
}

/* prefix is "c" for a callee. */
static struct error *write_function(struct graph *graph, const char *prefix, uint32_t id,
				    FILE *stream)
{
	const struct site_function *function = sites_function(graph->sites, id);
	const char *name = *function->name ? function->name : "???";

	TRY(write_path(stream, prefix, "ob", &graph->objects,
		       sites_object_path(graph->sites, function->object)));
	TRY(write_path(stream, prefix, *prefix ? "fi" : "fl", &graph->files, function->file));
	write_name(stream, prefix, "fn", id, graph->is_spelled_out[id] ? NULL : name);
	graph->is_spelled_out[id] = true;
	return NULL;
}

static int compare_costs(const void *left, const void *right)
{
	const struct cost_key *a = left, *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->address, b->address) ?:
		       COMPARE(a->callee, b->callee) ?: COMPARE(a->line, b->line);
}

static struct error *write_costs(struct graph *graph, FILE *stream)
{
	uint32_t current = NO_CALLEE;

	if (graph->costs.count)
		qsort(graph->costs.rows, graph->costs.count, graph->costs.row_size, compare_costs);
	for (size_t id = 0; id < graph->costs.count; id++) {
		const struct cost *cost = table_row(&graph->costs, id);

		if (cost->key.function != current) {
			current = cost->key.function;
			fputc('\n', stream);
			TRY(write_function(graph, "", current, stream));
		}
		if (cost->key.callee != NO_CALLEE) {
			TRY(write_function(graph, "c", cost->key.callee, stream));
			fprintf(stream, "calls=%" PRIu64 " 0x%" PRIx64 " 0\n", cost->samples,
				cost->callee_address);
		}
		fprintf(stream, "0x%" PRIx64 " %u", cost->key.address, cost->key.line);
		for (size_t i = 0; i < graph->series->count; i++)
			fprintf(stream, " %" PRIu64, cost->amounts[i]);
		fputc('\n', stream);
	}
	return NULL;
}

static void write_header(const struct series *series, FILE *stream)
{
	const struct catalog *catalog = series->profile->catalog;

	fputs("# callgrind format\nversion: 1\ncreator: pmcprof " PMCPROF_VERSION "\n", stream);
	if (catalog->recordings.count == 1) {
		fputs("cmd: ", stream);
		text_write(stream, catalog_recording(catalog, 0)->header.command, "");
		fputc('\n', stream);
	}
	fputs("positions: instr line\nevents:", stream);
	for (size_t i = 0; i < series->count; i++) {
		fputc(' ', stream);
		text_write(stream, *series->items[i].name ? series->items[i].name : "???", " ");
	}
	fputs("\nsummary:", stream);
	for (size_t i = 0; i < series->count; i++)
		fprintf(stream, " %" PRIu64,
			selection_total(&series->items[i], series->profile).amount);
	fputc('\n', stream);
}

struct error *callgrind_write(const struct series *series, FILE *stream)
{
	const struct catalog *catalog = series->profile->catalog;
	SCOPED(graph)
	graph = {
		.series = series,
		.catalog = catalog,
		.costs = TABLE_OF(struct cost_key, struct cost),
		.files = names_empty(),
		.objects = names_empty(),
	};

	graph.costs.row_size += series->count * sizeof(uint64_t);
	TRY(sites_create(catalog, SYMBOL_LINES, &graph.sites));
	TRY_ALLOC(graph.first_child = calloc(catalog->nodes.count, sizeof(uint32_t)));
	TRY_ALLOC(graph.next_sibling = calloc(catalog->nodes.count, sizeof(uint32_t)));
	for (size_t column = 0; column < series->count; column++)
		TRY(add_column(&graph, column));
	TRY_ALLOC(graph.is_spelled_out =
			  calloc(sites_function_count(graph.sites) + 1, sizeof(bool)));
	write_header(series, stream);
	return write_costs(&graph, stream);
}
