/*
 * A thread that is cloned during the attach inherits all of its parent's events, some or none, and
 * the kernel does not say which. It also inherits before it appears in /proc. So the attach is
 * complete only if, in a listing that began after each root was seen outside clone(), every thread
 * is a root or is known to have all of one root's events. A root is a thread that we opened them
 * on.
 *
 * Usually no thread is born, and the second listing proves it. Otherwise we start again, and open a
 * marker before and after each root's events: a dummy event with attr.context_switch. As soon as a
 * new thread runs, its PERF_RECORD_SWITCH records show which markers it has. The last marker means
 * all of the events, the first alone some, and neither none.
 */
#include "target/attach.h"

#include <errno.h>

#include "base/clock.h"
#include "base/table.h"
#include "target/sideband.h"
#include "target/threads.h"

enum {
	RING_BYTES = 1 << 20,
	ROOTS_BETWEEN_DRAINS = 8,
	FEWEST_ROUNDS = 8,
	MOST_ROUNDS_MS = 3000,
	/* The wait for roots to leave clone(): since the last one did, and in all. */
	MOST_IDLE_WAIT_MS = 500,
	MOST_WAIT_MS = 2000,
	POLL_INTERVAL_US = 200,
	LONGEST_CLONE_US = 1000, /* of CPU time; it takes about 50 */
};

struct attach_root {
	uint32_t key; /* the tid */
	uint32_t pid;
	uint64_t serial;      /* tells it from an earlier root of the same tid */
	unsigned clear_round; /* in which it was seen outside clone(); 0: not yet */
	bool is_stalled;      /* we gave up waiting for that */
	unsigned run_time_reads;
	int64_t run_ns;
	bool has_descendants;
	bool has_exited;
	struct sideband_fds markers;
};

struct root_ref {
	uint32_t tid;
	uint64_t serial; /* 0: no root */
};

struct attach_marker {
	uint64_t key; /* its id */
	struct root_ref root;
	bool is_last;
};

struct inheritance_key {
	WITHOUT_PADDING(uint64_t tid; uint64_t serial;)
};

/* A thread has been seen with a root's markers. */
struct inheritance {
	struct inheritance_key key;
	struct root_ref root;
	bool is_complete;
	unsigned round; /* in which it was last seen */
};

struct listed_thread {
	uint32_t key; /* the tid */
	bool has_marker;
	struct root_ref inherits_from;
};

struct attacher {
	const struct attach_options *options;
	struct ring_set rings; /* none: no markers are used */
	uint64_t lost_records;
	uint64_t last_serial;
	unsigned round;
	struct target_threads listing;
	TABLE(struct listed_thread) listed;
	TABLE(struct attach_root) roots;
	TABLE(struct attach_marker) markers;
	TABLE(struct inheritance) inheritances;
	size_t unreached; /* listed threads that are not known to have the events */
};

static void attacher_release(struct attacher *attacher)
{
	ARRAY_EACH(root, &attacher->roots)
		sideband_fds_release(&root->markers);
	ring_set_release(&attacher->rings);
	TABLE_RELEASE(&attacher->listed);
	TABLE_RELEASE(&attacher->roots);
	TABLE_RELEASE(&attacher->markers);
	TABLE_RELEASE(&attacher->inheritances);
	free(attacher->listing.items);
}

/* NULL if it has been closed. */
static struct attach_root *find_root(const struct attacher *attacher, struct root_ref ref)
{
	struct attach_root *root = TABLE_FIND(&attacher->roots, ref.tid);

	return root && root->serial == ref.serial ? root : NULL;
}

