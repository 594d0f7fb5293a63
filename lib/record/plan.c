#include "record/plan.h"

#include "base/clock.h"
#include "base/file.h"
#include "perf/open.h"

enum {
	DEFAULT_FREQUENCY_HZ = 999,  /* not 1000, to stay out of step with a program's own timers */
	ASSUMED_RATE_HZ = 4000,	     /* where a period or a program's waits set the rate */
	PLAIN_SAMPLE_BYTES = 1200,   /* with a full call chain */
	LARGEST_COPY_BYTES = 65528,  /* a record's size has sixteen bits */
	USUAL_COPY_BYTES = 36 << 10, /* holds 99% of a compiler's stacks */
	SMALLEST_COPY_BYTES = 8192,

	/* How long a ring should last without being drained, and how few samples it may hold. */
	WANTED_RING_MS = 50,
	SAFE_RING_MS = 15,
	LEAST_RING_MS = 6,
	LEAST_RING_SAMPLES = 12,
};

const char *const unwind_mode_names[] = {
	[UNWIND_AUTO] = "auto", [UNWIND_FP] = "fp", [UNWIND_NONE] = "none", NULL
};

static const struct perf_place own_thread = { 0, -1, -1, -1 };

void record_plan_release(struct record_plan *plan)
{
	ARRAY_EACH(planned, plan)
		free(planned->attrs.items);
	free(plan->items);
	free(plan->cpus.items);
	event_list_release(&plan->default_event);
	event_list_release(&plan->clock_event);
	event_list_release(&plan->switch_event);
}

bool sampling_follows_threads(const struct sampling *sampling)
{
	enum target_kind kind = target_kind(sampling->target);

	return kind != TARGET_CPUS && kind != TARGET_CGROUP;
}

static struct error *parse_once(struct event_list *list, const char *name)
{
	return list->count ? NULL : event_list_parse(list, name);
}

static bool cannot_be_sampled(const struct event *event)
{
	struct perf_event_attr attr = event->encodings.items[0].attr;
	AUTO_CLOSE int fd = -1;

	attr.disabled = attr.freq = true;
	attr.sample_freq = 1;

	AUTO(error) *error = perf_open(event, &attr, &own_thread, &fd);

	return perf_error_is_unsupported(error);
}

static struct error *choose_default(struct record_plan *plan, const struct sampling *sampling,
				    FILE *messages, const struct event_list **out)
{
	/* Time off the CPU can be added only to time on it. */
	if (!sampling->records_off_cpu) {
		*out = &plan->default_event;
		TRY(parse_once(&plan->default_event, "cycles"));
		if (!cannot_be_sampled(plan->default_event.items))
			return NULL;
		notice(messages,
		       "this machine has no hardware counter for cycles: sampling cpu-clock");
	}
	*out = &plan->clock_event;
	return parse_once(&plan->clock_event, "cpu-clock");
}

static struct error *add_events(struct record_plan *plan, const struct sampling *sampling,
				const struct event_list *events)
{
	size_t first = plan->count;

	ARRAY_EACH(event, events) {
		struct planned_event planned = { event, sampling, first + event->leader };

		planned.is_off_cpu = events == &plan->switch_event;
		TRY(ARRAY_PUSH(plan, planned));
		plan->items[planned.leader].member_count += planned.leader != plan->count - 1;
	}
	return NULL;
}

static struct error *add_cpus(struct id_list *all, const struct id_list *more)
{
	ARRAY_EACH(cpu, more)
		TRY(id_list_add(all, *cpu));
	return NULL;
}

struct error *record_plan_choose_events(struct record_plan *plan,
					const struct record_options *options)
{
	for (size_t i = 0; i < options->sampling_count; i++) {
		const struct sampling *sampling = &options->samplings[i];
		const struct event_list *events = sampling->events;

		if (sampling->frequency_hz && sampling->period)
			return error_usage(
				"-F and -c both set how often to sample: give one of them");
		if (!events || !events->count)
			TRY(choose_default(plan, sampling, options->messages, &events));
		TRY(add_events(plan, sampling, events));
		if (sampling->records_off_cpu) {
			TRY(parse_once(&plan->switch_event, "context-switches"));
			TRY(add_events(plan, sampling, &plan->switch_event));
		}
		TRY(add_cpus(&plan->cpus, target_cpus(sampling->target)));
	}
	if (plan->count > LOG_MOST_EVENTS)
		return error_usage("a recording takes at most %d events", LOG_MOST_EVENTS);
	return NULL;
}

