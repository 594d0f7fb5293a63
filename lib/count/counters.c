#include "count/counters.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "count/switch_counts.h"
#include "count/thread_counts.h"
#include "count/uncounted.h"
#include "target/attach.h"
#include "target/hotplug.h"

struct counters {
	const struct count_options *options;
	struct evlist evlist;
	bool is_cpu_wide;
	bool sums_threads;		/* the total is the sum of the per-thread counts */
	struct thread_counts *threads;	/* or NULL */
	struct switch_counts *switches; /* or NULL */
	struct hotplug *hotplug;	/* or NULL */
	struct id_list cpus;		/* the target's, if they have been online */
	double reached_share;		/* of the threads, by the attach */
	int poll_fd;
	int timer_fd;

	/* evlist.width for each CPU, or for the total */
	ARRAY(struct raw_count) closed; /* by sets that were replaced when their CPU returned */
	ARRAY(struct raw_count) now;
	ARRAY(struct raw_count) last;
	ARRAY(struct event_progress) progress;
	struct count_rows rows;
	ARRAY(struct count) counts;
};

static struct perf_place whole_cpu(const struct counters *counters, uint32_t cpu)
{
	return (struct perf_place){ -1, (int)cpu, target_cgroup_fd(counters->options->target), -1 };
}

static struct error *open_thread(void *context, const struct target_thread *thread)
{
	struct counters *counters = context;
	const struct count_options *options = counters->options;
	enum count_inheritance inheritance =
		target_kind(options->target) == TARGET_THREADS ? INHERIT_NONE : INHERIT_SUM;
	struct perf_place place = { (pid_t)thread->tid, -1, -1, -1 };
	struct counter_set *set;

	if (counters->threads)
		TRY(thread_counts_add_root(counters->threads, thread));
	if (options->split == COUNT_PER_CPU) {
		ARRAY_EACH(cpu, target_present_cpus(options->target))
			TRY(counter_set_open(&counters->evlist,
					     (struct perf_place){ place.tid, (int)*cpu, -1, -1 },
					     inheritance, &set));
	} else if (options->split == COUNT_TOTAL && !counters->sums_threads &&
		   !(counters->threads && thread_counts_inherit(counters->threads))) {
		TRY(counter_set_open(&counters->evlist, place, inheritance, &set));
	}
	return counters->switches ? switch_counts_add(counters->switches, thread->tid) : NULL;
}

static struct error *close_thread(void *context, uint32_t tid)
{
	struct counters *counters = context;

	if (counters->switches)
		switch_counts_remove(counters->switches, tid);
	if (counters->threads)
		TRY(thread_counts_remove_root(counters->threads, tid));
	for (struct counter_set *set = LIST_FIRST(&counters->evlist.sets), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		if (set->place.tid == (pid_t)tid && set->inheritance == INHERIT_SUM)
			counter_set_close(set);
	}
	return NULL;
}

static struct error *open_places(struct counters *counters)
{
	const struct target *target = counters->options->target;
	AUTO_ARRAY struct target_threads threads = { 0 };
	struct counter_set *set;

	if (counters->is_cpu_wide && !counters->threads) {
		ARRAY_EACH(cpu, &counters->cpus)
			TRY(counter_set_open(&counters->evlist, whole_cpu(counters, *cpu),
					     INHERIT_NONE, &set));
		return NULL;
	}
	if (target_kind(target) == TARGET_PROCESSES) {
		struct attach_options attach = { target,       counters->options->messages,
						 "counted",    open_thread,
						 close_thread, counters };

		TRY(attach_threads(&attach, &counters->reached_share));
		return counters->threads ? thread_counts_finish_attach(counters->threads) : NULL;
	}
	TRY(target_list_members(target, &threads));
	ARRAY_EACH(thread, &threads)
		TRY(open_thread(counters, thread));
	return NULL;
}

/* Opens the events once, so that we can plan without those that this machine refuses. */
static struct error *find_refused(struct counters *counters)
{
	bool is_on_threads = !counters->is_cpu_wide || counters->options->split == COUNT_PER_THREAD;
	struct perf_place ourselves = { 0, -1, -1, -1 };
	struct counter_set *set;

