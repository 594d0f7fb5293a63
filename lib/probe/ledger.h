/*
 * The numbers that are shown. The probes' own sums only ever grow, and are read where they lie
 * without a lock; pausing and resetting happen here, by leaving out some of that growth.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "probe/shared.h"

struct ledger_key {
	uint32_t function;
	uint32_t tid; /* 0: all threads, or with per_thread those that found no room */
};

struct ledger_entry {
	struct ledger_key key;
	char thread_name[16];
	struct probe_sums sums;
};

struct ledger {
	struct table entries;	       /* struct ledger_entry */
	ARRAY(struct probe_sums) seen; /* by row */
	bool is_paused;
};

struct ledger ledger_empty(void);
void ledger_release(struct ledger *ledger);

/* Takes in what has been added to a row since it was last seen, unless paused. */
MUST_CHECK struct error *ledger_absorb(struct ledger *ledger, size_t index, struct ledger_key key,
				       const volatile struct probe_row *row);
void ledger_reset(struct ledger *ledger);