static struct error *note_switch(void *context, const struct ring *ring, uint32_t type,
				 const struct perf_record *record, struct cursor body)
{
	struct attacher *attacher = context;
	const struct attach_marker *marker = TABLE_FIND(&attacher->markers, record->id);
	struct inheritance *inheritance;

	if (type != PERF_RECORD_SWITCH || !marker || marker->root.tid == record->tid)
		return NULL;

	struct inheritance_key key = { record->tid, marker->root.serial };

	TRY(TABLE_INTERN(&attacher->inheritances, key, &inheritance, NULL));
	inheritance->root = marker->root;
	inheritance->is_complete |= marker->is_last;
	inheritance->round = attacher->round;
	return NULL;
}

static struct error *drain(struct attacher *attacher)
{
	return sideband_drain(&attacher->rings, note_switch, attacher, &attacher->lost_records);
}

static struct error *open_markers(struct attacher *attacher, struct attach_root *root, bool is_last)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.disabled = false;
	attr.inherit = attr.context_switch = true;
	ARRAY_EACH(ring, &attacher->rings) {
		struct attach_marker *marker;
		int fd;

		TRY(sideband_open(&root->markers, ring, &perf_dummy_event, attr,
				  (struct perf_place){ (pid_t)root->key, -1, -1, -1 }, &fd));
		if (fd < 0)
			break;
		TRY(TABLE_INTERN(&attacher->markers, sideband_id(fd), &marker, NULL));
		marker->root = (struct root_ref){ root->key, root->serial };
		marker->is_last = is_last;
	}
	return NULL;
}

static struct error *open_root(struct attacher *attacher, const struct target_thread *thread)
{
	struct attach_root *root;

	TRY(TABLE_INTERN(&attacher->roots, thread->tid, &root, NULL));
	root->pid = thread->pid;
	root->serial = ++attacher->last_serial;
	TRY(open_markers(attacher, root, false));
	if (root->markers.count < attacher->rings.count)
		return NULL; /* it is exiting */
	TRY(attacher->options->open(attacher->options->context, thread));
	TRY(open_markers(attacher, root, true));
	return root->serial % ROOTS_BETWEEN_DRAINS ? NULL : drain(attacher);
}

static struct error *close_root(struct attacher *attacher, struct attach_root *root)
{
	uint32_t tid = root->key;

	ARRAY_EACH(fd, &root->markers)
		TABLE_REMOVE(&attacher->markers, sideband_id(*fd));
	sideband_fds_release(&root->markers);
	TABLE_REMOVE(&attacher->roots, tid);
	return attacher->options->close(attacher->options->context, tid);
}

static struct error *close_all_roots(struct attacher *attacher)
{
	while (attacher->roots.count)
		TRY(close_root(attacher, &attacher->roots.items[attacher->roots.count - 1]));
	TRY(drain(attacher));
	TABLE_CLEAR(&attacher->inheritances);
	attacher->lost_records = 0;
	return NULL;
}

/*
 * A clone() that began before the events were open is over once the thread has slept, exited or run
 * for long enough. The first run time that we read may be a tick old, so we count from the next.
 */
static struct error *check_root(struct attacher *attacher, struct attach_root *root)
{
	struct thread_status status;

	TRY(threads_read_status(root->pid, root->key, &status));
	if (status.state != 'R' && status.state != 'D') {
		root->clear_round = attacher->round;
		return NULL;
	}

	int64_t run_ns = threads_run_time_ns(root->pid, root->key);

	if (root->run_time_reads < 2 && (!root->run_time_reads || run_ns != root->run_ns)) {
		root->run_time_reads++;
		root->run_ns = run_ns;
	} else if (run_ns - root->run_ns >= (int64_t)(LONGEST_CLONE_US * NS_PER_US)) {
		root->clear_round = attacher->round;
	}
	return NULL;
}

static struct error *wait_for_roots(struct attacher *attacher)
{
	const struct timespec interval = timespec_of(POLL_INTERVAL_US * NS_PER_US);
	uint64_t start_ns = clock_now_ns();
	uint64_t progress_ns = start_ns;

