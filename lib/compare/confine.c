#include "compare/confine.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/array.h"

/* The filter reads the low half of an argument, as these little-endian machines lay it out. */
#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__AARCH64EL__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#endif

#ifdef NATIVE_ARCH

#define CHANGES_FILE (O_ACCMODE | O_CREAT | O_TRUNC)

/* A call is allowed if `argument & mask` is `value`, in any of its rows. */
struct allowed_call {
	uint32_t number;
	uint32_t argument;
	uint32_t mask;
	uint32_t value;
};

/* clang-format off */
static const struct allowed_call allowed_calls[] = {
	/* Output. */
	{ SYS_write, 0, ~0U, STDOUT_FILENO }, { SYS_write, 0, ~0U, STDERR_FILENO },
	{ SYS_writev, 0, ~0U, STDOUT_FILENO }, { SYS_writev, 0, ~0U, STDERR_FILENO },
	/* Reading files. */
	{ SYS_read }, { SYS_readv }, { SYS_pread64 }, { SYS_lseek }, { SYS_close },
	{ SYS_openat, 2, CHANGES_FILE, O_RDONLY },
	{ SYS_fstat }, { SYS_newfstatat }, { SYS_statx }, { SYS_statfs }, { SYS_fstatfs },
	{ SYS_faccessat }, { SYS_readlinkat }, { SYS_getdents64 }, { SYS_getcwd }, { SYS_chdir },
	{ SYS_fadvise64, 3, ~0U, POSIX_FADV_SEQUENTIAL },
	{ SYS_fcntl, 1, ~0U, F_GETFD }, { SYS_fcntl, 1, ~0U, F_SETFD }, { SYS_fcntl, 1, ~0U, F_GETFL },
	{ SYS_ioctl, 1, ~0U, TCGETS }, { SYS_ioctl, 1, ~0U, TIOCGWINSZ },
	{ SYS_ioctl, 1, ~0U, FIOCLEX },
	/* Its own memory. */
	{ SYS_mmap, 3, MAP_SHARED, 0 }, { SYS_mmap, 2, PROT_WRITE, 0 },
	{ SYS_munmap }, { SYS_mremap }, { SYS_mprotect }, { SYS_madvise }, { SYS_brk },
	/* Its own start, state and end. */
	{ SYS_execve }, { SYS_exit }, { SYS_exit_group },
	{ SYS_set_tid_address }, { SYS_set_robust_list }, { SYS_rseq },
	{ SYS_rt_sigaction }, { SYS_rt_sigprocmask }, { SYS_rt_sigreturn }, { SYS_sigaltstack },
	{ SYS_futex, 1, ~0U, FUTEX_WAKE_PRIVATE }, { SYS_prlimit64, 0, ~0U, 0 },
	/* Questions. */
	{ SYS_clock_gettime }, { SYS_clock_getres }, { SYS_gettimeofday }, { SYS_times },
	{ SYS_getrusage }, { SYS_getrandom }, { SYS_uname }, { SYS_sysinfo },
	{ SYS_sched_getaffinity }, { SYS_getpid }, { SYS_getppid }, { SYS_gettid },
	{ SYS_getuid }, { SYS_geteuid }, { SYS_getgid }, { SYS_getegid },
#ifdef __x86_64__
	{ SYS_open, 1, CHANGES_FILE, O_RDONLY }, { SYS_stat }, { SYS_lstat }, { SYS_access },
	{ SYS_readlink }, { SYS_arch_prctl }, { SYS_time }, { SYS_poll, 2, ~0U, 0 },
#endif
};
/* clang-format on */

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

enum {
	STEPS_PER_CALL = 6
};

struct confine_program {
	struct sock_filter check_arch[3];
	struct sock_filter calls[COUNT_OF(allowed_calls)][STEPS_PER_CALL];
	struct sock_filter otherwise;
};

static void write_call(struct sock_filter *steps, const struct allowed_call *call)
{
	/* The kernel skips the filter for a call that is allowed whatever its arguments. */
	uint32_t tested =
		call->mask ? offsetof(struct seccomp_data, args) + call->argument * sizeof(uint64_t)
			   : offsetof(struct seccomp_data, nr);
	const struct sock_filter written[STEPS_PER_CALL] = {
		LOAD(offsetof(struct seccomp_data, nr)),
		SKIP_UNLESS(call->number, 4),
		LOAD(tested),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, call->mask),
		SKIP_UNLESS(call->value, 1),
		RETURN(SECCOMP_RET_ALLOW),
	};

	for (size_t i = 0; i < STEPS_PER_CALL; i++)
		steps[i] = written[i];
}

static bool install_filter(void)
{
	struct confine_program program = {
		.check_arch = { LOAD(offsetof(struct seccomp_data, arch)),
				BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 1, 0),
				RETURN(SECCOMP_RET_KILL_PROCESS) },
		.otherwise = RETURN(SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(program) / sizeof(struct sock_filter),
				     (struct sock_filter *)&program };

	for (size_t i = 0; i < COUNT_OF(allowed_calls); i++)
		write_call(program.calls[i], &allowed_calls[i]);
	/* A limit of one byte also keeps a core dump from being piped to a crash handler. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 1, 1 });
	/* Without the flag, older kernels slow the process down with speculation barriers. */
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
		       &filter) == 0;
}

#else

static bool install_filter(void)
{
	return false;
}

#endif

void confine_this_process(void)
{
	if (!install_filter())
		_exit(CONFINE_BROKEN_STATUS);
}
