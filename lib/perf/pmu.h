/* The performance monitoring units that the kernel describes in sysfs. */
#pragma once

#include "perf/event.h"
#include "perf/sysfs.h"

struct pmu {
	char *path;
	const char *name; /* the end of path */
	uint32_t type;
	bool is_core;
	struct id_list cpus; /* empty: every CPU */
};

struct pmus {
	ARRAY_MEMBERS(struct pmu);
};

/* sysfs may be NULL, for /sys. */
MUST_CHECK struct error *pmus_load(const char *sysfs, bool cores_only, struct pmus *pmus);
void pmus_release(struct pmus *pmus);
size_t pmus_core_count(const struct pmus *pmus);

/* By its own name, or by that name without its number: uncore_imc for uncore_imc_0. */
bool pmu_is_called(const struct pmu *pmu, const char *name);
/* The events that it has names for. */
MUST_CHECK struct error *pmu_list_events(const struct pmu *pmu, struct sysfs_names *names);
bool pmu_has_event(const struct pmu *pmu, const char *name);

/* Adds an encoding to event. With a pmu, it is confined to that one's CPUs. */
MUST_CHECK struct error *pmu_add_encoding(const struct pmu *pmu, const struct perf_event_attr *attr,
					  struct event *event);
/* Adds the encoding of terms, as in "event=0x3c,umask=1,inv" or "mem-loads,ldlat=30". */
MUST_CHECK struct error *pmu_encode(const struct pmu *pmu, const char *terms, struct event *event);
/* Reads a raw code: r and up to sixteen hexadecimal digits. */
bool pmu_parse_raw(const char *name, __u64 *config);
/* Applies the terms that need no PMU, period, freq and name, to all of event's encodings. */
MUST_CHECK struct error *pmu_set_common_terms(const char *terms, struct event *event);
