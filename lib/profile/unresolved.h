/* The samples whose innermost frame has no name. */
#pragma once

#include "profile/selection.h"

struct unresolved {
	uint64_t samples;
	uint64_t all_samples; /* named or not */
	uint32_t object;      /* the symbolizer's: the one that has most of them */
	uint64_t object_samples;
};

/* Of the selected samples, or of all if selection is NULL. */
MUST_CHECK struct error *unresolved_count(const struct selection *selection,
					  const struct profile *profile, struct unresolved *out);

/* If they are over 5% of the samples, prints one line that names the object and the cure. */
void unresolved_warn(const struct unresolved *unresolved, const struct catalog *catalog,
		     FILE *messages);
