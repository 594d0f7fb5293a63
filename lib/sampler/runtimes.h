/*
 * What the sampler asks of the runtimes that have frames of their own: Python, Java and Node. The
 * folder `runtime` implements it. The static recorder links runtimes_absent.c instead.
 */
#pragma once

#include "object/objects.h"

struct runtimes;
struct sampler_hooks;

/* Gives NULL unless the processes are running on this machine. All the rest accept that. */
MUST_CHECK struct error *runtimes_create(const struct arch *arch, struct objects *objects,
					 struct runtimes **out);
void runtimes_destroy(struct runtimes *runtimes);

/* Lets runtimes add BPF programs to that of the kernel walker, whose hooks these are; or NULL. */
void runtimes_use_kernel_walker(struct runtimes *runtimes, struct sampler_hooks *hooks);

/* Lets a runtime get ready for a command that is about to run. program is its file, or NULL. */
MUST_CHECK struct error *runtimes_expect(struct runtimes *runtimes, const char *program);

/* Looks for a runtime among what the process maps. Call it whenever that has grown. */
MUST_CHECK struct error *runtimes_detect(struct runtimes *runtimes, struct process *process);
/* Forgets the processes that have exited or run exec. Call it before objects_sweep. */
void runtimes_sweep(struct runtimes *runtimes, const struct space *space);

/* Whether the process has a runtime whose frames only a walk of the stack copy can find. */
bool runtimes_need_copy(struct runtimes *runtimes, const struct process *process);

/* The time of the sample that is walked next, on the clock of the records. */
void runtimes_set_time(struct runtimes *runtimes, uint64_t time_ns);
/* For one walk of a stack copy. NULL if no runtime takes part in it. */
MUST_CHECK struct error *runtimes_begin_walk(struct runtimes *runtimes, struct process *process,
					     struct step_hook **out);

/* Adds managed frames to a finished stack. `payload` is what BPF read at the sample, or empty. */
MUST_CHECK struct error *runtimes_expand(struct runtimes *runtimes, struct thread *thread,
					 struct cursor payload, struct stack *stack);

/* The same for the stack of a thread that is blocked now. */
MUST_CHECK struct error *runtimes_expand_blocked(struct runtimes *runtimes, struct thread *thread,
						 struct stack *stack);

/* Prints an indented line for each reason why managed frames are missing, with the cure. */
void runtimes_warn(const struct runtimes *runtimes, FILE *stream);
