/*
 * The rings of a recording. Each CPU has one for samples and, where memory allows, another for
 * mappings and threads, so that a flood of samples cannot cost the records that name them.
 */
#pragma once

#include "perf/event.h"
#include "perf/ring.h"

struct cpu_ring {
	struct ring ring;
	int fd; /* of an idle event of our own, which outlives the targets */
	uint32_t cpu;
	bool takes_samples;
	bool takes_tracking;
};

struct rings {
	ARRAY_MEMBERS(struct cpu_ring);
	const struct id_list *online; /* a process is sampled on some CPUs, but maps code on any */
	uint64_t wanted_bytes;
	size_t sample_ring_bytes;
	bool counts_losses; /* the kernel knows PERF_FORMAT_LOST */
};

/*
 * Maps rings for samples on `sampled`: as large as wanted_bytes, or as near as may be locked.
 * A refusal is explained in terms of `event`.
 */
MUST_CHECK struct error *rings_open(struct rings *rings, const struct id_list *online,
				    const struct id_list *sampled, uint64_t wanted_bytes,
				    const struct event *event);
void rings_release(struct rings *rings);

/* Sends an event's records to the ring of its CPU. */
MUST_CHECK struct error *rings_attach(const struct rings *rings, int fd, uint32_t cpu,
				      bool is_tracking);

/* An event that counts nothing, with the clock and the record layout of every event of ours. */
struct perf_event_attr rings_idle_attr(void);
