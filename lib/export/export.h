/* Profiles in the formats of other tools. A format is one file here and one row in export.c. */
#pragma once

#include "export/series.h"
#include "profile/load.h"

enum export_format {
	EXPORT_PPROF,
	EXPORT_FIREFOX,
	EXPORT_FLAMEGRAPH,
	EXPORT_CALLGRIND,
	EXPORT_GMON,
	EXPORT_JSONL,
	EXPORT_LLVM,
	EXPORT_BOLT,
	EXPORT_FORMATS,
};

/* The names that --to takes. The list ends with NULL. */
extern const char *const export_format_names[EXPORT_FORMATS + 1];

struct export_options {
	struct profile_options profile;
	enum export_format format;
	const char *path;   /* NULL or "-": the `standard` stream; for gmon, a folder */
	uint64_t slice_ns;  /* for jsonl: whole seconds; 0 is the default */
	const char *host;   /* for jsonl: replaces the name in the logs; may be NULL */
	const char *object; /* for llvm and bolt; NULL: the program with the most samples */
};

MUST_CHECK struct error *export_run(const struct export_options *options, FILE *standard);

/* The profile needs the key PROFILE_THREAD. */
MUST_CHECK struct error *pprof_write(const struct series *series, FILE *stream);
MUST_CHECK struct error *callgrind_write(const struct series *series, FILE *stream);

/*
 * Writes FOLDER/EVENT/OBJECT.gmon for each sampled object. `map`, which may be NULL, gets
 * pmcstat's -M map: a line for each object, with the name of its gmon files.
 */
MUST_CHECK struct error *gmon_write(const struct series *series, const char *folder, FILE *map,
				    FILE *messages);

/* These need the time of each sample, so they read the sources themselves. */
MUST_CHECK struct error *firefox_export(const struct export_options *options, FILE *standard);
MUST_CHECK struct error *jsonl_export(const struct export_options *options, FILE *standard);
MUST_CHECK struct error *page_export(const struct export_options *options, FILE *standard);

/* These describe one object, by its branch records if it has any. */
MUST_CHECK struct error *llvm_export(const struct export_options *options, FILE *standard);
MUST_CHECK struct error *bolt_export(const struct export_options *options, FILE *standard);

/* For a log that holds counts only. */
NEW_ERROR static inline struct error *export_error_no_event(void)
{
	return error_hint(error_create("the log has no sampled event, and so no samples"),
			  "`pmcstat -R` prints the counts that it holds");
}
