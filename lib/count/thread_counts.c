#include "count/thread_counts.h"

#include <errno.h>
#include <inttypes.h>

#include "base/table.h"
#include "base/text.h"
#include "count/root_thread.h"
#include "target/threads.h"

enum {
	TASK_RING_BYTES = 128 << 10,
	SMALLEST_EXIT_RING_BYTES = 8 << 10,
};

struct counted_thread {
	struct target_thread thread;
	struct root_thread *root; /* whose events it has; NULL if that is unknown */
	bool is_root;
	bool needs_own_counters;
	bool has_exited;
	size_t exit_count_count;
	uint64_t missed_ns; /* that it ran before its own counters were open */
	struct counter_sets own_sets;
	struct raw_count *last;	  /* as of the last read */
	struct raw_count final[]; /* complete once it is finished */
};

struct counted_thread_row {
	uint32_t key; /* the tid */
	struct counted_thread *thread;
};

struct counted_process {
	uint32_t key; /* the pid */
	size_t thread_count;
	struct raw_count *sums; /* of its threads that have exited */
};

struct thread_counts {
	struct evlist *evlist;
	int poll_fd;
	bool has_own_counters;
	bool is_cpu_wide;
	bool is_attaching;
	struct ring_options exit_rings; /* no size: there are no exit counts */
	struct ring_options task_ring;
	struct ring_set task_rings;
	ARRAY(struct sideband_fds) cpu_task_fds; /* if is_cpu_wide: one for each of task_rings */
	ARRAY(struct root_thread *) roots;
	TABLE(struct counted_thread_row) threads;
	TABLE(struct counted_process) processes; /* for tells_exits */
	ARRAY(struct counted_thread *) finished; /* not shown yet */
	ARRAY(struct raw_count) finished_sums;
	ARRAY(uint32_t) changed; /* the tids that were born or exited in this update */
	struct exit_counts exit_counts;
	uint64_t lost_records;
	uint64_t reported_lost_records;
	size_t uncounted_threads; /* which exited without any counts */
	bool has_reported_fd_limit;
};

static struct counted_thread *find_thread(const struct thread_counts *counts, uint32_t tid)
{
	const struct counted_thread_row *row = TABLE_FIND(&counts->threads, tid);

	return row ? row->thread : NULL;
}

static void counted_thread_destroy(struct counted_thread *thread)
{
	counter_sets_close(&thread->own_sets);
	free(thread);
}

DEFINE_AUTO(counted_thread)

static bool has_only_software(const struct evlist *evlist)
{
	for (size_t i = 0; i < evlist_clock(evlist); i++)
		if (!evlist->evsels[i].is_software && !evlist->evsels[i].is_refused)
			return false;
	return true;
}

static struct error *choose_method(struct thread_counts *counts)
{
	const struct evlist *evlist = counts->evlist;
	const struct count_options *options = evlist->options;
	enum target_kind kind = target_kind(options->target);
	AUTO_ARRAY struct target_threads roots = { 0 };

	counts->is_cpu_wide = kind == TARGET_CPUS || kind == TARGET_CGROUP;
	counts->has_own_counters = true;
	if (counts->is_cpu_wide || kind == TARGET_THREADS)
		return NULL;
	TRY(target_list_thread_ids(options->target, &roots));

	size_t size_bytes = exit_counts_ring_bytes(evlist, roots.count);
	bool reads_living = (options->leaves_out_children && !evlist->has_inherit_thread) ||
			    (options->split == COUNT_PER_THREAD &&
			     (kind != TARGET_COMMAND || options->is_read_early));

	/* Both ways at once would take twice the hardware counters. */
	if (!size_bytes ||
	    (reads_living && (!has_only_software(evlist) || size_bytes < SMALLEST_EXIT_RING_BYTES)))
		return NULL;
	counts->has_own_counters = reads_living;
	counts->exit_rings = (struct ring_options){ .size_bytes = size_bytes,
						    .wakeup_bytes = options->tells_exits };
	return NULL;
}

