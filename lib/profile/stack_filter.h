/*
 * --focus, --ignore and --hide. The first two see a stack as it was sampled. Hiding gives it a new
 * id, and makes all labels of the catalog leave out the inlined functions that match.
 *
 * Each function but the destructor takes a NULL filter, which changes nothing.
 */
#pragma once

#include "profile/filter.h"
#include "profile/labels.h"

struct stack_filter;

/*
 * Gives NULL if `filter` has no such pattern. Call it before any frame is labelled. The filter must
 * outlive the catalog, and the catalog the result.
 */
MUST_CHECK struct error *stack_filter_create(const struct filter *filter, struct catalog *catalog,
					     struct stack_filter **out);
void stack_filter_destroy(struct stack_filter *stacks);
DEFINE_AUTO(stack_filter)

/* Says whether a stack passes, and if so replaces it with what is left of it. */
MUST_CHECK struct error *stack_filter_apply(struct stack_filter *stacks, uint32_t *stack,
					    bool *passes);
/* The same for all of input->samples, or for a profile, in place. */
MUST_CHECK struct error *stack_filter_samples(struct stack_filter *stacks,
					      struct catalog_input *input);
MUST_CHECK struct error *stack_filter_profile(struct stack_filter *stacks, struct profile *profile);

/* Prints a line, with the nearest names, for each pattern that has matched nothing so far. */
MUST_CHECK struct error *stack_filter_warn(struct stack_filter *stacks, FILE *messages);

/* The same for one of several sources, whose name begins each line. */
MUST_CHECK struct error *stack_filter_warn_about(struct stack_filter *stacks, const char *source,
						 FILE *messages);

/* The error for a pattern that matches none of the labels. `flag` is as in "--function". */
NEW_ERROR struct error *stack_filter_no_match(const struct labels *labels, const char *flag,
					      const char *pattern);
