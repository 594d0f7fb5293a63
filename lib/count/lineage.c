#include "count/lineage.h"

#include "base/clock.h"

enum {
	RING_BYTES = 128 << 10
};

struct error *lineage_prepare(struct lineage *lineage, const struct target *target, int poll_fd,
			      bool is_prompt)
{
	return feeds_add_cpus(&lineage->feeds, target_online_cpus(target),
			      &(struct feed_options){ poll_fd, is_prompt, RING_BYTES });
}

void lineage_release(struct lineage *lineage)
{
	feeds_release(&lineage->feeds);
	free(lineage->changes.items);
}

struct error *lineage_follow(struct lineage *lineage, const struct meter *meter,
			     struct perf_place place, struct taps *taps)
{
	struct perf_event_attr attr = meter_dummy_attr();
	int fd;

	attr.disabled = false;
	attr.task = attr.comm = attr.sample_id_all = true;
	attr.sample_type = PERF_SAMPLE_TIME;
	if (place.tid >= 0 && target_kind(meter->options->target) != TARGET_THREADS)
		meter_inherit(meter, &attr);
	ARRAY_EACH(feed, &lineage->feeds)
		TRY(taps_open(taps, feed, &meter_dummy, attr, place, &fd));
	return NULL;
}

static struct error *collect(void *context, const struct feed *feed, uint32_t type,
			     struct cursor *body)
{
	struct lineage *lineage = context;
	struct change change = { .type = type, .thread.pid = cursor_u32(body) };

	if (type == PERF_RECORD_COMM) {
		change.thread.tid = cursor_u32(body);
		snprintf(change.thread.name, sizeof(change.thread.name), "%s", cursor_string(body));
	} else if (type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) {
		cursor_u32(body); /* the parent's process */
		change.thread.tid = cursor_u32(body);
		change.parent_tid = cursor_u32(body);
	} else {
		return NULL;
	}
	cursor_bytes(body, body->left - sizeof(change.time_ns));
	change.time_ns = cursor_u64(body);
	return body->failed ? NULL : ARRAY_PUSH(&lineage->changes, change);
}

struct error *lineage_replay(struct lineage *lineage,
			     struct error *(*apply)(void *context, const struct change *change),
			     void *context)
{
	/* A later change may be here while an earlier one is in a ring that was drained first. */
	uint64_t limit_ns = clock_now_ns();
	size_t kept = 0;

	TRY(feeds_drain(&lineage->feeds, collect, lineage, &lineage->lost));
	TRY(array_sort_by_key(lineage->changes.items, lineage->changes.count,
			      sizeof(struct change)));
	ARRAY_EACH(change, &lineage->changes) {
		/* Where our clock is offset by a time namespace, a change waits for one round only.
		 */
		if (change->time_ns <= limit_ns) {
			TRY(apply(context, change));
		} else {
			change->time_ns = limit_ns;
			lineage->changes.items[kept++] = *change;
		}
	}
	lineage->changes.count = kept;
	return NULL;
}
