#include "record/events.h"

#include <errno.h>

#include "base/file.h"
#include "base/machine.h"
#include "perf/open.h"
#include "perf/topdown_plan.h"
#include "record/load_event.h"
#include "target/cpuset.h"

enum {
	DEFAULT_FREQUENCY_HZ = 999
};

const char *const unwind_mode_names[] = {
	[UNWIND_AUTO] = "auto", [UNWIND_FP] = "fp", [UNWIND_NONE] = "none", NULL
};

const char *const walker_choice_names[] = {
	[WALKER_AUTO] = "auto", [WALKER_KERNEL] = "kernel", [WALKER_COPY] = "copy", NULL
};

void sampled_events_release(struct sampled_events *events)
{
	ARRAY_EACH(sampled, events)
		free(sampled->attrs.items);
	free(events->items);
	free(events->cpus.items);
	free(events->watched_cpus.items);
	event_list_release(&events->default_event);
	event_list_release(&events->clock_event);
	event_list_release(&events->switch_event);
	event_list_release(&events->auxiliary_event);
	event_list_release(&events->heap_event);
}

bool sampling_is_per_thread(const struct sampling *sampling)
{
	enum target_kind kind = target_kind(sampling->target);

	return kind != TARGET_CPUS && kind != TARGET_CGROUP;
}

bool sampling_follows_new_threads(const struct sampling *sampling)
{
	return sampling_is_per_thread(sampling) && target_kind(sampling->target) != TARGET_THREADS;
}

enum unwind_mode sampling_unwind_mode(const struct sampling *sampling)
{
	return sampling->unwind == UNWIND_AUTO && !arch_native() ? UNWIND_FP : sampling->unwind;
}

uint64_t max_sample_rate_hz(void)
{
	return file_read_number(INT64_MAX, "/proc/sys/kernel/perf_event_max_sample_rate");
}

static struct error *parse_once(struct event_list *list, const char *name)
{
	return list->count ? NULL : event_list_parse(list, name);
}

/* Some PMUs, as on RISC-V or in a virtual machine, count but have no overflow interrupt. */
static bool can_be_sampled(const struct event *event)
{
	struct perf_event_attr attr = event->encodings.items[0].attr;
	AUTO_CLOSE int fd = -1;

	attr.disabled = attr.freq = true;
	attr.sample_freq = 1;

	AUTO(error) *error = perf_open(event, &attr, &(struct perf_place){ 0, -1, -1, -1 }, &fd);

	return !perf_error_is_unsupported(error) && !(error && error->code == EINVAL);
}

static struct error *choose_default(struct sampled_events *events, const struct sampling *sampling,
				    FILE *messages, const struct event_list **out)
{
	if (sampling->records_topdown) {
		SCOPED(topdown_plan) plan = { 0 };

		*out = &events->default_event;
		return topdown_plan_make(&plan, TOPDOWN_SAMPLE, &events->default_event, messages);
	}
	if (sampling->records_data || sampling->records_branches) {
		*out = &events->default_event;
		return sampling->records_data
			       ? load_event_choose(&events->default_event, &events->auxiliary_event)
			       : parse_once(&events->default_event, "cycles");
	}
	/* Time off the CPU can be added only to time on it, not to cycles. */
	if (!sampling->records_off_cpu) {
		*out = &events->default_event;
		TRY(parse_once(&events->default_event, "cycles"));
		if (can_be_sampled(events->default_event.items))
			return NULL;
		notice(messages,
		       "this machine has no hardware counter that can sample cycles: sampling cpu-clock");
	}
	*out = &events->clock_event;
	return parse_once(&events->clock_event, "cpu-clock");
}

static uint64_t default_frequency_hz(void)
{
	uint64_t slowdown = machine_is_small() ? SMALL_MACHINE_SLOWDOWN : 1;

	return MIN(DEFAULT_FREQUENCY_HZ / slowdown, max_sample_rate_hz());
}

/* A term in the event's name comes first, then -c or -F, then the default. */
static void choose_rate(struct sampled_event *sampled)
{
	const struct perf_event_attr *named = &sampled->event->encodings.items[0].attr;
	const struct sampling *sampling = sampled->sampling;
	bool has_rate = sampling->period || sampling->frequency_hz;

	if (sampled->is_heap)
		sampled->period = heap_channel_first_interval_bytes(sampling->heap);
	else if (named->sample_period && named->freq)
		sampled->frequency_hz = named->sample_freq;
	else if (named->sample_period)
		sampled->period = named->sample_period;
	else if (sampled->is_off_cpu || (named->type == PERF_TYPE_TRACEPOINT && !has_rate))
		sampled->period = 1;
	else if (sampling->period)
		sampled->period = sampling->period;
	else
		sampled->frequency_hz = sampling->frequency_hz ?: default_frequency_hz();
}

