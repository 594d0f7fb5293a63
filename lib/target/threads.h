/* Processes and threads as /proc shows them. They may vanish at any moment, which is no error. */
#pragma once

#include "target/target.h"

/* From /proc/PID/task/TID/stat. */
struct thread_status {
	char state; /* as ps shows it: R, S, D, Z and so on; 0 if there is no such thread */
	char name[16];
	uint32_t parent_pid;
};

static inline bool thread_status_is_alive(const struct thread_status *status)
{
	return status->state && status->state != 'Z' && status->state != 'X';
}

/* Fails only for lack of descriptors or memory, which must not look like a thread's end. */
MUST_CHECK struct error *threads_read_status(uint32_t pid, uint32_t tid,
					     struct thread_status *status);
/* How long the thread has run, as of its last tick or context switch; -1 if that is unknown. */
int64_t threads_run_time_ns(uint32_t pid, uint32_t tid);
/* The process that a thread belongs to, or 0 if there is no such thread. */
uint32_t threads_process_of(uint32_t tid);
/* Fills in the name. False if the thread is gone or a zombie. */
bool threads_describe(struct target_thread *thread);
/* Adds the thread if it lives. */
MUST_CHECK struct error *threads_add_one(uint32_t tid, struct target_threads *threads);
/* Adds the living threads of a process, whose main thread need not be among them. */
MUST_CHECK struct error *threads_add_process(uint32_t pid, struct target_threads *threads);
/*
 * The same, without looking at each: no names, and zombies too. They come oldest first, and
 * include every thread that existed at one moment during the call.
 */
MUST_CHECK struct error *threads_add_ids(uint32_t pid, struct target_threads *threads);
MUST_CHECK struct error *threads_add_all(struct target_threads *threads);
MUST_CHECK struct error *threads_list_pids(struct id_list *pids);
/* Both are true where lack of descriptors or memory hides the answer. */
bool threads_thread_lives(uint32_t tid);
bool threads_process_lives(uint32_t pid);
