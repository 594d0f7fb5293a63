/* Counts at each context switch, which the kernel reads for us as a thread leaves its CPU. */
#pragma once

#include "count/meter.h"

struct switches;

MUST_CHECK struct error *switches_create(const struct meter *meter, const struct id_list *cpus,
					 int poll_fd, struct switches **out);
void switches_destroy(struct switches *switches);

/* Follows a thread and its descendants, or all that runs on the CPUs. place.cpu is not used. */
MUST_CHECK struct error *switches_add(struct switches *switches, struct perf_place place);
void switches_remove(struct switches *switches, uint32_t tid);
void switches_set_counting(const struct switches *switches, bool is_counting);
/* Tells the listener. */
MUST_CHECK struct error *switches_update(struct switches *switches);
