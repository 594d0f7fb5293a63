#include "report/report.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct report_arguments, name)
#define CALLGRAPH_THRESHOLD 0.5

struct report_arguments {
	struct report_options report; /* a negative threshold: none was given */
	bool has_format;
};

static struct error *flag_format(void *field, const char *text)
{
	struct report_arguments *arguments = field;

	arguments->has_format = true;
	return parse_choice(text, report_format_names, &arguments->report.format);
}

static const struct flag flags[] = {
	{ 'f', "format", "FORMAT", flag_format, 0, "flat (the default), callgraph or folded" },
	{ 0, "by", "KEY", flag_grouping, FIELD(report.by),
	  "function (the default), object, line, thread, process or cpu" },
	{ 0, "callers", NULL, flag_switch, FIELD(report.shows_callers),
	  "a call graph from the sampled functions up to their callers" },
	{ 0, "threshold", "PERCENT", flag_percent, FIELD(report.threshold),
	  "hide what has a smaller total (0.5 in a call graph)" },
	{ 0, "json", NULL, flag_switch, FIELD(report.is_json), "write JSON" },
	{ 0 },
};

static struct error *settle_format(struct report_options *options, bool has_format)
{
	if (options->shows_callers && has_format && options->format != REPORT_CALLGRAPH)
		return error_usage("--callers needs --format callgraph");
	if (options->shows_callers)
		options->format = REPORT_CALLGRAPH;
	if (options->format == REPORT_FOLDED && options->is_json)
		return error_hint(error_usage("folded stacks have no JSON form"),
				  "use --format callgraph --json, or `pmcprof export --to jsonl`");
	if (options->format == REPORT_FOLDED && options->threshold > 0)
		return error_usage("folded stacks hold every sample, so they take no --threshold");
	if (options->threshold < 0) {
		options->threshold = options->format == REPORT_CALLGRAPH ? CALLGRAPH_THRESHOLD : 0;
		options->most_rows = profile_flags_screen_rows();
	}
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct report_arguments *arguments = invocation->options;

	profile_flags_finish(&arguments->report.profile, &invocation->operands);
	TRY(settle_format(&arguments->report, arguments->has_format));
	return report_run(&arguments->report, stdout);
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
		    "  pmcprof report --format callgraph --threshold 2\n"
		    "  pmcprof report --callers --thread 'worker*' --from 10s --to 20s\n"
		    "  pmcprof report device.pmc --sysroot ~/rootfs --by line\n"
		    "  pmcprof report logs/*.pmc --format folded\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_weight_flags, FIELD(report.profile) },
					      PROFILE_FLAG_GROUPS(FIELD(report.profile)),
					      { profile_to_flags, FIELD(report.profile) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct report_arguments),
	.defaults = &(const struct report_arguments){ .report.threshold = -1 },
	.run = run,
	.release = release,
};
