/*
 * single_step MOST_STEPS COMMAND...: runs a command one instruction at a time, unwinds it after
 * each, and compares the result with a shadow stack of the calls that it has really made.
 *
 * The shadow stack owes nothing to the unwinder or its decoders. Threads are followed; child
 * processes and signal handlers are not. Counts go to the standard output as JSON, and the first
 * few faults to the standard error.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "sampler/walker.h"
#include "space/task.h"

enum {
	MOST_TRACEES = 16,
	DEEPEST_SHADOW = 1024,
	COPY_BYTES = 65536,
	PAGE_BYTES = 4096,
	MOST_SHOWN = 40,
};

struct shadow_call {
	uint64_t return_address;
	uint64_t sp; /* the caller's, before the call */
	uint64_t resumed_pc,
		resumed_sp; /* where the caller's previous call returned, as setjmp does */
};

struct stepped_thread {
	pid_t tid;
	struct registers previous;
	uint64_t resumed_pc, resumed_sp;
	size_t depth;
	struct shadow_call calls[DEEPEST_SHADOW];
};

struct stepper {
	const struct arch *arch;
	struct walker *walker;
	pid_t pid;
	struct stepped_thread threads[MOST_TRACEES];
	struct stack stack;
	uint8_t copy[COPY_BYTES];
	uint64_t steps, whole, guessed, shortened, wrong, wrong_unmarked, wrong_whole;
	uint64_t shown[MOST_SHOWN];
	size_t shown_count;
};

static void must(struct error *error)
{
	if (error) {
		fprintf(stderr, "single_step: %s\n", error->message);
		exit(1);
	}
}

/* bl or blx, in the instruction set that bit 0 of the new lr names. */
static bool is_arm_call(pid_t tid, uint64_t pc, uint64_t lr)
{
	uint32_t word = ptrace(PTRACE_PEEKTEXT, tid, pc, 0);

	if (lr == pc + 3)
		return (word & 0xff87) == 0x4780;
	if (lr == pc + 5)
		return (word & 0xc000f800) == 0xc000f000;
	return lr == pc + 4 && ((word & 0x0f000000) == 0x0b000000 || word >> 25 == 0x7d ||
				(word & 0x0ffffff0) == 0x012fff30);
}

static bool was_call(const struct stepper *stepper, const struct stepped_thread *thread,
		     const struct registers *now, const struct stack_copy *copy, uint64_t *to)
{
	const struct arch *arch = stepper->arch;
	const struct registers *before = &thread->previous;

	if (arch == &arch_arm) {
		*to = now->values[arch->link] & ~UINT64_C(1);
		return now->pc != *to &&
		       is_arm_call(thread->tid, before->pc, now->values[arch->link]);
	}
	if (arch->link != NO_REGISTER) {
		uint32_t word = ptrace(PTRACE_PEEKTEXT, thread->tid, before->pc, 0);

		*to = before->pc + sizeof(word);
		return word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000; /* bl, blr */
	}
	/*
	 * A call of the next instruction only reads the pc on i386, but is how musl's _start ends.
	 */
	return now->values[arch->sp] == before->values[arch->sp] - arch->word_bytes &&
	       stack_read(copy, copy->start, to) && *to - before->pc - 2 < 14 &&
	       (*to != now->pc || arch->word_bytes == 8);
}

static void update_shadow(const struct stepper *stepper, struct stepped_thread *thread,
			  const struct registers *now, const struct stack_copy *copy)
{
	const struct arch *arch = stepper->arch;
	uint64_t sp = now->values[arch->sp];
	uint64_t return_address;

	if (thread->previous.known && thread->depth < DEEPEST_SHADOW &&
	    was_call(stepper, thread, now, copy, &return_address)) {
		thread->calls[thread->depth++] =
			(struct shadow_call){ return_address, thread->previous.values[arch->sp],
					      thread->resumed_pc, thread->resumed_sp };
		thread->resumed_pc = 0;
	} else {
		/* A return ends one call, and longjmp or an exception several. */
		for (bool has_left = false; thread->depth; thread->depth--) {
			const struct shadow_call *call = &thread->calls[thread->depth - 1];
			bool is_resumed = now->pc == call->resumed_pc && sp == call->resumed_sp;

			if (!is_resumed &&
			    (sp < call->sp || (sp == call->sp && arch->link != NO_REGISTER &&
					       now->pc != call->return_address && !has_left)))
				break;
			thread->resumed_pc = now->pc;
			thread->resumed_sp = sp;
			has_left = sp > call->sp;
		}
	}
	thread->previous = *now;
}

static void show(struct stepper *stepper, const char *fault, const struct frame *frame)
{
	struct elf_symbol symbol;

	for (size_t i = 0; i < stepper->shown_count; i++)
		if (stepper->shown[i] == frame->address)
			return;
	if (stepper->shown_count == MOST_SHOWN)
		return;
	stepper->shown[stepper->shown_count++] = frame->address;
	must(object_find_symbol(frame->object, frame_lookup(frame, frame->offset), &symbol));
	fprintf(stderr, "%s above %s+%#" PRIx64 " %s, frame %td from %#" PRIx64 "\n", fault,
		frame->object->described.path, frame->offset, symbol.name ?: "",
		frame - stepper->stack.items, stepper->stack.items->offset);
}

