/* The static recorder knows no runtimes, and gives native stacks. */
#include "sampler/runtimes.h"

struct error *runtimes_create(const struct arch *arch, struct objects *objects,
			      struct runtimes **out)
{
	*out = NULL;
	return NULL;
}

void runtimes_destroy(struct runtimes *runtimes)
{
}

void runtimes_use_kernel_walker(struct runtimes *runtimes, struct sampler_hooks *hooks)
{
}

struct error *runtimes_expect(struct runtimes *runtimes, const char *program)
{
	return NULL;
}

struct error *runtimes_detect(struct runtimes *runtimes, struct process *process)
{
	return NULL;
}

void runtimes_sweep(struct runtimes *runtimes, const struct space *space)
{
}

bool runtimes_need_copy(struct runtimes *runtimes, const struct process *process)
{
	return false;
}

void runtimes_set_time(struct runtimes *runtimes, uint64_t time_ns)
{
}

struct error *runtimes_begin_walk(struct runtimes *runtimes, struct process *process,
				  struct step_hook **out)
{
	*out = NULL;
	return NULL;
}

struct error *runtimes_expand(struct runtimes *runtimes, struct thread *thread,
			      struct cursor payload, struct stack *stack)
{
	return NULL;
}

struct error *runtimes_expand_blocked(struct runtimes *runtimes, struct thread *thread,
				      struct stack *stack)
{
	return NULL;
}

void runtimes_warn(const struct runtimes *runtimes, FILE *stream)
{
}
