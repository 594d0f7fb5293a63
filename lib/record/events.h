/* The events of a recording, like perf's evlist: what is sampled, on which target, how often. */
#pragma once

#include "inkernel/kernel_walker.h"
#include "record/recorder.h"
#include "sampler/sampler.h"

struct sampled_event {
	const struct event *event;
	const struct sampling *sampling;
	uint32_t leader;       /* the index of its group's leader; its own outside a group */
	uint32_t member_count; /* of a leader: the events right after it, which its samples read */
	bool is_off_cpu;
	bool is_heap; /* the heap library gives its samples; the kernel's event is a dummy */
	const struct event *auxiliary; /* leads its group and is never read; or NULL */
	uint64_t frequency_hz;	       /* as asked for; 0 if it is sampled by period */
	uint64_t period;
	/*
	 * The kernel cannot make new threads inherit it, so it is opened at each PERF_RECORD_FORK.
	 */
	bool is_opened_at_fork;
	ARRAY(struct perf_event_attr) attrs; /* one for each of the event's encodings */
};

/* In the order of the log's header. */
struct sampled_events {
	ARRAY_MEMBERS(struct sampled_event);
	struct event_list default_event;
	struct event_list clock_event;
	struct event_list switch_event;
	struct event_list auxiliary_event;
	struct event_list heap_event;
	struct heap_channel *heap;   /* or NULL */
	struct id_list cpus;	     /* those on which any of them is sampled */
	struct id_list watched_cpus; /* those on which the targets can map code */
	bool kernel_has_ksymbol;
	struct kernel_walker *kernel_walker; /* the recorder's; NULL if all goes by the copy */
};

/* Fills in all but the attrs. Tells options->messages if the default has to be cpu-clock. */
MUST_CHECK struct error *sampled_events_choose(struct sampled_events *events,
					       const struct record_options *options);
void sampled_events_release(struct sampled_events *events);

static inline bool sampled_event_is_leader(const struct sampled_events *events,
					   const struct sampled_event *sampled)
{
	return sampled == &events->items[sampled->leader];
}

/* It, or a member of the group that it leads, needs a counter of a PMU. */
bool sampled_event_needs_counter(const struct sampled_event *sampled);

/* These two describe it as it was opened, so call them after descriptors_create. */
struct log_event sampled_event_for_log(const struct sampled_event *sampled);
struct sampler_event sampled_event_for_sampler(const struct sampled_event *sampled);

/* Its events are opened on threads, not on whole CPUs. */
bool sampling_is_per_thread(const struct sampling *sampling);
/* It is per thread, and takes in the threads that its targets create. */
bool sampling_follows_new_threads(const struct sampling *sampling);
/* The mode that it gets on this architecture. */
enum unwind_mode sampling_unwind_mode(const struct sampling *sampling);

/* kernel.perf_event_max_sample_rate. The kernel lowers it by itself when interrupts take long. */
uint64_t max_sample_rate_hz(void);
