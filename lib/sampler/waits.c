#include "sampler/waits.h"

#include <errno.h>

#include "base/clock.h"
#include "sampler/ptrace_stop.h"
#include "sampler/sample_stack.h"
#include "sampler/threads.h"

#define UNSTARTED_NAME "[not yet run]"

enum {
	COPIED_BYTES = 256 << 10
};

/* The log keeps times to the microsecond, from the start of the recording. */
static uint64_t round_down(const struct sampler *sampler, uint64_t time_ns)
{
	uint64_t start_ns = sampler->options.start_ns;

	return time_ns < start_ns ? start_ns : time_ns - (time_ns - start_ns) % NS_PER_US;
}

static struct error *write_wait(struct sampler *sampler, struct thread *thread, uint64_t time_ns)
{
	struct off_cpu_wait *wait = &thread->state->wait;
	uint64_t from_ns = round_down(sampler, MAX(wait->since_ns, sampler->waits_start_ns));
	uint64_t until_ns = round_down(sampler, time_ns);

	if (wait->kind == WAIT_NONE || until_ns <= from_ns)
		return NULL;

	struct walked_sample sample = {
		.event = wait->kind == WAIT_BLOCKED
				 ? wait->event
				 : sampler->options.events[wait->event].run_queue_event,
		.pid = thread->process->pid,
		.tid = thread->tid,
		.cpu = wait->cpu,
		.time_ns = from_ns,
		.period = until_ns - from_ns,
		.stack = &wait->stack,
	};

	wait->since_ns = until_ns;
	TRY(sampler_add_walked(sampler, &sample));

	const struct object *object = wait->stack.items[0].object;

	if (object != sampler->unstarted ||
	    object->log_segment != log_writer_segment(sampler->options.log))
		return NULL;
	return log_writer_symbol(sampler->options.log,
				 &(struct log_symbol){ object->log_id, 0, 1, UNSTARTED_NAME });
}

struct error *waits_write_all(struct sampler *sampler, uint64_t time_ns)
{
	for (size_t i = 0; i < space_thread_count(sampler->space); i++) {
		struct thread *thread = space_thread_at(sampler->space, i);

		if (thread->state && !thread->exited_ns)
			TRY(write_wait(sampler, thread, time_ns));
	}
	return NULL;
}

struct error *waits_add_sample(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record, uint32_t event)
{
	struct off_cpu_wait *wait = &thread->state->wait;
	struct stack_notes notes;

	wait->kind = WAIT_NONE;
	wait->cpu = record->cpu;
	/* The idle task waits for nothing. */
	if (!thread->tid)
		return NULL;
	return sample_stack(sampler, thread, record, &sampler->options.events[event], &wait->stack,
			    &notes);
}

/* A new thread is runnable from its fork on, but has no stack yet. A named frame stands in. */
static struct error *start_first_wait(struct sampler *sampler, struct thread *thread, uint32_t cpu)
{
	struct off_cpu_wait *wait = &thread->state->wait;

	if (!sampler->unstarted)
		TRY(objects_add_lasting(walker_objects(sampler->walker),
					&(struct log_object){ LOG_OBJECT_UNKNOWN, UNSTARTED_NAME },
					&sampler->unstarted));
	wait->stack.count = 0;
	wait->stack.end = LOG_STACK_WHOLE;
	TRY(ARRAY_PUSH(&wait->stack, (struct frame){ .object = sampler->unstarted }));
	wait->kind = WAIT_PREEMPTED;
	wait->cpu = cpu;
	wait->since_ns = thread->forked_ns;
	return NULL;
}

struct error *waits_add_switch(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record, uint32_t event)
{
	struct off_cpu_wait *wait = &thread->state->wait;
	bool has_run_queue = sampler->options.events[event].run_queue_event;
	bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	wait->event = event;
	if (!is_out && thread->forked_ns && has_run_queue)
		TRY(start_first_wait(sampler, thread, record->cpu));
	thread->forked_ns = 0;
	if (!is_out) {
		TRY(write_wait(sampler, thread, record->time_ns));
		wait->kind = WAIT_NONE;
		wait->stack.count = 0;
		return NULL;
	}

	bool is_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;

	wait->kind = is_preempted ? WAIT_PREEMPTED : WAIT_BLOCKED;
	if (!wait->stack.count || thread->exited_ns || (is_preempted && !has_run_queue))
		wait->kind = WAIT_NONE;
	wait->since_ns = MAX(record->time_ns, wait->since_ns + NS_PER_US);
	return NULL;
}

static const struct arch *arch_of(const struct sampler *sampler, const struct thread *thread)
{
	return arch_of_process(sampler->arch, thread->process->word_bytes);
}

static struct error *walk_copy(struct sampler *sampler, struct thread *thread,
			       const struct thread_copy *copy)
{
	struct stack_copy bytes = { copy->registers.values[arch_of(sampler, thread)->sp],
				    copy->stack.bytes, copy->stack.size };

	thread->state->wait.stack.count = 0;
	return walker_walk(sampler->walker, thread->process, &copy->registers, &bytes,
			   &thread->state->wait.stack);
}

/*
 * /proc gives a blocked thread's stack pointer and program counter. Code with frame pointers needs
 * that register too, which takes a brief ptrace stop.
 */
static struct error *walk_blocked(struct sampler *sampler, struct thread *thread,
				  const struct task_wait *place)
{
	struct thread_copy copy = { blocked_thread_registers(arch_of(sampler, thread), place) };
	struct error *error = NULL;

	TRY_ALLOC(buffer_room(&copy.stack, COPIED_BYTES));
	task_copy_memory(thread->tid, place->sp, COPIED_BYTES, &copy.stack);
	error = walk_copy(sampler, thread, &copy);
	if (!error && thread->state->wait.stack.end != LOG_STACK_WHOLE &&
	    ptrace_stop_is_safe(arch_of(sampler, thread)) && !task_wait_is_fragile(place) &&
	    thread->process->pid != (uint32_t)getpid() &&
	    task_read_status(thread->tid).state == TASK_SLEEPING &&
	    ptrace_stop_and_copy(sampler->arch, thread->tid, place, COPIED_BYTES, &copy) == 0)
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
	TRY(threads_get(sampler, thread->process->pid, tid, &thread));

	struct off_cpu_wait *wait = &thread->state->wait;

	wait->event = event;
	wait->cpu = LOG_NO_CPU;
	wait->since_ns = sampler->options.start_ns;
	thread->process->word_bytes = task_word_bytes(tid);
	/* A 32-bit recorder cannot read the memory of a 64-bit program. */
	if (arch_of(sampler, thread) && thread->process->word_bytes <= sizeof(void *)) {
		TRY(walk_blocked(sampler, thread, &place));
		TRY(runtimes_expand_blocked(walker_runtimes(sampler->walker), thread,
					    &wait->stack));
	} else {
		TRY(ARRAY_RESIZE(&wait->stack, 1));
		TRY(walker_locate(sampler->walker, thread->process, place.pc, 0,
				  wait->stack.items));
		wait->stack.end = LOG_STACK_NOT_WALKED;
	}
	wait->kind = WAIT_BLOCKED;
	return NULL;
}
