/* The sampler's threads: their state, names and command lines. Private to this folder. */
#pragma once

#include "sampler/sampler_state.h"

void thread_state_destroy(struct thread_state *state);

/* Finds or adds a thread, with its state. */
MUST_CHECK struct error *threads_get(struct sampler *sampler, uint32_t pid, uint32_t tid,
				     struct thread **out);
void thread_rename(struct thread *thread, const char *name);

/* Reads /proc/PID/cmdline, if it is wanted and has not been read since the fork or exec. */
MUST_CHECK struct error *threads_read_command_line(struct sampler *sampler, struct thread *thread,
						   uint64_t time_ns);

/* Makes thread->state->log_id valid in the current segment. */
MUST_CHECK struct error *threads_define(struct sampler *sampler, struct thread *thread,
					uint64_t time_ns);

/* Looks at some of the threads, and marks those as exited whose PERF_RECORD_EXIT never came. */
void threads_find_vanished(struct sampler *sampler);
