#include "record/descriptors.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "base/table.h"
#include "perf/permission.h"
#include "record/attrs.h"

struct thread_descriptors_key {
	WITHOUT_PADDING(const struct sampling *sampling; intptr_t tid;)
};

struct thread_descriptors {
	struct thread_descriptors_key key;
	struct descriptor_list list;
};

struct descriptors {
	struct sampled_events *events;
	const struct record_rings *rings;
	TABLE(struct thread_descriptors) threads;
	TABLE(struct record_origin) origins;
	enum descriptors_state state;
	struct descriptor_counts closed_sums[LOG_MOST_EVENTS];
};

/* One call of descriptors_open. */
struct opening {
	struct descriptors *descriptors;
	const struct open_request *request;
	struct descriptor_list *list;
};

struct error *descriptors_create(struct sampled_events *events, const struct record_rings *rings,
				 struct descriptors **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->events = events;
	(*out)->rings = rings;
	return NULL;
}

void descriptors_destroy(struct descriptors *descriptors)
{
	if (!descriptors)
		return;
	ARRAY_EACH(thread, &descriptors->threads) {
		ARRAY_EACH(descriptor, &thread->list)
			close(descriptor->fd);
		free(thread->list.items);
	}
	TABLE_RELEASE(&descriptors->threads);
	TABLE_RELEASE(&descriptors->origins);
	free(descriptors);
}

size_t descriptors_count(const struct descriptors *descriptors)
{
	return descriptors->origins.count;
}

const struct record_origin *descriptors_origin(const struct descriptors *descriptors, uint64_t id)
{
	return TABLE_FIND(&descriptors->origins, id);
}

