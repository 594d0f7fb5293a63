/* From patterns to the functions that they match, and all the probes that those need. */
#pragma once

#include "base/names.h"
#include "probe/calls.h"
#include "probe/probe_set.h"

/* Functions of one name in one object, such as overloads, are traced as one. */
struct traced_function {
	struct traced_function_key {
		WITHOUT_PADDING(const char *name; const char *object;)
	} key;
};

struct traced_functions {
	struct names names;
	TABLE(struct traced_function) functions;
	struct probe_set probes;
};

/* objects must outlive the result. */
struct traced_functions traced_functions_empty(const struct probe_objects *objects);
void traced_functions_release(struct traced_functions *traced);

/* Fails if a pattern matches nothing that can be traced. */
MUST_CHECK struct error *traced_functions_find(struct traced_functions *traced,
					       const struct calls_options *options);
