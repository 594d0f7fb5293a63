#include "report/diff.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/pager.h"
#include "export/flamegraph.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct diff_arguments, name)

struct diff_arguments {
	struct diff_options diff;
	const char *flamegraph_path;
	bool has_no_pager;
};

struct flame_nodes {
	ARRAY_MEMBERS(struct flame_node);
};

static const struct flag flags[] = {
	{ 0, "by", "KEY", flag_grouping, FIELD(diff.by),
	  "function (the default), object, line, address, thread, process, command or cpu" },
	{ 0, "function", "NAME", flag_pattern, FIELD(diff.function),
	  "compare the callers and callees of a function" },
	{ 0, "threshold", "PERCENT", flag_percent, FIELD(diff.threshold), "hide smaller changes" },
	{ 0, "json", NULL, flag_switch, FIELD(diff.is_json), "write JSON" },
	{ 0, "flamegraph", "FILE", flag_text, FIELD(flamegraph_path),
	  "also write a differential flame graph, as HTML" },
	{ 0 },
};

/* The two sides are added one after the other: the flame graph merges what matches. */
static struct error *add_flames(struct diff *diff, enum diff_side_index index,
				struct flame_nodes *flames)
{
	const struct diff_side *side = &diff->sides[index];
	struct tree_options options = { .top = diff->options->by,
					.folds_recursion = diff->options->by == BY_OBJECT };
	uint32_t first = flames->count;
	AUTO(tree) *tree = NULL;

	TRY(tree_create(&side->analysis->profile, &side->analysis->selection, side->labels, options,
			&tree));
	for (uint32_t id = TREE_ROOT + 1; id < tree->nodes.count; id++) {
		const struct tree_node *node = tree_node(tree, id);
		const struct label *label = labels_get(side->labels, node->label);
		struct flame_node flame = {
			.parent = node->parent ? first + node->parent - 1 : FLAME_NO_PARENT,
			.name = label->name,
			.self = index == DIFF_AFTER ? node->self.amount : 0,
			.self_before = index == DIFF_BEFORE ? node->self.amount : 0,
		};

		if (label->path[0])
			TRY(diff_common_path(diff, label, &flame.object));
		TRY(ARRAY_PUSH(flames, flame));
	}
	return NULL;
}

static struct error *write_flamegraph(struct diff *diff, const struct page_notes *notes,
				      const char *path)
{
	const struct selection *selection = &diff->sides[DIFF_AFTER].analysis->selection;
	AUTO_ARRAY struct flame_nodes flames = { 0 };
	AUTO_FREE char *title = NULL;
	FILE *stream;

	TRY(add_flames(diff, DIFF_BEFORE, &flames));
	TRY(add_flames(diff, DIFF_AFTER, &flames));
	TRY_ALLOC(title = text_format("From %s to %s", diff->sides[DIFF_BEFORE].source,
				      diff->sides[DIFF_AFTER].source));

	struct flame_graph graph = {
		.title = title,
		.subtitle = selection->name,
		.unit = selection->weighing == WEIGH_SAMPLES	  ? "samples"
			: selection->unit == LOG_UNIT_NANOSECONDS ? "ns"
								  : "events",
		.notes = notes,
		.nodes = flames.items,
		.node_count = flames.count,
	};

	TRY(file_open_output(path, stdout, &stream));

	struct error *error = flamegraph_write(&graph, stream);

	return error_first(error, file_close_output(stream, path));
}

static struct error *compare(struct diff_options *options, const char *flamegraph_path, FILE *out)
{
	SCOPED(page_notes) notes = { 0 };
	AUTO(diff) *diff = NULL;

	TRY(page_notes_open(&notes, load_warning_stream(&options->profile)));
	options->profile.warnings = notes.stream;
	TRY(diff_create(options, &diff));
	if (flamegraph_path)
		TRY(write_flamegraph(diff, &notes, flamegraph_path));
	return flamegraph_path && strcmp(flamegraph_path, "-") == 0 ? NULL : diff_write(diff, out);
}

static struct error *run(struct invocation *invocation)
{
	struct diff_arguments *arguments = invocation->options;
	struct diff_options *options = &arguments->diff;
	struct pager pager;

	if (invocation->operands.count < DIFF_SIDES)
		return error_usage("two logs are needed: BEFORE and AFTER");
	if (options->function && grouping_is_of_samples(options->by))
		return error_usage("--function does not go with --by %s",
				   grouping_names[options->by]);
	profile_flags_finish(&options->profile, &invocation->operands);
	TRY(profile_flags_check_output(&options->profile, arguments->flamegraph_path));
	TRY(pager_open(arguments->has_no_pager || options->is_json, &pager));
	options->profile.warnings = pager.warnings;
	options->columns = pager.columns;
	return pager_close(&pager, compare(options, arguments->flamegraph_path, pager.out));
}

static void release(void *options)
{
	filter_release(&((struct diff_arguments *)options)->diff.profile.filter);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare two profiles, function by function",
	.usage = "BEFORE AFTER [FLAGS]",
	.details =
		"Functions are matched by name, so the logs may be of different builds.\n"
		"Two logs show where they differ; `pmcprof compare` proves whether programs do.\n",
	.examples = "  pmcprof diff profile.pmc.old profile.pmc\n"
		    "  pmcprof diff v1.pmc v2.pmc --threshold 1 --flamegraph change.html\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_sort_flags, FIELD(diff.profile) },
					      { profile_weight_flags, FIELD(diff.profile) },
					      PROFILE_FLAG_GROUPS(FIELD(diff.profile)),
					      { profile_to_flags, FIELD(diff.profile) },
					      { pager_flags, FIELD(has_no_pager) },
					      { profile_perf_flags },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = DIFF_SIDES,
	.options_size = sizeof(struct diff_arguments),
	.run = run,
	.release = release,
};
