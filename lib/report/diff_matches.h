/*
 * Which labels of two profiles stand for the same thing. They are matched by name alone, since file
 * names differ between builds. If one side has a name in several objects, the object must match
 * too.
 */
#pragma once

#include "report/diff.h"

struct diff_match_key {
	WITHOUT_PADDING(uint32_t name; uint32_t object;) /* two names, or a name and any object */
};

struct diff_match {
	struct diff_match_key key;
	uint32_t uses[DIFF_SIDES];
	bool has_inlines[DIFF_SIDES];
	bool lacks_file[DIFF_SIDES];
	uint32_t row_plus_one; /* the caller's */
	const char *path;
};

/* All zeroes is an empty one. A pointer to a match holds until the next call. */
struct diff_matches {
	TABLE_MEMBERS(struct diff_match);
	struct names names;
};

void diff_matches_release(struct diff_matches *matches);

/* The match of a name in any object. */
MUST_CHECK struct error *diff_matches_of_name(struct diff_matches *matches, const char *name,
					      struct diff_match **out);
/* Call it once for each label of each side, before that label is looked for. */
MUST_CHECK struct error *diff_matches_count(struct diff_matches *matches, enum diff_side_index side,
					    const struct label *label);
MUST_CHECK struct error *diff_matches_find(struct diff_matches *matches, const struct label *label,
					   struct diff_match **out);