static struct error *open_task_event(const struct thread_counts *counts, const struct ring *ring,
				     pid_t tid, struct sideband_fds *fds)
{
	const struct target *target = counts->evlist->options->target;
	struct perf_event_attr attr = ring_dummy_attr();
	int fd;

	attr.disabled = false;
	attr.task = attr.comm = true;
	if (tid >= 0 && target_kind(target) != TARGET_THREADS)
		evlist_set_inherit(counts->evlist, &attr);
	return sideband_open(fds, ring, &perf_dummy_event, attr,
			     (struct perf_place){ tid, -1, target_cgroup_fd(target), -1 }, &fd);
}

struct error *thread_counts_add_cpu(struct thread_counts *counts, uint32_t cpu)
{
	counts->task_ring.cpu = cpu;
	if (!ring_set_find(&counts->task_rings, cpu, 0))
		TRY(sideband_add_ring(&counts->task_rings, counts->task_ring, counts->poll_fd));
	TRY(ARRAY_RESIZE(&counts->cpu_task_fds, counts->task_rings.count));

	const struct ring *ring = ring_set_find(&counts->task_rings, cpu, 0);

	if (!ring)
		return NULL;

	struct sideband_fds *fds = &counts->cpu_task_fds.items[ring - counts->task_rings.items];

	sideband_fds_release(fds);
	return open_task_event(counts, ring, -1, fds);
}

struct error *thread_counts_create(struct evlist *evlist, int poll_fd, struct thread_counts **out)
{
	const struct count_options *options = evlist->options;
	struct thread_counts *counts;

	TRY_ALLOC(*out = counts = calloc(1, sizeof(*counts)));
	counts->evlist = evlist;
	counts->poll_fd = poll_fd;
	counts->is_attaching = target_kind(options->target) == TARGET_PROCESSES;
	TRY(ARRAY_RESIZE(&counts->finished_sums, evlist->width));
	TRY(choose_method(counts));
	counts->task_ring.size_bytes = TASK_RING_BYTES;
	counts->task_ring.wakeup_bytes = counts->has_own_counters || options->tells_exits;
	if (!counts->is_cpu_wide)
		return sideband_add_cpu_rings(&counts->task_rings, options->target,
					      counts->task_ring, poll_fd);
	ARRAY_EACH(cpu, target_online_cpus(options->target))
		TRY(thread_counts_add_cpu(counts, *cpu));
	return NULL;
}

bool thread_counts_inherit(const struct thread_counts *counts)
{
	return counts->exit_rings.size_bytes;
}

void thread_counts_destroy(struct thread_counts *counts)
{
	ARRAY_EACH(row, &counts->threads)
		counted_thread_destroy(row->thread);
	ARRAY_EACH(process, &counts->processes)
		free(process->sums);
	ARRAY_EACH(thread, &counts->finished)
		counted_thread_destroy(*thread);
	ARRAY_EACH(root, &counts->roots)
		root_thread_destroy(*root);
	ARRAY_EACH(fds, &counts->cpu_task_fds)
		sideband_fds_release(fds);
	ring_set_release(&counts->task_rings);
	TABLE_RELEASE(&counts->threads);
	TABLE_RELEASE(&counts->processes);
	free(counts->cpu_task_fds.items);
	free(counts->roots.items);
	free(counts->finished.items);
	free(counts->finished_sums.items);
	free(counts->changed.items);
	free(counts->exit_counts.items);
	free(counts);
}

static struct error *add_thread(struct thread_counts *counts, const struct target_thread *identity,
				struct counted_thread **out)
{
	size_t width = counts->evlist->width;
	AUTO(counted_thread) *thread =
		calloc(1, sizeof(*thread) + 2 * width * sizeof(struct raw_count));
	struct counted_process *process;
	struct counted_thread_row *row;