	TRY(counter_set_open(&counters->evlist,
			     is_on_threads ? ourselves
					   : whole_cpu(counters, counters->cpus.items[0]),
			     INHERIT_NONE, &set));
	counter_set_close(set);
	return NULL;
}

static struct error *add_to_poll(struct counters *counters, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN, .data.fd = fd };

	if (counters->poll_fd < 0 || fd < 0 ||
	    epoll_ctl(counters->poll_fd, EPOLL_CTL_ADD, fd, &wanted) != 0)
		return error_hint(error_system(errno, "cannot watch the counters"),
				  "raise the limit on open files (ulimit -n)");
	return NULL;
}

static struct error *create_helpers(struct counters *counters)
{
	const struct count_options *options = counters->options;
	struct evlist *evlist = &counters->evlist;
	bool follows_threads = options->split == COUNT_TOTAL && !counters->is_cpu_wide &&
			       target_kind(options->target) != TARGET_THREADS;

	counters->sums_threads =
		follows_threads && options->leaves_out_children && !evlist->has_inherit_thread;

	bool needs_threads = options->split == COUNT_PER_THREAD || counters->sums_threads ||
			     (follows_threads && options->tells_exits);

	if (options->rotation || needs_threads)
		TRY(find_refused(counters));
	if (options->rotation)
		evlist_plan_turns(evlist);
	/* Only events that are opened on each CPU are affected by hotplug. */
	if (counters->is_cpu_wide || needs_threads || options->split == COUNT_PER_CPU ||
	    options->tells_switches) {
		TRY(hotplug_create(target_online_cpus(options->target), counters->is_cpu_wide,
				   &counters->hotplug));
		TRY(add_to_poll(counters, hotplug_fd(counters->hotplug)));
	}
	if (needs_threads)
		TRY(thread_counts_create(evlist, counters->poll_fd, &counters->threads));
	if (options->tells_switches && !counters->is_cpu_wide)
		TRY(switch_counts_create(evlist, counters->poll_fd, &counters->switches));
	return NULL;
}

struct error *counters_create(const struct count_options *options, struct counters **out)
{
	AUTO(counters) *counters = calloc(1, sizeof(*counters));
	enum target_kind kind = target_kind(options->target);

	TRY_ALLOC(counters);
	counters->options = options;
	counters->is_cpu_wide = kind == TARGET_CPUS || kind == TARGET_CGROUP;
	counters->reached_share = 1;
	counters->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	counters->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	TRY(add_to_poll(counters, counters->timer_fd));
	ARRAY_EACH(cpu, target_cpus(options->target))
		TRY(id_list_add(&counters->cpus, *cpu));
	TRY(ARRAY_RESIZE(&counters->progress, options->events->count));
	TRY(evlist_prepare(&counters->evlist, options));
	TRY(create_helpers(counters));
	TRY(open_places(counters));
	if (LIST_EMPTY(&counters->evlist.sets) && kind != TARGET_CGROUP)
		return error_hint(error_create("the target went away before it could be counted"),
				  "name one that still runs, or start it as a command after --");
	*out = TAKE(counters);
	return NULL;
}

void counters_destroy(struct counters *counters)
{
	if (counters->switches)
		switch_counts_destroy(counters->switches);
	if (counters->threads)
		thread_counts_destroy(counters->threads);
	hotplug_cleanup(&counters->hotplug);
	evlist_release(&counters->evlist);
	cleanup_close(&counters->poll_fd);
	cleanup_close(&counters->timer_fd);
	free(counters->cpus.items);
	free(counters->closed.items);
	free(counters->now.items);
	free(counters->last.items);
	free(counters->progress.items);
	free(counters->rows.items);
	free(counters->counts.items);
	free(counters);
}

/* Where a CPU's raw counts begin in `closed`, `now` and `last`. */
static size_t first_count_of(const struct counters *counters, uint32_t cpu)
{
	return counters->options->split == COUNT_PER_CPU ? cpu * counters->evlist.width : 0;
}

/*
 * The old set is closed only now, and not when its CPU went offline: the driver of a package-wide
 * PMU moves its events to another CPU, where they go on counting.
 */
static struct error *reopen_cpu(struct counters *counters, uint32_t cpu)
{
	size_t first = first_count_of(counters, cpu);
	struct counter_set *opened;

