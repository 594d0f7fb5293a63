/* `pmcprof diff`: two profiles side by side, matched by name. */
#pragma once

#include "profile/flat.h"
#include "profile/load.h"

enum diff_side_index {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

struct diff_options {
	struct profile_options profile; /* its sources are the two sides */
	enum grouping by;
	double threshold; /* the least change of a row that is shown, in percent of either whole */
	size_t most_rows; /* of the table as text; 0: all */
	bool is_json;
};

struct diff_row {
	const char *name; /* untrusted, as the next two are */
	const char *object;
	const char *path;
	struct weight self[DIFF_SIDES];
	struct weight total[DIFF_SIDES];
	double share_change;  /* of self, in percentage points */
	double weight_change; /* of self */
	/* Sampling alone would explain a change as large. */
	bool share_is_noise;
	bool weight_is_noise;
};

struct diff_side {
	const char *source;
	struct analysis *analysis;
	struct labels *labels;
	struct flat flat;
};

struct diff {
	const struct diff_options *options;
	struct diff_side sides[DIFF_SIDES];
	ARRAY(struct diff_row) rows; /* the largest change in share first */
	struct table matches;
	struct names names;
};

/* options must outlive the diff. */
MUST_CHECK struct error *diff_create(const struct diff_options *options, struct diff **out);
void diff_destroy(struct diff *diff);
DEFINE_AUTO(diff)

/* The path of the object that stands for a label of either side and for its match. */
MUST_CHECK struct error *diff_common_path(struct diff *diff, const struct label *label,
					  const char **out);

MUST_CHECK struct error *diff_write(const struct diff *diff, FILE *out);
