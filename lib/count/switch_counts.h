/* Counts at each context switch: a sampled context-switches event reads its group for us. */
#pragma once

#include "count/evlist.h"

struct switch_counts;

/* Its rings wake poll_fd, an epoll descriptor. The caller destroys *out, if set. */
MUST_CHECK struct error *switch_counts_create(const struct evlist *evlist, int poll_fd,
					      struct switch_counts **out);
void switch_counts_destroy(struct switch_counts *counts);

/* Follows a thread and its descendants. */
MUST_CHECK struct error *switch_counts_add(struct switch_counts *counts, uint32_t tid);
void switch_counts_remove(struct switch_counts *counts, uint32_t tid);
void switch_counts_stop(const struct switch_counts *counts);
/* Passes the counts that are waiting to the listener; before the start, it drops them. */
MUST_CHECK struct error *switch_counts_update(struct switch_counts *counts);
