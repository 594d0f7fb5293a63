/* The events of an export that has a column or a file for each, and their sums by stack. */
#pragma once

#include "profile/selection.h"

struct series {
	const struct profile *profile;
	struct selection items[LOG_MOST_EVENTS];
	size_t count;
};

/* Every event that has samples, or the first if none has. A hybrid CPU's PMUs give one sum. */
void series_of_all(struct series *series, const struct profile *profile, enum weighing weighing);

/* By node of the catalog: the weight of the stacks that end there, and of all that pass it. */
struct node_weights {
	struct weight *self;
	struct weight *total;
};

/* Replaces what weights held. */
MUST_CHECK struct error *node_weights_sum(struct node_weights *weights,
					  const struct profile *profile,
					  const struct selection *selection);
void node_weights_release(struct node_weights *weights);
