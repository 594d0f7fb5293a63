#include "compare/stopwatch.h"

#include <sys/param.h>

void stopwatch_release(struct stopwatch *stopwatch)
{
	TABLE_RELEASE(&stopwatch->threads);
}

static void advance(struct stopwatch *stopwatch, uint64_t time_ns)
{
	uint64_t step_ns = time_ns - MIN(time_ns, stopwatch->now_ns);
	size_t running = stopwatch->counts[STOPWATCH_RUNNING];
	size_t usable = MIN(running + stopwatch->counts[STOPWATCH_RUNNABLE], stopwatch->cpu_count);

	stopwatch->now_ns += step_ns;
	stopwatch->so_far.elapsed_ns += step_ns;
	stopwatch->so_far.cpu_ns += step_ns * running;
	stopwatch->so_far.time_ns += running < usable ? step_ns * running / usable : step_ns;
}

static struct error *set_state(struct stopwatch *stopwatch, const struct perf_record *record,
			       enum stopwatch_state state)
{
	struct stopwatch_thread *thread;
	bool is_new;

	TRY(TABLE_INTERN(&stopwatch->threads, record->tid, &thread, &is_new));
	stopwatch->counts[thread->state] -= !is_new;
	stopwatch->counts[state]++;
	thread->pid = record->pid;
	thread->state = state;
	return NULL;
}

static void forget_thread(struct stopwatch *stopwatch, uint32_t tid)
{
	const struct stopwatch_thread *thread = TABLE_FIND(&stopwatch->threads, tid);

	if (!thread)
		return;
	stopwatch->counts[thread->state]--;
	TABLE_REMOVE(&stopwatch->threads, tid);
}

/* The thread that execs takes over the id of its process, and its old id gets no exit record. */
static struct error *take_exec(struct stopwatch *stopwatch, const struct perf_record *record)
{
	for (size_t i = stopwatch->threads.count; i-- > 0;)
		if (stopwatch->threads.items[i].pid == record->pid)
			forget_thread(stopwatch, stopwatch->threads.items[i].key);
	return set_state(stopwatch, record, STOPWATCH_RUNNING);
}

static enum stopwatch_state state_after_switch(const struct perf_record *record)
{
	if (!(record->misc & PERF_RECORD_MISC_SWITCH_OUT))
		return STOPWATCH_RUNNING;
	return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STOPWATCH_RUNNABLE
								  : STOPWATCH_BLOCKED;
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
		return set_state(stopwatch, record, STOPWATCH_RUNNABLE);
	/* A thread may still be switched after its exit record. */
	if (record->kind == PERF_KIND_SWITCH && TABLE_FIND(&stopwatch->threads, record->tid))
		return set_state(stopwatch, record, state_after_switch(record));
	if (record->kind != PERF_KIND_EXIT)
		return NULL;
	forget_thread(stopwatch, record->tid);
	if (record->pid == stopwatch->pid) {
		stopwatch->at_exit = stopwatch->so_far;
		stopwatch->exit_ns = stopwatch->now_ns;
	}
	return NULL;
}