static void apply_state(const struct descriptors *descriptors, const struct descriptor *descriptor)
{
	enum descriptors_state needed = DESCRIPTORS_SAMPLING;

	if (descriptor->role == DESCRIPTOR_MEMBER)
		return;
	if (descriptor->role == DESCRIPTOR_SIDE_BAND)
		needed = DESCRIPTORS_SIDE_BAND_ONLY;
	else if (descriptors->events->items[descriptor->event].is_off_cpu)
		needed = DESCRIPTORS_PAUSED;
	ioctl(descriptor->fd,
	      descriptors->state >= needed ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void descriptors_set_state(struct descriptors *descriptors, enum descriptors_state state,
			   bool is_before_exec)
{
	descriptors->state = state;
	ARRAY_EACH(thread, &descriptors->threads)
		ARRAY_EACH(descriptor, &thread->list)
			if (!is_before_exec || !descriptor->starts_at_exec)
				apply_state(descriptors, descriptor);
}

/* Sends the descriptor's records to their ring, and notes the id that they will carry. */
static struct error *connect_to_ring(const struct opening *opening, struct descriptor *descriptor)
{
	struct descriptors *descriptors = opening->descriptors;
	struct record_origin *origin;

	if (ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &descriptor->id) != 0)
		return error_system(errno, "cannot identify an event");
	TRY(TABLE_INTERN(&descriptors->origins, descriptor->id, &origin, NULL));
	*origin = (struct record_origin){ descriptor->id, opening->request->sampling,
					  descriptor->event,
					  descriptor->role == DESCRIPTOR_CPU_WIDE };
	return record_rings_output(descriptors->rings, descriptor->fd, descriptor->cpu,
				   descriptor->role == DESCRIPTOR_SIDE_BAND ? RING_TAKES_SIDE_BAND
									    : RING_TAKES_SAMPLES);
}

/* After the start the attrs are shared with the unwinding thread, so a copy is adapted. */
static struct perf_event_attr adapt_late_attr(struct perf_event_attr attr, enum open_reason reason)
{
	attr.enable_on_exec = false;
	if (attr.freq)
		attr.sample_freq = MIN(attr.sample_freq, max_sample_rate_hz());
	if (reason == OPEN_CPU_WIDE)
		attr.inherit = attr.inherit_thread = false;
	return attr;
}

/* `wanted` gives the role, event and adds_time_enabled. */
static struct error *open_one(const struct opening *opening, const struct event *event,
			      struct perf_event_attr *attr, const struct perf_place *place,
			      struct descriptor wanted)
{
	enum open_reason reason = opening->request->reason;
	struct descriptor_list *list = opening->list;
	struct perf_event_attr late_attr;

	if (reason != OPEN_AT_START) {
		late_attr = adapt_late_attr(*attr, reason);
		attr = &late_attr;
	}
	TRY(ARRAY_RESERVE(list, list->count + 1));
	TRY(perf_open(event, attr, place, &wanted.fd));
	wanted.cpu = place->cpu;
	wanted.read_format = attr->read_format;
	wanted.starts_at_exec = attr->enable_on_exec;
	wanted.ends_with_thread = place->tid != ALL_THREADS && !attr->inherit;
	list->items[list->count++] = wanted;
	if (wanted.role == DESCRIPTOR_MEMBER || wanted.role == DESCRIPTOR_REFERENCE)
		return NULL;
	if (wanted.role != DESCRIPTOR_SIDE_BAND)
		kernel_walker_attach(opening->descriptors->events->kernel_walker, wanted.fd, attr,
				     ring_set_find(&opening->descriptors->rings->set, place->cpu,
						   RING_TAKES_SAMPLES));
	return connect_to_ring(opening, &list->items[list->count - 1]);
}

static struct error *open_reference(const struct opening *opening,
				    const struct sampled_event *leader, struct perf_place place)
{
	struct perf_event_attr attr = attr_for_reference(leader);

	return open_one(opening, leader->event, &attr, &place,
			(struct descriptor){ .role = DESCRIPTOR_REFERENCE,
					     .event = leader->leader,
					     .adds_time_enabled = true });
}

/*
 * Two kinds of event cannot tell their own time enabled. One that is opened at a fork misses the
 * thread's start, or all of it. And when a thread exits while an inherited event is not on a
 * counter, the kernel drops that last stretch. A dummy event, which always runs, has neither fault.
 */
static bool has_thread_reference(const struct sampled_event *leader)
{
	if (leader->is_opened_at_fork)
		return !leader->sampling->leaves_out_children;
	return sampling_follows_new_threads(leader->sampling) &&
	       sampled_event_needs_counter(leader);
}

static bool adds_time_enabled(const struct opening *opening, const struct sampled_event *leader)
{
	if (opening->request->reason == OPEN_CPU_WIDE || has_thread_reference(leader))
		return false;
	/* On a new CPU, a thread's time is already known from the event that it inherited. */
	return opening->request->reason != OPEN_ON_NEW_CPU || leader->is_opened_at_fork ||
	       !sampling_is_per_thread(leader->sampling);
}

static struct error *explain_off_cpu(struct error *error)
{
	if (!error || (error->code != EACCES && error->code != EPERM))
		return error;
	error_destroy(error);
	return error_hint(error_create("cannot record time off the CPU: context switches happen in "
				       "the kernel, and kernel.perf_event_paranoid is %d",
				       perf_paranoid_level()),
			  "%s", perf_permission_advice(PERF_ACCESS_KERNEL).text);
}

/* Makes it the leader of the group at `place`, on the kinds of core that need it. */
static struct error *open_auxiliary(const struct opening *opening,
				    const struct sampled_event *sampled, struct perf_place *place)
{
	const struct event_encoding *encoding = event_encoding_on(sampled->auxiliary, place->cpu);
	struct perf_event_attr attr = attr_for_reference(sampled);

	if (!encoding)
		return NULL;
	attr.type = encoding->attr.type;
	attr.config = encoding->attr.config;
	attr.inherit = sampled->attrs.items->inherit;
	attr.inherit_thread = sampled->attrs.items->inherit_thread;
	TRY(open_one(
		opening, sampled->auxiliary, &attr, place,
		(struct descriptor){ .role = DESCRIPTOR_REFERENCE, .event = sampled->leader }));
	place->group_fd = opening->list->items[opening->list->count - 1].fd;
	return NULL;
}

static struct error *open_group(const struct opening *opening, struct sampled_event *leader,
				struct perf_place place)
{
	struct sampled_event *end = leader + 1 + leader->member_count;
	struct descriptor wanted = {
		.role = opening->request->reason == OPEN_CPU_WIDE ? DESCRIPTOR_CPU_WIDE
								  : DESCRIPTOR_LEADER,
		.event = leader->leader,
		.adds_time_enabled = adds_time_enabled(opening, leader),
	};
	AUTO_CLOSE int uninherited = -1;

	/* This kind of core lacks an event. Its time must still count against the coverage. */
	for (struct sampled_event *sampled = leader; sampled < end; sampled++)
		if (!event_encoding_on(sampled->event, place.cpu))
			return sampling_is_per_thread(leader->sampling)
				       ? NULL
				       : open_reference(opening, leader, place);
	if ((leader->member_count || leader->auxiliary) && place.tid != ALL_THREADS &&
	    !(opening->request->reason == OPEN_AT_START && leader->attrs.items->enable_on_exec))
		uninherited = perf_hold_context(place.tid);
	if (leader->auxiliary)
		TRY(open_auxiliary(opening, leader, &place));
	for (struct sampled_event *sampled = leader; sampled < end; sampled++) {
		const struct event *event = sampled->event;
		size_t encoding = event_encoding_on(event, place.cpu) - event->encodings.items;
		struct error *error =
			open_one(opening, event, &sampled->attrs.items[encoding], &place, wanted);

		TRY(sampled->is_off_cpu ? explain_off_cpu(error) : error);
		if (sampled == leader)
			place.group_fd = opening->list->items[opening->list->count - 1].fd;
		wanted = (struct descriptor){ .role = DESCRIPTOR_MEMBER, .event = leader->leader };
	}
	return NULL;
}

/* ESRCH: the thread has exited. ENODEV: the CPU has gone offline. */
static struct error *unless_gone(struct error *error, const struct opening *opening)
{
	bool is_late = opening->request->reason != OPEN_AT_START;

	if (error && error->code != ESRCH && !(is_late && error->code == ENODEV))
		return error;
	error_destroy(error);
	return NULL;
}

static bool is_requested(const struct opening *opening, const struct sampled_event *sampled)
{
	const struct open_request *request = opening->request;

	if (sampled->sampling != request->sampling ||
	    !sampled_event_is_leader(opening->descriptors->events, sampled))
		return false;
	if (request->reason == OPEN_CPU_WIDE)
		return sampled->leader == request->event;
	return request->reason != OPEN_AT_FORK || sampled->is_opened_at_fork;
}

static struct error *open_requested(const struct opening *opening)
{
	const struct open_request *request = opening->request;
	struct sampled_events *events = opening->descriptors->events;
	struct perf_place place = { request->tid, -1, target_cgroup_fd(request->sampling->target),
				    -1 };

	ARRAY_EACH(leader, events) {
		if (!request->sampled_cpus || !is_requested(opening, leader))
			continue;
		ARRAY_EACH(cpu, request->sampled_cpus) {
			place.cpu = (int)*cpu;
			TRY(unless_gone(open_group(opening, leader, place), opening));
		}
		place.cpu = -1;
		if (request->reason == OPEN_AT_START && has_thread_reference(leader))
			TRY(unless_gone(open_reference(opening, leader, place), opening));
	}
	if (!request->side_band_cpus)
		return NULL;

	struct perf_event_attr attr = attr_for_side_band(events, request->sampling);
	struct descriptor wanted = { .role = DESCRIPTOR_SIDE_BAND, .event = SAMPLER_NO_EVENT };

	ARRAY_EACH(cpu, request->side_band_cpus) {
		place = (struct perf_place){ request->tid, (int)*cpu, -1, -1 };
		TRY(unless_gone(open_one(opening, events->items->event, &attr, &place, wanted),
				opening));
	}
	return NULL;
}

struct error *descriptors_open(struct descriptors *descriptors, const struct open_request *request)
{
	struct thread_descriptors_key key = { request->sampling, request->tid };
	struct thread_descriptors *thread;

	TRY(TABLE_INTERN(&descriptors->threads, key, &thread, NULL));

	size_t first = thread->list.count;
	struct error *error =
		open_requested(&(struct opening){ descriptors, request, &thread->list });

	for (size_t i = first; i < thread->list.count && request->reason != OPEN_AT_START; i++)
		apply_state(descriptors, &thread->list.items[i]);
	return error;
}

/* Closes those of a thread's descriptors that end with it, or that have this CPU or this event. */
static void close_some(struct descriptors *descriptors, struct thread_descriptors *thread, int cpu,
		       uint32_t event)
{
	struct descriptor_list *list = &thread->list;
	size_t kept = 0;

	ARRAY_EACH(descriptor, list) {
		bool closes = thread->key.tid != ALL_THREADS ? descriptor->ends_with_thread
			      : cpu >= 0		     ? descriptor->cpu == cpu
							     : descriptor->event == event;

		if (!closes) {
			struct descriptor keeper = *descriptor;

			*descriptor = list->items[kept];
			list->items[kept++] = keeper;
		}
	}

	struct descriptor_list closing = { list->items + kept, list->count - kept };

	ARRAY_EACH(descriptor, &closing)
		descriptor_read(descriptor);
	descriptor_list_sum(&closing, thread->key.tid != ALL_THREADS, descriptors->closed_sums,
			    descriptors->events->count);
	ARRAY_EACH(descriptor, &closing) {
		TABLE_REMOVE(&descriptors->origins, descriptor->id);
		close(descriptor->fd);
	}
	list->count = kept;
}

void descriptors_close_at_exit(struct descriptors *descriptors, const struct sampling *sampling,
			       pid_t tid)
{
	struct thread_descriptors_key key = { sampling, tid };
	struct thread_descriptors *thread = TABLE_FIND(&descriptors->threads, key);

	if (thread && thread->list.count)
		close_some(descriptors, thread, -1, SAMPLER_NO_EVENT);
	if (thread && !thread->list.count) {
		free(thread->list.items);
		TABLE_REMOVE(&descriptors->threads, key);
	}
}

void descriptors_close_thread(struct descriptors *descriptors, const struct sampling *sampling,
			      pid_t tid)
{
	struct thread_descriptors *thread = TABLE_FIND(
		&descriptors->threads, ((struct thread_descriptors_key){ sampling, tid }));

	if (!thread)
		return;
	ARRAY_EACH(descriptor, &thread->list)
		descriptor->ends_with_thread = true;
	descriptors_close_at_exit(descriptors, sampling, tid);
}

void descriptors_close_cpu_wide(struct descriptors *descriptors, int cpu, uint32_t event)
{
	ARRAY_EACH(thread, &descriptors->threads)
		if (thread->key.tid == ALL_THREADS && thread->list.count)
			close_some(descriptors, thread, cpu, event);
}

void descriptors_mute_threads(struct descriptors *descriptors, uint32_t event)
{
	ARRAY_EACH(thread, &descriptors->threads)
		ARRAY_EACH(descriptor, &thread->list)
			if (descriptor->role == DESCRIPTOR_LEADER && descriptor->event == event)
				ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, -1);
}

void descriptors_read(struct descriptors *descriptors, struct descriptor_counts *sums)
{
	size_t event_count = descriptors->events->count;

	memcpy(sums, descriptors->closed_sums, event_count * sizeof(*sums));
	ARRAY_EACH(thread, &descriptors->threads) {
		ARRAY_EACH(descriptor, &thread->list)
			descriptor_read(descriptor);
		descriptor_list_sum(&thread->list, thread->key.tid != ALL_THREADS, sums,
				    event_count);
	}
}
