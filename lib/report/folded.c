/* A line for each distinct stack: THREADNAME;root;...;leaf WEIGHT. */
#include <inttypes.h>

#include "base/buffer.h"
#include "profile/tree.h"
#include "report/format.h"

struct folded_writer {
	const struct labels *labels;
	ARRAY(char *) escaped; /* by label */
	ARRAY(size_t) ends;    /* by depth: the length of the line up to there */
	struct buffer line;
};

static void folded_writer_release(struct folded_writer *writer)
{
	ARRAY_EACH(name, &writer->escaped)
		free(*name);
	free(writer->escaped.items);
	free(writer->ends.items);
	buffer_release(&writer->line);
}

/* Makes the line that of node, from that of the node before it in a depth-first walk. */
static struct error *extend_line(struct folded_writer *writer, const struct tree_node *node)
{
	const struct label *label = labels_get(writer->labels, node->label);
	char **name = &writer->escaped.items[node->label];
	struct buffer *line = &writer->line;

	if (!*name)
		TRY_ALLOC(*name = text_escape(label->name[0] ? label->name : "[unnamed]", ";"));
	TRY(ARRAY_RESIZE(&writer->ends, node->depth + 1));
	line->size = writer->ends.items[node->depth - 1];
	if (node->depth > 1)
		buffer_append(line, ";", 1);
	if (label->kind == BY_CPU)
		buffer_append(line, "CPU ", strlen("CPU "));
	buffer_append(line, *name, strlen(*name));
	writer->ends.items[node->depth] = line->size;
	return buffer_check(line);
}

struct error *report_folded(const struct report *report)
{
	const struct analysis *analysis = report->analysis;
	enum grouping by = report->options->by;
	struct tree_options options = { .top = grouping_is_of_samples(by) ? by : BY_THREAD,
					.folds_recursion = by == BY_OBJECT };
	SCOPED(folded_writer) writer = { .labels = report->labels };
	AUTO(tree) *tree = NULL;

	TRY(tree_create(&analysis->profile, &analysis->selection, report->labels, options, &tree));
	TRY(ARRAY_RESIZE(&writer.escaped, labels_count(report->labels)));
	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);

		TRY(extend_line(&writer, node));
		if (!node->self.amount)
			continue;
		fwrite(writer.line.bytes, 1, writer.line.size, report->out);
		fprintf(report->out, " %" PRIu64 "\n", node->self.amount);
	}
	return NULL;
}
