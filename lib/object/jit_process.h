/* The names of one process's generated code: from its jitdump, its perf map and its parent. */
#pragma once

#include "object/file_watcher.h"
#include "symbol/jitdump.h"
#include "symbol/root.h"

/* What the processes of a recording share. */
struct jit_context {
	struct file_watcher *watcher; /* NULL unless they are running on this machine */
	const struct root *root;      /* otherwise, where their files are; may be NULL */
	bool has_monotonic_clock;     /* samples are on the clock that jitdump files use */
	struct error *first_failure;  /* of a map or a dump that could not be read to its end */
};

struct jit_process;

/* parent is the process that forked it at started_ns, or NULL. It has one reference. */
MUST_CHECK struct error *jit_process_create(struct jit_context *context, uint32_t pid,
					    uint64_t started_ns, struct jit_process *parent,
					    struct jit_process **out);
struct jit_process *jit_process_hold(struct jit_process *process);
/* Drops a reference. The last closes its files. Accepts NULL. */
void jit_process_drop(struct jit_process *process);

uint32_t jit_process_pid(const struct jit_process *process);
/* The PID in the name of its perf-PID.map. */
uint32_t jit_process_own_pid(const struct jit_process *process);

/* Takes ownership of fd, the jitdump file that the process has mapped. */
MUST_CHECK struct error *jit_process_add_dump(struct jit_process *process, int fd);
/* It has exited or run exec, so its files will grow no more. */
void jit_process_end(struct jit_process *process);
bool jit_process_has_ended(const struct jit_process *process);

/* Reads about budget_bytes of what is new in its files. */
MUST_CHECK struct error *jit_process_update(struct jit_process *process, uint64_t budget_bytes);

struct jit_progress {
	uint64_t version;    /* grows whenever an answer may change */
	uint64_t checked_ns; /* when the last update looked at the files */
	uint64_t settled_ns; /* answers of JIT_NAMED for earlier times will not change */
	bool is_behind;	     /* that update's budget ran out, so no answer holds yet */
};

const struct jit_progress *jit_process_progress(const struct jit_process *process);

struct jit_match jit_process_find(const struct jit_process *process, uint64_t address,
				  uint64_t time_ns);
/* For a match that jit_process_find gave. out->file lasts until the next call on process. */
bool jit_process_find_line(struct jit_process *process, const struct jit_match *match,
			   uint64_t address, struct log_line *out);
