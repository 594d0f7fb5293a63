/*
 * A thread that is born during the attach inherits all of its parent's events, some or none,
 * and the kernel does not say which. If no thread is born, there is no doubt. Otherwise we start
 * again, and open a marker before and after each thread's events. A new thread that runs shows
 * which markers it has: the second means all the events, the first alone some, and neither none.
 */
#include "count/attach.h"

#include <poll.h>

#include "base/file.h"
#include "base/table.h"
#include "count/feed.h"
#include "count/meter.h"

enum {
	MOST_ROUNDS = 100,
	MOST_WAIT_MS = 500, /* for new threads to run, in each round */
	RING_BYTES = 256 << 10,
	MARKERS_FILL_NO_RING_IN = 8, /* threads opened between drains */
};

/* A thread that has events of its own. */
struct root {
	uint32_t tid;
	struct taps markers;
};

struct marker {
	uint64_t id;
	uint32_t root;
	bool is_second;
};

struct sighting {
	uint32_t tid;
	uint32_t root;
	bool has_second;
};

struct attacher {
	const struct target *target;
	const struct attachment *attachment;
	struct target_threads threads;
	struct table roots;
	struct table markers;
	struct table sightings;
	struct feeds feeds;
	uint64_t lost;
};

static void attacher_release(struct attacher *attacher)
{
	for (size_t i = 0; i < attacher->roots.count; i++)
		taps_release(&((struct root *)table_row(&attacher->roots, i))->markers);
	feeds_release(&attacher->feeds);
	table_release(&attacher->roots);
	table_release(&attacher->markers);
	table_release(&attacher->sightings);
	free(attacher->threads.items);
}

static struct error *open_markers(struct attacher *attacher, struct root *root, bool is_second)
{
	struct perf_event_attr attr = meter_dummy_attr();

	attr.disabled = false;
	attr.inherit = attr.context_switch = attr.sample_id_all = true;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_ID;
	ARRAY_EACH(feed, &attacher->feeds) {
		struct marker marker = { .root = root->tid, .is_second = is_second };
		uint32_t row;
		int fd;

		TRY(taps_open(&root->markers, feed, &meter_dummy, attr,
			      (struct perf_place){ (pid_t)root->tid, -1, -1, -1 }, &fd));
		if (fd < 0)
			continue;
		marker.id = tap_id(fd);
		TRY(table_intern(&attacher->markers, &marker.id, &row, NULL));
		*(struct marker *)table_row(&attacher->markers, row) = marker;
	}
	return NULL;
}

static struct error *note_switch(void *context, const struct feed *feed, uint32_t type,
				 struct cursor *body)
{
	struct attacher *attacher = context;
	uint32_t tid = cursor_u64(body) >> 32;
	uint64_t id = cursor_u64(body);
	const struct marker *marker = table_find(&attacher->markers, &id);
	uint32_t row;

	if (type != PERF_RECORD_SWITCH || !marker)
		return NULL;
	TRY(table_intern(&attacher->sightings, &tid, &row, NULL));

	struct sighting *sighting = table_row(&attacher->sightings, row);

	sighting->root = marker->root;
	sighting->has_second |= marker->is_second;
	return NULL;
}

static struct error *drain(struct attacher *attacher)
{
	return feeds_drain(&attacher->feeds, note_switch, attacher, &attacher->lost);
}

static struct error *open_root(struct attacher *attacher, const struct target_thread *thread)
{
	uint32_t row;

	TRY(table_intern(&attacher->roots, &thread->tid, &row, NULL));
	TRY(open_markers(attacher, table_row(&attacher->roots, row), false));
	TRY(attacher->attachment->open(attacher->attachment->context, thread));
	TRY(open_markers(attacher, table_row(&attacher->roots, row), true));
	return row % MARKERS_FILL_NO_RING_IN ? NULL : drain(attacher);
}

/* Its descendants are left with nothing, and so count as never seen. */
static struct error *close_root(struct attacher *attacher, uint32_t tid)
{
	struct root *root = table_find(&attacher->roots, &tid);

	if (root) {
		TRY(attacher->attachment->close(attacher->attachment->context, tid));
		/* A late record of these must not vouch for a thread that has lost its events. */
		ARRAY_EACH(fd, &root->markers)
			table_remove(&attacher->markers, &(uint64_t){ tap_id(*fd) });
		taps_release(&root->markers);
		table_remove(&attacher->roots, &tid);
	}
	TRY(drain(attacher));
	for (size_t i = attacher->sightings.count; i-- > 0;) {
		struct sighting sighting = *(struct sighting *)table_row(&attacher->sightings, i);

		if (sighting.root == tid)
			table_remove(&attacher->sightings, &sighting.tid);
	}
	return NULL;
}

static bool is_covered(const struct attacher *attacher, uint32_t tid)
{
	const struct sighting *sighting = table_find(&attacher->sightings, &tid);

	return table_find(&attacher->roots, &tid) || (sighting && sighting->has_second);
}

/* Lists the threads that are not known to be covered, once each has had its chance to show it. */
static struct error *list_doubtful(struct attacher *attacher)
{
	struct target_threads *threads = &attacher->threads;
	size_t kept = 0;
	int waited_ms = 0;

	TRY(target_list_thread_ids(attacher->target, threads));
	ARRAY_EACH(thread, threads) {
		while (attacher->feeds.count && !is_covered(attacher, thread->tid) &&
		       waited_ms < MOST_WAIT_MS &&
		       file_read_number(1, "/proc/%u/task/%u/schedstat", thread->pid,
					thread->tid) == 0) {
			poll(NULL, 0, 1);
			waited_ms++;
			TRY(drain(attacher));
		}
	}
	TRY(drain(attacher));
	ARRAY_EACH(thread, threads)
		if (!is_covered(attacher, thread->tid))
			threads->items[kept++] = *thread;
	threads->count = kept;
	return NULL;
}

static struct error *settle_round(struct attacher *attacher)
{
	bool has_closed = false;

	ARRAY_EACH(thread, &attacher->threads) {
		const struct sighting *sighting = table_find(&attacher->sightings, &thread->tid);

		if (sighting) {
			TRY(close_root(attacher, sighting->root));
			has_closed = true;
		}
	}
	if (has_closed)
		TRY(list_doubtful(attacher));
	ARRAY_EACH(thread, &attacher->threads)
		if (!table_find(&attacher->sightings, &thread->tid))
			TRY(open_root(attacher, thread));
	return list_doubtful(attacher);
}

struct error *attach_threads(const struct target *target, const struct attachment *attachment)
{
	SCOPED(attacher)
	attacher = { .target = target,
		     .attachment = attachment,
		     .roots = TABLE_OF(uint32_t, struct root),
		     .markers = TABLE_OF(uint64_t, struct marker),
		     .sightings = TABLE_OF(uint32_t, struct sighting) };

	TRY(list_doubtful(&attacher));
	TRY(settle_round(&attacher));
	if (!attacher.threads.count)
		return NULL;
	while (attacher.roots.count)
		TRY(close_root(&attacher,
			       *(uint32_t *)table_row(&attacher.roots, attacher.roots.count - 1)));
	TRY(feeds_add_cpus(&attacher.feeds, target_online_cpus(target),
			   &(struct feed_options){ .poll_fd = -1, .size_bytes = RING_BYTES }));
	TRY(list_doubtful(&attacher));
	for (int round = 0; round < MOST_ROUNDS && attacher.threads.count; round++)
		TRY(settle_round(&attacher));
	if (attacher.threads.count || attacher.lost)
		notice(attachment->messages,
		       "threads came too fast during the attach: a few may be missed or counted twice");
	return NULL;
}
