/*
 * Samples summed for every grouping, in bounded memory. On a large machine each stack turns up on
 * each thread and CPU sooner or later, and keeping all those pairs would mean growing for hours.
 */
#pragma once

#include "profile/labels.h"

enum {
	/* Later pairs keep their thread or CPU, and get STACK_COUNTS_UNKEPT for a stack. */
	STACK_COUNTS_MOST_PAIRS = 250000
};

#define STACK_COUNTS_UNKEPT "[stack not kept]"

struct stack_counts {
	struct catalog *catalog;
	uint32_t unkept_stack; /* 0 until it is needed */
	struct profile by_stack;
	struct profile by_thread;
	struct profile by_cpu;
};

struct stack_counts stack_counts_empty(struct catalog *catalog);
void stack_counts_release(struct stack_counts *counts);
void stack_counts_clear(struct stack_counts *counts);

MUST_CHECK struct error *stack_counts_add(struct stack_counts *counts,
					  const struct log_sample *samples, size_t count);
MUST_CHECK struct error *stack_counts_merge(struct stack_counts *counts,
					    const struct stack_counts *more);

/* No profile has both threads and CPUs. */
bool stack_counts_can_combine(enum grouping a, enum grouping b);
/* The profile that can be grouped in both of two ways that combine. */
const struct profile *stack_counts_profile(const struct stack_counts *counts, enum grouping a,
					   enum grouping b);
