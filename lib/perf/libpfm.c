#include "perf/libpfm.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

/* Keeps out libpfm4's own copy of the kernel's header, which clashes with the real one. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

#define LIBRARY_NAME "libpfm.so.4"

struct libpfm {
	__typeof__(pfm_initialize) *initialize;
	__typeof__(pfm_strerror) *strerror;
	__typeof__(pfm_get_pmu_info) *get_pmu_info;
	__typeof__(pfm_get_event_next) *get_event_next;
	__typeof__(pfm_get_event_info) *get_event_info;
	__typeof__(pfm_get_event_attr_info) *get_event_attr_info;
	__typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
};

/* Relocating libpfm4 takes longer than all the rest of our start, so it is loaded on first use. */
static bool load(struct libpfm *pfm)
{
#ifdef RECORDER_ONLY
#define BIND(name) (pfm->name = pfm_##name)
#else
#define BIND(name) (pfm->name = dlsym(handle, "pfm_" #name))
	void *handle = dlopen(LIBRARY_NAME, RTLD_LAZY);

	if (!handle)
		return false;
#endif
	if (!BIND(initialize) || !BIND(strerror) || !BIND(get_pmu_info) || !BIND(get_event_next) ||
	    !BIND(get_event_info) || !BIND(get_event_attr_info) || !BIND(get_os_event_encoding))
		return false;
	/* This fails if no table fits the machine, and then so does every lookup. */
	pfm->initialize();
	return true;
}

static struct error *missing_library(void)
{
	return error_hint(
		error_create("cannot load " LIBRARY_NAME ", which has the processors' events"),
		"install libpfm4, or name a generic event");
}

struct error *libpfm_encode(const char *name, struct perf_event_attr *attr, bool *is_architectural)
{
	/* libpfm4 may have been built with a newer, longer perf_event_attr. */
	struct perf_event_attr encoded[2] = { { .size = sizeof(*attr) } };
	pfm_perf_encode_arg_t request = { .attr = encoded, .size = sizeof(request) };
	struct libpfm pfm;

	if (!load(&pfm))
		return missing_library();

	int result = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
					       PFM_OS_PERF_EVENT_EXT, &request);

	if (result == PFM_ERR_NOTFOUND || result == PFM_ERR_NOINIT)
		return error_system(ENOENT, "no table has '%s'", name);
	if (result != PFM_SUCCESS)
		return error_usage("event '%s': %s", name, pfm.strerror(result));
	*attr = encoded[0];

	pfm_event_info_t event = { .size = sizeof(event) };

	*is_architectural = pfm.get_event_info(request.idx, PFM_OS_NONE, &event) == PFM_SUCCESS &&
			    event.pmu == PFM_PMU_INTEL_X86_ARCH;
	return NULL;
}

/* The next table of a real PMU at or after *id. */
static bool next_table(const struct libpfm *pfm, int *id, pfm_pmu_info_t *table)
{
	while (*id < PFM_PMU_MAX) {
		*table = (pfm_pmu_info_t){ .size = sizeof(*table) };
		if (pfm->get_pmu_info((*id)++, table) == PFM_SUCCESS &&
		    table->type != PFM_PMU_TYPE_OS_GENERIC)
			return true;
	}
	return false;
}

bool libpfm_knows_processor(void)
{
	struct libpfm pfm;
	pfm_pmu_info_t table;

	if (!load(&pfm))
		return false;
	/* ix86arch holds only the few events that every Intel processor has. */
	for (int id = 0; next_table(&pfm, &id, &table);)
		if (table.is_present && table.type == PFM_PMU_TYPE_CORE &&
		    table.pmu != PFM_PMU_INTEL_X86_ARCH)
			return true;
	return false;
}

static struct error *add_event(const struct libpfm *pfm, const pfm_pmu_info_t *table, int index,
			       struct known_events *known)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	struct unit_mask *masks;
	size_t mask_count = 0;

	if (pfm->get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return NULL;
	TRY_ALLOC(masks = arena_alloc(&known->arena, (event.nattrs + 1) * sizeof(*masks)));
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm->get_event_attr_info(index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			masks[mask_count++] =
				(struct unit_mask){ mask.name, mask.desc ?: "", mask.is_dfl };
	}
	return ARRAY_PUSH(known, (struct known_event){ event.name, NULL, "processor", table->name,
						       event.desc ?: "", masks, mask_count });
}

static struct error *add_tables(struct known_events *known, const char *name)
{
	struct libpfm pfm;
	pfm_pmu_info_t table;

	if (!load(&pfm))
		return missing_library();
	for (int id = 0; next_table(&pfm, &id, &table);) {
		if (name ? strcasecmp(table.name, name) != 0 : !table.is_present)
			continue;
		for (int index = table.first_event; index != -1; index = pfm.get_event_next(index))
			TRY(add_event(&pfm, &table, index, known));
	}
	return NULL;
}

struct error *libpfm_add_present(struct known_events *known)
{
	return add_tables(known, NULL);
}

struct error *libpfm_add_named(struct known_events *known, const char *table)
{
	/* This is the only way to make libpfm4 list the tables of other processors. */
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	return add_tables(known, table);
}

struct error *libpfm_add_names(struct known_events *known)
{
	struct libpfm pfm;
	pfm_pmu_info_t table;

	if (!load(&pfm))
		return missing_library();
	for (int id = 0; next_table(&pfm, &id, &table);)
		TRY(ARRAY_PUSH(known,
			       (struct known_event){ table.name, NULL, "table", "", table.desc }));
	return NULL;
}
