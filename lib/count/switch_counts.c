#include "count/switch_counts.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/table.h"
#include "target/sideband.h"

enum {
	RING_BYTES = 256 << 10
};

static const struct event switch_event = { .name = "context switches", .needs_kernel = true };

struct switch_thread {
	uint32_t tid;
	struct sideband_fds fds;
};

struct switch_counter {
	uint64_t key; /* its id */
	const struct event *event;
};

struct switch_value_key {
	WITHOUT_PADDING(uint64_t id; uint64_t tid;)
};

struct switch_value {
	struct switch_value_key key;
	uint64_t value; /* at the thread's last switch */
};

struct switch_counts {
	const struct evlist *evlist;
	struct perf_event_attr leader;
	struct ring_set rings;
	ARRAY(struct switch_thread) threads;
	TABLE(struct switch_counter) counters;
	TABLE(struct switch_value) values;
	uint64_t lost;
};

struct error *switch_counts_create(const struct evlist *evlist, int poll_fd,
				   struct switch_counts **out)
{
	struct perf_event_attr leader = { .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					  .sample_period = 1,
					  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_READ,
					  .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
					  .disabled = evlist->starts_at_exec,
					  .enable_on_exec = evlist->starts_at_exec };

	ring_apply_format(&leader);
	if (target_kind(evlist->options->target) != TARGET_THREADS)
		evlist_set_inherit(evlist, &leader);
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	**out = (struct switch_counts){ evlist, leader };
	/* Not at each record: waking us is a context switch too, and could make another. */
	return sideband_add_cpu_rings(&(*out)->rings, evlist->options->target,
				      (struct ring_options){ .size_bytes = RING_BYTES }, poll_fd);
}

void switch_counts_destroy(struct switch_counts *counts)
{
	if (counts->lost)
		notice(counts->evlist->options->messages,
		       "%" PRIu64 " context switches were lost; their counts went to later ones",
		       counts->lost);
	ARRAY_EACH(thread, &counts->threads)
		sideband_fds_release(&thread->fds);
	ring_set_release(&counts->rings);
	TABLE_RELEASE(&counts->counters);
	TABLE_RELEASE(&counts->values);
	free(counts->threads.items);
	free(counts);
}

static struct error *open_leader(struct switch_counts *counts, struct sideband_fds *fds,
				 const struct ring *ring, struct perf_place place, int *fd)
{
	AUTO(error) *error = sideband_open(fds, ring, &switch_event, counts->leader, place, fd);

	if (!error || error->code != EINVAL || !counts->leader.inherit)
		return TAKE(error);
	counts->leader.inherit = counts->leader.inherit_thread = false;
	notice(counts->evlist->options->messages,
	       "counts at context switches leave out threads that start later: that needs Linux 6.12");
	return sideband_open(fds, ring, &switch_event, counts->leader, place, fd);
}

static struct error *open_pair(struct switch_counts *counts, struct switch_thread *thread,
			       const struct ring *ring, const struct event *event)
{
	const struct event_encoding *encoding = event_encoding_on(event, ring->cpu);
	struct perf_place place = { (pid_t)thread->tid, -1, -1, -1 };
	struct switch_counter *counter;
	int fd = -1;

	if (encoding)
		TRY(open_leader(counts, &thread->fds, ring, place, &fd));
	if (fd < 0)
		return NULL;

	struct perf_event_attr attr = encoding->attr;

	attr.sample_period = attr.freq = 0;
	attr.sample_type = counts->leader.sample_type;
	attr.inherit = counts->leader.inherit;
	attr.inherit_thread = counts->leader.inherit_thread;
	place.group_fd = fd;
	TRY(sideband_open(&thread->fds, ring, event, attr, place, &fd));
	TRY(TABLE_INTERN(&counts->counters, sideband_id(fd), &counter, NULL));
	counter->event = event;
	return NULL;
}

struct error *switch_counts_add(struct switch_counts *counts, uint32_t tid)
{
	const struct event_list *events = counts->evlist->options->events;

	TRY(ARRAY_PUSH(&counts->threads, (struct switch_thread){ .tid = tid }));

	struct switch_thread *thread = &counts->threads.items[counts->threads.count - 1];

	ARRAY_EACH(ring, &counts->rings)
		for (size_t i = 0; i < events->count; i++)
			if (!counts->evlist->evsels[i].is_refused)
				TRY(open_pair(counts, thread, ring, &events->items[i]));
	return NULL;
}

void switch_counts_remove(struct switch_counts *counts, uint32_t tid)
{
	ARRAY_EACH(thread, &counts->threads)
		if (thread->tid == tid)
			sideband_fds_release(&thread->fds);
}

void switch_counts_stop(const struct switch_counts *counts)
{
	ARRAY_EACH(thread, &counts->threads)
		ARRAY_EACH(fd, &thread->fds)
			ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

static struct error *handle_sample(void *context, const struct ring *ring, uint32_t type,
				   const struct perf_record *record, struct cursor body)
{
	struct switch_counts *counts = context;
	const struct count_options *options = counts->evlist->options;
	struct cursor group = record->sample.counters;
	struct perf_counter leader, member;
	struct switch_value *previous;

	if (type != PERF_RECORD_SAMPLE ||
	    !perf_next_counter(&group, counts->leader.read_format, &leader) ||
	    !perf_next_counter(&group, counts->leader.read_format, &member))
		return NULL;

	const struct switch_counter *counter = TABLE_FIND(&counts->counters, member.id);
	struct switch_value_key key = { member.id, record->tid };

	if (!counter)
		return NULL;
	TRY(TABLE_INTERN(&counts->values, key, &previous, NULL));

	/* A count that has fallen is that of a new thread with a reused tid. */
	uint64_t increase = member.value - (member.value >= previous->value ? previous->value : 0);

	previous->value = member.value;
	if (!counts->evlist->has_started)
		return NULL;
	return options->listener(options->context,
				 &(struct log_count){ counter->event->name, LOG_COUNT_SWITCH,
						      record->pid, ring->cpu, .value = increase });
}

struct error *switch_counts_update(struct switch_counts *counts)
{
	return ring_set_drain(&counts->rings, UINT64_MAX, &counts->leader, handle_sample, counts,
			      &counts->lost);
}
