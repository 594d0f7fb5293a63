/* The performance monitoring units that the kernel describes in sysfs. */
#pragma once

#include "perf/event.h"
#include "perf/sysfs.h"

struct pmu {
	char *path;
	const char *name; /* the end of path */
	uint32_t type;
	bool is_core;
	bool has_all_cpus;   /* it is the only kind of core */
	struct id_list cpus; /* empty: every CPU */
};

struct pmus {
	ARRAY_MEMBERS(struct pmu);
};

/* sysfs may be NULL, for /sys. */
MUST_CHECK struct error *pmus_load(const char *sysfs, bool cores_only, struct pmus *pmus);
void pmus_release(struct pmus *pmus);
size_t pmus_core_count(const struct pmus *pmus);
/* NULL if none has that type. */
const struct pmu *pmus_find(const struct pmus *pmus, uint32_t type);
/* Whether they are units of one kind, such as uncore_imc_0 and uncore_imc_1. */
bool pmus_are_siblings(const struct pmu *a, const struct pmu *b);

/* Its name matches, also without the number (uncore_imc for uncore_imc_0). "cpu" is any core. */
bool pmu_is_called(const struct pmu *pmu, const char *name);
/* The events that it has names for. */
MUST_CHECK struct error *pmu_list_events(const struct pmu *pmu, struct sysfs_names *names);
bool pmu_has_event(const struct pmu *pmu, const char *name);
/* Whether the word may stand alone among its terms: a format, an event or a raw code. */
bool pmu_has_term(const struct pmu *pmu, const char *name);
/* Gives event the scale and unit of the PMU's named event with this config, if there is one. */
MUST_CHECK struct error *pmu_find_scale(const struct pmu *pmu, const struct perf_event_attr *attr,
					struct event *event);

/* Adds an encoding to event. With a pmu, it is confined to that one's CPUs. */
MUST_CHECK struct error *pmu_add_encoding(const struct pmu *pmu, const struct perf_event_attr *attr,
					  struct event *event);
/* Adds the encoding of terms, as in "event=0x3c,umask=1,inv" or "mem-loads,ldlat=30". */
MUST_CHECK struct error *pmu_encode(const struct pmu *pmu, const char *terms, struct event *event);
/* Reads a raw code: r and up to sixteen hexadecimal digits. */
bool pmu_parse_raw(const char *name, __u64 *config);
/* Applies more terms to each encoding. A generic event takes only period, freq and name. */
MUST_CHECK struct error *pmus_apply_terms(const struct pmus *pmus, const char *terms,
					  struct event *event);
