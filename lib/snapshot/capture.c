#include "snapshot/capture.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "sampler/ptrace_stop.h"
#include "snapshot/frame_guess.h"

enum {
	MOST_ATTACH_ATTEMPTS = 4,
	FIRST_COPY_BYTES = 16 << 10,
	LARGEST_COPY_BYTES = 64 << 20,
	COPY_GROWTH = 8,
	MOST_ATTEMPTS = 3, /* for a thread that keeps waking while it is read */
};

struct captured_thread {
	uint32_t key;	  /* its tid */
	uint64_t seen_ns; /* the start of the last snapshot that it was in */
	size_t copy_bytes;
	struct stack stopped; /* from its last ptrace stop; its objects may have been freed since */
};

struct capturer {
	const struct arch *arch;
	struct walker *walker;
	size_t depth;
	uint64_t snapshot_ns;
	TABLE(struct captured_thread) threads;

	/* Of the thread that is being captured. */
	struct captured_thread *current;
	struct thread_copy copy;
	struct stack stack;
};

struct error *capturer_create(struct walker *walker, size_t depth, struct capturer **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct capturer){ arch_native(), walker, depth };
	return NULL;
}

void capturer_destroy(struct capturer *capturer)
{
	ARRAY_EACH(thread, &capturer->threads)
		free(thread->stopped.items);
	TABLE_RELEASE(&capturer->threads);
	buffer_release(&capturer->copy.stack);
	free(capturer->stack.items);
	free(capturer);
}

void capturer_begin_snapshot(struct capturer *capturer)
{
	/* Threads that were not in the last snapshot have exited. */
	for (size_t i = capturer->threads.count; i-- > 0;) {
		const struct captured_thread *thread = &capturer->threads.items[i];

		if (thread->seen_ns < capturer->snapshot_ns) {
			free(thread->stopped.items);
			TABLE_REMOVE(&capturer->threads, thread->key);
		}
	}
	capturer->snapshot_ns = clock_perf_ns();
}

static struct stack_copy stack_copy_of(const struct capturer *capturer)
{
	const struct thread_copy *copy = &capturer->copy;

	return (struct stack_copy){ copy->registers.values[capturer->arch->sp], copy->stack.bytes,
				    copy->stack.size };
}

static bool is_deep_enough(const struct capturer *capturer)
{
	return capturer->stack.count > capturer->depth;
}

/* The walk of a handler on a sigaltstack ends at the interrupted frame. This goes on from there. */
static struct error *cross_signal_stack(struct capturer *capturer, struct thread *thread)
{
	struct stack *stack = &capturer->stack;
	struct thread_copy *copy = &capturer->copy;
	const struct arch *arch = capturer->arch;
	struct stack_copy bytes = stack_copy_of(capturer);

	if (stack->end != LOG_STACK_CUT || stack->count < 2)
		return NULL;

	const struct frame *last = &stack->items[stack->count - 1];
	struct cursor saved = cursor_over(bytes.bytes, bytes.size);
	struct registers registers = { 0 };

	cursor_bytes(&saved, last[-1].sp + arch->signal_offset - bytes.start);
	registers_load(&arch->signal_order, UINT64_MAX, &saved, &registers);
	if (saved.failed || (last->flags & LOG_FRAME_RETURN) || registers.pc != last->address)
		return NULL;
	copy->registers = registers;
	task_copy_memory(thread->tid, last->sp, capturer->current->copy_bytes, &copy->stack);
	bytes = stack_copy_of(capturer);
	stack->count--;
	return walker_walk(capturer->walker, thread->process, &registers, &bytes, stack);
}

static struct error *walk_copy(struct capturer *capturer, struct thread *thread)
{
	struct stack_copy bytes = stack_copy_of(capturer);

	capturer->stack.count = 0;
	TRY(walker_walk(capturer->walker, thread->process, &capturer->copy.registers, &bytes,
			&capturer->stack));
	return cross_signal_stack(capturer, thread);
}

