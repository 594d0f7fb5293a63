#include "compare/stopwatch.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/saturating.h"

/* A thread that runs this soon after the last other one exited was waiting for that exit. */
#define LONGEST_WAKE_NS (20 * NS_PER_MS)

void stopwatch_release(struct stopwatch *stopwatch)
{
	TABLE_RELEASE(&stopwatch->threads);
	TABLE_RELEASE(&stopwatch->active);
}

/* With a CPU for each thread, all of them would have run. Returns how far the foremost has got. */
static uint64_t advance_threads(struct stopwatch *stopwatch, uint64_t step_ns)
{
	uint64_t gain_ns = 0;

	ARRAY_EACH(thread, &stopwatch->active)
		if (thread->is_running)
			gain_ns = MAX(gain_ns, saturating_sub(step_ns, thread->lag_ns));
	ARRAY_EACH(thread, &stopwatch->active)
		thread->lag_ns = thread->lag_ns + gain_ns - (thread->is_running ? step_ns : 0);
	return gain_ns;
}

static void advance(struct stopwatch *stopwatch, uint64_t time_ns)
{
	uint64_t step_ns = saturating_sub(time_ns, stopwatch->now_ns);
	uint64_t cpu_ns = step_ns * stopwatch->running_count;
	struct stopwatch_reading *so_far = &stopwatch->so_far;

	stopwatch->now_ns += step_ns;
	so_far->elapsed_ns += step_ns;
	so_far->cpu_ns += cpu_ns;
	if (!stopwatch->active.count)
		so_far->time_ns +=
			stopwatch->follows_exit && step_ns <= LONGEST_WAKE_NS ? 0 : step_ns;
	else if (stopwatch->active.count > stopwatch->cpu_count) /* they would fill every CPU */
		so_far->time_ns += MIN(step_ns, cpu_ns / stopwatch->cpu_count);
	else
		so_far->time_ns += advance_threads(stopwatch, step_ns);
}

/* lag_ns is for a thread that was not active. */
static struct error *activate(struct stopwatch *stopwatch, uint32_t tid, bool is_running,
			      uint64_t lag_ns)
{
	struct stopwatch_active *thread;
	bool is_new;

	TRY(TABLE_INTERN(&stopwatch->active, tid, &thread, &is_new));
	stopwatch->running_count = stopwatch->running_count + is_running - thread->is_running;
	stopwatch->follows_exit = false;
	thread->is_running = is_running;
	if (is_new)
		thread->lag_ns = lag_ns;
	return NULL;
}

static void deactivate(struct stopwatch *stopwatch, uint32_t tid)
{
	const struct stopwatch_active *thread = TABLE_FIND(&stopwatch->active, tid);

	stopwatch->running_count -= thread && thread->is_running;
	TABLE_REMOVE(&stopwatch->active, tid);
}

static struct error *add_thread(struct stopwatch *stopwatch, const struct perf_record *record)
{
	struct stopwatch_thread *thread;

	TRY(TABLE_INTERN(&stopwatch->threads, record->tid, &thread, NULL));
	thread->pid = record->pid;
	return NULL;
}

static void remove_thread(struct stopwatch *stopwatch, uint32_t tid)
{
	deactivate(stopwatch, tid);
	TABLE_REMOVE(&stopwatch->threads, tid);
}

/* The thread that execs takes over the id of its process, and its old id gets no exit record. */
static struct error *take_exec(struct stopwatch *stopwatch, const struct perf_record *record)
{
	for (size_t i = stopwatch->threads.count; i-- > 0;) {
		struct stopwatch_thread thread = stopwatch->threads.items[i];

		if (thread.pid == record->pid && thread.key != record->tid)
			remove_thread(stopwatch, thread.key);
	}
	TRY(add_thread(stopwatch, record));
	return activate(stopwatch, record->tid, true, 0);
}

static struct error *take_fork(struct stopwatch *stopwatch, const struct perf_record *record)
{
	const struct stopwatch_active *parent = TABLE_FIND(&stopwatch->active, record->parent.tid);

	TRY(add_thread(stopwatch, record));
	return activate(stopwatch, record->tid, false, parent ? parent->lag_ns : 0);
}

static struct error *take_switch(struct stopwatch *stopwatch, const struct perf_record *record)
{
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	/* A thread may still be switched after its exit record. */
	if (!TABLE_FIND(&stopwatch->threads, record->tid))
		return NULL;
	if (!is_out || record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		return activate(stopwatch, record->tid, !is_out, 0);
	deactivate(stopwatch, record->tid);
	return NULL;
}

static void take_exit(struct stopwatch *stopwatch, const struct perf_record *record)
{
	remove_thread(stopwatch, record->tid);
	stopwatch->follows_exit = !stopwatch->active.count;
	if (record->pid == stopwatch->pid) {
		stopwatch->at_exit = stopwatch->so_far;
		stopwatch->exit_ns = stopwatch->now_ns;
	}
}

struct error *stopwatch_add(struct stopwatch *stopwatch, const struct perf_record *record)
{
	bool is_exec = record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC;

	if (!stopwatch->pid && is_exec) {
		stopwatch->pid = record->pid;
		stopwatch->now_ns = record->time_ns;
	}
	if (!stopwatch->pid)
		return NULL;
	advance(stopwatch, record->time_ns);
	if (is_exec)
		return take_exec(stopwatch, record);
	if (record->kind == PERF_KIND_FORK)
		return take_fork(stopwatch, record);
	if (record->kind == PERF_KIND_SWITCH)
		return take_switch(stopwatch, record);
	if (record->kind == PERF_KIND_EXIT)
		take_exit(stopwatch, record);
	return NULL;
}
