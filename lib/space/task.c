#include "space/task.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/file.h"

/* The kernel escapes a newline in the thread's name, so that cannot pose as a field. */
static const char *field_of(const struct buffer *status, const char *label)
{
	const char *found = strstr((const char *)status->bytes, label);

	return found ? found + strlen(label) : "";
}

static enum task_state state_of(char letter)
{
	switch (letter) {
	case 'R':
		return TASK_RUNNING;
	case 'S':
		return TASK_SLEEPING;
	case 'D':
	case 'I':
		return TASK_UNINTERRUPTIBLE;
	case 'T':
	case 't':
		return TASK_STOPPED;
	default:
		return TASK_GONE;
	}
}

struct task_status task_read_status(uint32_t tid)
{
	SCOPED(buffer) text = { 0 };

	if (!error_absent(file_read(&text, "/proc/%u/status", tid)))
		return (struct task_status){ TASK_GONE };
	return (struct task_status){
		.state = state_of(*field_of(&text, "\nState:\t")),
		.switches = strtoull(field_of(&text, "\nvoluntary_ctxt_switches:"), NULL, 10) +
			    strtoull(field_of(&text, "\nnonvoluntary_ctxt_switches:"), NULL, 10),
		.tracer = strtoul(field_of(&text, "\nTracerPid:"), NULL, 10),
	};
}

/* The file holds "running", "-1 SP PC", or "CALL", six arguments and "SP PC". */
int task_read_wait(uint32_t tid, struct task_wait *out)
{
	SCOPED(buffer) text = { 0 };
	AUTO(error) *error = file_read(&text, "/proc/%u/syscall", tid);
	char *at;

	*out = (struct task_wait){ .call = -1 };
	if (error)
		return error->code ? error->code : EIO;
	if (text.bytes[0] == 'r')
		return 0;
	out->call = strtol((const char *)text.bytes, &at, 10);
	for (size_t i = 0; out->call >= 0 && i < COUNT_OF(out->arguments); i++)
		out->arguments[i] = strtoull(at, &at, 16);
	out->sp = strtoull(at, &at, 16);
	out->pc = strtoull(at, &at, 16);
	out->is_known = out->pc != 0;
	return 0;
}

void task_copy_memory(uint32_t tid, uint64_t address, size_t size, struct buffer *bytes)
{
	struct iovec here = { bytes->bytes, size }, there = { (void *)(uintptr_t)address, size };
	ssize_t copied = process_vm_readv((pid_t)tid, &here, 1, &there, 1, 0);

	bytes->size = MAX(copied, 0);
}

bool task_wait_is_fragile(const struct task_wait *wait)
{
	switch (wait->call) {
	case SYS_write:
	case SYS_writev:
	case SYS_pwritev2:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
	case SYS_recvmmsg:
	case SYS_io_getevents:
	case SYS_io_uring_enter:
	case SYS_close:
		return true;
	case SYS_recvfrom:
		return wait->arguments[3] & MSG_WAITALL;
	case SYS_recvmsg:
		return wait->arguments[2] & MSG_WAITALL;
	default:
		return false;
	}
}
