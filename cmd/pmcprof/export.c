#include "export/export.h"
#include "base/clock.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct export_options, name)
#define FORMAT_LIST "pprof, firefox, flamegraph, callgrind, gmon, jsonl, llvm or bolt"

static struct error *flag_format(void *field, const char *text)
{
	return parse_choice(text, export_format_names, field);
}

static struct error *flag_slice(void *field, const char *text)
{
	TRY(flag_duration(field, text));
	return *(uint64_t *)field % NS_PER_S ? error_usage("a slice is a whole number of seconds")
					     : NULL;
}

static const struct flag flags[] = {
	{ 0, "to", "FORMAT", flag_format, FIELD(format), FORMAT_LIST },
	{ 'o', "output", "PATH", flag_text, FIELD(path),
	  "the file to write (stdout); for gmon, a folder" },
	{ 0, "slice", "TIME", flag_slice, FIELD(slice_ns),
	  "jsonl: the time that a row sums (10s)" },
	{ 0, "host", "NAME", flag_text, FIELD(host),
	  "jsonl: the host's name, in place of the log's" },
	{ 0, "object", "NAME", flag_text, FIELD(object),
	  "llvm, bolt: the program or library (the most sampled)" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct export_options *options = invocation->options;

	if (options->format == EXPORT_FORMATS)
		return error_hint(error_usage("no format is named"), "add --to with " FORMAT_LIST);
	if (options->format != EXPORT_JSONL && (options->slice_ns || options->host))
		return error_usage("--slice and --host go with --to jsonl only");
	if (options->format == EXPORT_JSONL && options->profile.weighing == WEIGH_SAMPLES)
		return error_usage("jsonl takes no --weight: each row has both samples and weight");
	if (options->object && options->format != EXPORT_LLVM && options->format != EXPORT_BOLT)
		return error_hint(error_usage("--object goes with --to llvm and --to bolt only"),
				  "--focus @NAME keeps the stacks that pass through an object");
	profile_flags_finish(&options->profile, &invocation->operands);
	return export_run(options, stdout);
}

static void release(void *options)
{
	filter_release(&((struct export_options *)options)->profile.filter);
}

const struct command export_command = {
	.name = "export",
	.summary = "convert a profile for other tools, or draw a flame graph",
	.usage = "[SOURCE...] --to FORMAT [-o PATH] [FLAGS]",
	.details =
		"formats:\n"
		"  pprof       for `go tool pprof` and the services that read its files\n"
		"  firefox     for the Firefox Profiler, with threads and time\n"
		"  flamegraph  one HTML page with a timeline and tables, as `pmcprof view` opens\n"
		"  callgrind   for KCachegrind and callgrind_annotate\n"
		"  gmon        for GNU gprof, as PATH/EVENT/OBJECT.gmon\n"
		"  jsonl       a row for each host, event, slice of time and stack\n"
		"  llvm        for clang -fprofile-sample-use, and rustc\n"
		"  bolt        for llvm-bolt -data\n",
	.examples =
		"  pmcprof export --to flamegraph -o profile.html\n"
		"  pmcprof export --to pprof -o profile.pb.gz && go tool pprof -top profile.pb.gz\n"
		"  pmcprof export perf.data --to firefox -o profile.json\n"
		"  pmcprof export --to llvm --object server -o server.prof\n"
		"  pmcprof export logs/*.pmc --to jsonl --slice 1m -o rows.jsonl\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_weight_flags, FIELD(profile) },
					      PROFILE_FLAG_GROUPS(FIELD(profile)),
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct export_options),
	.defaults = &(const struct export_options){ .format = EXPORT_FORMATS },
	.run = run,
	.release = release,
};
