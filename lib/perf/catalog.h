/* Every event that has a name, for `pmcprof list` and for mending misspelt names. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct catalog_mask {
	const char *name;
	const char *description;
	bool is_default;
};

struct catalog_entry {
	const char *name;  /* as -e takes it */
	const char *alias; /* or NULL */
	const char *kind;  /* hardware, cache, software, processor, pmu or tracepoint */
	const char *pmu;   /* its folder in sysfs or its table in libpfm4; "" for other kinds */
	const char *description;
	const struct catalog_mask *masks;
	size_t mask_count;
};

struct catalog {
	ARRAY_MEMBERS(struct catalog_entry);
	struct arena arena;
};

void catalog_release(struct catalog *catalog);

/* The generic events, whether or not this machine has them. */
MUST_CHECK struct error *catalog_add_generic(struct catalog *catalog);
/* Those that a PMU names in sysfs: the one called `name`, or all if that is NULL. */
MUST_CHECK struct error *catalog_add_sysfs(struct catalog *catalog, const char *sysfs,
					   const char *name);
MUST_CHECK struct error *catalog_add_tracepoints(struct catalog *catalog, const char *sysfs);

/* Up to three names like `name`, as "a, b or c"; NULL if none is near. The caller frees it. */
char *catalog_nearest(const struct catalog *catalog, const char *name);
