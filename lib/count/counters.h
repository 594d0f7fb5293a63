/*
 * Counts a list of events on a target. The order of calls is: counters_create, counters_start,
 * target_start; counters_serve whenever counters_fd is readable, and counters_read at will;
 * counters_stop, and a last counters_read. Any number of these can run beside a recorder.
 */
#pragma once

#include "log/records.h"
#include "perf/event.h"
#include "target/target.h"

enum count_split {
	COUNT_TOTAL,
	COUNT_PER_THREAD,
	COUNT_PER_CPU,
};

/* Gets a count whose time_ns is 0. It fits recorder_add_count. */
typedef struct error *count_listener(void *context, const struct log_count *count);

struct count_options {
	const struct event_list *events;
	struct target *target;
	enum count_split split;
	bool leaves_out_children; /* child processes, but not threads; not per CPU */
	bool is_read_early;	  /* per thread: counters_read comes while a command still runs */
	bool skips_refused;	  /* an event that is unsupported or forbidden is no error */
	size_t rotation;	  /* count this many events at a time; 0: all at once */
	uint64_t slice_ns;	  /* the length of each turn */
	bool tells_exits;	  /* the listener gets each process's count when it exits */
	bool tells_switches;	  /* and a thread's at each context switch; not for CPUs */
	count_listener *listener; /* called from counters_serve, counters_read and counters_stop */
	void *context;
	FILE *messages;
};

enum count_state {
	COUNT_UNSUPPORTED,
	COUNT_FORBIDDEN,
	COUNT_NOT_COUNTED, /* the target ran, but the event never had a counter */
	COUNT_IDLE,	   /* the target did not run, so the value is truly 0 */
	COUNT_COUNTED,
};

struct count {
	enum count_state state;
	uint64_t value;	 /* scaled up for the time in which it was multiplexed or rotated out */
	double coverage; /* the percentage of the target's running time that was measured */
	bool was_multiplexed; /* by the kernel, as opposed to our rotation */
};

struct count_row {
	struct target_thread thread; /* per thread */
	uint32_t cpu;		     /* per CPU; otherwise LOG_NO_CPU */
	struct count *counts;	     /* one for each event */
};

/* One row in total, or one for each CPU or thread, in ascending order. */
struct count_rows {
	ARRAY_MEMBERS(struct count_row);
};

enum count_span {
	COUNT_SINCE_START,
	COUNT_SINCE_LAST_READ, /* a thread that has exited appears once more, and is forgotten */
};

struct counters;

/* Opens the events. options, and all that it points to, must outlive the counters. */
MUST_CHECK struct error *counters_create(const struct count_options *options,
					 struct counters **out);
void counters_destroy(struct counters *counters);
DEFINE_AUTO(counters)

/* On a command, counting begins at its exec; on other targets, now. */
MUST_CHECK struct error *counters_start(struct counters *counters);
/* Readable when counters_serve has work: threads or CPUs came or went, or a turn has ended. */
int counters_fd(const struct counters *counters);
/* Never blocks. */
MUST_CHECK struct error *counters_serve(struct counters *counters);
/* The rows are valid until the next call on these counters. */
MUST_CHECK struct error *counters_read(struct counters *counters, enum count_span span,
				       const struct count_rows **rows);
/* Freezes the counts, and passes the last ones to the listener. */
MUST_CHECK struct error *counters_stop(struct counters *counters);

/* The event at that index got exclude_kernel for lack of privilege, not by the user's choice. */
bool counters_lack_kernel(const struct counters *counters, size_t event);
/* Whether two of a row's counts were taken over the same time, so that they may be divided. */
bool counters_ran_together(const struct counters *counters, const struct count_row *row,
			   size_t first, size_t second);
