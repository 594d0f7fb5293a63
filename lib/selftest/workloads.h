/* What the self-test measures: work whose counts, stacks and shares are known in advance. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum selftest_workload {
	WORKLOAD_IDLE,	 /* only starts and exits */
	WORKLOAD_FAULTS, /* WORKLOAD_PAGE_FAULTS page faults more than that */
	WORKLOAD_LOOP,	 /* WORKLOAD_LOOP_ROUNDS times two instructions, of which one is a branch */
	/*
	 * For a given CPU time, workload_stacks calls workload_recurse, WORKLOAD_DEPTH deep, which
	 * calls workload_choose. That spends three quarters of the time in workload_heavy >
	 * workload_heavy_inner > workload_heavy_leaf, and the rest in the same with "light".
	 */
	WORKLOAD_STACKS,
};

enum {
	WORKLOAD_PAGE_FAULTS = 10240,
	WORKLOAD_LOOP_ROUNDS = 300000000,
	WORKLOAD_DEPTH = 40,
	WORKLOAD_HEAVY_PERCENT = 75,
};

/* The loop is written in assembly, for these architectures. */
#if defined(__x86_64__) || defined(__aarch64__)
#define WORKLOAD_HAS_LOOP 1
#else
#define WORKLOAD_HAS_LOOP 0
#endif

/* A word for each selftest_workload, and NULL. */
extern const char *const selftest_workload_names[];

MUST_CHECK struct error *selftest_run_workload(enum selftest_workload workload,
					       uint64_t duration_ns);
