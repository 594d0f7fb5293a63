#include "profile/tree.h"
#include "report/format.h"

enum {
	MOST_GUIDES = 40, /* the most "|" lines that are drawn; a count stands for the outer ones */
	COLUMNS_PER_GUIDE =
		12, /* a guide takes three, so they fill a quarter of a terminal at most */
};

struct callgraph {
	const struct report *report;
	const struct tree *tree;
	struct text_line line;
	size_t object_width;
	/* A node is indented once for each ancestor that has several children shown (a fork). */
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
	uint32_t heaviest = tree_node(graph->tree, node->parent)->first_child;
	bool is_fork = is_shown(graph, tree_node(graph->tree, heaviest)->next_sibling);
	struct text_line *line = &graph->line;
	size_t most = MIN(MOST_GUIDES, line->columns / COLUMNS_PER_GUIDE);

	TRY(ARRAY_RESIZE(&graph->forks_by_depth, node->depth + 1));

	size_t above = graph->forks_by_depth.items[node->depth - 1];
	size_t hidden = above > most ? above - most : 0;

	graph->forks_by_depth.items[node->depth] = above + is_fork;
	if (hidden)
		line_print(line, "+%zu ", hidden);
	for (size_t fork = hidden; fork < above; fork++)
		line_print(line, "%s", graph->fork_goes_on.items[fork] ? "|  " : "   ");
	if (!is_fork)
		return NULL;
	TRY(ARRAY_RESIZE(&graph->fork_goes_on, above + 1));
	graph->fork_goes_on.items[above] = is_shown(graph, node->next_sibling);
	line_print(line, "%s", graph->fork_goes_on.items[above] ? "|- " : "`- ");
	return NULL;
}

/* By object, all calls within an object are folded, so those two flags would mean nothing. */
static uint32_t flags_of(const struct report *report, const struct tree_node *node)
{
	return report->options->by == BY_OBJECT ? node->flags & TREE_GUESSED : node->flags;
}

static void write_name(struct callgraph *graph, const struct tree_node *node)
{
	const struct catalog *catalog = graph->report->analysis->catalog;
	const struct label *label = labels_get(graph->report->labels, node->label);
	uint32_t flags = flags_of(graph->report, node);
	struct text_line *line = &graph->line;
	char marks[40];
	size_t reserved =
		snprintf(marks, sizeof(marks), "%s%s%s", flags & TREE_INLINED ? " [inlined]" : "",
			 flags & TREE_RECURSIVE ? " [recursive]" : "",
			 flags & TREE_GUESSED ? LABEL_GUESS_MARK : "");

	if (label->kind == BY_CPU)
		line_print(line, "CPU ");
	line_name(line, label->unmarked_name, reserved);
	if (label->kind == BY_THREAD)
		line_print(line, " (thread %d)",
			   (int32_t)catalog_thread(catalog, label->thread)->tid);
	if (label->kind == BY_PROCESS)
		line_print(line, " (process %d)",
			   (int32_t)catalog_thread(catalog, label->thread)->pid);
	if (label->file || label->kind == BY_ADDRESS)
		line_remark(line, label->function, reserved);
	line_print(line, "%s", marks);
	line_end(line);
}

static struct error *write_node(struct callgraph *graph, const struct tree_node *node)
{
	const struct report *report = graph->report;

	line_print(&graph->line, "%6.2f%%  ", report_share(report, node->total));
	if (!report->options->shows_callers)
		line_print(&graph->line, "%6.2f%%  ", report_share(report, node->self));
	if (graph->object_width)
		line_cell(&graph->line, labels_get(report->labels, node->label)->object,
			  graph->object_width);
	TRY(write_guides(graph, node));
	write_name(graph, node);
	return NULL;
}

static void measure(struct callgraph *graph)
{
	graph->object_width = strlen("Object");
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id)) {
		const struct label *label =
			labels_get(graph->report->labels, tree_node(graph->tree, id)->label);

		graph->object_width = line_widen(&graph->line, graph->object_width, label->object);
	}
}

static struct error *write_text(struct callgraph *graph)
{
	const struct report *report = graph->report;
	bool shows_callers = report->options->shows_callers;

	report_write_overview(report);
	fputs(shows_callers ? "  Share  " : "  Total     Self  ", report->out);
	if (report->options->by != BY_OBJECT) {
		measure(graph);
		line_cell(&graph->line, "Object", graph->object_width);
	}
	fputs(shows_callers ? "Callers, bottom up" : "Calls, top down", report->out);
	if (report->options->threshold > 0)
		fprintf(report->out, " (%g%% or more)", report->options->threshold);
	line_end(&graph->line);
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id))
		TRY(write_node(graph, tree_node(graph->tree, id)));
	return NULL;
}

/* A list with depths, since few readers of JSON can nest as deep as a stack. */
static struct error *write_json(const struct callgraph *graph)
{
	const struct report *report = graph->report;
	struct json_stream json;

	TRY(report_start_json(report, &json));
	json_stream_array(&json, "nodes");
	for (uint32_t id = next_shown(graph, TREE_ROOT); id; id = next_shown(graph, id)) {
		const struct tree_node *node = tree_node(graph->tree, id);
		uint32_t flags = flags_of(report, node);
		json_auto_t *item = NULL;

		TRY(report_row_json(report, node->label, node->self, node->total, &item));
		TRY(json_set(item, "name",
			     json_text(labels_get(report->labels, node->label)->unmarked_name)));
		TRY(json_set(item, "depth", json_integer(node->depth - 1)));
		TRY(json_set(item, "inlined", json_boolean(flags & TREE_INLINED)));
		TRY(json_set(item, "recursive", json_boolean(flags & TREE_RECURSIVE)));
		TRY(json_set(item, "guessed", json_boolean(flags & TREE_GUESSED)));
		json_stream_value(&json, NULL, TAKE(item));
	}
	json_stream_close(&json);
	return report_finish_json(&json);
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

	SCOPED(callgraph)
	graph = { .report = report,
		  .line = report_line(report),
		  .tree = callers ? callers : callees };

	return report->options->is_json ? write_json(&graph) : write_text(&graph);
}
