#include "profile/tree.h"
#include "report/cells.h"
#include "report/format.h"
#include "report/json_list.h"

enum {
	MOST_GUIDES = 40 /* further in, only the innermost are drawn, after a count of the rest */
};

struct callgraph {
	const struct report *report;
	const struct tree *tree;
	size_t object_width;
	/* An only child is not indented, so a line is as wide as the forks above it are many. */
	struct id_map forks_by_depth;
	ARRAY(bool) fork_goes_on;
};

static void callgraph_release(struct callgraph *graph)
{
	free(graph->forks_by_depth.items);
	free(graph->fork_goes_on.items);
}

static bool is_shown(const struct callgraph *graph, uint32_t id)
{
	return id != TREE_ROOT && tree_node(graph->tree, id)->total.amount >= graph->report->least;
}

static uint32_t next_shown(const struct callgraph *graph, uint32_t id)
{
	id = tree_next(graph->tree, id);
	/* The siblings that follow a light node are lighter still. */
	while (id != TREE_ROOT && !is_shown(graph, id))
		id = tree_skip(graph->tree, tree_node(graph->tree, id)->parent);
	return id;
}

static struct error *write_guides(struct callgraph *graph, const struct tree_node *node)
{
	uint32_t eldest = tree_node(graph->tree, node->parent)->first_child;
	bool is_fork = is_shown(graph, tree_node(graph->tree, eldest)->next_sibling);
	FILE *out = graph->report->out;

	TRY(ARRAY_RESIZE(&graph->forks_by_depth, node->depth + 1));

	size_t above = graph->forks_by_depth.items[node->depth - 1];
	size_t hidden = above > MOST_GUIDES ? above - MOST_GUIDES : 0;

	graph->forks_by_depth.items[node->depth] = above + is_fork;
	if (hidden)
		fprintf(out, "+%zu ", hidden);
	for (size_t fork = hidden; fork < above; fork++)
		fputs(graph->fork_goes_on.items[fork] ? "|  " : "   ", out);
	if (!is_fork)
		return NULL;
	TRY(ARRAY_RESIZE(&graph->fork_goes_on, above + 1));
	graph->fork_goes_on.items[above] = is_shown(graph, node->next_sibling);
	fputs(graph->fork_goes_on.items[above] ? "|- " : "`- ", out);
	return NULL;
}

/* An object is always folded into itself, which says nothing of recursion or inlining. */
static uint32_t flags_of(const struct report *report, const struct tree_node *node)
{
	return report->options->by == BY_OBJECT ? node->flags & TREE_GUESSED : node->flags;
}

static void write_name(const struct report *report, const struct tree_node *node)
{
	const struct catalog *catalog = report->analysis->catalog;
	const struct label *label = labels_get(report->labels, node->label);
	uint32_t flags = flags_of(report, node);
	FILE *out = report->out;

	if (label->kind == BY_CPU)
		fputs("CPU ", out);
	text_write(out, label->unmarked_name, "");
	if (label->kind == BY_THREAD)
		fprintf(out, " (thread %d)", (int32_t)catalog_thread(catalog, label->thread)->tid);
	if (label->kind == BY_PROCESS)
		fprintf(out, " (process %d)", (int32_t)catalog_thread(catalog, label->thread)->pid);
	if (label->file && label->function) {
		fputs(" (", out);
		text_write(out, label->function, "");
		fputc(')', out);
	}
	fprintf(out, "%s%s%s\n", flags & TREE_INLINED ? " [inlined]" : "",
		flags & TREE_RECURSIVE ? " [recursive]" : "",
		flags & TREE_GUESSED ? " [guessed]" : "");
}

static struct error *write_node(struct callgraph *graph, const struct tree_node *node)
{
	const struct report *report = graph->report;
	FILE *out = report->out;

	fprintf(out, "%6.2f%%  ", report_share(report, node->total));
	if (!report->options->shows_callers)
		fprintf(out, "%6.2f%%  ", report_share(report, node->self));
	if (graph->object_width)
		cell_write_name(out, labels_get(report->labels, node->label)->object,
				graph->object_width);
	TRY(write_guides(graph, node));
	write_name(report, node);
	return NULL;
}

static void measure(struct callgraph *graph)
{
	graph->object_width = strlen("Object");
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id)) {
		const struct label *label =
			labels_get(graph->report->labels, tree_node(graph->tree, id)->label);

		graph->object_width = cell_widen(graph->object_width, label->object);
	}
}

static struct error *write_text(struct callgraph *graph)
{
	const struct report *report = graph->report;
	bool shows_callers = report->options->shows_callers;

	TRY(report_write_overview(report));
	fputs(shows_callers ? "  Share  " : "  Total     Self  ", report->out);
	if (report->options->by != BY_OBJECT) {
		measure(graph);
		cell_write_name(report->out, "Object", graph->object_width);
	}
	fputs(shows_callers ? "Callers, bottom up" : "Calls, top down", report->out);
	if (report->options->threshold > 0)
		fprintf(report->out, " (%g%% or more)", report->options->threshold);
	fputc('\n', report->out);
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id))
		TRY(write_node(graph, tree_node(graph->tree, id)));
	return NULL;
}

/* A list with depths, since few readers of JSON can nest as deep as a stack. */
static struct error *write_json(const struct callgraph *graph)
{
	const struct report *report = graph->report;
	json_auto_t *overview = NULL;
	struct json_list nodes;

	TRY(report_overview_json(report, &overview));
	TRY(json_list_open(&nodes, overview, "nodes", report->out));
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id)) {
		const struct tree_node *node = tree_node(graph->tree, id);
		uint32_t flags = flags_of(report, node);
		json_auto_t *item = NULL;

		TRY(report_row_json(report, node->label, node->self, node->total, &item));
		TRY(json_set(item, "depth", json_integer(node->depth - 1)));
		TRY(json_set(item, "inlined", json_boolean(flags & TREE_INLINED)));
		TRY(json_set(item, "recursive", json_boolean(flags & TREE_RECURSIVE)));
		TRY(json_set(item, "guessed", json_boolean(flags & TREE_GUESSED)));
		TRY(json_list_add(&nodes, item));
	}
	json_list_close(&nodes);
	return NULL;
}

struct error *report_callgraph(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	struct tree_options options = { .top = report->options->by,
					.marks_stack_ends = true,
					.folds_recursion = true,
					.least = report->options->shows_callers ? 0
										: report->least };
	AUTO(tree) *callees = NULL;
	AUTO(tree) *callers = NULL;

	TRY(tree_create(&analysis->profile, &analysis->selection, report->labels, options,
			&callees));
	if (report->options->shows_callers)
		TRY(tree_invert(callees, report->labels, report->least, &callers));

	SCOPED(callgraph) graph = { .report = report, .tree = callers ? callers : callees };

	return report->options->is_json ? write_json(&graph) : write_text(&graph);
}
