/* All open perf_events of a recording, by thread: opens, enables, reads and closes them. */
#pragma once

#include "record/descriptor.h"
#include "record/events.h"
#include "record/rings.h"

/* In place of a tid: events on whole CPUs. */
#define ALL_THREADS (-1)

struct descriptors;

/* events and rings must outlive it. */
MUST_CHECK struct error *descriptors_create(struct sampled_events *events,
					    const struct record_rings *rings,
					    struct descriptors **out);
void descriptors_destroy(struct descriptors *descriptors);

enum open_reason {
	OPEN_AT_START,	 /* everything, disabled; the attrs are fitted to what the kernel grants */
	OPEN_AT_FORK,	 /* the events that are not inherited */
	OPEN_ON_NEW_CPU, /* everything */
	OPEN_CPU_WIDE,	 /* one event, for a per-thread sampling */
};

struct open_request {
	enum open_reason reason;
	const struct sampling *sampling;
	pid_t tid;
	const struct id_list *sampled_cpus;
	const struct id_list *side_band_cpus;
	uint32_t event; /* for OPEN_CPU_WIDE */
};

/* A thread or CPU that has gone is no error. After the start, new events are enabled at once. */
MUST_CHECK struct error *descriptors_open(struct descriptors *descriptors,
					  const struct open_request *request);
size_t descriptors_count(const struct descriptors *descriptors);

/* The closed ones' counts are kept. */
void descriptors_close_at_exit(struct descriptors *descriptors, const struct sampling *sampling,
			       pid_t tid);
/* Closes all of a thread's, which also takes them from the threads that inherited them. */
void descriptors_close_thread(struct descriptors *descriptors, const struct sampling *sampling,
			      pid_t tid);
/* Closes the CPU-wide descriptors of a CPU, or with a cpu of -1, all of them for `event`. */
void descriptors_close_cpu_wide(struct descriptors *descriptors, int cpu, uint32_t event);

/* An event's per-thread descriptors go on counting, but give no more samples. */
void descriptors_mute_threads(struct descriptors *descriptors, uint32_t event);

enum descriptors_state {
	DESCRIPTORS_DISABLED,
	DESCRIPTORS_SIDE_BAND_ONLY,
	DESCRIPTORS_PAUSED, /* side-band records and context switches */
	DESCRIPTORS_SAMPLING,
};

/* Before the command's exec, those with enable_on_exec are left alone. */
void descriptors_set_state(struct descriptors *descriptors, enum descriptors_state state,
			   bool is_before_exec);

/* Where the records with an id come from. */
struct record_origin {
	uint64_t key; /* the id */
	const struct sampling *sampling;
	uint32_t event;	  /* SAMPLER_NO_EVENT for side-band records */
	bool is_cpu_wide; /* see DESCRIPTOR_CPU_WIDE */
};

/* NULL for a descriptor that has been closed. Valid until the next open or close. */
const struct record_origin *descriptors_origin(const struct descriptors *descriptors, uint64_t id);

/* Reads them all. `sums` gets the totals since the start: an entry for each event. */
void descriptors_read(struct descriptors *descriptors, struct descriptor_counts *sums);
