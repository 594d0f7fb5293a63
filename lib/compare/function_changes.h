/* Finds the functions whose own weight differs between the two sides, pair after pair. */
#pragma once

#include "report/diff.h"

struct function_change {
	const char *name; /* untrusted, like the object; both last as long as the function_tests */
	const char *object;
	double sides[DIFF_SIDES]; /* its own weight in a mean run */
	double percent;		  /* the change, out of all the weight of BEFORE */
};

/* The largest first. */
struct function_changes {
	ARRAY_MEMBERS(struct function_change);
	const char *event; /* that was sampled; NULL if none was */
	enum log_unit unit;
	uint64_t samples;
	uint64_t unresolved_samples;
};

struct function_tests;

MUST_CHECK struct error *function_tests_create(struct function_tests **out);
void function_tests_destroy(struct function_tests *tests);
DEFINE_AUTO(function_tests)

/* Reads one side of the next pair, in place of any that was read for it before. */
MUST_CHECK struct error *function_tests_read(struct function_tests *tests,
					     enum diff_side_index side, const char *log_path);
/* Adds the pair whose two sides were read last. */
MUST_CHECK struct error *function_tests_add_pair(struct function_tests *tests);
/* Replaces changes with those that are proved. The risk is that of naming any function wrongly. */
MUST_CHECK struct error *function_tests_judge(const struct function_tests *tests, double risk,
					      struct function_changes *changes);
