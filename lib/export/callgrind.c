/* The callgrind format, which KCachegrind and callgrind_annotate read. */
#include <inttypes.h>

#include "base/text.h"
#include "export/export.h"
#include "profile/labels.h"

#define NO_CALLEE UINT32_MAX

/* The cost of one instruction: its own, or that of its calls to one callee. */
struct callgrind_cost {
	struct callgrind_cost_key {
		WITHOUT_PADDING(uint64_t address; uint32_t function; uint32_t line;
				uint64_t callee;)
	} key;
	uint64_t callee_address;
	uint64_t samples;
	size_t first_amount; /* in `amounts`, which holds one for each event from there */
};

struct callgrind_graph {
	const struct series *series;
	const struct catalog *catalog;
	struct labels *labels;
	TABLE(struct callgrind_cost) costs;
	ARRAY(uint64_t) amounts;
	struct node_weights weights;
	uint32_t *first_child, *next_sibling; /* by node; 0 is none */
	ARRAY(uint32_t) times_on_stack;	      /* by function */
	struct names files, objects;	      /* "name compression": written once, then by number */
	bool *is_spelled_out;		      /* by function */
};

static void callgrind_graph_release(struct callgrind_graph *graph)
{
	labels_cleanup(&graph->labels);
	TABLE_RELEASE(&graph->costs);
	free(graph->amounts.items);
	node_weights_release(&graph->weights);
	free(graph->first_child);
	free(graph->next_sibling);
	free(graph->times_on_stack.items);
	names_release(&graph->files);
	names_release(&graph->objects);
	free(graph->is_spelled_out);
}

static struct callgrind_cost_key cost_key_of(const struct frame_place *place, uint32_t level,
					     uint32_t callee)
{
	return (struct callgrind_cost_key){ frame_place_instruction(place),
					    place->levels[level].label, place->levels[level].line,
					    callee };
}

static struct error *add_cost(struct callgrind_graph *graph, struct callgrind_cost_key key,
			      uint64_t callee_address, size_t column, struct weight weight)
{
	struct callgrind_cost *cost;
	bool is_new;

	TRY(TABLE_INTERN(&graph->costs, key, &cost, &is_new));
	if (is_new) {
		cost->first_amount = graph->amounts.count;
		TRY(ARRAY_RESIZE(&graph->amounts, cost->first_amount + graph->series->count));
	}
	cost->callee_address = callee_address;
	cost->samples += weight.samples;
	graph->amounts.items[cost->first_amount + column] += weight.amount;
	return NULL;
}

/*
 * Readers sum the calls to a function for its inclusive cost. A call to one that is on the stack
 * already is therefore listed without a cost, and each sample counts once however it recurses.
 */
static struct error *enter_node(struct callgrind_graph *graph, uint32_t node, size_t column)
{
	const struct frame_place *place, *caller = NULL;

	TRY(labels_place_of_node(graph->labels, node, &place));
	if (node >= LOG_FIRST_NODE)
		TRY(labels_place_of_node(graph->labels, catalog_node(graph->catalog, node)->parent,
					 &caller));
	TRY(ARRAY_RESIZE(&graph->times_on_stack, labels_count(graph->labels)));
	for (uint32_t level = place->level_count; level--;) {
		uint32_t callee = place->levels[level].label;
		struct weight weight = graph->weights.total[node];

		if (graph->times_on_stack.items[callee]++)
			weight.amount = 0;
		if (level + 1 < place->level_count)
			TRY(add_cost(graph, cost_key_of(place, level + 1, callee),
				     frame_place_instruction(place), column, weight));
		else if (caller && caller->level_count)
			TRY(add_cost(graph, cost_key_of(caller, 0, callee), place->function_address,
				     column, weight));
	}
	if (!graph->weights.self[node].samples)
		return NULL;
	return add_cost(graph, cost_key_of(place, 0, NO_CALLEE), 0, column,
			graph->weights.self[node]);
}

static struct error *leave_node(struct callgrind_graph *graph, uint32_t node)
{
	const struct frame_place *place;

	TRY(labels_place_of_node(graph->labels, node, &place));
	for (uint32_t level = 0; level < place->level_count; level++)
		graph->times_on_stack.items[place->levels[level].label]--;
	return NULL;
}

/* Depth first, without recursion. */
static struct error *add_tree(struct callgrind_graph *graph, uint32_t root, size_t column)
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

static struct error *add_column(struct callgrind_graph *graph, size_t column)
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
			TRY(add_tree(graph, root, column));
	return NULL;
}

/* A name always follows its "(id)", so a name such as "(1)" cannot be mistaken for an id. */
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
static struct error *write_function(struct callgrind_graph *graph, const char *prefix, uint32_t id,
				    FILE *stream)
{
	const struct label *function = labels_get(graph->labels, id);
	const char *name = *function->name ? function->name : "???";

	TRY(write_path(stream, prefix, "ob", &graph->objects, function->path));
	TRY(write_path(stream, prefix, *prefix ? "fi" : "fl", &graph->files, function->file));
	write_name(stream, prefix, "fn", id, graph->is_spelled_out[id] ? NULL : name);
	graph->is_spelled_out[id] = true;
	return NULL;
}

static int compare_costs(const void *left, const void *right)
{
	const struct callgrind_cost_key *a = left, *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->address, b->address) ?:
		       COMPARE(a->callee, b->callee) ?: COMPARE(a->line, b->line);
}

static struct error *write_costs(struct callgrind_graph *graph, FILE *stream)
{
	uint32_t current = NO_CALLEE;

	ARRAY_SORT(&graph->costs, compare_costs);
	ARRAY_EACH(cost, &graph->costs) {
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
			fprintf(stream, " %" PRIu64, graph->amounts.items[cost->first_amount + i]);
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
	SCOPED(callgrind_graph)
	graph = {
		.series = series,
		.catalog = catalog,
	};

	TRY(labels_create(catalog,
			  (struct label_options){ .keeps_places = true, .with_lines = true },
			  &graph.labels));
	TRY_ALLOC(graph.first_child = calloc(catalog->nodes.count, sizeof(uint32_t)));
	TRY_ALLOC(graph.next_sibling = calloc(catalog->nodes.count, sizeof(uint32_t)));
	for (size_t column = 0; column < series->count; column++)
		TRY(add_column(&graph, column));
	TRY_ALLOC(graph.is_spelled_out = calloc(labels_count(graph.labels) + 1, sizeof(bool)));
	write_header(series, stream);
	return write_costs(&graph, stream);
}
