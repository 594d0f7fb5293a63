/* A snapshot of the totals, as a table or a line of JSON. */
#pragma once

#include "probe/call_totals.h"
#include "probe/calls.h"
#include "probe/cost.h"
#include "probe/traced_functions.h"

struct calls_snapshot {
	const struct call_totals *totals;
	const struct traced_function *functions;
	struct probe_cost cost;
	uint64_t elapsed_ns;
	bool is_last;
	bool is_only; /* the only snapshot of the run, which needs no heading */
};

MUST_CHECK struct error *calls_write(const struct calls_options *options,
				     const struct calls_snapshot *snapshot);
