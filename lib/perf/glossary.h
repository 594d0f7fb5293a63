/* Every event that has a name, for `pmcprof list` and for mending misspelt names. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct glossary_mask {
	const char *name;
	const char *description;
	bool is_default;
};

struct glossary_entry {
	const char *name;  /* as -e takes it */
	const char *alias; /* or NULL */
	const char *kind;  /* hardware, cache, software, processor, pmu or tracepoint */
	const char *pmu;   /* its folder in sysfs or its table in libpfm4; "" for other kinds */
	const char *description;
	const struct glossary_mask *masks;
	size_t mask_count;
};

struct glossary {
	ARRAY_MEMBERS(struct glossary_entry);
	struct arena arena;
};

void glossary_release(struct glossary *glossary);

/* The generic events, whether or not this machine has them. */
MUST_CHECK struct error *glossary_add_generic(struct glossary *glossary);
/* Those that a PMU names in sysfs: the one called `name`, or all if that is NULL. */
MUST_CHECK struct error *glossary_add_sysfs(struct glossary *glossary, const char *sysfs,
					    const char *name);
MUST_CHECK struct error *glossary_add_tracepoints(struct glossary *glossary, const char *sysfs);

/* Up to three names like `name`, as "a, b or c"; NULL if none is near. The caller frees it. */
char *glossary_nearest(const struct glossary *glossary, const char *name);
