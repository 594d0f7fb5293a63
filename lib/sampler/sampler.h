/*
 * Writes samples and their stacks to a log. It takes the kernel's records in order of time, live
 * or from a perf.data file, and samples whose stacks were walked elsewhere.
 */
#pragma once

#include "log/writer.h"
#include "object/object.h"
#include "sampler/stack_tops.h"
#include "sampler/walk_pool.h"

/* For records that belong to no event of the log, or to an unknown one. */
#define SAMPLER_NO_EVENT UINT32_MAX

/* One for each event of the log's header that gets records from the kernel, in the same order. */
struct sampler_event {
	/*
	 * Its sample_type says what a sample has: a stack copy, a call chain, or only an address.
	 */
	const struct perf_event_attr *attr;
	/* As in log_event. The values of PERF_SAMPLE_READ are the leader's, then its members'. */
	uint32_t leader;
	bool counts_by_thread; /* those values are each thread's own, not each CPU's */
	bool may_repeat;       /* a thread may have the event twice: inherited, and attached */
	bool leaves_out_user_under_kernel;
	/* Its samples give the stacks of waits, and its PERF_RECORD_SWITCH records their times. */
	bool is_off_cpu;
	uint32_t run_queue_event; /* of an off-CPU event: takes the time spent preempted; or 0 */
};

/* What a log's header says of an event. */
struct log_event sampler_describe(const struct perf_event_attr *attr, const char *name,
				  bool counts_time, uint32_t leader);

struct sampler;

/* For a part above the sampler that walks stacks at the moment of the sample. */
struct sampler_hooks {
	/* Adds the user frames of a sample that has PERF_SAMPLE_RAW in place of a stack copy. */
	struct error *(*add_walked_frames)(struct sampler_hooks *hooks, struct sampler *sampler,
					   struct process *process,
					   const struct perf_record *record, struct stack *stack);
	/*
	 * Sees each sample's stack, walked or copied, and may set the payload for runtimes_expand.
	 */
	struct error *(*finish_stack)(struct sampler_hooks *hooks, struct sampler *sampler,
				      struct thread *thread, const struct perf_record *record,
				      const struct stack *stack, struct cursor *runtime_payload);
	/* The process has been given this mapping. */
	void (*note_map)(struct sampler_hooks *hooks, struct process *process,
			 const struct perf_map *map);
};

struct sampler_options {
	struct log_writer *log;
	const char *arch;
	const struct sampler_event *events; /* must outlive the sampler */
	size_t event_count;
	uint64_t start_ns;		     /* on the clock of the records, like all times here */
	struct recorded_files *files;	     /* NULL: the processes are running on this machine */
	struct rule_supplier *rule_supplier; /* for running processes; or NULL */
	bool leaves_out_command_lines;
	struct sampler_hooks *hooks; /* or NULL */
};

MUST_CHECK struct error *sampler_create(const struct sampler_options *options,
					struct sampler **out);
void sampler_destroy(struct sampler *sampler);
DEFINE_AUTO(sampler)

/* PERF_RECORD_LOST counts as lost samples if it has an event, and as lost records if not. */
MUST_CHECK struct error *sampler_add(struct sampler *sampler, const struct perf_record *record,
				     uint32_t event);

/* As in perf_sample. All zeroes if a sample has neither branch records nor a data address. */
struct sample_attributes {
	struct cursor branches;
	uint64_t address;
	uint64_t weight;
	uint64_t data_source;
};

/* A sample whose frames are known. Every sample reaches the log in this form. */
struct walked_sample {
	uint32_t event; /* any event of the log's header */
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu; /* or LOG_NO_CPU */
	uint64_t time_ns;
	uint64_t period;
	/* At least one frame, made by sampler_walker since the last sampler_tick. */
	const struct stack *stack;
	const struct log_heap_change *heap_change; /* of an allocation; otherwise NULL */
	struct sample_attributes attributes;
};

MUST_CHECK struct error *sampler_add_walked(struct sampler *sampler,
					    const struct walked_sample *sample);
/* A copy that a thread has made of its own stack, in a frame that saves all other registers. */
struct own_stack_copy {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	struct cursor bytes;
};

/* Walks it for that sample. `stack` is replaced. */
MUST_CHECK struct error *sampler_walk_copy(struct sampler *sampler,
					   const struct walked_sample *sample,
					   const struct own_stack_copy *copy, struct stack *stack);
/* Knows the sampler's processes, and turns their addresses or stack copies into frames. */
struct walker *sampler_walker(const struct sampler *sampler);
/* For walking the stack copies of coming records on other threads. */
struct walk_pool *sampler_walk_pool(const struct sampler *sampler);

/*
 * Writes the part of each wait that has passed, and frees what belongs to threads that have exited.
 * Call it between records, several times a second, and before a flush.
 */
MUST_CHECK struct error *sampler_tick(struct sampler *sampler, uint64_t time_ns);
/* The same, with no wait or name left for later: call it before a segment or the log ends. */
MUST_CHECK struct error *sampler_settle(struct sampler *sampler, uint64_t time_ns);
/* No more records will come: writes the samples and the names that were still awaited. */
MUST_CHECK struct error *sampler_finish(struct sampler *sampler);
/* Prints an indented line for each reason why names or callers are missing. stream may be NULL. */
void sampler_warn(const struct sampler *sampler, FILE *stream);

/* For a recording that knows a process's command line. Its children inherit it until their exec. */
MUST_CHECK struct error *sampler_set_command_line(struct sampler *sampler, uint32_t pid,
						  const char *command_line);

/*
 * The percentages of the samples so far, by how their stacks ended. Within an event a sample
 * weighs as much as its period, since frequency mode begins with many samples of period 1.
 */
void sampler_stack_shares(const struct sampler *sampler, double percent[LOG_STACK_ENDS]);

/* The rest is for running processes. */

/* Introduces a thread that was there before the records. */
MUST_CHECK struct error *sampler_add_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
					    const char *name);
/*
 * If that thread is blocked now, its wait counts for `event` from the start of the recording.
 * *is_hidden says that we lack the privilege to read /proc/TID/syscall.
 */
MUST_CHECK struct error *sampler_add_wait(struct sampler *sampler, uint32_t tid, uint32_t event,
					  bool *is_hidden);

/*
 * While the sampler is paused it writes nothing. A wait counts up to the pause and again from the
 * resumption, so the off-CPU event must keep running.
 */
MUST_CHECK struct error *sampler_set_paused(struct sampler *sampler, bool is_paused,
					    uint64_t time_ns);
/* Clears the stack shares, and makes the waits in progress count from time_ns. */
void sampler_reset(struct sampler *sampler, uint64_t time_ns);

/* While it is set, samples are counted as dropped instead of written. */
void sampler_set_dropping(struct sampler *sampler, bool is_dropping);
/* PERF_RECORD_MMAP records may have been lost at this time: /proc/PID/maps is read again. */
void sampler_doubt_mappings(struct sampler *sampler, uint64_t time_ns);

/* Another thread may read these while the sampler works. */
const struct stack_tops *sampler_stack_tops(const struct sampler *sampler);
