/* Turns the kernel's records, in order of time, into a log: live, or from a perf.data file. */
#pragma once

#include "log/writer.h"
#include "object/object.h"
#include "sampler/stack_tops.h"

/* For records that belong to no event of the log, or to an unknown one. */
#define SAMPLER_NO_EVENT UINT32_MAX

/* One for each event of the log's header, in the same order. */
struct sampler_event {
	/* Its sample_type says how stacks are had: by unwinding, by call chain, or not at all. */
	const struct perf_event_attr *attr;
	/* As in log_event. A leader's counters go, in order, to itself and the events that name it.
	 */
	uint32_t leader;
	bool counts_by_thread; /* those counters are each thread's own, not each CPU's */
	bool may_repeat;       /* a thread may have it twice: inherited, and attached */
	bool leaves_out_user_under_kernel;
	bool is_off_cpu; /* its samples mark where waits begin, its switch records where they end */
};

/* What a log's header says of an event. */
struct log_event sampler_describe(const struct perf_event_attr *attr, const char *name,
				  bool counts_time, uint32_t leader);

struct sampler_options {
	struct log_writer *log;
	const char *arch;
	const struct sampler_event *events; /* must outlive the sampler */
	size_t event_count;
	uint64_t start_ns;	      /* on the clock of the records */
	struct recorded_files *files; /* NULL: the processes are running on this machine */
};

struct sampler;

MUST_CHECK struct error *sampler_create(const struct sampler_options *options,
					struct sampler **out);
void sampler_destroy(struct sampler *sampler);
DEFINE_AUTO(sampler)

/* A loss counts as samples if it has an event, and as other records if not. */
MUST_CHECK struct error *sampler_add(struct sampler *sampler, const struct perf_record *record,
				     uint32_t event);

/* Writes what waits on time, and frees what is old. Call it between records, and before a flush. */
MUST_CHECK struct error *sampler_tick(struct sampler *sampler, uint64_t time_ns);

/* The rest is for running processes. */

/* The same, with nothing left for later: before the end of a segment or of the log. */
MUST_CHECK struct error *sampler_settle(struct sampler *sampler, uint64_t time_ns);

/* Introduces a thread that was there before the records. */
MUST_CHECK struct error *sampler_add_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
					    const char *name);
/*
 * If that thread is blocked now, its wait counts for `event` from the start. *is_hidden says that
 * we may not look.
 */
MUST_CHECK struct error *sampler_add_wait(struct sampler *sampler, uint32_t tid, uint32_t event,
					  bool *is_hidden);

/* While it is set, samples are counted as dropped instead of written. */
void sampler_set_dropping(struct sampler *sampler, bool is_dropping);
/* Records of mappings may have been lost at this time: read them afresh. */
void sampler_doubt_mappings(struct sampler *sampler, uint64_t time_ns);

/* Another thread may ask these while the sampler works. */
const struct stack_tops *sampler_stack_tops(const struct sampler *sampler);

/* The samples written so far, by how their stacks ended. */
const uint64_t *sampler_stack_ends(const struct sampler *sampler);
