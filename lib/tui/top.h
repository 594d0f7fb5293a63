/* A profile as it grows, or as it is played again: on a terminal, or as plain text. */
#pragma once

#include "profile/filter.h"
#include "profile/flat.h"
#include "profile/unresolved.h"
#include "source/source.h"

enum top_layout {
	TOP_NATIVE,
	TOP_PMCSTAT, /* the layout and keys of FreeBSD's pmcstat -T */
};

/* How TOP_PMCSTAT starts. Keys change all but the threshold. */
struct pmcstat_settings {
	double threshold; /* percent: lighter rows and callers are left out */
	bool skips_links; /* the call tree has a dot for a function under the threshold */
	bool shows_addresses;
	bool shows_offsets;
};

/* The whole run, whatever was shown, reset or played twice. */
struct top_totals {
	const char *source;
	/* Of every event. Only under TOP_PMCSTAT do its stacks have more than their last frame. */
	const struct profile *profile;
	struct log_status status;
	struct unresolved unresolved;
	bool was_left_early; /* the user quit first, so a missing end is no fault of the log */
};

struct top_options {
	/* A pipe that the caller holds is named /dev/fd/N. Top sets is_live and messages. */
	struct source_options source;
	const struct recorder_command
		*recorder;		   /* if set, it is spawned, and its log is the source */
	struct symbolizer_options symbols; /* top sets its messages */
	struct filter filter;
	const char *const *source_maps; /* each OLD=NEW, as for annotate */
	size_t source_map_count;

	enum top_layout layout;
	struct pmcstat_settings pmcstat;
	enum grouping by;
	enum flat_order order;
	const char *event;    /* to show first; NULL: the first that has samples */
	const char *function; /* a PATTERN: start with its callers and callees; or NULL */
	bool shows_recent;    /* TOP_PMCSTAT always starts with deltas */
	uint64_t interval_ns; /* between refreshes; 0: a second */
	uint64_t duration_ns; /* leave after this long; 0: no limit */
	double speed;	      /* INFINITY: no waiting; 0: recorded time for a finished file */
	bool is_batch;	      /* plain text, as it is anyway when `out` is no terminal */
	bool leaves_at_end;   /* on a terminal too, where the last snapshot would stay */

	FILE *out;
	FILE *messages; /* held back while top has the terminal */

	/*
	 * Optional. Called on another thread when the user leaves before the source has ended, to
	 * make its writer finish. Top then reads to the end, so that the totals miss nothing.
	 */
	void (*stop)(void *context);
	/* Optional. Called last, with the terminal restored, unless the source has failed. */
	struct error *(*leave)(void *context, const struct top_totals *totals);
	void *context;
};

/*
 * Call it on the main thread. SIGINT, SIGTERM and SIGHUP make it leave. *status is that of a
 * spawned recorder, otherwise 0.
 */
MUST_CHECK struct error *top_run(const struct top_options *options, int *status);

/* Samples, losses and whole stacks in a line or a few, with warnings of what is missing. */
void top_totals_print(const struct top_totals *totals, FILE *stream);