static bool needs_larger_copy(const struct capturer *capturer)
{
	const struct captured_thread *state = capturer->current;

	return capturer->stack.end == LOG_STACK_CUT && !is_deep_enough(capturer) &&
	       capturer->copy.stack.size == state->copy_bytes &&
	       state->copy_bytes < LARGEST_COPY_BYTES;
}

static bool is_proved(const struct capturer *capturer)
{
	const struct stack *stack = &capturer->stack;

	for (size_t i = 0; i < MIN(stack->count, capturer->depth); i++)
		if (stack->items[i].flags & LOG_FRAME_GUESS)
			return false;
	return stack->end == LOG_STACK_WHOLE || is_deep_enough(capturer);
}

/*
 * A restarted epoll_wait begins its timeout anew, so a thread that was stopped at each snapshot
 * might never time out. It is not stopped again while the same calls stand in the same places.
 */
static bool is_where_it_stopped(const struct capturer *capturer, const struct stack *stopped)
{
	struct stack_copy bytes = stack_copy_of(capturer);
	const uint64_t address_mask = UINT64_MAX >> 16; /* without a signature */
	const uint64_t call_bytes = 4; /* by which a stop may have wound a system call back */

	if (!stopped->count || stopped->items[0].sp != bytes.start ||
	    capturer->copy.registers.pc - stopped->items[0].address > call_bytes)
		return false;
	ARRAY_EACH(frame, stopped) {
		uint64_t value;

		if (frame->slot && stack_read(&bytes, frame->slot, &value) &&
		    ((value ^ frame->address) & address_mask))
			return false;
	}
	return true;
}

static struct error *stack_assign(struct stack *to, const struct stack *from)
{
	TRY(ARRAY_RESIZE(to, from->count));
	memcpy(to->items, from->items, from->count * sizeof(*from->items));
	to->end = from->end;
	return NULL;
}

static struct error *reuse_stopped_stack(struct capturer *capturer, struct process *process)
{
	TRY(stack_assign(&capturer->stack, &capturer->current->stopped));
	ARRAY_EACH(frame, &capturer->stack)
		TRY(walker_locate(capturer->walker, process, frame->address, frame->flags, frame));
	return NULL;
}

/* *is_done is false if it ran meanwhile, or if a stop would give a better stack. */
static struct error *read_blocked(struct capturer *capturer, struct thread *thread,
				  const struct task_wait *wait, const struct task_status *before,
				  bool *is_done, bool *has_moved)
{
	struct thread_copy *copy = &capturer->copy;
	struct captured_thread *state = capturer->current;

	copy->registers = blocked_thread_registers(capturer->arch, wait);
	task_copy_memory(thread->tid, wait->sp, state->copy_bytes, &copy->stack);

	struct task_status after = task_read_status(thread->tid);
	bool is_known = is_where_it_stopped(capturer, &state->stopped);

	*has_moved = after.state != before->state || after.switches != before->switches;
	if (*has_moved)
		return NULL;
	TRY(walk_copy(capturer, thread));
	*is_done = is_proved(capturer) || needs_larger_copy(capturer);
	if (*is_done)
		return NULL;
	*is_done = is_known || before->state == TASK_UNINTERRUPTIBLE || before->tracer ||
		   task_wait_is_fragile(wait);
	if (is_known)
		return reuse_stopped_stack(capturer, thread->process);

	struct stack_copy bytes = stack_copy_of(capturer);

	return *is_done ? frame_guess_improve(capturer->walker, thread->process, copy->registers,
					      &bytes, &capturer->stack)
			: NULL;
}

static struct error *refusal(int code, uint32_t pid)
{
	struct error *error = error_system(code, "cannot look into process %u", pid);

	if (code != EPERM && code != EACCES)
		return error;
	return error_hint(error, "run it as root; other users can look only into their own "
				 "processes, and only if kernel.yama.ptrace_scope is 0");
}

