/*
 * Estimates from plain samples what branch records would have shown. Few blocks get enough
 * samples, but what flows into a block must flow out of it, so its neighbours fill the gaps.
 */
#pragma once

#include "export/optimised_object.h"

/* An edge from this object is a call whose site is not known. */
#define ESTIMATED_NO_OBJECT UINT32_MAX

/*
 * From the object's hits, fills in its runs, one for each basic block, and its edges, with those
 * that fall through. The counts are in proportion to each other, and have no unit. It needs `arch`.
 */
MUST_CHECK struct error *estimated_flow_add(struct optimised_object *object);
