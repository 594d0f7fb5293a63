#include "report/report.h"
#include "cli/pager.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct report_arguments, name)
#define CALLGRAPH_THRESHOLD 0.5

/* The keys of --by that are views of their own, and no grouping. */
static const struct view_key {
	const char *key;
	const char *flag;
	enum report_format format;
} view_keys[] = {
	{ "time", "--by time", REPORT_TIME },
	{ "branch", "--by branch", REPORT_BRANCHES },
	{ "data", "--by data", REPORT_DATA },
	{ "level", "--by level", REPORT_LEVELS },
};

struct report_arguments {
	struct report_options report; /* a negative threshold: none was given */
	bool has_format;
	const struct view_key *by_view; /* or NULL */
	bool lists_waits;
	bool has_no_pager;
};

static struct error *flag_format(void *field, const char *text)
{
	struct report_arguments *arguments = field;

	arguments->has_format = true;
	return parse_choice(text, report_format_names, &arguments->report.format);
}

static struct error *flag_by(void *field, const char *text)
{
	struct report_arguments *arguments = field;
	const char *keys[GROUPINGS + COUNT_OF(view_keys) + 1] = { 0 };
	unsigned key;

	memcpy(keys, grouping_names, GROUPINGS * sizeof(*keys));
	for (size_t i = 0; i < COUNT_OF(view_keys); i++)
		keys[GROUPINGS + i] = view_keys[i].key;
	TRY(parse_choice(text, keys, &key));
	arguments->by_view = key >= GROUPINGS ? &view_keys[key - GROUPINGS] : NULL;
	arguments->report.by = arguments->by_view ? BY_FUNCTION : key;
	return NULL;
}

static const struct flag flags[] = {
	{ 'f', "format", "FORMAT", flag_format, 0, "flat (the default), callgraph or folded" },
	{ 0, "by", "KEY", flag_by, 0,
	  "function (the default), object, line, address, thread, process, command, cpu, time, "
	  "branch, data or level" },
	{ 0, "function", "NAME", flag_pattern, FIELD(report.function),
	  "the callers and callees of a function" },
	{ 0, "callers", NULL, flag_switch, FIELD(report.shows_callers),
	  "a call graph from the sampled functions up to their callers" },
	{ 0, "waits", NULL, flag_switch, FIELD(lists_waits),
	  "the longest single waits, with their times and stacks" },
	{ 0, "slice", "TIME", flag_duration, FIELD(report.slice_ns),
	  "the length of a row of --by time" },
	{ 0, "threshold", "PERCENT", flag_percent, FIELD(report.threshold),
	  "hide what has a smaller total (0.5 in a call graph)" },
	{ 0, "json", NULL, flag_switch, FIELD(report.is_json), "write JSON" },
	FLAG_OF_PERF('g', "call-graph", "use --format callgraph, --callers or --function NAME"),
	{ 0 },
};

/* At most one flag may ask for a view that is no --format. */
static struct error *choose_view(struct report_arguments *arguments)
{
	struct report_options *options = &arguments->report;
	const struct view_key *by = arguments->by_view ?: view_keys;
	const struct {
		bool is_asked;
		const char *flag;
		enum report_format format;
	} views[] = {
		{ options->function, "--function", REPORT_NEIGHBORS },
		{ arguments->by_view, by->flag, by->format },
		{ arguments->lists_waits, "--waits", REPORT_WAITS },
	};
	const char *chosen = options->shows_callers		   ? "--callers"
			     : options->format == REPORT_CALLGRAPH ? "--format callgraph"
			     : options->format == REPORT_FOLDED	   ? "--format folded"
								   : NULL;

	for (size_t i = 0; i < COUNT_OF(views); i++) {
		if (!views[i].is_asked)
			continue;
		if (chosen)
			return error_hint(
				error_usage("%s does not go with %s", views[i].flag, chosen), "%s",
				options->function ? "--focus NAME narrows any view to one function"
						  : "choose one view");
		if (grouping_is_of_samples(options->by))
			return error_usage("%s does not go with --by %s", views[i].flag,
					   grouping_names[options->by]);
		chosen = views[i].flag;
		options->format = views[i].format;
	}
	return NULL;
}

static struct error *settle_format(struct report_arguments *arguments)
{
	struct report_options *options = &arguments->report;

	if (options->shows_callers && arguments->has_format && options->format != REPORT_CALLGRAPH)
		return error_usage("--callers needs --format callgraph");
	if (options->shows_callers)
		options->format = REPORT_CALLGRAPH;
	TRY(choose_view(arguments));
	if (options->slice_ns && options->format != REPORT_TIME)
		return error_usage("--slice needs --by time");
	if (options->format == REPORT_FOLDED && options->is_json)
		return error_hint(error_usage("folded stacks have no JSON form"),
				  "use --format callgraph --json, or `pmcprof export --to jsonl`");
	if (options->format == REPORT_FOLDED && options->threshold > 0)
		return error_usage("folded stacks hold every sample, so they take no --threshold");
	if (options->format >= REPORT_TIME && options->threshold > 0)
		return error_usage("--by time and --waits take no --threshold");
	if (options->threshold < 0)
		options->threshold = options->format == REPORT_CALLGRAPH ? CALLGRAPH_THRESHOLD : 0;
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct report_arguments *arguments = invocation->options;
	struct report_options *options = &arguments->report;
	struct pager pager;

	profile_flags_finish(&options->profile, &invocation->operands);
	TRY(settle_format(arguments));
	TRY(pager_open(arguments->has_no_pager || options->is_json, &pager));
	options->profile.warnings = pager.warnings;
	options->columns = pager.columns;
	return pager_close(&pager, report_run(options, pager.out));
}

static void release(void *options)
{
	filter_release(&((struct report_arguments *)options)->report.profile.filter);
}

const struct command report_command = {
	.name = "report",
	.summary = "print a profile as a table, a call graph or folded stacks",
	.usage = "[SOURCE...] [FLAGS]",
	.details = "SOURCE is a log or a perf.data file, - for stdin, or HOST:PORT to listen on.\n"
		   "The default is " LOG_DEFAULT_PATH ". Several are summed.\n",
	.examples = "  pmcprof report\n"
		    "  pmcprof report --sort total --hide @kernel --hide '@libc*'\n"
		    "  pmcprof report --function parse_line\n"
		    "  pmcprof report --by time --from 14:30 --until 14:35\n"
		    "  pmcprof report --format callgraph --threshold 2\n"
		    "  pmcprof report --callers --thread 'worker*' --from 10s --to 20s\n"
		    "  pmcprof report device.pmc --sysroot ~/rootfs --by line\n"
		    "  pmcprof report logs/*.pmc --format folded\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_sort_flags, FIELD(report.profile) },
					      { profile_weight_flags, FIELD(report.profile) },
					      PROFILE_FLAG_GROUPS(FIELD(report.profile)),
					      { profile_to_flags, FIELD(report.profile) },
					      { pager_flags, FIELD(has_no_pager) },
					      { profile_perf_flags },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct report_arguments),
	.defaults = &(const struct report_arguments){ .report.threshold = -1 },
	.run = run,
	.release = release,
};
