/* The last column of a picture's rows: the functions that belong with each. */
#pragma once

#include "tui/picture.h"

/* The callers of each function, from the picture's calls. */
MUST_CHECK struct error *links_of_calls(struct picture *picture);
/* The functions that each object, thread, process or CPU spends its own time in. */
MUST_CHECK struct error *links_of_groups(struct picture *picture, const struct profile *profile,
					 struct labels *groups, struct labels *functions);
/*
 * As pmcstat counts, and with the rows too: the sampled functions, or addresses if the wishes say
 * so, and the callers of those very samples.
 */
MUST_CHECK struct error *links_of_sampled_code(struct picture *picture,
					       const struct profile *profile,
					       struct labels *functions);

/* Last, when the labels are in the picture: makes picture_links work. */
MUST_CHECK struct error *links_chain(struct picture *picture);