	TRY_ALLOC(thread);
	*thread = (struct counted_thread){ .thread = *identity,
					   .needs_own_counters = counts->has_own_counters,
					   .last = thread->final + width };
	if (counts->evlist->options->tells_exits) {
		TRY(TABLE_INTERN(&counts->processes, identity->pid, &process, NULL));
		TRY_ALLOC(process->sums = process->sums ?: calloc(width, sizeof(struct raw_count)));
		process->thread_count++;
	}
	TRY(TABLE_INTERN(&counts->threads, identity->tid, &row, NULL));
	*out = row->thread = TAKE(thread);
	return NULL;
}

static void set_root(struct counted_thread *thread, struct root_thread *root)
{
	thread->root = root;
	if (root)
		root->living_descendants++;
}

static void forget_thread(struct thread_counts *counts, struct counted_thread *thread)
{
	struct counted_process *process = TABLE_FIND(&counts->processes, thread->thread.pid);

	if (process)
		process->thread_count--;
	if (thread->root && !thread->is_root)
		thread->root->living_descendants--;
	TABLE_REMOVE(&counts->threads, thread->thread.tid);
	counted_thread_destroy(thread);
}

static struct error *open_own_counters(struct thread_counts *counts, struct counted_thread *thread)
{
	const struct target *target = counts->evlist->options->target;
	const struct id_list *cpus = target_has_cpu_list(target) ? target_cpus(target) : NULL;

	thread->needs_own_counters = false;
	TRY(counter_sets_open(&thread->own_sets, counts->evlist, thread->thread.tid, cpus,
			      INHERIT_NONE));
	if (counts->evlist->is_counting && thread->own_sets.count && !cpus) {
		int64_t run_ns = threads_run_time_ns(thread->thread.pid, thread->thread.tid);

		thread->missed_ns = MAX(run_ns, 0);
	}
	return NULL;
}

/* Running out of descriptors in the middle of a run must not cost the other threads' counts. */
static struct error *open_new_thread(struct thread_counts *counts, struct counted_thread *thread)
{
	AUTO(error) *error = open_own_counters(counts, thread);

	if (!error || error->code != EMFILE)
		return TAKE(error);
	counter_sets_close(&thread->own_sets);
	if (!counts->has_reported_fd_limit)
		notice(counts->evlist->options->messages,
		       "the limit of %d open files is reached, so some new threads are not counted%s; "
		       "raise the hard limit (ulimit -Hn)",
		       counts->evlist->fd_limit,
		       thread_counts_inherit(counts) ? " until they exit" : "");
	counts->has_reported_fd_limit = true;
	return NULL;
}

struct error *thread_counts_add_root(struct thread_counts *counts,
				     const struct target_thread *given)
{
	struct target_thread identity = *given;
	struct counted_thread *thread = find_thread(counts, identity.tid);
	struct root_thread *root;

	/* Its PERF_RECORD_FORK does not prove that it inherited anything. */
	if (thread)
		forget_thread(counts, thread);
	TRY(ARRAY_RESERVE(&counts->roots, counts->roots.count + 1));
	TRY(root_thread_create(counts->evlist, identity.tid, &root));
	counts->roots.items[counts->roots.count++] = root;
	if (thread_counts_inherit(counts))
		TRY(root_thread_open_counters(root, counts->evlist, counts->exit_rings,
					      counts->poll_fd));
	if (!counts->is_cpu_wide)
		ARRAY_EACH(ring, &counts->task_rings)
			TRY(open_task_event(counts, ring, (pid_t)identity.tid, &root->task_fds));
	if (!*identity.name && !threads_describe(&identity))
		return NULL;
	TRY(add_thread(counts, &identity, &thread));
	thread->root = root;
	thread->is_root = true;
	return counts->has_own_counters ? open_own_counters(counts, thread) : NULL;
}

struct error *thread_counts_remove_root(struct thread_counts *counts, uint32_t tid)
{
	size_t index = counts->roots.count;

	while (index && counts->roots.items[index - 1]->tid != tid)
		index--;
	if (!index--)
		return NULL;

	struct root_thread *root = counts->roots.items[index];

