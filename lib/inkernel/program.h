/* Loads the BPF program, and connects it to the events and to their rings. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"
#include "inkernel/shared.h"

#define WALK_PLAIN_SAMPLE_TYPE                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |    \
	 PERF_SAMPLE_STACK_USER)

/*
 * A thread inherits an event's program only at its birth, so one must be there from the start. That
 * is a stub, which loads in no time. It passes each sample on to the real program once that is
 * loaded, and lets it through until then.
 */
struct walk_program;

/* Loads only the stub. */
MUST_CHECK struct error *walk_program_create(uint64_t longest_walk_ns, struct walk_program **out);
void walk_program_destroy(struct walk_program *program);

MUST_CHECK struct error *walk_program_load(struct walk_program *program);
/* The same on a thread of its own, if it has not been begun. After a failure the stub stays. */
void walk_program_load_later(struct walk_program *program);

/* Call it before the program is loaded: it then only passes on what a reader has read. */
void walk_program_forgo_walks(struct walk_program *program);

/*
 * A runtime's own program, `on_sample`, that runs first at each sample. It sets the count and the
 * words in its map `payloads`, and then makes a tail call through its map `next_program`.
 */
struct walk_reader {
	const void *image;
	size_t image_bytes;
	const void *settings; /* its constants */
	size_t settings_bytes;
};

struct bpf_object;

/* There can be one. Loads the walking program too, if need be. The caller closes *out. */
MUST_CHECK struct error *walk_program_add_reader(struct walk_program *program,
						 const struct walk_reader *reader,
						 struct bpf_object **out);

/* Any thread may call the rest. */

/* False if this kind of event takes no such program. */
bool walk_program_attach(struct walk_program *program, int event_fd);
/* The records of a CPU are to go to this ring. */
void walk_program_set_ring(struct walk_program *program, uint32_t cpu, int ring_fd);
void walk_program_renew_cpu(struct walk_program *program, uint32_t cpu);

/* The layout of a sample with this id on this CPU; NULL unless it is one of the program's. */
const struct perf_event_attr *walk_program_find_layout(const struct walk_program *program,
						       uint32_t cpu, uint64_t id);
uint64_t walk_program_lost(struct walk_program *program);
size_t walk_program_cpu_count(const struct walk_program *program);

/* These need the program to be loaded, as it is once one of its records has come. */
struct walk_tables *walk_program_tables(struct walk_program *program);
int walk_program_map_fd(struct walk_program *program, const char *name);
