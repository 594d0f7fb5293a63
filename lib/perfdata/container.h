/* Reads a perf.data file of either layout, and yields the kernel's records in order of time. */
#pragma once

#include "perf/record.h"
#include "perfdata/metadata.h"

struct container;

/* first_bytes were read from fd, which stays the caller's; they hold the magic and what follows. */
MUST_CHECK struct error *container_create(int fd, struct cursor first_bytes,
					  struct container **out);
void container_destroy(struct container *container);
DEFINE_AUTO(container)

/* It grows as records are read. The events are all there once the first record has been yielded. */
struct metadata *container_metadata(struct container *container);

/* The time of the first record that has one, or 0. Ask once the first record has been yielded. */
uint64_t container_earliest_ns(const struct container *container);

/* The next record that is ready, valid until container_advance. False if there is none. */
bool container_take(struct container *container, struct perf_record *record, uint32_t *event);

enum container_step {
	CONTAINER_MOVED,
	CONTAINER_NEEDS_INPUT, /* until fd is readable */
	CONTAINER_ENDED,
};

/* Reads on a little, and never waits. Take all records that are ready before each call. */
MUST_CHECK struct error *container_advance(struct container *container, enum container_step *step);

struct container_totals {
	uint64_t read_bytes;
	uint64_t total_bytes; /* 0 for a pipe */
	uint64_t trace_bytes;
	uint64_t bad_samples; /* malformed, or of no known event */
	uint64_t bad_records;
	uint64_t unreported_losses; /* which perf learned of only at the end */
	bool is_cut;
	bool is_damaged;
};

struct container_totals container_totals(const struct container *container);