	TRY(ARRAY_RESIZE(&counters->closed,
			 MAX(counters->closed.count, first + counters->evlist.width)));
	for (struct counter_set *set = LIST_FIRST(&counters->evlist.sets), *next; set; set = next) {
		next = LIST_NEXT(set, link);
		if (set->place.cpu != (int)cpu)
			continue;
		raw_counts_add_sets(&counters->evlist, counters->closed.items + first, &set, 1);
		counter_set_close(set);
	}
	return counter_set_open(&counters->evlist, whole_cpu(counters, cpu), INHERIT_NONE, &opened);
}

static struct error *handle_cpu_change(struct counters *counters,
				       const struct hotplug_change *change)
{
	const struct target *target = counters->options->target;
	FILE *messages = counters->options->messages;
	uint32_t cpu = change->cpu;

	if (change->is_online && counters->is_cpu_wide && counters->threads)
		TRY(thread_counts_add_cpu(counters->threads, cpu));
	if (!target_includes_cpu(target, cpu))
		return NULL;
	if (change->is_online)
		TRY(id_list_add(&counters->cpus, cpu));
	if (!counters->is_cpu_wide) {
		if (change->is_online && !id_list_contains(target_present_cpus(target), cpu))
			notice(messages, "CPU %u was added: counts miss what runs there", cpu);
		return NULL;
	}
	if (change->is_online && !counters->threads)
		TRY(reopen_cpu(counters, cpu));
	notice(messages, "CPU %u %s", cpu,
	       change->is_online ? "came online, and is counted from now on" : "went offline");
	return NULL;
}

static struct error *follow_hotplug(struct counters *counters)
{
	const struct hotplug_changes *changes;

	if (!counters->hotplug)
		return NULL;
	TRY(hotplug_update(counters->hotplug, &changes));
	ARRAY_EACH(change, changes)
		TRY(handle_cpu_change(counters, change));
	return NULL;
}

static void set_slice_timer(const struct counters *counters, uint64_t slice_ns)
{
	struct timespec slice = timespec_of(counters->evlist.turn_count > 1 ? slice_ns : 0);

	timerfd_settime(counters->timer_fd, 0, &(struct itimerspec){ slice, slice }, NULL);
}

struct error *counters_start(struct counters *counters)
{
	TRY(counters_serve(counters));
	set_slice_timer(counters, counters->options->slice_ns);
	evlist_start(&counters->evlist);
	return NULL;
}

struct error *counters_stop(struct counters *counters)
{
	set_slice_timer(counters, 0);
	evlist_stop(&counters->evlist);
	if (counters->switches)
		switch_counts_stop(counters->switches);
	TRY(follow_hotplug(counters));
	return counters_serve(counters);
}

int counters_fd(const struct counters *counters)
{
	return counters->poll_fd;
}

struct error *counters_serve(struct counters *counters)
{
	struct epoll_event ready[64];
	bool has_hotplug = false;
	uint64_t expirations;

	/* For the rings this only clears the edges: all are drained, whichever woke us. */
	for (int count = COUNT_OF(ready); count == COUNT_OF(ready);) {
		count = epoll_wait(counters->poll_fd, ready, COUNT_OF(ready), 0);
		for (int i = 0; counters->hotplug && i < count; i++)
			has_hotplug |= ready[i].data.fd == hotplug_fd(counters->hotplug);
	}
	if (has_hotplug)
		TRY(follow_hotplug(counters));
	if (read(counters->timer_fd, &expirations, sizeof(expirations)) > 0)
		evlist_next_turn(&counters->evlist);
	if (counters->switches)
		TRY(switch_counts_update(counters->switches));
	return counters->threads ? thread_counts_update(counters->threads) : NULL;
}

static struct error *add_row(struct counters *counters, struct count_row row,
			     const struct raw_count *raw)
{
	for (size_t i = 0; i < counters->options->events->count; i++) {
		struct count count = raw_count_scale(&counters->evlist.evsels[i], &raw[i]);

		if (counters->options->split != COUNT_PER_THREAD)
			count.coverage *= counters->reached_share;
		event_progress_add(&counters->progress.items[i], &raw[i]);
		TRY(ARRAY_PUSH(&counters->counts, count));
	}
	return ARRAY_PUSH(&counters->rows, row);
}

static struct error *add_thread_row(void *context, const struct target_thread *thread,
				    const struct raw_count *raw)
{
	return add_row(context, (struct count_row){ .thread = *thread, .cpu = LOG_NO_CPU }, raw);
}

