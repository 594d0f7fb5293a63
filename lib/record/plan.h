/* What the user asked to sample, as attributes for the kernel. */
#pragma once

#include "record/recorder.h"
#include "record/rings.h"
#include "sampler/sampler.h"

struct planned_event {
	const struct event *event;
	const struct sampling *sampling;
	uint32_t leader;
	uint32_t member_count; /* of a leader: the events right after it, which it reads */
	bool is_off_cpu;
	/* The kernel cannot pass it on to new threads, so it is opened on each as it is born. */
	bool is_passed_by_hand;
	ARRAY(struct perf_event_attr) attrs; /* one for each of the event's encodings */
};

/* The order of the events is that of the log. */
struct record_plan {
	ARRAY_MEMBERS(struct planned_event);
	struct event_list default_event;
	struct event_list clock_event;
	struct event_list switch_event;
	struct id_list cpus; /* that any of them samples */
};

/* Settles the events, and says so if the default has to be cpu-clock. */
MUST_CHECK struct error *record_plan_choose_events(struct record_plan *plan,
						   const struct record_options *options);
void record_plan_release(struct record_plan *plan);

/* For each CPU, to ride out a busy machine's delays. */
uint64_t record_plan_wanted_ring_bytes(const struct record_plan *plan,
				       const struct record_options *options);
/* Fills in the attributes, with stack copies that suit the rings. */
MUST_CHECK struct error *record_plan_make_attrs(struct record_plan *plan,
						const struct record_options *options,
						const struct rings *rings);

/* Once it has been opened. */
struct log_event planned_event_for_log(const struct planned_event *planned);
struct sampler_event planned_event_for_sampler(const struct planned_event *planned);

/* Its events are opened on threads, not on CPUs. */
bool sampling_follows_threads(const struct sampling *sampling);
/* The mode that it gets on this architecture. */
enum unwind_mode sampling_unwind_mode(const struct sampling *sampling);