	/* Forks that are still in the rings would add threads whose exits we never see. */
	sideband_fds_release(&root->task_fds);
	TRY(thread_counts_update(counts));
	for (size_t i = counts->threads.count; root->living_descendants && i-- > 0;)
		if (counts->threads.items[i].thread->root == root)
			forget_thread(counts, counts->threads.items[i].thread);

	struct counted_thread *thread = find_thread(counts, tid);

	if (thread)
		forget_thread(counts, thread);
	root_thread_destroy(root);
	counts->roots.items[index] = counts->roots.items[--counts->roots.count];
	return NULL;
}

struct error *thread_counts_finish_attach(struct thread_counts *counts)
{
	AUTO_ARRAY struct target_threads listed = { 0 };
	struct counted_thread *thread;

	TRY(thread_counts_update(counts));
	counts->is_attaching = false;
	counts->reported_lost_records = counts->lost_records = 0;
	/* Removing a root forgets its descendants, also those that have another root's events. */
	TRY(target_list_thread_ids(counts->evlist->options->target, &listed));
	ARRAY_EACH(identity, &listed)
		if (!find_thread(counts, identity->tid) && threads_describe(identity))
			TRY(add_thread(counts, identity, &thread));
	for (size_t i = counts->threads.count; i-- > 0;) {
		thread = counts->threads.items[i].thread;
		if (thread->needs_own_counters)
			TRY(open_new_thread(counts, thread));
		/* Its PERF_RECORD_EXIT may have been lost, or never written. */
		if (!thread->is_root && !threads_thread_lives(thread->thread.tid))
			thread->has_exited = true;
	}
	return NULL;
}

static bool expects_exit_counts(const struct thread_counts *counts,
				const struct counted_thread *thread)
{
	return thread_counts_inherit(counts) && !thread->is_root &&
	       (!thread->root || thread->root->rings.count);
}

static bool has_all_exit_counts(const struct counted_thread *thread)
{
	return thread->root && thread->exit_count_count &&
	       thread->exit_count_count >= thread->root->rings.count;
}

/* Its counts so far. */
static void read_thread(const struct thread_counts *counts, const struct counted_thread *thread,
			struct raw_count *out)
{
	const struct evlist *evlist = counts->evlist;

	memset(out, 0, evlist->width * sizeof(*out));
	raw_counts_add_sets(evlist, out, thread->own_sets.items, thread->own_sets.count);
	for (size_t i = 0; i < evlist->width; i++)
		out[i].missed_ns += thread->missed_ns;
	if (thread->is_root && !counts->has_own_counters) {
		raw_counts_add_sets(evlist, out, thread->root->sets.items,
				    thread->root->sets.count);
		raw_counts_subtract(evlist, out, thread->root->reported);
	}
}

/* Gives the listener a process's counts when its last thread is finished. */
static struct error *add_to_process(struct thread_counts *counts,
				    const struct counted_thread *thread)
{
	const struct evlist *evlist = counts->evlist;
	const struct count_options *options = evlist->options;
	struct counted_process *process = TABLE_FIND(&counts->processes, thread->thread.pid);

	if (!process)
		return NULL;
	if (evlist->has_started)
		raw_counts_add(evlist, process->sums, thread->final);
	if (--process->thread_count)
		return NULL;

	AUTO_FREE struct raw_count *sums = process->sums;

	TABLE_REMOVE(&counts->processes, thread->thread.pid);
	for (size_t i = 0; i < options->events->count; i++) {
		struct count count = raw_count_scale(&evlist->evsels[i], &sums[i]);
		struct log_count logged = { options->events->items[i].name, LOG_COUNT_EXIT,
					    thread->thread.pid, LOG_NO_CPU, .value = count.value };

		if (count.state >= COUNT_IDLE)
			TRY(options->listener(options->context, &logged));
	}
	return NULL;
}

/* Whether its counts are final. */
static bool is_finished(const struct thread_counts *counts, const struct counted_thread *thread)
{
	if (expects_exit_counts(counts, thread) && !counts->is_attaching)
		return has_all_exit_counts(thread);
	/* Without its own counters, a root's counts are the total less those of its descendants. */
	return thread->has_exited &&
	       (!thread->is_root || counts->has_own_counters || !thread->root->living_descendants);
}

