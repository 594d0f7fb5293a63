/* From a profile to the tree that a flame graph draws. */
#include "base/text.h"
#include "export/export.h"
#include "export/flamegraph.h"
#include "profile/tree.h"

static const char *unit_of(const struct selection *selection)
{
	if (selection->weighing == WEIGH_SAMPLES)
		return "samples";
	return selection->unit == LOG_UNIT_NANOSECONDS ? "ns" : selection->name;
}

static struct error *draw(const struct series *series, const struct flame_node *nodes, size_t count,
			  FILE *stream)
{
	const struct catalog *catalog = series->profile->catalog;
	const struct selection *selection = &series->items[0];
	struct phrase samples = text_count(selection_total(selection, series->profile).samples);
	struct flame_graph graph = { "Flame graph", .unit = unit_of(selection), .nodes = nodes,
				     .node_count = count };
	AUTO_FREE char *subtitle = NULL;

	if (catalog->recordings.count == 1) {
		const struct catalog_recording *recording = catalog_recording(catalog, 0);

		graph.title = *recording->header.command ? recording->header.command : graph.title;
		subtitle = text_format(
			"%s samples of %s in %s on %s", samples.text, selection->name,
			text_duration(recording->totals.time_ns).text, recording->header.host);
	} else {
		subtitle = text_format("%s samples of %s in %zu recordings", samples.text,
				       selection->name, catalog->recordings.count);
	}
	TRY_ALLOC(graph.subtitle = subtitle);
	return flamegraph_write(&graph, stream);
}

struct error *flamegraph_write_series(const struct series *series, FILE *stream)
{
	struct label_options naming = { .merges_namesakes = true };
	struct tree_options shape = { .top = BY_THREAD, .marks_stack_ends = true };
	AUTO(labels) *labels = NULL;
	AUTO(tree) *tree = NULL;
	AUTO_FREE struct flame_node *nodes = NULL;

	TRY(labels_create(series->profile->catalog, naming, &labels));
	TRY(tree_create(series->profile, &series->items[0], labels, shape, &tree));
	TRY_ALLOC(nodes = calloc(tree->nodes.count, sizeof(*nodes)));
	for (uint32_t id = TREE_ROOT + 1; id < tree->nodes.count; id++) {
		const struct tree_node *node = tree_node(tree, id);
		const struct label *label = labels_get(labels, node->label);

		nodes[id - 1] = (struct flame_node){
			.parent = node->parent == TREE_ROOT ? FLAME_NO_PARENT : node->parent - 1,
			.name = label->name,
			.object = label->path,
			.self = node->self.amount,
		};
	}
	return draw(series, nodes, tree->nodes.count - 1, stream);
}
