/*
 * Samples summed by stack, by thread and stack, and by CPU and stack. On a large machine each stack
 * turns up on each thread and CPU sooner or later, so the last two are limited in size. Past the
 * limit, a new pair keeps its thread or CPU, and gets STACK_COUNTS_UNKEPT for a stack.
 */
#pragma once

#include "profile/labels.h"

#define STACK_COUNTS_UNKEPT "[stack not kept]"

struct stack_counts {
	struct catalog *catalog;
	uint32_t unkept_stack; /* 0 until it is needed */
	struct profile by_stack;
	struct profile by_thread;
	struct profile by_cpu;
};

static inline bool stack_counts_is_unkept(const struct stack_counts *counts, uint32_t stack)
{
	return stack == counts->unkept_stack;
}

struct stack_counts stack_counts_empty(struct catalog *catalog);
void stack_counts_release(struct stack_counts *counts);
void stack_counts_clear(struct stack_counts *counts);

MUST_CHECK struct error *stack_counts_add(struct stack_counts *counts,
					  const struct log_sample *samples, size_t count);
MUST_CHECK struct error *stack_counts_merge(struct stack_counts *counts,
					    const struct stack_counts *more);

/* Whether rows of `a` can be shown within one row of `b`: no profile has threads and CPUs. */
bool stack_counts_can_combine(enum grouping a, enum grouping b);
/* The profile that has the keys for both groupings, which must combine. */
const struct profile *stack_counts_profile(const struct stack_counts *counts, enum grouping a,
					   enum grouping b);