static struct error *finish_thread(struct thread_counts *counts, struct counted_thread *finishing)
{
	AUTO(counted_thread) *thread = finishing;
	const struct evlist *evlist = counts->evlist;
	struct root_thread *root = thread->root;

	TABLE_REMOVE(&counts->threads, thread->thread.tid);
	if (has_all_exit_counts(thread)) {
		raw_counts_finish(evlist, SCOPE_THREAD_ON_CPUS, thread->final);
		if (evlist->has_started)
			raw_counts_add(evlist, root->reported, thread->final);
	} else {
		read_thread(counts, thread, thread->final);
		counts->uncounted_threads += evlist->has_started && !thread->own_sets.count;
	}
	counter_sets_close(&thread->own_sets);
	if (root && !thread->is_root && !--root->living_descendants)
		TRY(ARRAY_PUSH(&counts->changed, root->tid));
	TRY(add_to_process(counts, thread));
	if (!evlist->has_started)
		return NULL;
	raw_counts_add(evlist, counts->finished_sums.items, thread->final);
	if (evlist->options->split == COUNT_PER_THREAD) {
		TRY(ARRAY_PUSH(&counts->finished, thread));
		thread = NULL;
	}
	return NULL;
}

static struct error *handle_fork(struct thread_counts *counts, const struct perf_record *record)
{
	const struct count_options *options = counts->evlist->options;
	struct counted_thread *thread = find_thread(counts, record->tid);
	struct target_thread identity = { record->pid, record->tid };

	if (target_kind(options->target) == TARGET_THREADS || (thread && !thread->has_exited))
		return NULL;
	if (thread)
		TRY(finish_thread(counts, thread));

	const struct counted_thread *parent = find_thread(counts, record->parent.tid);

	if (options->leaves_out_children &&
	    (record->pid == record->tid || (!parent && !find_thread(counts, record->pid))))
		return NULL;
	if (parent)
		memcpy(identity.name, parent->thread.name, sizeof(identity.name));
	TRY(add_thread(counts, &identity, &thread));
	set_root(thread, parent ? parent->root : NULL);
	return ARRAY_PUSH(&counts->changed, identity.tid);
}

static struct error *handle_task_record(void *context, const struct ring *ring, uint32_t type,
					const struct perf_record *record, struct cursor body)
{
	struct thread_counts *counts = context;
	struct counted_thread *thread = find_thread(counts, record->tid);

	if (type == PERF_RECORD_FORK)
		return handle_fork(counts, record);
	if (thread && type == PERF_RECORD_COMM)
		snprintf(thread->thread.name, sizeof(thread->thread.name), "%s", record->name);
	if (!thread || type != PERF_RECORD_EXIT)
		return NULL;
	thread->has_exited = true;
	return ARRAY_PUSH(&counts->changed, record->tid);
}

static struct error *handle_exit_count(struct thread_counts *counts, const struct exit_count *count)
{
	struct counted_thread *thread = find_thread(counts, count->thread.tid);

	/* It is a child process that is left out, or has been finished with its own counters. */
	if (!thread && (counts->has_own_counters || counts->is_attaching))
		return NULL;
	/* Its PERF_RECORD_FORK was lost, and its name with it. */
	if (!thread)
		TRY(add_thread(counts, &count->thread, &thread));
	if (!thread || thread->is_root)
		return NULL;
	if (!thread->root)
		set_root(thread, count->root);
	raw_count_add_values(&thread->final[count->evsel], &count->values);
	thread->exit_count_count++;
	thread->has_exited = true;
	return has_all_exit_counts(thread) ? ARRAY_PUSH(&counts->changed, count->thread.tid) : NULL;
}

