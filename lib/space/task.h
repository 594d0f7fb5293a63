/* What /proc and a few system calls tell of a running thread, without stopping it. */
#pragma once

#include "base/buffer.h"

enum task_state {
	TASK_RUNNING,
	TASK_SLEEPING,
	TASK_UNINTERRUPTIBLE,
	TASK_STOPPED,
	TASK_GONE,
};

struct task_status {
	enum task_state state;
	uint64_t switches; /* grows each time that it leaves a CPU */
	uint32_t tracer;   /* or 0 */
};

/* Where a thread that is not running entered the kernel. */
struct task_wait {
	bool is_known;
	long call; /* the number of its system call, or -1 */
	uint64_t arguments[6];
	uint64_t sp;
	uint64_t pc;
};

struct task_status task_read_status(uint32_t tid);
/* Returns 0 or an errno value. */
int task_read_wait(uint32_t tid, struct task_wait *out);

/* False for a zombie, and for the ids 0 and -1, which stand for no one thread. */
bool task_is_gone(uint32_t tid);

/*
 * The words of /proc/TID/cmdline with spaces between them, up to TASK_COMMAND_LINE_BYTES, and a
 * terminator that is not counted. It is empty for a kernel thread, and during execve and exit.
 */
enum {
	TASK_COMMAND_LINE_BYTES = 4096
};
bool task_read_command_line(uint32_t tid, struct buffer *line);

/* 4 or 8, by the ELF class of its program; 0 if that cannot be read. */
unsigned task_word_bytes(uint32_t tid);

/* An address just above the first frame on the stack that a thread was started with, or 0. */
uint64_t task_stack_top(uint32_t pid, uint32_t tid);
/* Reads a byte from each page in a range of at most 64 KiB, which makes the pages present. */
void task_touch_pages(uint32_t tid, uint64_t start, uint64_t end);

/* Replaces the bytes with up to `size` from its memory, for which there must be room. */
void task_copy_memory(uint32_t tid, uint64_t address, size_t size, struct buffer *bytes);

/* A ptrace stop could end this system call in a way that cannot be undone, as a short write. */
bool task_wait_is_fragile(const struct task_wait *wait);
