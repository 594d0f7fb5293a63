/* Samples targets and writes a log. */
#pragma once

#include "heap/channel.h"
#include "log/coverage.h"
#include "log/folder.h"
#include "perf/event.h"
#include "target/control.h"
#include "target/target.h"

enum unwind_mode {
	UNWIND_AUTO,
	UNWIND_FP,
	UNWIND_NONE,
};

/* A word for each unwind_mode, and NULL. */
extern const char *const unwind_mode_names[];

/* Where UNWIND_AUTO walks the stacks. */
enum walker_choice {
	WALKER_AUTO,
	WALKER_KERNEL,
	WALKER_COPY,
};

/* A word for each walker_choice, and NULL. */
extern const char *const walker_choice_names[];

/* How a list of events is sampled, and on what. */
struct sampling {
	const struct event_list *events; /* NULL or empty: cycles, or cpu-clock without a PMU */
	struct target *target;
	uint64_t frequency_hz; /* with neither this nor a period, the default frequency */
	uint64_t period;
	enum unwind_mode unwind;
	bool leaves_out_children;	   /* child processes; threads are always followed */
	bool leaves_out_user_under_kernel; /* a sample in the kernel gets no user frames */
	bool records_off_cpu;
	bool records_branches;
	bool records_data; /* without events, of loads */
	bool records_topdown;
	struct heap_channel *heap; /* or NULL; with it, there is no default event */
};

struct record_options {
	const struct sampling *samplings;
	size_t sampling_count;
	const char *sink;
	struct log_rotation rotation;
	const char *description; /* for the header; NULL: that of the first target */
	uint64_t stack_bytes;	 /* copied with each sample; 0: as much as the rings allow */
	uint64_t ring_bytes;	 /* for each CPU; 0: fitted to the rate and to what may be locked */
	uint64_t segment_ns;	 /* 0: the default */
	enum walker_choice walker;
	struct rule_supplier *rule_supplier; /* of unwind rules that this machine lacks; or NULL */
	bool leaves_out_command_lines;
	/* Never switch to CPU-wide events, even if threads are too short-lived for their own. */
	bool stays_per_thread;
	bool starts_paused;

	/* For recorder_run. */
	uint64_t delay_ns;	/* it starts paused, and resumes after this long */
	const char *control;	/* where orders come from, as for control_create; or NULL */
	const int *lifeline_fd; /* if not NULL, the target is stopped when this input ends */

	FILE *messages;
};

static inline bool record_starts_paused(const struct record_options *options)
{
	return options->starts_paused || options->delay_ns;
}

/* An event whose samples stand for too little of it. */
struct record_gap {
	char event[64];
	double coverage;
	enum coverage_gap cause;
};

struct record_summary {
	struct log_totals totals;
	double stack_percent[LOG_STACK_ENDS];
	struct record_gap gaps[LOG_MOST_EVENTS];
	size_t gap_count;
	char missing_names[2048]; /* lines that say why, or "" */
	bool was_never_resumed;
	bool has_only_heap;
	bool has_unsampled_descendants;
	uint64_t unsent_samples;
	/* The lost ones that the kernel gave up though its ring had room. */
	uint64_t withheld_samples;
	uint64_t size_bytes;
};

struct recorder;

/* Opens the events, and then the sink. Nothing is sampled yet. options must outlive it. */
MUST_CHECK struct error *recorder_create(const struct record_options *options,
					 struct recorder **out);
void recorder_destroy(struct recorder *recorder);
DEFINE_AUTO(recorder)

/* Starts sampling, on threads of its own. Call target_start after it. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder);
/* Takes effect a moment later. The order `quit` belongs to the target: see target_stop. */
void recorder_order(struct recorder *recorder, enum order order);
/* Readable once recording has failed: go on to recorder_finish, which says why. */
int recorder_failure_fd(const struct recorder *recorder);
/* Adds a counter's reading to the log, with the time of the call. */
MUST_CHECK struct error *recorder_add_count(struct recorder *recorder,
					    const struct log_count *count);
/* Stops sampling, drains the rings and ends the log. Fills summary on failure too. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder, struct record_summary *summary);

/*
 * recorder_start, target_start, a wait until the target is over, and recorder_finish. Meanwhile it
 * obeys options->control, and takes SIGUSR1 and SIGUSR2 as the order `snapshot`.
 */
MUST_CHECK struct error *recorder_run(struct recorder *recorder,
				      const struct record_options *options, struct target *target,
				      struct record_summary *summary);

void record_summary_print(const struct record_summary *summary, const char *sink, FILE *stream);
/* Only the warnings of low coverage and missing names. */
void record_summary_print_gaps(const struct record_summary *summary, FILE *stream);
