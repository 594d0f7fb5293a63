#include "record/load_event.h"

#include "base/text.h"
#include "perf/pmu.h"

/* Loads that take fewer cycles than this are not sampled. It is perf's default too. */
#define LOAD_TERMS "mem-loads,ldlat=30,name=mem-loads"

static struct error *parse_on(struct event_list *list, const char *pmu, const char *rest)
{
	AUTO_FREE char *name = NULL;

	TRY_ALLOC(name = text_format("%s/%s", pmu, rest));
	return event_list_parse(list, name);
}

struct error *load_event_choose(struct event_list *list, struct event_list *auxiliary)
{
	SCOPED(pmus) pmus = { 0 };
	const char *intel = NULL;
	size_t intel_count = 0;

	TRY(pmus_load(list->sysfs, false, &pmus));
	ARRAY_EACH(pmu, &pmus) {
		if (strcmp(pmu->name, "ibs_op") == 0)
			return event_list_parse(list, "ibs_op/cnt_ctl=1,name=ibs_op/");
		if (!pmu->is_core || !pmu_has_event(pmu, "mem-loads") ||
		    !pmu_has_term(pmu, "ldlat"))
			continue;
		intel = pmu->name;
		intel_count++;
		if (!auxiliary->count && pmu_has_event(pmu, "mem-loads-aux"))
			TRY(parse_on(auxiliary, pmu->name, "mem-loads-aux/"));
	}
	if (intel)
		return parse_on(list, intel_count > 1 ? "cpu" : intel, LOAD_TERMS "/P");
	return error_hint(
		error_create("cannot sample loads: this machine has %s",
			     pmus_core_count(&pmus) ? "neither Intel's PEBS nor AMD's IBS"
						    : "no hardware counters (no PMU)"),
		"--data -e page-faults works anywhere, and shows which memory is touched first");
}
