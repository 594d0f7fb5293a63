/* The events that the key e steps through: those of the catalog, and then the sums of several. */
#pragma once

#include "profile/selection.h"

uint32_t event_choices_count(const struct catalog *catalog);

/*
 * The choice at *index. Past the last one it is the event `name`, or for NULL or an unknown name
 * the first that has samples in `totals`; *index then becomes that of the result.
 */
struct selection event_choices_get(const struct profile *totals, const char *name, uint32_t *index);
