/* One run of a command: sampled into a log, timed and counted, with its output kept aside. */
#pragma once

#include <sys/resource.h>

#include "compare/stopwatch.h"
#include "record/recorder.h"

/* What targets change in this process, as it was before the first. Each command gets it back. */
struct run_inheritance {
	sigset_t mask;
	struct rlimit descriptors;
};

struct run_inheritance run_inheritance_now(void);

struct run_options {
	char **command;
	const char *description;
	const char *log_path;
	const struct run_inheritance *inheritance;
	const struct event_list *instructions; /* to count, or NULL */
	uint64_t frequency_hz;
	bool is_confined; /* see compare/confine.h */
	int cpu;	  /* the only one that it may use, or -1 */
	FILE *messages;
};

struct run_result {
	int status;
	bool was_signalled; /* not the command: we were asked to end */
	/* Without it, context switches were missed, and `clock` has only the elapsed time. */
	bool is_timed;
	struct stopwatch_reading clock;
	uint64_t instructions; /* 0: not counted */
	struct record_summary recording;
};

struct run;

/* Holds the command before its exec. No other run may have started and not yet finished. */
MUST_CHECK struct error *run_create(const struct run_options *options, struct run **out);
/* Ends a command that still runs. */
void run_destroy(struct run *run);
DEFINE_AUTO(run)

/*
 * Starts one run, or two in the order given, and waits until all have ended. If one fails or a
 * signal comes, the other is stopped.
 */
MUST_CHECK struct error *run_all(struct run *const *runs, size_t count);
const struct run_result *run_result(const struct run *run);
/* Copies the end of what the command wrote to stdout and stderr. */
void run_show_output(const struct run *run, FILE *stream);
