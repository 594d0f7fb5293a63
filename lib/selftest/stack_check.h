/* Compares the stacks of a recording of WORKLOAD_STACKS with the true ones. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Samples, by how their stacks compare. */
struct stack_scores {
	uint64_t right;
	uint64_t incomplete; /* true as far as they go, or marked as unproved */
	uint64_t wrong;	     /* with a caller that did not make the call */
	uint64_t outside;    /* without any of the workload's functions: its start and exit */
	uint64_t heavy;	     /* in workload_heavy or below it */
	uint64_t light;
};

/*
 * Takes `report --format folded`, and changes it. A few stacks that are not right go to `faults`.
 */
struct stack_scores stacks_check(char *folded, FILE *faults);
