/* `pmcprof diff`: two profiles side by side, matched by name. */
#pragma once

#include "profile/flat.h"
#include "profile/load.h"
#include "profile/unresolved.h"

/* Sampling alone explains a change of this many standard deviations. */
#define DIFF_NOISE_DEVIATIONS 3.0

enum diff_side_index {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

/* As in JSON. */
extern const char *const diff_side_names[DIFF_SIDES];

struct diff_options {
	struct profile_options profile; /* its sources are the two sides */
	enum grouping by;
	double threshold; /* the least change of a row that is shown, in percent of either whole */
	const char *function; /* a PATTERN, to compare its callers and callees; or NULL */
	size_t columns; /* of the terminal, which names are shortened to fit; 0: there is none */
	bool is_json;
};

/* One measure of a row, self or total, on both sides. */
struct diff_change {
	struct weight sides[DIFF_SIDES];
	double share;	   /* its change, in percentage points */
	double weight;	   /* likewise, in the event's unit */
	double deviations; /* the change of share, in standard deviations of sampling noise */
	/* Two runs of one program may differ as much, through sampling or a busy machine. */
	bool share_is_noise;
	bool weight_is_noise;
};

struct diff_row {
	const char *name; /* untrusted, as the next two are */
	const char *object;
	const char *path;
	bool is_system; /* in the kernel or libc */
	bool is_unresolved;
	uint32_t labels[DIFF_SIDES]; /* or LABEL_NONE */
	struct diff_change self;
	struct diff_change total;
};

/* The largest change in share first, by the options' order. */
struct diff_rows {
	ARRAY_MEMBERS(struct diff_row);
};

struct diff_side {
	const char *source;
	struct analysis *analysis;
	struct labels *labels;
	struct flat flat;
	struct unresolved unresolved;
};

struct diff_matches;

struct diff {
	const struct diff_options *options;
	struct diff_side sides[DIFF_SIDES];
	struct diff_rows rows;
	/* With a function, `rows` holds just its matches. These have the weights of the calls. */
	struct diff_rows callers;
	struct diff_rows callees;
	struct diff_matches *matches;
};

/* options must outlive the diff. */
MUST_CHECK struct error *diff_create(const struct diff_options *options, struct diff **out);
void diff_destroy(struct diff *diff);
DEFINE_AUTO(diff)

/* The path of the object that stands for a label of either side and for its match. */
MUST_CHECK struct error *diff_common_path(struct diff *diff, const struct label *label,
					  const char **out);

MUST_CHECK struct error *diff_write(const struct diff *diff, FILE *out);
