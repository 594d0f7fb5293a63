/* The usual ratios between two events. Only counts that were taken together may be divided. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"

struct ratio {
	const char *key;	 /* for JSON and CSV: "instructions_per_cycle" */
	const char *heading;	 /* for a column, at most eight characters: "IPC" */
	const char *words;	 /* to follow the value: "instructions per cycle" */
	const char *numerator;	 /* a generic event */
	const char *denominator; /* another */
	bool is_percentage;
};

/* Ends with a row whose key is NULL. */
extern const struct ratio ratios[];

/*
 * Whether the events with these names, aliases and modifiers included, are the ratio's two parts
 * and count the same privilege levels.
 */
bool ratio_applies(const struct ratio *ratio, const char *numerator, const char *denominator);
bool ratio_has_numerator(const struct ratio *ratio, const char *name);
/* False if the denominator is zero. A percentage runs to 100. */
bool ratio_compute(const struct ratio *ratio, double numerator, double denominator, double *out);
/* 1.52, or 3.10% */
struct phrase ratio_text(const struct ratio *ratio, double value);
