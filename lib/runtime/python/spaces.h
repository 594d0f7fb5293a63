/* Tells BPF which processes run Python, and takes in the code objects that it finds there. */
#pragma once

#include "runtime/python/codes.h"
#include "runtime/runtime.h"

/* One run of Python: a process, and the children that it has forked. */
struct python_run {
	struct python_space_key key;
	struct python_space space;
	struct python_codes codes;
	unsigned references;
};

/* All of a recording's. */
struct python_runs;

/* Loads the BPF program. If only that fails, *out is set too, and gives no process a run. */
MUST_CHECK struct error *python_runs_create(struct sampler_hooks *kernel_walker,
					    struct python_runs **out);
void python_runs_destroy(struct python_runs *runs);

/* False while the process is still in execve, and once it has gone. */
bool python_read_space_key(uint32_t pid, struct python_space_key *out);

/*
 * Finds or adds the run with this key. If that fails, *out must still be left, unless it is NULL.
 */
MUST_CHECK struct error *python_runs_join(struct python_runs *runs,
					  const struct runtime_process *process,
					  struct python_space_key key,
					  const struct python_space *space, unsigned minor,
					  struct python_run **out);
void python_runs_leave(struct python_runs *runs, struct python_run *run);

/* Takes the definitions that BPF has sent. Call it before a sample of `run` is named. */
MUST_CHECK struct error *python_runs_update(struct python_runs *runs, struct python_run *run);