static struct error *read_stopped(struct capturer *capturer, struct thread *thread,
				  const struct task_wait *wait, struct capture *out)
{
	int code = EPERM;

	/* EPERM may mean that another tracer had it for a moment, such as a second pmcprof. */
	for (int i = 0; i < MOST_ATTACH_ATTEMPTS && code == EPERM; i++)
		code = ptrace_stop_and_copy(capturer->arch, thread->tid, wait,
					    capturer->current->copy_bytes, &capturer->copy);
	if (!code) {
		out->outcome = CAPTURED;
		TRY(walk_copy(capturer, thread));
		capturer->current->stopped.count = 0;
		if (needs_larger_copy(capturer))
			return NULL;
		return stack_assign(&capturer->current->stopped, &capturer->stack);
	}

	/* EPERM is also the answer for a thread that is exiting, or that was traced just now. */
	out->status = task_read_status(thread->tid);
	if (code == ESRCH || out->status.state == TASK_GONE)
		out->outcome = CAPTURE_GONE;
	else if (code == ETIMEDOUT || code == EAGAIN)
		out->outcome = CAPTURE_TIMEOUT;
	else if (out->status.tracer)
		out->outcome = CAPTURE_TRACED;
	else
		return refusal(code, thread->process->pid);
	return NULL;
}

static struct error *attempt(struct capturer *capturer, struct thread *thread, struct capture *out)
{
	struct task_wait wait;
	bool has_moved = true;

	capturer->copy.stack.size = 0;
	TRY_ALLOC(buffer_room(&capturer->copy.stack, capturer->current->copy_bytes));
	for (int i = 0; has_moved && i < MOST_ATTEMPTS; i++) {
		bool is_done = false;

		*out = (struct capture){ CAPTURE_GONE, task_read_status(thread->tid) };

		int code = task_read_wait(thread->tid, &wait);

		if (out->status.state == TASK_GONE ||
		    (code && task_read_status(thread->tid).state == TASK_GONE))
			return NULL;
		if (code)
			return refusal(code, thread->process->pid);
		if (!wait.is_known)
			break;
		if (out->status.state != TASK_RUNNING)
			TRY(read_blocked(capturer, thread, &wait, &out->status, &is_done,
					 &has_moved));
		if (is_done) {
			out->outcome = CAPTURED;
			return NULL;
		}
	}
	return read_stopped(capturer, thread, &wait, out);
}

static struct error *check_program(const struct thread *thread)
{
	if (task_word_bytes(thread->tid) == 4)
		return error_create("cannot unwind process %u: it runs a 32-bit program",
				    thread->process->pid);
	return NULL;
}

struct error *capturer_take(struct capturer *capturer, uint32_t pid, uint32_t tid,
			    struct capture *out)
{
	struct thread *thread;

	TRY(space_thread(walker_space(capturer->walker), pid, tid, &thread));
	TRY(TABLE_INTERN(&capturer->threads, tid, &capturer->current, NULL));
	capturer->current->copy_bytes = MAX(capturer->current->copy_bytes, FIRST_COPY_BYTES);
	capturer->current->seen_ns = capturer->snapshot_ns;
	if (thread->process->read_ns < capturer->snapshot_ns) {
		TRY(check_program(thread));
		TRY(walker_read_maps(capturer->walker, thread));
	}

	TRY(attempt(capturer, thread, out));
	/* It has blocked meanwhile, so it can be read without a stop. */
	if (out->outcome == CAPTURE_TIMEOUT && out->status.state != TASK_RUNNING)
		TRY(attempt(capturer, thread, out));
	while (out->outcome == CAPTURED && needs_larger_copy(capturer)) {
		capturer->current->copy_bytes *= COPY_GROWTH;
		TRY(attempt(capturer, thread, out));
	}
	out->stack = &capturer->stack;
	return NULL;
}
