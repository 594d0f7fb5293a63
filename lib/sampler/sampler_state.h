/* The state that the files of the sampler share. Private to them. */
#pragma once

#include "base/buffer.h"
#include "sampler/join.h"
#include "sampler/missing_rules.h"
#include "sampler/sampler.h"
#include "sampler/stack_writer.h"

enum off_cpu_kind {
	WAIT_NONE,
	WAIT_BLOCKED,
	WAIT_PREEMPTED,
};

/* A thread's time off the CPU. */
struct off_cpu_wait {
	struct stack stack; /* where it left the CPU; no frames while it runs */
	enum off_cpu_kind kind;
	uint32_t event; /* the off-CPU event */
	uint32_t cpu;
	uint64_t since_ns; /* the start of the part that is not written yet */
};

struct deferred_sample {
	struct walked_sample sample;
	size_t first_frame;
	size_t frame_count;
	size_t first_branch_byte;
};

/* A thread's samples that await the PERF_RECORD_CALLCHAIN_DEFERRED with this cookie. */
struct deferred_samples {
	ARRAY_MEMBERS(struct deferred_sample);
	struct stack frames;	/* of all of them: those in the kernel, or the sampled address */
	struct buffer branches; /* of all of them */
	uint64_t cookie;
};

struct last_value {
	uint64_t key;
	uint64_t value;
};

struct last_values {
	TABLE_MEMBERS(struct last_value);
};

struct thread_state {
	uint32_t log_segment; /* in which log_id is valid, or 0 */
	uint32_t log_id;
	uint32_t logged_revision; /* of its process */
	struct stack_join join;
	struct last_values counters; /* of PERF_SAMPLE_READ, by counter */
	struct last_values
		event_ids; /* the copy of an event whose samples count, by event and CPU */
	struct off_cpu_wait wait;
	struct deferred_samples deferred;
};

struct stack_end_sums {
	uint64_t samples;
	double periods[LOG_STACK_ENDS];
};

struct walked_samples {
	ARRAY_MEMBERS(struct walked_sample);
};

struct sampler {
	struct sampler_options options;
	const struct arch *arch; /* NULL if it cannot be unwound */
	struct walker *walker;
	struct walk_pool *walk_pool;
	struct space *space;
	struct kernel_space *kernel;
	struct stack_writer *stack_writer;
	struct attribute_writer *attributes; /* NULL if no event has any */
	struct stack_tops tops;

	/* Of the current record. */
	struct stack stack;
	struct walked_samples samples;

	struct last_values counters; /* as in thread_state, for events that count by CPU */
	struct object *unstarted;    /* stands for the code of threads that have not run yet */
	size_t deferred_count;
	struct join_budget join_budget;
	bool is_dropping;
	bool is_paused;
	uint64_t waits_start_ns; /* the start of the recording, or its last resumption or reset */
	uint64_t doubted_ns;

	/* When sampler_tick last did each of its jobs. */
	uint64_t refreshed_ns;
	uint64_t waits_written_ns;
	uint64_t swept_ns;
	uint64_t swept_unmap_count;
	unsigned sweeps_due;
	size_t next_probed;

	struct missing_rules missing_rules;
	struct stack_end_sums stack_end_sums[LOG_MOST_EVENTS];
};

static inline bool sampler_is_live(const struct sampler *sampler)
{
	return !sampler->options.files;
}
