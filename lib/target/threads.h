/* Processes and threads as /proc shows them. They may vanish at any moment, which is no error. */
#pragma once

#include "target/target.h"

/* The process that a thread belongs to, or 0 if there is no such thread. */
uint32_t threads_process_of(uint32_t tid);
/* Fills in the name. False if the thread is gone or a zombie. */
bool threads_describe(struct target_thread *thread);
/* Adds the thread if it lives. */
MUST_CHECK struct error *threads_add_one(uint32_t tid, struct target_threads *threads);
/* Adds the living threads of a process, whose main thread need not be among them. */
MUST_CHECK struct error *threads_add_process(uint32_t pid, struct target_threads *threads);
/* The same, without looking at each: no names, and zombies too. */
MUST_CHECK struct error *threads_add_ids(uint32_t pid, struct target_threads *threads);
MUST_CHECK struct error *threads_add_all(struct target_threads *threads);
bool threads_process_lives(uint32_t pid);
