/*
 * Samples summed for every grouping, in bounded memory. On a large machine each stack turns up on
 * each thread and CPU sooner or later, and keeping all those pairs would mean growing for hours.
 */
#pragma once

#include "profile/labels.h"

enum {
	/* Later pairs keep their thread or CPU, and get SUMS_UNKEPT for a stack. */
	SUMS_MOST_PAIRS = 250000
};

#define SUMS_UNKEPT "[stack not kept]"

struct sums {
	struct catalog *catalog;
	uint32_t unkept_stack; /* 0 until it is needed */
	struct profile by_stack;
	struct profile by_thread;
	struct profile by_cpu;
};

struct sums sums_empty(struct catalog *catalog);
void sums_release(struct sums *sums);
void sums_clear(struct sums *sums);

MUST_CHECK struct error *sums_add(struct sums *sums, const struct log_sample *samples,
				  size_t count);
MUST_CHECK struct error *sums_merge(struct sums *sums, const struct sums *more);

/* No profile has both threads and CPUs. */
bool sums_can_combine(enum grouping a, enum grouping b);
/* The profile that can be grouped in both of two ways that combine. */
const struct profile *sums_profile(const struct sums *sums, enum grouping a, enum grouping b);
