#include "count/counters.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "count/attach.h"
#include "count/census.h"
#include "count/switches.h"

struct counters {
	const struct count_options *options;
	struct meter meter;
	const struct id_list *cpus;
	bool counts_whole_cpus;
	struct census *census;	   /* or NULL */
	struct switches *switches; /* or NULL */
	int poll_fd;
	int timer_fd;

	/* meter.width for each CPU, or for the total */
	ARRAY(struct reading) now;
	ARRAY(struct reading) last;
	struct count_rows rows;
	ARRAY(struct count) counts;
};

static struct perf_place whole_cpu(const struct counters *counters, int cpu)
{
	return (struct perf_place){ -1, cpu, target_cgroup_fd(counters->options->target), -1 };
}

static struct error *open_thread(void *context, const struct target_thread *thread)
{
	struct counters *counters = context;
	const struct count_options *options = counters->options;
	enum bank_reach reach =
		target_kind(options->target) == TARGET_THREADS ? BANK_ALONE : BANK_INHERITED;
	struct perf_place place = { (pid_t)thread->tid, -1, -1, -1 };
	struct bank *bank;

	if (counters->census)
		TRY(census_add_root(counters->census, thread));
	if (options->split == COUNT_PER_CPU) {
		ARRAY_EACH(cpu, counters->cpus)
			TRY(bank_open(&counters->meter,
				      (struct perf_place){ place.tid, (int)*cpu, -1, -1 }, reach,
				      &bank));
	} else if (options->split == COUNT_TOTAL &&
		   !(counters->census && census_inherits_counters(counters->census))) {
		TRY(bank_open(&counters->meter, place, reach, &bank));
	}
	return counters->switches && !counters->counts_whole_cpus
		       ? switches_add(counters->switches, place)
		       : NULL;
}

static struct error *close_thread(void *context, uint32_t tid)
{
	struct counters *counters = context;

	if (counters->switches)
		switches_remove(counters->switches, tid);
	if (counters->census)
		TRY(census_remove_root(counters->census, tid));
	for (struct bank *bank = LIST_FIRST(&counters->meter.banks), *next; bank; bank = next) {
		next = LIST_NEXT(bank, link);
		if (bank->place.tid == (pid_t)tid)
			bank_close(bank);
	}
	return NULL;
}

static struct error *open_places(struct counters *counters)
{
	const struct count_options *options = counters->options;
	AUTO_ARRAY struct target_threads threads = { 0 };
	struct bank *bank;

	if (counters->counts_whole_cpus && !counters->census) {
		ARRAY_EACH(cpu, counters->cpus)
			TRY(bank_open(&counters->meter, whole_cpu(counters, (int)*cpu), BANK_ALONE,
				      &bank));
		return counters->switches
			       ? switches_add(counters->switches, whole_cpu(counters, -1))
			       : NULL;
	}
	if (target_kind(options->target) == TARGET_PROCESSES)
		return attach_threads(options->target,
				      &(struct attachment){ open_thread, close_thread, counters,
							    options->messages });
	TRY(target_list_members(options->target, &threads));
	ARRAY_EACH(thread, &threads)
		TRY(open_thread(counters, thread));
	return NULL;
}

/* Tries the events once, so that those that this machine refuses take no part in any plan. */
static struct error *find_refused(struct counters *counters)
{
	bool is_on_threads =
		!counters->counts_whole_cpus || counters->options->split == COUNT_PER_THREAD;
	struct perf_place ourselves = { 0, -1, -1, -1 };
	struct bank *bank;

	TRY(bank_open(&counters->meter,
		      is_on_threads ? ourselves
				    : whole_cpu(counters, (int)counters->cpus->items[0]),
		      BANK_ALONE, &bank));
	bank_close(bank);
	return NULL;
}

static struct error *prepare_waiting(struct counters *counters)
{
	struct epoll_event wanted = { .events = EPOLLIN };

	counters->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	counters->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (counters->poll_fd < 0 || counters->timer_fd < 0 ||
	    epoll_ctl(counters->poll_fd, EPOLL_CTL_ADD, counters->timer_fd, &wanted) != 0)
		return error_hint(error_system(errno, "cannot watch the counters"),
				  "raise the limit on open files (ulimit -n)");
	return NULL;
}

struct error *counters_create(const struct count_options *options, struct counters **out)
{
	AUTO(counters) *counters = calloc(1, sizeof(*counters));
	enum target_kind kind = target_kind(options->target);
	bool has_own_cpus = options->cpus && options->cpus->count;

	TRY_ALLOC(counters);
	counters->options = options;
	counters->cpus = has_own_cpus ? options->cpus : target_cpus(options->target);
	counters->counts_whole_cpus = has_own_cpus || kind == TARGET_CPUS || kind == TARGET_CGROUP;
	TRY(prepare_waiting(counters));
	TRY(meter_prepare(&counters->meter, options));

	bool needs_census = options->split == COUNT_PER_THREAD ||
			    (options->tells_exits && options->split == COUNT_TOTAL &&
			     !counters->counts_whole_cpus && kind != TARGET_THREADS);

	if (options->rotation || needs_census)
		TRY(find_refused(counters));
	if (options->rotation)
		meter_plan_turns(&counters->meter);
	if (needs_census)
		TRY(census_create(&counters->meter, counters->poll_fd, &counters->census));
	if (options->tells_switches)
		TRY(switches_create(&counters->meter, counters->cpus, counters->poll_fd,
				    &counters->switches));
	TRY(open_places(counters));
	if (LIST_EMPTY(&counters->meter.banks) && kind != TARGET_CGROUP)
		return error_hint(error_create("the target went away before it could be counted"),
				  "name one that still runs, or start it as a command after --");
	*out = TAKE(counters);
	return NULL;
}

