/*
 * Time spent blocked. A sample gives the stack at which a thread leaves the CPU, the switch record
 * after it tells a wait from a preemption, and the next switch record ends the wait.
 */
#include <errno.h>

#include "sampler/pause.h"
#include "sampler/sampler_state.h"

enum {
	COPIED_BYTES = 256 << 10
};

struct error *wait_write(struct sampler *sampler, struct thread *thread, uint64_t time_ns)
{
	struct wait *wait = &thread->state->wait;
	struct log_sample sample = { .time_ns = wait->since_ns,
				     .period = time_ns - wait->since_ns,
				     .event = wait->event,
				     .cpu = wait->cpu };

	if (!wait->is_blocked || time_ns <= wait->since_ns)
		return NULL;
	wait->since_ns = time_ns;
	return sampler_write(sampler, thread, &wait->stack, sample);
}

struct error *wait_note_sample(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record, uint32_t event)
{
	struct wait *wait = &thread->state->wait;
	bool was_joined;

	wait->is_blocked = false;
	wait->event = event;
	wait->cpu = record->cpu;
	/* The idle task waits for nothing. */
	if (!thread->tid)
		return NULL;
	return sample_stack(sampler, thread, record, &sampler->options.events[event], &wait->stack,
			    &was_joined);
}

struct error *wait_note_switch(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record)
{
	struct wait *wait = &thread->state->wait;

	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		wait->is_blocked = wait->stack.count && !thread->exited_ns &&
				   !(record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
		wait->since_ns = record->time_ns;
		return NULL;
	}
	TRY(wait_write(sampler, thread, record->time_ns));
	wait->is_blocked = false;
	wait->stack.count = 0;
	return NULL;
}

static struct error *walk_copy(struct sampler *sampler, struct thread *thread,
			       const struct thread_copy *copy)
{
	struct stack_copy bytes = { copy->registers.values[sampler->arch->sp], copy->stack.bytes,
				    copy->stack.size };

	thread->state->wait.stack.count = 0;
	return walker_walk(sampler->walker, thread->process, &copy->registers, &bytes,
			   &thread->state->wait.stack);
}

/* A blocked thread shows two registers. Code with frame pointers needs a third, and so a brief
 * stop. */
static struct error *walk_blocked(struct sampler *sampler, struct thread *thread,
				  const struct task_wait *place)
{
	struct thread_copy copy = { pause_known_registers(sampler->arch, place) };
	struct error *error = NULL;

	TRY_ALLOC(buffer_room(&copy.stack, COPIED_BYTES));
	task_copy_memory(thread->tid, place->sp, COPIED_BYTES, &copy.stack);
	error = walk_copy(sampler, thread, &copy);
	if (!error && thread->state->wait.stack.end != LOG_STACK_WHOLE &&
	    !task_wait_is_fragile(place) && thread->process->pid != (uint32_t)getpid() &&
	    task_read_status(thread->tid).state == TASK_SLEEPING &&
	    pause_and_copy(sampler->arch, thread->tid, place, COPIED_BYTES, &copy) == 0)
		error = walk_copy(sampler, thread, &copy);
	buffer_release(&copy.stack);
	return error;
}

struct error *sampler_add_wait(struct sampler *sampler, uint32_t tid, uint32_t event,
			       bool *is_hidden)
{
	struct thread *thread = space_find_thread(sampler->space, tid);
	struct task_wait place = { 0 };
	int code = thread ? task_read_wait(tid, &place) : ESRCH;

	*is_hidden = code == EPERM || code == EACCES;
	if (code || !place.is_known || !place.pc)
		return NULL;
	TRY(sampler_thread(sampler, thread->process->pid, tid, &thread));

	struct wait *wait = &thread->state->wait;

	wait->event = event;
	wait->cpu = LOG_NO_CPU;
	wait->since_ns = sampler->options.start_ns;
	if (sampler->arch) {
		TRY(walk_blocked(sampler, thread, &place));
	} else {
		TRY(ARRAY_RESIZE(&wait->stack, 1));
		TRY(walker_locate(sampler->walker, thread->process, place.pc, 0,
				  wait->stack.items));
		wait->stack.end = LOG_STACK_NOT_WALKED;
	}
	wait->is_blocked = true;
	return NULL;
}
