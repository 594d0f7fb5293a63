/* What the probes add to a call on this machine, measured on functions of our own. */
#pragma once

#include "probe/tracer.h"

/* It depends on the function's first instruction. */
struct probe_cost {
	uint64_t least_ns;
	uint64_t most_ns;
};

/* Call it before tracer_configure. The calls are counted as those of `spare_function`. */
MUST_CHECK struct error *probe_cost_measure(struct tracer *tracer, uint32_t spare_function,
					    struct probe_cost *out);
