/* Walks the stacks of processes: it joins their address spaces and objects to the unwinder. */
#pragma once

#include "sampler/runtimes.h"

struct walker_options {
	const struct arch *arch;      /* the machine's; NULL: addresses can only be located */
	struct recorded_files *files; /* NULL: the processes are running on this machine */
	void (*release_state)(struct thread_state *);
};

struct walker;

MUST_CHECK struct error *walker_create(const struct walker_options *options, struct walker **out);
void walker_destroy(struct walker *walker);
DEFINE_AUTO(walker)

struct space *walker_space(const struct walker *walker);
struct objects *walker_objects(const struct walker *walker);
struct runtimes *walker_runtimes(const struct walker *walker);

/* Notes a mapping that thread made at time_ns. */
MUST_CHECK struct error *walker_map(struct walker *walker, struct thread *thread,
				    const struct perf_map *map, uint64_t time_ns);
/* Notes all that /proc lists for a running thread's process. One that has gone is no error. */
MUST_CHECK struct error *walker_read_maps(struct walker *walker, struct thread *thread);

/* The frame at an address; its object is objects_unknown if nothing is mapped there. */
MUST_CHECK struct error *walker_locate(struct walker *walker, struct process *process,
				       uint64_t address, uint32_t flags, struct frame *out);

/* Adds a thread's frames to stack. registers_load fills registers from perf or from ptrace. */
MUST_CHECK struct error *walker_walk(struct walker *walker, struct process *process,
				     const struct registers *registers,
				     const struct stack_copy *copy, struct stack *stack);

/*
 * Whether the instruction before caller's address is a call that can lead to callee's address.
 * Of the frames, only `address` and `flags` are read. Needs an architecture.
 */
MUST_CHECK struct error *walker_check_call(struct walker *walker, struct process *process,
					   const struct frame *caller, const struct frame *callee,
					   enum call_check *out);
/* The address that the call before caller's address names; 0 unless it is a direct call. */
uint64_t walker_call_target(struct walker *walker, struct process *process,
			    const struct frame *caller);
/* Whether a frame's code has set the frame pointer, so that the kernel's chain names its caller. */
MUST_CHECK struct error *walker_frame_pointer_use(struct walker *walker, struct process *process,
						  const struct frame *frame,
						  enum frame_pointer_use *out);

/* A process's code, until the next call of the walker. The caller takes its error. */
struct code_source *walker_code(struct walker *walker, struct process *process);

/* objects_sweep. Until this is called, objects last as long as the walker. */
void walker_sweep(struct walker *walker);
