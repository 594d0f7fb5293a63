/* What the files of the sampler share. Private to them. */
#pragma once

#include "sampler/sampler.h"
#include "sampler/stack_writer.h"
#include "sampler/walker.h"
#include "unwind/join.h"

/* A thread's time off the CPU. */
struct wait {
	struct stack stack; /* where it last left the CPU; no frames if that is used up */
	uint32_t event;
	uint32_t cpu;
	uint64_t since_ns; /* from when it is not yet written */
	bool is_blocked;
};

struct thread_state {
	uint32_t log_segment; /* in which log_id holds, or 0 */
	uint32_t log_id;
	char logged_process_name[THREAD_NAME_BYTES];
	struct written_stack written;
	struct stack_memory memory;
	struct table counters; /* the last value, by counter */
	struct table sources;  /* the id whose samples count, by event and CPU */
	struct wait wait;
};

struct value_row {
	uint64_t key;
	uint64_t value;
};

struct sampler {
	struct sampler_options options;
	const struct arch *arch; /* NULL if it cannot be unwound */
	struct walker *walker;
	struct space *space;
	struct kernel_space *kernel;
	struct stack_writer *stack_writer;

	struct stack stack;    /* of the current sample */
	struct table counters; /* as in thread_state, for those of CPUs */
	bool is_dropping;
	uint64_t doubted_ns;
	uint64_t refreshed_ns;
	uint64_t tidied_ns;
	uint64_t stack_ends[LOG_STACK_ENDS];
	struct stack_tops tops;
};

static inline bool sampler_is_live(const struct sampler *sampler)
{
	return !sampler->options.files;
}

/* Finds or adds a thread, with its state. */
MUST_CHECK struct error *sampler_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
					struct thread **out);

/* Writes a sample whose event, CPU, period and time on the records' clock are set. */
MUST_CHECK struct error *sampler_write(struct sampler *sampler, struct thread *thread,
				       const struct stack *stack, struct log_sample sample);

/* Replaces stack with a sample's: kernel frames on top of user frames. */
MUST_CHECK struct error *sample_stack(struct sampler *sampler, struct thread *thread,
				      const struct perf_record *record,
				      const struct sampler_event *event, struct stack *stack,
				      bool *was_joined);

MUST_CHECK struct error *wait_note_sample(struct sampler *sampler, struct thread *thread,
					  const struct perf_record *record, uint32_t event);
MUST_CHECK struct error *wait_note_switch(struct sampler *sampler, struct thread *thread,
					  const struct perf_record *record);
/* Writes a wait as far as time_ns; it goes on from there. */
MUST_CHECK struct error *wait_write(struct sampler *sampler, struct thread *thread,
				    uint64_t time_ns);