static struct error *add_events(struct sampled_events *events, const struct sampling *sampling,
				const struct event_list *list)
{
	size_t first = events->count;

	ARRAY_EACH(event, list) {
		struct sampled_event sampled = { event, sampling, first + event->leader };

		sampled.is_off_cpu = list == &events->switch_event;
		sampled.is_heap = list == &events->heap_event;
		if (list == &events->default_event && events->auxiliary_event.count)
			sampled.auxiliary = events->auxiliary_event.items;
		if (sampled.leader == events->count)
			choose_rate(&sampled);
		else
			events->items[sampled.leader].member_count++;
		TRY(ARRAY_PUSH(events, sampled));
	}
	return NULL;
}

/* Threads need no descriptor and no ring on the CPUs that their cpusets keep them from. */
static struct error *add_watched_cpus(struct sampled_events *events,
				      const struct sampling *sampling)
{
	const struct id_list *online = target_online_cpus(sampling->target);

	if (target_kind(sampling->target) == TARGET_COMMAND)
		return cpuset_add_reachable(0, online, &events->watched_cpus);
	if (sampling_is_per_thread(sampling)) {
		ARRAY_EACH(id, target_ids(sampling->target))
			TRY(cpuset_add_reachable(*id, online, &events->watched_cpus));
		return NULL;
	}
	ARRAY_EACH(cpu, online)
		TRY(id_list_add(&events->watched_cpus, *cpu));
	return NULL;
}

static bool samples_only_heap(const struct sampling *sampling)
{
	return sampling->heap && (!sampling->events || !sampling->events->count) &&
	       !sampling->frequency_hz && !sampling->period && !sampling->records_off_cpu &&
	       !sampling->records_branches && !sampling->records_data && !sampling->records_topdown;
}

struct error *sampled_events_choose(struct sampled_events *events,
				    const struct record_options *options)
{
	for (size_t i = 0; i < options->sampling_count; i++) {
		const struct sampling *sampling = &options->samplings[i];
		const struct event_list *list = sampling->events;

		if (sampling->frequency_hz && sampling->period)
			return error_usage(
				"-F and -c both set how often to sample: give one of them");
		if (sampling->records_topdown && ((list && list->count) || sampling->records_data))
			return error_usage("--topdown chooses its events: leave out -e and --data");
		if (!samples_only_heap(sampling)) {
			if (!list || !list->count)
				TRY(choose_default(events, sampling, options->messages, &list));
			TRY(add_events(events, sampling, list));
		}
		if (sampling->records_off_cpu) {
			TRY(parse_once(&events->switch_event, "context-switches"));
			TRY(add_events(events, sampling, &events->switch_event));
		}
		if (sampling->heap) {
			events->heap = sampling->heap;
			TRY(parse_once(&events->heap_event, "dummy:u"));
			TRY(add_events(events, sampling, &events->heap_event));
		}
		TRY(add_watched_cpus(events, sampling));
	}
	for (size_t i = 0; i < options->sampling_count; i++)
		ARRAY_EACH(cpu, target_cpus(options->samplings[i].target))
			if (id_list_contains(&events->watched_cpus, *cpu))
				TRY(id_list_add(&events->cpus, *cpu));
	if (events->count > LOG_MOST_EVENTS)
		return error_usage("a recording takes at most %d events", LOG_MOST_EVENTS);
	return NULL;
}

bool sampled_event_needs_counter(const struct sampled_event *sampled)
{
	for (size_t i = 0; i <= sampled->member_count; i++) {
		uint32_t type = sampled[i].event->encodings.items[0].attr.type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			return true;
	}
	return false;
}

static bool lacks_some_cpus(const struct sampled_event *sampled)
{
	for (size_t i = 0; i <= sampled->member_count; i++)
		ARRAY_EACH(cpu, target_cpus(sampled->sampling->target))
			if (!event_encoding_on(sampled[i].event, *cpu))
				return true;
	return false;
}

struct log_event sampled_event_for_log(const struct sampled_event *sampled)
{
	const struct event *event = sampled->event;
	const struct perf_event_attr *attr = sampled->attrs.items;

	if (sampled->is_heap)
		return (struct log_event){ LOG_HEAP_EVENT,   LOG_UNIT_BYTES,
					   sampled->leader,  attr->type,
					   { attr->config }, .period = sampled->period };

	struct log_event described =
		sampler_describe(attr, sampled->is_off_cpu ? LOG_OFF_CPU_EVENT : event->name,
				 sampled->is_off_cpu || event->counts_time, sampled->leader);

	described.frequency_hz = sampled->frequency_hz;
	described.period = sampled->period;
	described.is_kernel_denied = attr->exclude_kernel && !event->has_named_levels;
	described.lacks_some_cpus = lacks_some_cpus(sampled);
	described.needs_counter = sampled_event_needs_counter(sampled);
	return described;
}

struct sampler_event sampled_event_for_sampler(const struct sampled_event *sampled)
{
	const struct sampling *sampling = sampled->sampling;

	return (struct sampler_event){
		.attr = sampled->attrs.items,
		.leader = sampled->leader,
		.counts_by_thread = sampling_is_per_thread(sampling),
		.may_repeat = target_kind(sampling->target) == TARGET_PROCESSES,
		.leaves_out_user_under_kernel = sampling->leaves_out_user_under_kernel,
		.is_off_cpu = sampled->is_off_cpu,
	};
}
