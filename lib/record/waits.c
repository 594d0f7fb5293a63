/*
 * Time spent blocked. A sample gives the stack at which a thread leaves the CPU, the switch record
 * after it tells a wait from a preemption, and the next switch record ends the wait.
 */
#include <sys/uio.h>

#include "base/file.h"
#include "record/sampler_state.h"

enum {
	COPIED_BYTES = 256 << 10,
	PAGE_BYTES = 4096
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

/* For a blocked thread, the last two numbers in this file are its stack pointer and address. */
static bool read_blocked_registers(const struct sampler *sampler, const struct thread *thread,
				   struct registers *out)
{
	SCOPED(buffer) text = { 0 };
	uint64_t sp = 0;

	if (!error_absent(file_read(&text, "/proc/%u/task/%u/syscall", thread->process->pid,
				    thread->tid)))
		return false;
	*out = (struct registers){ 0 };
	for (char *at = strchr((char *)text.bytes, ' '); at && *at == ' ';) {
		sp = out->pc;
		out->pc = strtoull(at, &at, 16);
	}
	if (sampler->arch)
		register_set(out, sampler->arch->sp, sp);
	return sp && out->pc;
}

/* Page by page, because a read that runs off the end of the stack may give nothing at all. */
static struct stack_copy copy_stack(uint32_t tid, uint64_t sp, uint8_t *bytes)
{
	struct iovec pages[COPIED_BYTES / PAGE_BYTES];
	struct iovec local = { bytes, COPIED_BYTES };
	uint64_t at = sp;

	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		pages[i] = (struct iovec){ (void *)(uintptr_t)at, PAGE_BYTES - at % PAGE_BYTES };
		at += pages[i].iov_len;
	}

	ssize_t size = process_vm_readv(tid, &local, 1, pages, COUNT_OF(pages), 0);

	return (struct stack_copy){ sp, bytes, MAX(size, 0) };
}

struct error *sampler_add_wait(struct sampler *sampler, uint32_t tid, uint32_t event)
{
	struct thread *thread = space_find_thread(sampler->space, tid);
	AUTO_FREE uint8_t *bytes = NULL;
	struct registers registers;

	if (!thread || !read_blocked_registers(sampler, thread, &registers))
		return NULL;
	TRY(sampler_thread(sampler, thread->process->pid, tid, &thread));

	struct wait *wait = &thread->state->wait;

	wait->stack.count = 0;
	wait->event = event;
	wait->cpu = LOG_NO_CPU;
	wait->since_ns = sampler->options.start_ns;
	if (sampler->arch) {
		TRY_ALLOC(bytes = malloc(COPIED_BYTES));

		struct stack_copy copy =
			copy_stack(tid, registers.values[sampler->arch->sp], bytes);

		TRY(walker_walk(sampler->walker, thread->process, &registers, &copy, &wait->stack));
	} else {
		TRY(ARRAY_RESIZE(&wait->stack, 1));
		TRY(walker_locate(sampler->walker, thread->process, registers.pc, 0,
				  wait->stack.items));
		wait->stack.end = LOG_STACK_NOT_WALKED;
	}
	wait->is_blocked = true;
	return NULL;
}