enum unwind_mode sampling_unwind_mode(const struct sampling *sampling)
{
	return sampling->unwind == UNWIND_AUTO && !arch_native() ? UNWIND_FP : sampling->unwind;
}

static void set_rate(const struct planned_event *planned, struct perf_event_attr *attr)
{
	const struct sampling *sampling = planned->sampling;

	if (attr->sample_period)
		return;
	if (planned->is_off_cpu || sampling->period) {
		attr->sample_period = planned->is_off_cpu ? 1 : sampling->period;
	} else if (!sampling->frequency_hz && attr->type == PERF_TYPE_TRACEPOINT) {
		attr->sample_period = 1;
	} else {
		int64_t most_hz =
			file_read_number(INT64_MAX, "/proc/sys/kernel/perf_event_max_sample_rate");

		attr->freq = true;
		attr->sample_freq =
			sampling->frequency_hz ?: (uint64_t)MIN(DEFAULT_FREQUENCY_HZ, most_hz);
	}
}

static uint64_t rate_hz(const struct planned_event *planned)
{
	struct perf_event_attr attr = planned->event->encodings.items[0].attr;

	set_rate(planned, &attr);
	if (attr.freq)
		return MIN(attr.sample_freq, NS_PER_S);
	return planned->event->counts_time ? NS_PER_S / attr.sample_period + 1 : ASSUMED_RATE_HZ;
}

/* Samples a second on one busy CPU: those that copy the stack, or the others. */
static uint64_t total_rate_hz(const struct record_plan *plan, bool copies_stack)
{
	uint64_t total = 0;

	ARRAY_EACH(planned, plan)
		if (planned == &plan->items[planned->leader] &&
		    (sampling_unwind_mode(planned->sampling) == UNWIND_AUTO) == copies_stack)
			total += rate_hz(planned);
	return total;
}

uint64_t record_plan_wanted_ring_bytes(const struct record_plan *plan,
				       const struct record_options *options)
{
	enum {
		LEAST_BYTES = 512 << 10,
		MOST_BYTES = 32 << 20
	};
	uint64_t copy_bytes = options->stack_bytes ?: LARGEST_COPY_BYTES;
	uint64_t copies = total_rate_hz(plan, true) * WANTED_RING_MS / 1000;
	uint64_t others = total_rate_hz(plan, false) * WANTED_RING_MS / 1000;

	if (options->ring_bytes)
		return options->ring_bytes;
	if (total_rate_hz(plan, true))
		copies = MAX(copies, 2 * LEAST_RING_SAMPLES);
	return MIN(MAX(copies * copy_bytes + others * PLAIN_SAMPLE_BYTES, LEAST_BYTES), MOST_BYTES);
}

/* The largest copy with which a ring lasts this long. */
static uint64_t copy_lasting(const struct record_plan *plan, const struct rings *rings,
			     uint64_t ring_ms)
{
	uint64_t samples = total_rate_hz(plan, true) * ring_ms / 1000;

	return rings->sample_ring_bytes / MAX(samples, LEAST_RING_SAMPLES);
}

/*
 * Every sample takes the whole of the copy's size in the ring, however shallow its stack. With
 * small rings the copy gives way first, down to what nearly all stacks need; then the margin in
 * time does; and then the copy again, since a cut stack is better than a lost sample.
 */
static uint32_t fit_copy_bytes(const struct record_plan *plan, const struct record_options *options,
			       const struct rings *rings)
{
	uint64_t tight_bytes = MIN(copy_lasting(plan, rings, LEAST_RING_MS), USUAL_COPY_BYTES);
	uint64_t bytes =
		MAX(MAX(copy_lasting(plan, rings, SAFE_RING_MS), tight_bytes), SMALLEST_COPY_BYTES);

	return MIN(MIN(options->stack_bytes ?: bytes, rings->sample_ring_bytes / 2),
		   LARGEST_COPY_BYTES) &
	       ~UINT32_C(7);
}