static uint32_t last_of(const struct id_list *cpus)
{
	return cpus->items[cpus->count - 1];
}

/* Fills `now`. */
static struct error *read_places(struct counters *counters)
{
	const struct evlist *evlist = &counters->evlist;
	uint32_t last_cpu = MAX(last_of(&counters->cpus),
				last_of(target_present_cpus(counters->options->target)));

	TRY(ARRAY_RESIZE(&counters->closed, first_count_of(counters, last_cpu) + evlist->width));
	TRY(ARRAY_RESIZE(&counters->now, counters->closed.count));
	TRY(ARRAY_RESIZE(&counters->last, counters->closed.count));
	memcpy(counters->now.items, counters->closed.items,
	       counters->closed.count * sizeof(struct raw_count));
	if (counters->sums_threads) {
		thread_counts_sum(counters->threads, counters->now.items);
		return NULL;
	}
	for (struct counter_set *set = LIST_FIRST(&evlist->sets); set; set = LIST_NEXT(set, link)) {
		struct raw_count *sums =
			counters->now.items + first_count_of(counters, set->place.cpu);

		/* The counters of single threads count what the inherited ones do. */
		if (counters->threads && set->inheritance == INHERIT_NONE)
			continue;
		raw_counts_add_sets(evlist, sums, &set, 1);
		/* A CPU may have come and gone unnoticed. */
		if (counters->options->split == COUNT_PER_CPU &&
		    sums[evlist_clock(evlist)].running_ns)
			TRY(id_list_add(&counters->cpus, set->place.cpu));
	}
	return NULL;
}

static struct error *add_place_rows(struct counters *counters, enum count_span span)
{
	bool is_per_cpu = counters->options->split == COUNT_PER_CPU;
	struct raw_count shown[EVENT_MOST_IN_LIST + 1];

	TRY(read_places(counters));
	for (size_t i = 0; i < (is_per_cpu ? counters->cpus.count : 1); i++) {
		uint32_t cpu = is_per_cpu ? counters->cpus.items[i] : LOG_NO_CPU;
		size_t first = first_count_of(counters, cpu);

		raw_counts_over(&counters->evlist, span, counters->now.items + first,
				counters->last.items + first, shown);
		TRY(add_row(counters, (struct count_row){ .cpu = cpu }, shown));
	}
	return NULL;
}

static int compare_rows(const void *a, const void *b)
{
	const struct count_row *left = a;
	const struct count_row *right = b;

	if (left->cpu != right->cpu)
		return COMPARE(left->cpu, right->cpu);
	return COMPARE(left->thread.pid, right->thread.pid)
		       ?: COMPARE(left->thread.tid, right->thread.tid);
}

struct error *counters_read(struct counters *counters, enum count_span span,
			    const struct count_rows **rows)
{
	TRY(counters_serve(counters));
	counters->rows.count = counters->counts.count = 0;
	if (counters->options->split == COUNT_PER_THREAD)
		TRY(thread_counts_read(counters->threads, span, add_thread_row, counters));
	else
		TRY(add_place_rows(counters, span));
	for (size_t i = 0; i < counters->rows.count; i++)
		counters->rows.items[i].counts =
			counters->counts.items + i * counters->options->events->count;
	uncounted_explain(&counters->evlist, counters->progress.items);
	ARRAY_SORT(&counters->rows, compare_rows);
	*rows = &counters->rows;
	return NULL;
}

bool counters_lack_kernel(const struct counters *counters, size_t event)
{
	return counters->evlist.evsels[event].lacks_kernel;
}

bool counters_ran_together(const struct counters *counters, const struct count_row *row,
			   size_t first, size_t second)
{
	const struct event *events = counters->options->events->items;
	const struct evsel *evsels = counters->evlist.evsels;
	const struct count *a = &row->counts[first];
	const struct count *b = &row->counts[second];

	if (a->state != COUNT_COUNTED || b->state != COUNT_COUNTED)
		return false;
	if (events[first].leader == events[second].leader &&
	    events[first].encodings.count == events[second].encodings.count)
		return true;
	return evsels[first].turn == evsels[second].turn && !a->was_multiplexed &&
	       !b->was_multiplexed;
}
