/* From patterns to the functions that they match, and all the probes that those need. */
#pragma once

#include "base/names.h"
#include "probe/calls.h"
#include "probe/sites.h"

/* Functions of one name in one object, such as overloads, are traced as one. */
struct traced_function {
	const char *name;
	const char *object;
};

struct plan {
	struct names names;
	struct table functions; /* struct traced_function */
	struct sites sites;
};

/* objects must outlive the plan. */
struct plan plan_empty(const struct probe_objects *objects);
void plan_release(struct plan *plan);

/* Fails if a pattern matches nothing that can be traced. */
MUST_CHECK struct error *plan_make(struct plan *plan, const struct calls_options *options);
