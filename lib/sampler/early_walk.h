/*
 * The walk of one sample's stack copy, ahead of its turn and on any thread. It uses only a copy of
 * the process's mappings and the shared sites, and gives up where it would need more.
 */
#pragma once

#include "perf/record.h"
#include "sampler/shared_sites.h"
#include "space/space.h"
#include "unwind/unwind.h"

enum early_outcome {
	EARLY_UNFINISHED,
	EARLY_WALKED,
	EARLY_LACKED_SITE,
	EARLY_GAVE_UP,
};

struct early_walk {
	const uint8_t *record;
	size_t size_bytes;
	const struct perf_event_attr *attr;
	const struct mapping *mappings;
	size_t mapping_count;

	_Atomic enum early_outcome outcome; /* is written after the rest */
	struct stack stack;
	uint64_t lacked_address;
	bool lacked_is_return;
};

/* Each thread needs its own. */
struct early_walker;

MUST_CHECK struct error *early_walker_create(const struct arch *arch,
					     const struct shared_sites *sites,
					     struct early_walker **out);
void early_walker_destroy(struct early_walker *walker);

/* Needed whenever the shared sites have been cleared. */
void early_walker_forget(struct early_walker *walker);

void early_walker_run(struct early_walker *walker, struct early_walk *walk);
