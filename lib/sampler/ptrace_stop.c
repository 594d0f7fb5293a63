/*
 * The tracer is a short-lived process that shares our memory (CLONE_VM). If pmcprof is killed, it
 * still restores the thread's registers. And PTRACE_DETACH fails on a thread that never stopped,
 * which only the exit of its tracer releases.
 */
#include "sampler/ptrace_stop.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"

#define LONGEST_WAIT_NS (2 * NS_PER_S) /* for a thread that is waiting for a CPU */
#define CHECK_EVERY_NS (10 * NS_PER_MS)

enum {
	TRACER_STACK_BYTES = 128 << 10
};

struct stop_request {
	const struct arch *arch;
	pid_t tid;
	size_t stack_bytes;
	struct thread_copy *copy;
	int code;
};

/*
 * Most system calls carry on after a stop, but epoll_wait, sigtimedwait and some others fail with
 * EINTR. This makes them begin again, and tells whether it changed the registers.
 */
static bool undo_interruption(void *registers, const struct task_wait *wait)
{
#if defined(__x86_64__)
	const int restart_unless_handled = 514; /* the kernel's ERESTARTNOHAND */
	struct user_regs_struct *state = registers;
	int64_t call = (int64_t)state->orig_rax;

	if (call < 0 || call == SYS_close || (int64_t)state->rax != -EINTR)
		return false;
	state->rax = -restart_unless_handled;
	return true;
#elif defined(__aarch64__)
	struct user_regs_struct *state = registers;

	/* The result has overwritten the first argument, which only /proc had. */
	if (wait->call < 0 || state->regs[8] != (uint64_t)wait->call || state->pc != wait->pc ||
	    state->sp != wait->sp || (int64_t)state->regs[0] != -EINTR)
		return false;
	state->regs[0] = wait->arguments[0];
	state->pc -= 4;
	return true;
#else
	return false;
#endif
}

bool ptrace_stop_is_safe(const struct arch *arch)
{
	return arch == arch_native() && (arch == &arch_x86_64 || arch == &arch_arm64);
}

struct registers blocked_thread_registers(const struct arch *arch, const struct task_wait *wait)
{
	struct registers registers = { .pc = wait->pc };

	register_set(&registers, arch->sp, wait->sp);
#ifdef __x86_64__
	const unsigned rdi = 5;

	/* vfork keeps its return address there. */
	if (arch == &arch_x86_64 && wait->call >= 0)
		register_set(&registers, rdi, wait->arguments[0]);
#endif
	return registers;
}

static int await_stop(pid_t tid, int *status)
{
	uint64_t deadline_ns = clock_now_ns() + LONGEST_WAIT_NS;
	struct timespec period = timespec_of(CHECK_EVERY_NS);
	sigset_t child_signal;
	pid_t found;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	while ((found = waitpid(tid, status, __WALL | WNOHANG)) == 0) {
		if (sigtimedwait(&child_signal, NULL, &period) >= 0)
			continue;

		enum task_state state = task_read_status(tid).state;

		if (state == TASK_GONE)
			return ESRCH;
		if (state == TASK_UNINTERRUPTIBLE || clock_now_ns() > deadline_ns)
			return ETIMEDOUT;
	}
	return found > 0 && WIFSTOPPED(*status) ? 0 : ESRCH;
}

static int copy_stopped(const struct stop_request *request, const struct task_wait *wait,
			bool is_our_stop)
{
	struct thread_copy *copy = request->copy;
	elf_gregset_t registers;
	struct iovec place = { &registers, sizeof(registers) };

	if (ptrace(PTRACE_GETREGSET, request->tid, NT_PRSTATUS, &place))
		return errno;

	struct cursor in = cursor_over(&registers, place.iov_len);

	copy->registers = (struct registers){ 0 };
	registers_load(&request->arch->ptrace_order, UINT64_MAX, &in, &copy->registers);
	if (is_our_stop && undo_interruption(&registers, wait))
		ptrace(PTRACE_SETREGSET, request->tid, NT_PRSTATUS, &place);
	task_copy_memory(request->tid, copy->registers.values[request->arch->sp],
			 request->stack_bytes, &copy->stack);
	return 0;
}

static int trace(const struct stop_request *request)
{
	struct task_wait wait;
	int status;

	if (ptrace(PTRACE_SEIZE, request->tid, 0, 0))
		return errno;
	/* Read again, since it may have blocked while the tracer was being started. */
	task_read_wait(request->tid, &wait);
	if (task_wait_is_fragile(&wait))
		return EAGAIN;
	if (ptrace(PTRACE_INTERRUPT, request->tid, 0, 0))
		return errno;

	int code = await_stop(request->tid, &status);

	if (code)
		return code;

	/* It may have stopped to take a signal first, which it must still get. */
	bool is_event = status >> 16 != 0;
	long signal = is_event ? 0 : WSTOPSIG(status);

	code = copy_stopped(request, &wait, is_event && WSTOPSIG(status) == SIGTRAP);
	ptrace(PTRACE_DETACH, request->tid, 0, signal);
	return code;
}

static int run_tracer(void *argument)
{
	struct stop_request *request = argument;

	/* Ctrl-C must not reach the tracer, and await_stop needs SIGCHLD not to be ignored. */
	setpgid(0, 0);
	signal(SIGCHLD, SIG_DFL);
	request->code = trace(request);
	return 0;
}

int ptrace_stop_and_copy(const struct arch *arch, uint32_t tid, const struct task_wait *seen,
			 size_t stack_bytes, struct thread_copy *copy)
{
	struct stop_request request = { arch, (pid_t)tid, stack_bytes, copy, EINTR };
	_Alignas(16) char stack[TRACER_STACK_BYTES];
	sigset_t all, before;

	if (task_wait_is_fragile(seen))
		return EAGAIN;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	pid_t tracer = clone(run_tracer, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, &request);

	if (tracer < 0)
		request.code = errno;
	else
		waitpid(tracer, NULL, __WALL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return request.code;
}
