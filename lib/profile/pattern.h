/*
 * A PATTERN is a shell wildcard for a function's whole name, in any letter case. With @ in front it
 * is for an object's file name, and @kernel is the kernel with its modules.
 */
#pragma once

#include "base/array.h"
#include "log/records.h"

struct name_patterns {
	ARRAY_MEMBERS(const char *); /* shell wildcards or plain names, in any letter case */
};

static inline bool pattern_is_for_objects(const char *pattern)
{
	return pattern[0] == '@';
}

bool pattern_matches(const char *pattern, const char *function, const struct log_object *object);
/* Whether any of them does. */
bool patterns_match(const struct name_patterns *patterns, const char *function,
		    const struct log_object *object);

enum {
	NEAREST_NAMES = 4
};

/* The names most like a pattern that matched nothing. All zeroes but the pattern is a new one. */
struct nearest_names {
	const char *pattern; /* without an @ */
	size_t count;
	struct near_name {
		const char *name; /* not copied */
		size_t distance;
	} items[NEAREST_NAMES];
};

/* Of equally near names, those that are offered first are kept. */
void nearest_names_offer(struct nearest_names *nearest, const char *name);
/* "the nearest names are: a, b" as a new string, "" if none is near; NULL if memory runs out. */
char *nearest_names_text(const struct nearest_names *nearest);