static void judge(struct stepper *stepper, const struct stepped_thread *thread)
{
	const struct stack *stack = &stepper->stack;
	bool is_marked = false;
	size_t right = 1;

	for (; right < stack->count; right++) {
		is_marked |= stack->items[right].flags & LOG_FRAME_GUESS;
		if (right > thread->depth ||
		    stack->items[right].address !=
			    thread->calls[thread->depth - right].return_address)
			break;
	}

	const struct frame *last = &stack->items[right - 1];
	bool is_whole = stack->end == LOG_STACK_WHOLE;

	if (right < stack->count || (is_whole && right <= thread->depth)) {
		stepper->wrong++;
		stepper->wrong_unmarked += !is_marked;
		stepper->wrong_whole += is_whole;
		show(stepper,
		     is_whole	 ? "WRONG AND WHOLE"
		     : is_marked ? "wrong guess"
				 : "WRONG",
		     last);
	} else if (is_whole) {
		stepper->whole++;
	} else if (stack->end == LOG_STACK_GUESSED) {
		stepper->guessed++;
	} else {
		stepper->shortened++;
		show(stepper, "short", last);
	}
}

/* As the kernel's, the copy ends where the mapping does. */
static struct stack_copy copy_stack(struct stepper *stepper, pid_t tid, uint64_t sp)
{
	struct iovec pages[COPY_BYTES / PAGE_BYTES];
	struct iovec local = { stepper->copy, sizeof(stepper->copy) };

	for (uint64_t i = 0, at = sp; i < COUNT_OF(pages); at += pages[i++].iov_len)
		pages[i] = (struct iovec){ (void *)(uintptr_t)at, PAGE_BYTES - at % PAGE_BYTES };

	ssize_t size = process_vm_readv(tid, &local, 1, pages, COUNT_OF(pages), 0);

	return (struct stack_copy){ sp, stepper->copy, MAX(size, 0),
				    stepper->arch->word_bytes == 4 };
}

/* On arm64 a step makes every store-exclusive fail, and its loop would never end. So do it here. */
static void complete_exclusive_store(pid_t tid, const struct registers *registers,
				     const struct iovec *regset)
{
	uint32_t word = ptrace(PTRACE_PEEKTEXT, tid, registers->pc, 0);
	uint64_t *values = regset->iov_base; /* x0 to x30, sp and pc */
	uint64_t value = (word & 31) == 31 ? 0 : values[word & 31];
	struct iovec local = { &value, 1U << (word >> 30) };
	struct iovec remote = { (void *)(uintptr_t)values[word >> 5 & 31], local.iov_len };

	if ((word & 0x3fe00000) != 0x08000000 ||
	    process_vm_writev(tid, &local, 1, &remote, 1, 0) < 0)
		return;
	values[word >> 16 & 31] = 0;
	values[32] += sizeof(word);
	ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, regset);
}

static void examine(struct stepper *stepper, struct stepped_thread *stepped)
{
	uint64_t values[64];
	struct iovec vector = { values, sizeof(values) };
	struct registers registers;
	struct thread *thread;

	if (ptrace(PTRACE_GETREGSET, stepped->tid, NT_PRSTATUS, &vector) != 0)
		return;

	struct cursor in = cursor_over(values, vector.iov_len);

	registers_load(&stepper->arch->ptrace_order, UINT64_MAX, &in, &registers);

	struct stack_copy copy =
		copy_stack(stepper, stepped->tid, registers.values[stepper->arch->sp]);

	update_shadow(stepper, stepped, &registers, &copy);
	must(space_thread(walker_space(stepper->walker), stepper->pid, stepped->tid, &thread));
	thread->process->word_bytes = stepper->arch->word_bytes;
	if (!process_find(thread->process, registers.pc))
		must(walker_read_maps(stepper->walker, thread));
	stepper->stack.count = 0;
	must(walker_walk(stepper->walker, thread->process, &registers, &copy, &stepper->stack));
	stepper->steps++;
	judge(stepper, stepped);
	if (stepper->arch == &arch_arm64)
		complete_exclusive_store(stepped->tid, &registers, &vector);
}

static struct stepped_thread *find_thread(struct stepper *stepper, pid_t tid)
{
	for (size_t i = 0; i < MOST_TRACEES; i++)
		if (stepper->threads[i].tid == tid || !stepper->threads[i].tid) {
			stepper->threads[i].tid = tid;
			return &stepper->threads[i];
		}
	return NULL;
}

static pid_t start(char **command)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		_exit(127);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status) ||
	    ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) != 0) {
		fprintf(stderr, "single_step: cannot trace %s\n", command[0]);
		exit(1);
	}
	return pid;
}

int main(int argc, char **argv)
{
	static struct stepper stepper;
	int status;

	if (argc < 3 || !arch_native()) {
		fputs("usage: single_step MOST_STEPS COMMAND...\n", stderr);
		return 2;
	}

	uint64_t most_steps = strtoull(argv[1], NULL, 10);

	stepper.pid = start(argv + 2);
	stepper.arch = arch_of_process(arch_native(), task_word_bytes(stepper.pid));
	must(walker_create(&(struct walker_options){ arch_native() }, &stepper.walker));
	ptrace(PTRACE_SINGLESTEP, stepper.pid, 0, 0);
	for (pid_t tid; stepper.steps < most_steps && (tid = waitpid(-1, &status, __WALL)) > 0;) {
		struct stepped_thread *thread = find_thread(&stepper, tid);

		if (!WIFSTOPPED(status))
			continue;
		if (thread && !(status >> 16))
			examine(&stepper, thread);
		ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
	}
	printf("{\"steps\": %" PRIu64 ", \"whole\": %" PRIu64 ", \"guessed\": %" PRIu64
	       ", \"short\": %" PRIu64 ", \"false\": %" PRIu64 ", \"false_unmarked\": %" PRIu64
	       ", \"false_whole\": %" PRIu64 "}\n",
	       stepper.steps, stepper.whole, stepper.guessed, stepper.shortened, stepper.wrong,
	       stepper.wrong_unmarked, stepper.wrong_whole);
	walker_destroy(stepper.walker);
	return 0;
}
