/*
 * The totals that are shown. The sums in the BPF map only ever grow, and are read through mmap
 * without a lock. Pause and reset are done here, by leaving some of that growth out.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "probe/shared.h"

struct call_total {
	struct call_total_key {
		/* A tid of 0 is all threads or, with per_thread, those that got no row. */
		WITHOUT_PADDING(uint32_t function; uint32_t tid;)
	} key;
	char thread_name[16];
	struct probe_sums sums;
};

/* Starts zeroed. */
struct call_totals {
	TABLE(struct call_total) entries;
	ARRAY(struct probe_sums) seen; /* by row of the map: its sums at the latest update */
	bool is_paused;
};

void call_totals_release(struct call_totals *totals);

/* Adds a map row's growth since the latest update, unless paused. */
MUST_CHECK struct error *call_totals_update(struct call_totals *totals, size_t index,
					    struct call_total_key key,
					    const volatile struct probe_row *row);
void call_totals_reset(struct call_totals *totals);
