/*
 * The ring buffers of a recording. Each CPU has one for samples and, where memory allows, another
 * for side-band records, so that a flood of samples cannot push out the mappings that name them.
 */
#pragma once

#include "perf/ring.h"

/* The bits of a ring's tag. */
enum {
	RING_TAKES_SAMPLES = 1,
	RING_TAKES_SIDE_BAND = 2,
};

struct ring_plan {
	uint64_t wanted_bytes; /* for the samples of each CPU */
	uint64_t total_bytes;  /* for all rings */
};

struct record_rings {
	struct ring_set set;
	const struct event *event; /* a refusal is explained in terms of it */
	uint64_t wanted_bytes;
	uint64_t total_bytes;
	size_t sample_ring_bytes;
	bool is_shared; /* a CPU has one ring for both kinds of record */
};

/*
 * Maps rings for samples on `sampled`, as large as is wanted or as near as the plan and the limit
 * on locked memory allow, and for side-band records on all of `watched`.
 */
MUST_CHECK struct error *record_rings_open(struct record_rings *rings,
					   const struct id_list *watched,
					   const struct id_list *sampled, struct ring_plan plan,
					   const struct event *event);
/* Maps the rings that a CPU lacks. */
MUST_CHECK struct error *record_rings_add_cpu(struct record_rings *rings, uint32_t cpu,
					      bool is_sampled);

/* Sends an event's records to the ring of its CPU that has the tag. */
MUST_CHECK struct error *record_rings_output(const struct record_rings *rings, int fd, uint32_t cpu,
					     uint32_t tag);