static void set_stack_fields(const struct sampling *sampling, uint32_t copy_bytes,
			     struct perf_event_attr *attr)
{
	enum unwind_mode mode = sampling_unwind_mode(sampling);

	if (mode == UNWIND_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = MIN(file_read_number(0, "/proc/sys/kernel/perf_event_max_stack"),
				     LOG_DEEPEST_STACK);
	if (mode == UNWIND_FP)
		return;
	attr->exclude_callchain_user = true;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = arch_native()->perf_mask;
	attr->sample_stack_user = copy_bytes;
}

/* Inheriting a group's readings needs Linux 6.12, and inheriting by threads alone 5.13. */
static bool kernel_can_pass_on(const struct planned_event *leader)
{
	struct perf_event_attr attr = rings_idle_attr();

	if (!leader->member_count && !leader->sampling->leaves_out_children)
		return true;
	attr.inherit = true;
	attr.inherit_thread = leader->sampling->leaves_out_children;
	attr.sample_type |= leader->member_count ? PERF_SAMPLE_READ : 0;

	AUTO_CLOSE int fd = perf_try_open(&attr, &own_thread);

	return fd >= 0;
}

static bool reaches_new_threads(const struct sampling *sampling)
{
	return sampling_follows_threads(sampling) &&
	       target_kind(sampling->target) != TARGET_THREADS;
}

static struct perf_event_attr make_attr(const struct planned_event *planned, bool is_leader,
					struct perf_event_attr attr, uint32_t copy_bytes)
{
	const struct sampling *sampling = planned->sampling;
	struct perf_event_attr common = rings_idle_attr();

	attr.use_clockid = true;
	attr.clockid = common.clockid;
	attr.inherit = reaches_new_threads(sampling) && !planned->is_passed_by_hand;
	attr.inherit_thread = attr.inherit && sampling->leaves_out_children;
	if (!is_leader) {
		attr.sample_period = attr.freq = 0;
		return attr;
	}
	attr.disabled = attr.sample_id_all = true;
	attr.enable_on_exec = target_kind(sampling->target) == TARGET_COMMAND;
	attr.context_switch = planned->is_off_cpu;
	set_rate(planned, &attr);
	/* Asked for its period, a software event with a fixed one samples every occurrence. */
	attr.sample_type =
		common.sample_type | PERF_SAMPLE_IP | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
	if (planned->member_count) {
		attr.sample_type |= PERF_SAMPLE_READ;
		attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
	}
	set_stack_fields(sampling, copy_bytes, &attr);
	return attr;
}

struct error *record_plan_make_attrs(struct record_plan *plan, const struct record_options *options,
				     const struct rings *rings)
{
	uint32_t copy_bytes = fit_copy_bytes(plan, options, rings);

	ARRAY_EACH(planned, plan) {
		const struct planned_event *leader = &plan->items[planned->leader];

		planned->is_passed_by_hand = planned == leader
						     ? reaches_new_threads(planned->sampling) &&
							       !kernel_can_pass_on(leader)
						     : leader->is_passed_by_hand;
		ARRAY_EACH(encoding, &planned->event->encodings) {
			struct perf_event_attr attr =
				make_attr(planned, planned == leader, encoding->attr, copy_bytes);

			attr.read_format |=
				rings->counts_losses && planned == leader ? PERF_FORMAT_LOST : 0;
			TRY(ARRAY_PUSH(&planned->attrs, attr));
		}
	}
	return NULL;
}

struct log_event planned_event_for_log(const struct planned_event *planned)
{
	const char *name = planned->is_off_cpu ? LOG_OFF_CPU_EVENT : planned->event->name;

	return sampler_describe(planned->attrs.items, name,
				planned->is_off_cpu || planned->event->counts_time,
				planned->leader);
}

struct sampler_event planned_event_for_sampler(const struct planned_event *planned)
{
	const struct sampling *sampling = planned->sampling;

	return (struct sampler_event){
		.attr = planned->attrs.items,
		.leader = planned->leader,
		.counts_by_thread = sampling_follows_threads(sampling),
		.may_repeat = target_kind(sampling->target) == TARGET_PROCESSES,
		.leaves_out_user_under_kernel = sampling->leaves_out_user_under_kernel,
		.is_off_cpu = planned->is_off_cpu,
	};
}
