/* A snapshot of the ledger, as a table or a line of JSON. */
#pragma once

#include "probe/calls.h"
#include "probe/cost.h"
#include "probe/ledger.h"
#include "probe/plan.h"

struct calls_snapshot {
	const struct ledger *ledger;
	const struct traced_function *functions;
	struct probe_cost cost;
	uint64_t elapsed_ns;
	bool is_last;
	bool is_only; /* so it needs no heading */
};

MUST_CHECK struct error *calls_write(const struct calls_options *options,
				     const struct calls_snapshot *snapshot);
