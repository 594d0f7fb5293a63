/* From the measurements of pairs of runs to a verdict, and to whether more pairs are needed. */
#pragma once

#include "compare/evidence.h"
#include "report/diff.h"

/* With the risk of naming a function wrongly, these add up to 5%. */
#define RISK_OF_TIME 0.03
#define RISK_OF_ELAPSED 0.005
#define RISK_OF_FUNCTIONS 0.015

enum {
	LEAST_PAIRS = 3 /* fewer give no interval */
};

enum measure {
	MEASURE_TIME, /* elapsed, less the waits for a CPU that others held: compare/stopwatch.h */
	MEASURE_ELAPSED,
	MEASURE_CPU,
	MEASURE_INSTRUCTIONS,
	MEASURES,
};

struct measure_values {
	ARRAY_MEMBERS(double);
};

/* One measure of each pair that had it. All zeroes is an empty one. */
struct measure_series {
	struct measure_values sides[DIFF_SIDES];
	struct measure_values log_ratios;
};

MUST_CHECK struct error *measure_series_add(struct measure_series *series, uint64_t before,
					    uint64_t after);
void measure_series_release(struct measure_series *series);

struct measure_change {
	bool is_known;		  /* enough pairs had this measure */
	double sides[DIFF_SIDES]; /* of a typical run */
	double percent;
	struct interval interval; /* in percent */
};

enum verdict_kind {
	VERDICT_SAME,
	VERDICT_SLOWER,
	VERDICT_FASTER,
};

struct verdict {
	enum verdict_kind kind;
	enum measure measure; /* that it rests on: time, or else elapsed */
	struct measure_change changes[MEASURES];
	bool is_clear; /* more pairs would add little */
	bool is_above_limit;
};

/*
 * `series` has one for each measure, and that of time has LEAST_PAIRS or more. limit_percent is
 * that of --fail-above, or INFINITY.
 */
MUST_CHECK struct error *verdict_reach(const struct measure_series *series, double limit_percent,
				       struct verdict *out);

/* Whether CPU time makes up most of a proved change, so that functions should account for it. */
bool verdict_is_about_cpu(const struct verdict *verdict);
