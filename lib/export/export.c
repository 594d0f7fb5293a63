#include "export/export.h"

#include <fnmatch.h>

#include "log/output.h"

const char *const export_format_names[EXPORT_FORMATS + 1] = {
	[EXPORT_PPROF] = "pprof",
	[EXPORT_FIREFOX] = "firefox",
	[EXPORT_FLAMEGRAPH] = "flamegraph",
	[EXPORT_CALLGRIND] = "callgrind",
	[EXPORT_GMON] = "gmon",
	[EXPORT_JSONL] = "jsonl",
	[EXPORT_LLVM] = "llvm",
	[EXPORT_BOLT] = "bolt",
};

static struct error *export_sums(const struct export_options *options, FILE *standard);

static const struct exporter {
	struct error *(*run)(const struct export_options *options, FILE *standard);
	struct error *(*write)(const struct series *series, FILE *stream); /* for export_sums */
	unsigned keys; /* likewise: enum profile_keys */
	bool is_for_terminal;
} formats[EXPORT_FORMATS] = {
	[EXPORT_PPROF] = { export_sums, pprof_write, PROFILE_THREAD },
	[EXPORT_FIREFOX] = { firefox_export },
	[EXPORT_FLAMEGRAPH] = { page_export },
	[EXPORT_CALLGRIND] = { export_sums, callgrind_write, .is_for_terminal = true },
	[EXPORT_GMON] = { export_sums },
	[EXPORT_JSONL] = { jsonl_export, .is_for_terminal = true },
	[EXPORT_LLVM] = { llvm_export, .is_for_terminal = true },
	[EXPORT_BOLT] = { bolt_export, .is_for_terminal = true },
};

struct export_job {
	const struct exporter *format;
	struct series series;
};

static struct error *write_job(const void *context, FILE *stream)
{
	const struct export_job *job = context;

	return job->format->write(&job->series, stream);
}

static struct error *export_sums(const struct export_options *options, FILE *standard)
{
	struct export_job job = { &formats[options->format] };
	struct profile_options input = options->profile;
	AUTO(analysis) *analysis = NULL;

	input.counts_heap_objects = options->format == EXPORT_PPROF;
	TRY(analysis_create(&input, job.format->keys, &analysis));
	series_of_all(&job.series, &analysis->profile, options->profile.weighing);
	if (!job.series.count)
		return export_error_no_event();
	if (options->profile.event) {
		job.series.items[0] = analysis->selection;
		job.series.count = 1;
	}
	if (options->format == EXPORT_GMON)
		return gmon_write(&job.series, options->path, NULL,
				  options->profile.symbols.messages);
	return output_write(options->path, standard, write_job, &job);
}

struct error *export_run(const struct export_options *options, FILE *standard)
{
	const struct exporter *format = &formats[options->format];
	bool is_standard = output_is_standard(options->path);

	if (options->format == EXPORT_GMON && is_standard)
		return error_hint(error_usage("gmon is a file for each event and object"),
				  "name a folder for them with -o");
	if (is_standard && !format->is_for_terminal && isatty(fileno(standard)))
		return error_hint(error_usage("%s is not meant for a terminal",
					      export_format_names[options->format]),
				  "name a file with -o");
	if (options->format != EXPORT_GMON)
		TRY(output_check(options->path));
	TRY(format->run(options, standard));
	if (options->format == EXPORT_FLAMEGRAPH && !is_standard &&
	    fnmatch("@(*.htm?(l)|/dev/*)", options->path, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
		notice(options->profile.symbols.messages,
		       "%s is a web page: a browser needs its name to end in .html", options->path);
	return NULL;
}
