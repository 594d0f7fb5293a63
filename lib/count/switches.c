#include "count/switches.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/table.h"
#include "count/feed.h"

enum {
	RING_BYTES = 256 << 10
};

static const struct event switch_event = { .name = "context switches", .needs_kernel = true };

struct followed {
	pid_t tid;
	struct taps taps;
};

struct counter {
	uint64_t id;
	const struct event *event;
	bool is_per_thread;
};

struct previous_key {
	uint64_t id;
	uint64_t tid;
};

struct previous {
	struct previous_key key;
	uint64_t value;
};

struct switches {
	const struct meter *meter;
	struct feeds feeds;
	ARRAY(struct followed) followed;
	struct table counters;
	struct table previous;
	bool cannot_inherit;
	uint64_t lost;
};

struct error *switches_create(const struct meter *meter, const struct id_list *cpus, int poll_fd,
			      struct switches **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	**out = (struct switches){ .meter = meter,
				   .counters = TABLE_OF(uint64_t, struct counter),
				   .previous = TABLE_OF(struct previous_key, struct previous) };
	/* Waking at each record would itself be a switch, and so another record. */
	return feeds_add_cpus(&(*out)->feeds, cpus,
			      &(struct feed_options){ poll_fd, false, RING_BYTES });
}

void switches_destroy(struct switches *switches)
{
	if (switches->lost)
		notice(switches->meter->options->messages,
		       "%" PRIu64 " context switches were lost; their counts went to later ones",
		       switches->lost);
	ARRAY_EACH(followed, &switches->followed)
		taps_release(&followed->taps);
	feeds_release(&switches->feeds);
	table_release(&switches->counters);
	table_release(&switches->previous);
	free(switches->followed.items);
	free(switches);
}

static struct error *open_leader(struct switches *switches, struct taps *taps,
				 const struct feed *feed, struct perf_place place,
				 struct perf_event_attr *attr, int *fd)
{
	const struct meter *meter = switches->meter;

	*attr = (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					  .sample_period = 1,
					  .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_READ,
					  .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
					  .disabled = true,
					  .enable_on_exec = meter->starts_at_exec };
	if (place.tid < 0 || switches->cannot_inherit ||
	    target_kind(meter->options->target) == TARGET_THREADS)
		return taps_open(taps, feed, &switch_event, *attr, place, fd);
	meter_inherit(meter, attr);

	AUTO(error) *error = taps_open(taps, feed, &switch_event, *attr, place, fd);

	if (!error || error->code != EINVAL)
		return TAKE(error);
	switches->cannot_inherit = true;
	notice(meter->options->messages,
	       "counts at context switches leave out threads that start later: that needs Linux 6.12");
	return open_leader(switches, taps, feed, place, attr, fd);
}

static struct error *open_pair(struct switches *switches, struct taps *taps,
			       const struct feed *feed, const struct event *event,
			       struct perf_place place)
{
	const struct event_encoding *encoding = event_encoding_on(event, feed->cpu);
	struct perf_event_attr leader;
	uint32_t row;
	int fd = -1;

	if (encoding)
		TRY(open_leader(switches, taps, feed, place, &leader, &fd));
	if (fd < 0)
		return NULL;

	struct perf_event_attr attr = encoding->attr;

	attr.sample_period = attr.freq = 0;
	attr.sample_type = leader.sample_type;
	attr.inherit = leader.inherit;
	attr.inherit_thread = leader.inherit_thread;
	place.group_fd = fd;
	TRY(taps_open(taps, feed, event, attr, place, &fd));

	struct counter counter = { tap_id(fd), event, place.tid >= 0 };

	TRY(table_intern(&switches->counters, &counter.id, &row, NULL));
	*(struct counter *)table_row(&switches->counters, row) = counter;
	return NULL;
}

struct error *switches_add(struct switches *switches, struct perf_place place)
{
	const struct event_list *events = switches->meter->options->events;

	TRY(ARRAY_PUSH(&switches->followed, (struct followed){ .tid = place.tid }));

	struct taps *taps = &switches->followed.items[switches->followed.count - 1].taps;

	ARRAY_EACH(feed, &switches->feeds)
		for (size_t i = 0; i < events->count; i++)
			if (!switches->meter->columns[i].is_refused)
				TRY(open_pair(switches, taps, feed, &events->items[i], place));
	return NULL;
}

void switches_remove(struct switches *switches, uint32_t tid)
{
	ARRAY_EACH(followed, &switches->followed)
		if (followed->tid == (pid_t)tid)
			taps_release(&followed->taps);
}

void switches_set_counting(const struct switches *switches, bool is_counting)
{
	if (is_counting && switches->meter->starts_at_exec)
		return;
	ARRAY_EACH(followed, &switches->followed)
		ARRAY_EACH(fd, &followed->taps)
			ioctl(*fd, is_counting ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static struct error *tell_switch(void *context, const struct feed *feed, uint32_t type,
				 struct cursor *body)
{
	struct switches *switches = context;
	const struct count_options *options = switches->meter->options;
	uint32_t pid = cursor_u32(body);
	uint32_t tid = cursor_u32(body);
	uint32_t row;

	cursor_bytes(body,
		     3 * sizeof(uint64_t)); /* the group's size, and the leader's value and id */

	uint64_t value = cursor_u64(body);
	uint64_t id = cursor_u64(body);
	const struct counter *counter = table_find(&switches->counters, &id);

	if (type != PERF_RECORD_SAMPLE || body->failed || !counter)
		return NULL;
	TRY(table_intern(&switches->previous,
			 &(struct previous_key){ id, counter->is_per_thread ? tid : 0 }, &row,
			 NULL));

	struct previous *previous = table_row(&switches->previous, row);
	/* A count that has fallen is that of a new thread with an old number. */
	struct log_count count = { counter->event->name, LOG_COUNT_SWITCH, pid, feed->cpu,
				   .value = value >= previous->value ? value - previous->value
								     : value };

	previous->value = value;
	return options->listener(options->context, &count);
}

struct error *switches_update(struct switches *switches)
{
	return feeds_drain(&switches->feeds, tell_switch, switches, &switches->lost);
}