void counters_destroy(struct counters *counters)
{
	if (counters->switches)
		switches_destroy(counters->switches);
	if (counters->census)
		census_destroy(counters->census);
	meter_release(&counters->meter);
	cleanup_close(&counters->poll_fd);
	cleanup_close(&counters->timer_fd);
	free(counters->now.items);
	free(counters->last.items);
	free(counters->rows.items);
	free(counters->counts.items);
	free(counters);
}

static void set_counting(struct counters *counters, bool is_counting)
{
	bool takes_turns = is_counting && counters->meter.turn_count > 1;
	struct timespec slice = timespec_of(takes_turns ? counters->options->slice_ns : 0);

	timerfd_settime(counters->timer_fd, 0, &(struct itimerspec){ slice, slice }, NULL);
	meter_set_counting(&counters->meter, is_counting);
	if (counters->switches)
		switches_set_counting(counters->switches, is_counting);
}

struct error *counters_start(struct counters *counters)
{
	set_counting(counters, true);
	return counters_serve(counters);
}

struct error *counters_stop(struct counters *counters)
{
	set_counting(counters, false);
	return counters_serve(counters);
}

int counters_fd(const struct counters *counters)
{
	return counters->poll_fd;
}

struct error *counters_serve(struct counters *counters)
{
	struct epoll_event ready[64];
	uint64_t expirations;

	/* This only clears the edges: every ring is drained, whichever woke us. */
	while (epoll_wait(counters->poll_fd, ready, COUNT_OF(ready), 0) == COUNT_OF(ready))
		continue;
	if (read(counters->timer_fd, &expirations, sizeof(expirations)) > 0)
		meter_next_turn(&counters->meter);
	if (counters->switches)
		TRY(switches_update(counters->switches));
	return counters->census ? census_update(counters->census) : NULL;
}

static struct error *add_row(struct counters *counters, struct count_row row,
			     const struct reading *readings)
{
	for (size_t i = 0; i < counters->options->events->count; i++)
		TRY(ARRAY_PUSH(&counters->counts,
			       reading_scale(&counters->meter, i, &readings[i])));
	return ARRAY_PUSH(&counters->rows, row);
}

static struct error *add_thread_row(void *context, const struct target_thread *thread,
				    const struct reading *readings)
{
	return add_row(context, (struct count_row){ .thread = *thread, .cpu = LOG_NO_CPU },
		       readings);
}

static struct error *add_place_rows(struct counters *counters, enum count_span span)
{
	const struct meter *meter = &counters->meter;
	const struct id_list *cpus = counters->cpus;
	bool is_per_cpu = counters->options->split == COUNT_PER_CPU;
	size_t reading_count = (is_per_cpu ? cpus->items[cpus->count - 1] + 1 : 1) * meter->width;
	struct reading shown[EVENT_MOST_IN_LIST + 1];

	counters->now.count = 0;
	TRY(ARRAY_RESIZE(&counters->now, reading_count));
	TRY(ARRAY_RESIZE(&counters->last, reading_count));
	for (struct bank *bank = LIST_FIRST(&meter->banks); bank; bank = LIST_NEXT(bank, link))
		if (!counters->census || bank->reach != BANK_ALONE)
			banks_add_to(meter, &bank, 1,
				     counters->now.items +
					     (is_per_cpu ? bank->place.cpu * meter->width : 0));
	for (size_t i = 0; i < (is_per_cpu ? cpus->count : 1); i++) {
		size_t first = is_per_cpu ? cpus->items[i] * meter->width : 0;

		readings_over(meter, span, counters->now.items + first,
			      counters->last.items + first, shown);
		TRY(add_row(counters,
			    (struct count_row){ .cpu = is_per_cpu ? cpus->items[i] : LOG_NO_CPU },
			    shown));
	}
	return NULL;
}

static int compare_rows(const void *a, const void *b)
{
	const struct count_row *left = a;
	const struct count_row *right = b;

	return COMPARE(left->cpu, right->cpu) ?: COMPARE(left->thread.pid, right->thread.pid) ?: COMPARE(left->thread.tid, right->thread.tid);
}

struct error *counters_read(struct counters *counters, enum count_span span,
			    const struct count_rows **rows)
{
	TRY(counters_serve(counters));
	counters->rows.count = counters->counts.count = 0;
	if (counters->options->split == COUNT_PER_THREAD)
		TRY(census_read(counters->census, span, add_thread_row, counters));
	else
		TRY(add_place_rows(counters, span));
	for (size_t i = 0; i < counters->rows.count; i++)
		counters->rows.items[i].counts =
			counters->counts.items + i * counters->options->events->count;
	ARRAY_SORT(&counters->rows, compare_rows);
	*rows = &counters->rows;
	return NULL;
}

bool counters_lack_kernel(const struct counters *counters, size_t event)
{
	return counters->meter.columns[event].lacks_kernel;
}

bool counters_ran_together(const struct counters *counters, const struct count_row *row,
			   size_t first, size_t second)
{
	const struct event *events = counters->options->events->items;
	const struct column *columns = counters->meter.columns;
	const struct count *a = &row->counts[first];
	const struct count *b = &row->counts[second];

	if (a->state != COUNT_COUNTED || b->state != COUNT_COUNTED)
		return false;
	if (events[first].leader == events[second].leader &&
	    events[first].encodings.count == events[second].encodings.count)
		return true;
	return columns[first].turn == columns[second].turn && !a->was_displaced &&
	       !b->was_displaced;
}