	for (size_t waiting_before = SIZE_MAX;; nanosleep(&interval, NULL)) {
		size_t waiting = 0;

		ARRAY_EACH(root, &attacher->roots) {
			if (!root->clear_round)
				TRY(check_root(attacher, root));
			waiting += !root->clear_round && !root->is_stalled;
		}
		TRY(drain(attacher));

		uint64_t now_ns = clock_now_ns();

		progress_ns = waiting < waiting_before ? now_ns : progress_ns;
		waiting_before = waiting;
		if (!waiting || now_ns - progress_ns > MOST_IDLE_WAIT_MS * NS_PER_MS ||
		    now_ns - start_ns > MOST_WAIT_MS * NS_PER_MS)
			break;
	}
	ARRAY_EACH(root, &attacher->roots)
		root->is_stalled = !root->clear_round;
	return NULL;
}

static struct error *list_threads(struct attacher *attacher)
{
	struct listed_thread *listed;

	attacher->round++;
	TRY(target_list_thread_ids(attacher->options->target, &attacher->listing));
	TRY(drain(attacher));
	TABLE_CLEAR(&attacher->listed);
	ARRAY_EACH(thread, &attacher->listing)
		TRY(TABLE_INTERN(&attacher->listed, thread->tid, &listed, NULL));
	for (size_t i = attacher->roots.count; i-- > 0;) {
		struct attach_root *root = &attacher->roots.items[i];

		if (!TABLE_FIND(&attacher->listed, root->key))
			root->has_exited = true;
		else if (root->has_exited)
			TRY(close_root(attacher, root)); /* its tid has been reused */
	}
	ARRAY_EACH(inheritance, &attacher->inheritances) {
		listed = TABLE_FIND(&attacher->listed, inheritance->key.tid);
		if (listed && find_root(attacher, inheritance->root))
			listed->has_marker = true;
	}
	return NULL;
}

/*
 * The youngest first, as it is the likeliest to be gone soon. One that has not run yet may have
 * markers after all; resolve_inheritance then closes it again.
 */
static struct error *open_unmarked(struct attacher *attacher)
{
	for (size_t i = attacher->listing.count; i-- > 0;) {
		const struct target_thread *thread = &attacher->listing.items[i];
		const struct listed_thread *listed = TABLE_FIND(&attacher->listed, thread->tid);

		if (listed && !listed->has_marker && !TABLE_FIND(&attacher->roots, thread->tid))
			TRY(open_root(attacher, thread));
	}
	return NULL;
}

/* Closes a root of whose events a thread has only some, or the later of two that it has all of. */
static struct error *resolve_inheritance(struct attacher *attacher,
					 const struct inheritance *inheritance)
{
	struct attach_root *root = find_root(attacher, inheritance->root);
	struct listed_thread *listed = TABLE_FIND(&attacher->listed, inheritance->key.tid);
	struct attach_root *other = TABLE_FIND(&attacher->roots, inheritance->key.tid);

	if (root)
		root->has_descendants = true;
	if (!root || (!listed && !other))
		return NULL;
	if (!inheritance->is_complete)
		return close_root(attacher, root);
	if (!other)
		other = find_root(attacher, listed->inherits_from);
	if (other && other->serial < root->serial)
		return close_root(attacher, root);
	if (listed)
		listed->inherits_from = inheritance->root;
	return other ? close_root(attacher, other) : NULL;
}

static size_t count_unreached(const struct attacher *attacher)
{
	size_t unreached = 0;

	ARRAY_EACH(listed, &attacher->listed) {
		const struct attach_root *root = TABLE_FIND(&attacher->roots, listed->key);

		unreached += root ? root->clear_round == attacher->round
				  : !find_root(attacher, listed->inherits_from);
	}
	return unreached;
}

/* Frees the descriptors of attempts that came too late, and forgets threads before their tids
 * return. */
