/*
 * Walks stacks in the kernel, with a BPF program on each sampling event. What that program cannot
 * walk comes as an ordinary sample with its stack copy, from which the program is taught.
 *
 * A NULL walker leaves everything to the copy, and is all that a build without BPF has.
 */
#pragma once

#include "inkernel/program.h"
#include "perf/ring.h"
#include "sampler/sampler.h"

struct kernel_walker;

struct kernel_walker_options {
	/*
	 * Loading takes time, so otherwise it waits until enough samples have come to repay that.
	 */
	bool loads_at_once;
	bool serves_only_runtimes; /* it walks nothing, and is loaded only along with a reader */
	uint64_t rate_hz;	   /* of the fastest event; a walk may take half of its period */
};

/* The error says why stacks cannot be walked in the kernel here. */
MUST_CHECK struct error *kernel_walker_create(const struct kernel_walker_options *options,
					      struct kernel_walker **out);
void kernel_walker_destroy(struct kernel_walker *walker);
DEFINE_AUTO(kernel_walker)

/* Whether the program can walk the samples of an event. */
bool kernel_walker_suits(const struct perf_event_attr *attr);

/* These are for the thread that owns the events and the rings. */

/* Call it for each sampling event before that is enabled or inherited. `ring` takes its samples. */
void kernel_walker_attach(struct kernel_walker *walker, int fd, const struct perf_event_attr *attr,
			  const struct ring *ring);
/* A CPU has come back, whose events ended when it went offline. */
void kernel_walker_renew_cpu(struct kernel_walker *walker, uint32_t cpu);
/* The program's records that found their ring full, as PERF_FORMAT_LOST counts them. */
uint64_t kernel_walker_lost(struct kernel_walker *walker);

struct kernel_walker_record {
	uint64_t id;	  /* of the event that was sampled */
	bool is_sample;	  /* and not a note on the next sample */
	bool is_question; /* more samples may be copied until the sampler has seen it */
	bool is_urgent;	  /* samples are cut until the sampler has seen it */
};

/* False unless the PERF_RECORD_SAMPLE at the ring's tail is the program's. */
bool kernel_walker_peek(const struct kernel_walker *walker, const struct ring *ring,
			const struct ring_entry *entry, struct kernel_walker_record *out);

/* These are for the sampler's thread. */

/* For sampler_options. */
struct sampler_hooks *kernel_walker_hooks(struct kernel_walker *walker);
/* walk_program_add_reader, for the walker with these hooks. Only a build with BPF has it. */
MUST_CHECK struct error *kernel_walker_add_reader(struct sampler_hooks *hooks,
						  const struct walk_reader *reader,
						  struct bpf_object **out);
/*
 * Takes one of the program's records, in order of time with all others. Gives what to pass to
 * sampler_add: a sample, the loss of one, or PERF_KIND_OTHER.
 */
MUST_CHECK struct error *kernel_walker_decode(struct kernel_walker *walker, const void *bytes,
					      size_t size, struct perf_record *out);
