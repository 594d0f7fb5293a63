/*
 * Each thread's own counts. There are two ways to have them. An inherited counter reports a
 * descendant's exact part, but only when that one exits. A counter of the thread's own can be read
 * at any time, but starts only once we have heard of its birth. The census uses the first where it
 * is enough, the second where counters are scarce or the kernel does not report, and otherwise
 * both.
 */
#pragma once

#include "count/meter.h"

struct census;

MUST_CHECK struct error *census_create(struct meter *meter, int poll_fd, struct census **out);
void census_destroy(struct census *census);

/* Whether the meter has inherited banks of the census, which together hold the total. */
bool census_inherits_counters(const struct census *census);

/* A thread that was there before us. */
MUST_CHECK struct error *census_add_root(struct census *census, const struct target_thread *thread);
/* With its descendants. */
MUST_CHECK struct error *census_remove_root(struct census *census, uint32_t tid);

/* Takes in births and exits. */
MUST_CHECK struct error *census_update(struct census *census);

typedef struct error *census_visitor(void *context, const struct target_thread *thread,
				     const struct reading *readings);

MUST_CHECK struct error *census_read(struct census *census, enum count_span span,
				     census_visitor *visit, void *context);