static struct error *forget_exited(struct attacher *attacher)
{
	for (size_t i = attacher->roots.count; i-- > 0;)
		if (attacher->roots.items[i].has_exited &&
		    !attacher->roots.items[i].has_descendants)
			TRY(close_root(attacher, &attacher->roots.items[i]));
	for (size_t i = attacher->inheritances.count; i-- > 0;) {
		const struct inheritance *inheritance = &attacher->inheritances.items[i];

		if (inheritance->round < attacher->round &&
		    !TABLE_FIND(&attacher->listed, inheritance->key.tid))
			TABLE_REMOVE(&attacher->inheritances, inheritance->key);
	}
	return NULL;
}

static struct error *run_round(struct attacher *attacher, bool opens_roots)
{
	uint64_t serial_before = attacher->last_serial;

	TRY(list_threads(attacher));
	if (opens_roots)
		TRY(open_unmarked(attacher));
	TRY(wait_for_roots(attacher));
	/* A lost record could hide that a thread has the events twice. */
	if (attacher->lost_records)
		TRY(close_all_roots(attacher));
	ARRAY_EACH(inheritance, &attacher->inheritances)
		TRY(resolve_inheritance(attacher, inheritance));
	attacher->unreached = count_unreached(attacher);
	/* A root that stalled at once may have had a child before its events were open. */
	ARRAY_EACH(root, &attacher->roots)
		attacher->unreached += root->is_stalled && root->serial > serial_before;
	return NULL;
}

static struct error *attach_without_markers(struct attacher *attacher)
{
	TRY(run_round(attacher, true));
	return run_round(attacher, false);
}

static struct error *attach_with_markers(struct attacher *attacher)
{
	uint64_t deadline_ns = clock_now_ns() + MOST_ROUNDS_MS * NS_PER_MS;

	TRY(close_all_roots(attacher));
	TRY(sideband_add_cpu_rings(&attacher->rings, attacher->options->target,
				   (struct ring_options){ .size_bytes = RING_BYTES }, -1));
	for (int i = 0; i < FEWEST_ROUNDS || clock_now_ns() < deadline_ns; i++) {
		TRY(run_round(attacher, true));
		if (!attacher->unreached)
			return NULL;
		TRY(forget_exited(attacher));
	}
	return run_round(attacher, false);
}

static void report_doubts(const struct attacher *attacher, const char *cause)
{
	FILE *messages = attacher->options->messages;
	size_t stalled = 0;

	ARRAY_EACH(root, &attacher->roots)
		stalled += root->is_stalled;
	if (attacher->unreached)
		notice(messages,
		       "up to %zu of %zu threads, and those that they start, are not %s: %s",
		       attacher->unreached, attacher->listed.count, attacher->options->verb, cause);
	if (stalled)
		notice(messages,
		       "%zu of %zu threads neither ran nor slept during the attach; if one was "
		       "just starting a thread, that thread is not %s",
		       stalled, attacher->listed.count, attacher->options->verb);
}

struct error *attach_threads(const struct attach_options *options, double *reached_share)
{
	SCOPED(attacher) attacher = { options };
	const char *cause = "they came and went too fast for the attach; start the program "
			    "as a command, or name its cgroup";

	TRY(attach_without_markers(&attacher));

	AUTO(error) *error = attacher.unreached ? attach_with_markers(&attacher) : NULL;

	if (error && error->code != EMFILE && !ring_error_is_too_large(error))
		return TAKE(error);
	if (error) {
		cause = "they were born during the attach, and following them takes more open "
			"files or locked memory (ulimit -Hn, ulimit -l)";
		TRY(close_all_roots(&attacher));
		ring_set_release(&attacher.rings);
		TRY(attach_without_markers(&attacher));
	}
	/* If no root is left, nothing would be counted at all. */
	if (!attacher.roots.count) {
		ring_set_release(&attacher.rings);
		TRY(attach_without_markers(&attacher));
	}
	report_doubts(&attacher, cause);
	*reached_share = 1 - (double)attacher.unreached / (double)MAX(attacher.listed.count, 1);
	return NULL;
}
