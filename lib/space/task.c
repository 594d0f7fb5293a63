#include "space/task.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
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

bool task_is_gone(uint32_t tid)
{
	return (pid_t)tid > 0 && sched_getscheduler((pid_t)tid) < 0 && errno == ESRCH;
}

bool task_read_command_line(uint32_t tid, struct buffer *line)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/cmdline", tid);
	line->size = 0;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t *text = buffer_room(line, TASK_COMMAND_LINE_BYTES + 1);
	ssize_t size = fd < 0 || !text ? -1 : read(fd, text, TASK_COMMAND_LINE_BYTES);

	if (size < 0)
		return false;
	for (ssize_t i = 0; i < size; i++)
		text[i] = text[i] ?: ' ';
	/* setproctitle pads the title to the length of the arguments that it replaces. */
	while (size && text[size - 1] == ' ')
		size--;
	text[size] = 0;
	line->size = size;
	return true;
}

static uint64_t main_stack_start(uint32_t pid)
{
	enum {
		NAME_FIELD = 2,
		START_STACK_FIELD = 28
	};
	SCOPED(buffer) stat = { 0 };

	if (!error_absent(file_read(&stat, "/proc/%u/stat", pid)))
		return 0;

	const char *at = strrchr((const char *)stat.bytes, ')');

	for (int field = NAME_FIELD; at && field < START_STACK_FIELD; field++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

unsigned task_word_bytes(uint32_t tid)
{
	unsigned char identity[EI_NIDENT];
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/exe", tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, identity, sizeof(identity)) != sizeof(identity))
		return 0;
	return identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

uint64_t task_stack_top(uint32_t pid, uint32_t tid)
{
	void *list = NULL;
	size_t size;

	if (pid == tid)
		return main_stack_start(pid);
	/* glibc keeps a thread's robust futex list in its descriptor, at the top of its stack. */
	return syscall(SYS_get_robust_list, tid, &list, &size) == 0 ? (uintptr_t)list : 0;
}

void task_touch_pages(uint32_t tid, uint64_t start, uint64_t end)
{
	enum {
		MOST_PAGES = 17
	};
	uint64_t page_bytes = (uint64_t)getpagesize();
	struct iovec pages[MOST_PAGES];
	char bytes[MOST_PAGES];
	size_t count = 0;

	for (uint64_t at = start - start % page_bytes; at <= end && count < MOST_PAGES;
	     at += page_bytes)
		pages[count++] = (struct iovec){ (void *)(uintptr_t)at, 1 };
	if (count)
		process_vm_readv((pid_t)tid, &(struct iovec){ bytes, count }, 1, pages, count, 0);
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