struct error *thread_counts_update(struct thread_counts *counts)
{
	/* Take the exit counts first, so that the forks that came before them are seen too. */
	counts->exit_counts.count = counts->changed.count = 0;
	for (size_t i = 0; thread_counts_inherit(counts) && i < counts->roots.count; i++)
		TRY(root_thread_drain(counts->roots.items[i], &counts->exit_counts,
				      &counts->lost_records));
	TRY(sideband_drain(&counts->task_rings, handle_task_record, counts, &counts->lost_records));
	ARRAY_EACH(count, &counts->exit_counts)
		TRY(handle_exit_count(counts, count));
	for (size_t i = 0; i < counts->changed.count; i++) {
		struct counted_thread *thread = find_thread(counts, counts->changed.items[i]);

		if (thread && is_finished(counts, thread))
			TRY(finish_thread(counts, thread));
		else if (thread && thread->needs_own_counters && !thread->has_exited &&
			 !counts->is_attaching)
			TRY(open_new_thread(counts, thread));
	}
	return NULL;
}

static void report_lost_records(struct thread_counts *counts)
{
	if (counts->lost_records > counts->reported_lost_records)
		notice(counts->evlist->options->messages,
		       "%" PRIu64 " records of forks and exits were lost: some threads' counts may "
		       "be missing, or in the first thread's row",
		       counts->lost_records - counts->reported_lost_records);
	counts->reported_lost_records = counts->lost_records;
}

static struct error *visit_thread(const struct thread_counts *counts, struct counted_thread *thread,
				  const struct raw_count *now, enum count_span span,
				  thread_counts_visitor *visit, void *context)
{
	struct raw_count shown[EVENT_MOST_IN_LIST + 1];

	raw_counts_over(counts->evlist, span, now, thread->last, shown);
	return visit(context, &thread->thread, shown);
}

struct error *thread_counts_read(struct thread_counts *counts, enum count_span span,
				 thread_counts_visitor *visit, void *context)
{
	struct raw_count now[EVENT_MOST_IN_LIST + 1];

	report_lost_records(counts);
	ARRAY_EACH(root, &counts->roots)
		if (!counts->has_own_counters && (*root)->living_descendants)
			notice(counts->evlist->options->messages,
			       "threads that still run (%zu) are counted in the row of thread %u; "
			       "-I keeps them apart",
			       (*root)->living_descendants, (*root)->tid);
	/* Stop waiting for exit counts that were lost, or dead threads would stay for ever. */
	for (size_t i = counts->threads.count; counts->has_own_counters && i-- > 0;) {
		struct counted_thread *thread = counts->threads.items[i].thread;

		if (thread->has_exited && (counts->lost_records || !thread->root))
			TRY(finish_thread(counts, thread));
	}
	ARRAY_EACH(row, &counts->threads) {
		read_thread(counts, row->thread, now);
		TRY(visit_thread(counts, row->thread, now, span, visit, context));
	}
	ARRAY_EACH(thread, &counts->finished)
		TRY(visit_thread(counts, *thread, (*thread)->final, span, visit, context));
	while (span == COUNT_SINCE_LAST_READ && counts->finished.count)
		counted_thread_destroy(counts->finished.items[--counts->finished.count]);
	return NULL;
}

void thread_counts_sum(struct thread_counts *counts, struct raw_count *sums)
{
	const struct evlist *evlist = counts->evlist;
	struct raw_count now[EVENT_MOST_IN_LIST + 1];

	report_lost_records(counts);
	raw_counts_add(evlist, sums, counts->finished_sums.items);
	ARRAY_EACH(row, &counts->threads) {
		read_thread(counts, row->thread, now);
		raw_counts_add(evlist, sums, now);
	}

	/* Under a hundredth of the time is not worth a message. */
	bool has_gap = counts->uncounted_threads || sums->missed_ns > sums->wanted_ns / 100;

	if (has_gap && !evlist->is_counting)
		notice(evlist->options->messages,
		       "%s misses %zu short threads and the first %s of others: to leave out child "
		       "processes exactly takes Linux 5.13; follow them too for an exact count",
		       evlist->options->events->items[0].name, counts->uncounted_threads,
		       text_duration(sums->missed_ns).text);
}
