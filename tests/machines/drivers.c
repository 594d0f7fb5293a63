/* What each PMU's driver accepts, after Linux 6.1. The comments name the kernel's functions. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

#define DEVICES "sys/bus/event_source/devices"
#define HW(name) (1U << PERF_COUNT_HW_##name)
#define FIXED(name) (1U << COUNTER_##name)
#define USUAL_EVENTS                                                                               \
	(HW(CPU_CYCLES) | HW(INSTRUCTIONS) | HW(CACHE_REFERENCES) | HW(CACHE_MISSES) |             \
	 HW(BRANCH_INSTRUCTIONS) | HW(BRANCH_MISSES))

static bool is_generic(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_hardware(const struct perf_event_attr *attr, uint32_t id)
{
	return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == id;
}

static bool is_raw(const struct perf_event_attr *attr, uint64_t config)
{
	return !is_generic(attr) && attr->config == config;
}

/* PERF_PMU_CAP_NO_EXCLUDE refuses these. */
static bool excludes_any(const struct perf_event_attr *attr)
{
	return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
	       attr->exclude_idle || attr->exclude_host || attr->exclude_guest;
}

/*
 * x86_setup_perfctr, set_ext_hw_attr and armpmu_map_event. The letters of a cache are for load,
 * store and prefetch, each as access and miss: y exists, - is missing, and x makes no sense.
 */
static int generic_init(struct simulated_event *event)
{
	const struct pmu_driver *driver = event->pmu.driver;
	uint32_t config = event->attr.config;
	uint32_t cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;

	event->counter = is_hardware(&event->attr, PERF_COUNT_HW_CPU_CYCLES) ? COUNTER_CYCLES
			 : is_hardware(&event->attr, PERF_COUNT_HW_INSTRUCTIONS)
				 ? COUNTER_INSTRUCTIONS
				 : COUNTER_GENERAL;
	if (event->attr.type == PERF_TYPE_HARDWARE)
		return config >= PERF_COUNT_HW_MAX	       ? EINVAL
		       : driver->hardware_events >> config & 1 ? 0
							       : ENOENT;
	if (event->attr.type != PERF_TYPE_HW_CACHE)
		return 0;
	if (cache >= PERF_COUNT_HW_CACHE_MAX || operation > 2 || result > 1)
		return EINVAL;

	char letter = (driver->cache_events[cache] ?: "------")[2 * operation + result];

	return letter == 'y' ? 0 : letter == '-' ? ENOENT : EINVAL;
}

/* x86_pmu_hw_config */
static int x86_init(struct simulated_event *event)
{
	struct line most = machine_read(DEVICES "/%s/caps/max_precise", event->pmu.name);

	if (event->attr.precise_ip > strtol(most.text, NULL, 10))
		return EOPNOTSUPP;
	if (event->attr.precise_ip && !event->attr.sample_period)
		return EINVAL;
	return generic_init(event);
}

/* intel_pmu_hw_config */
static int intel_init(struct simulated_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool has_metrics = event->pmu.driver->fixed_counters & FIXED(SLOTS);
	int code = x86_init(event);

	if (code)
		return code;
	/* Golden Cove gives a load's data source only in a group with mem-loads-aux. */
	if (has_metrics && is_raw(attr, 0x1cd) && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
	    !is_raw(&event->leader->attr, 0x8203))
		return ENODATA;
	if (is_raw(attr, 0x3c) || is_raw(attr, 0x20003c))
		event->counter = COUNTER_CYCLES;
	if (is_raw(attr, 0xc0) || is_raw(attr, 0x100))
		event->counter = COUNTER_INSTRUCTIONS;
	if (is_raw(attr, 0x300) || is_hardware(attr, PERF_COUNT_HW_REF_CPU_CYCLES))
		event->counter = COUNTER_REFERENCE;
	if (has_metrics && is_raw(attr, 0x400))
		event->counter = COUNTER_SLOTS;
	if (!has_metrics || is_generic(attr) || (attr->config & 0xf8ff) != 0x8000)
		return 0;
	/* A top-down metric: a quarter of the slots. */
	event->counter = COUNTER_NONE;
	event->per_ns /= 4;
	if (attr->config >> 16 || attr->config1 || attr->sample_period)
		return EINVAL;
	return event->leader->counter != COUNTER_SLOTS || event->leader->attr.sample_period ? EINVAL
											    : 0;
}

/* perf_ibs_init */
static int ibs_init(struct simulated_event *event)
{
	event->counter = COUNTER_NONE;
	return excludes_any(&event->attr) ? EINVAL : 0;
}

/* amd_pmu_hw_config and forward_event_to_ibs */
static int amd_init(struct simulated_event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!attr->precise_ip)
		return x86_init(event);
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (is_hardware(attr, PERF_COUNT_HW_CPU_CYCLES) || is_raw(attr, 0x76) || is_raw(attr, 0xc1))
		return ibs_init(event);
	return ENOENT;
}

static bool arm_has_event(const struct simulated_event *event, const char *name)
{
	return *machine_read(DEVICES "/%s/events/%s", event->pmu.name, name).text;
}

/* armpmu_event_init and __armv8_pmuv3_map_event. Arm ignores precise_ip. */
static int arm_init(struct simulated_event *event)
{
	int code = generic_init(event);

	if (is_raw(&event->attr, 0x11))
		event->counter = COUNTER_CYCLES;
	if (is_hardware(&event->attr, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
	    kernel_is_before(6, 11) && !arm_has_event(event, "pc_write_retired"))
		return ENOENT;
	return code;
}

/* uncore_pmu_event_init. Whichever CPU is named, it counts that CPU's whole package. */
static int uncore_init(struct simulated_event *event)
{
	event->counter = COUNTER_NONE;
	event->per_ns = 0.125;
	return event->cpu < 0 || event->attr.sample_period || excludes_any(&event->attr) ? EINVAL
											 : 0;
}

/* rapl_pmu_event_init. Each domain draws 50 W, in units of 2^-32 J. */
static int rapl_init(struct simulated_event *event)
{
	int code = uncore_init(event);

	event->per_ns = 50 * 0x1p32 / 1e9;
	return event->attr.config == 2 || event->attr.config == 3 ? code : EINVAL;
}

static const struct pmu_driver drivers[] = {
	/* spr_hw_cache_event_ids */
	{ "golden-cove",
	  intel_init,
	  true,
	  8,
	  FIXED(CYCLES) | FIXED(INSTRUCTIONS) | FIXED(REFERENCE) | FIXED(SLOTS),
	  USUAL_EVENTS | HW(BUS_CYCLES) | HW(REF_CPU_CYCLES),
	  { "yyy---", "-yxx--", "yyyy--", "yyyy--", "xyxxxx", "yyxxxx", "yy----" } },
	/* glp_hw_cache_event_ids */
	{ "gracemont",
	  intel_init,
	  true,
	  6,
	  FIXED(CYCLES) | FIXED(INSTRUCTIONS) | FIXED(REFERENCE),
	  USUAL_EVENTS | HW(BUS_CYCLES) | HW(REF_CPU_CYCLES),
	  { "y-y---", "yyxx--", "yyyy--", "yyyy--", "xyxxxx", "yyxxxx" } },
	{ "skylake", intel_init, true, 4, FIXED(CYCLES) | FIXED(INSTRUCTIONS) | FIXED(REFERENCE),
	  USUAL_EVENTS },
	{ "partial", intel_init, true, 4, 0,
	  HW(CPU_CYCLES) | HW(INSTRUCTIONS) | HW(BRANCH_INSTRUCTIONS) | HW(BRANCH_MISSES) },
	/* amd_hw_cache_event_ids_f17h */
	{ "zen",
	  amd_init,
	  true,
	  6,
	  0,
	  USUAL_EVENTS | HW(STALLED_CYCLES_FRONTEND),
	  { "yy--y-", "yyxx--", "------", "yy----", "yyxxxx", "yyxxxx", "--xxxx" } },
	/* armv8_pmuv3_perf_cache_map */
	{ "armv8",
	  arm_init,
	  true,
	  6,
	  FIXED(CYCLES),
	  USUAL_EVENTS | HW(BUS_CYCLES) | HW(STALLED_CYCLES_FRONTEND) | HW(STALLED_CYCLES_BACKEND),
	  { "yy----", "yy----", "yy----", "-y----", "------", "yy----" } },
	{ "ibs", ibs_init },
	{ "uncore", uncore_init },
	{ "rapl", rapl_init },
	{ 0 },
};

static bool load_pmu(const char *name, struct simulated_pmu *pmu)
{
	struct line driver = machine_read(DEVICES "/%s/driver", name);

	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	pmu->type = strtoul(machine_read(DEVICES "/%s/type", name).text, NULL, 10);
	pmu->cpus = machine_read(DEVICES "/%s/cpus", name);
	for (pmu->driver = drivers; pmu->driver->name; pmu->driver++)
		if (strcmp(pmu->driver->name, driver.text) == 0)
			return true;
	return false;
}

/* The first half of perf_init_event, and the checks that each event_init starts with. */
static bool pmu_takes(const struct simulated_event *event)
{
	const struct simulated_pmu *pmu = &event->pmu;
	bool is_arm = pmu->driver->event_init == arm_init;
	uint32_t extended_type = event->attr.config >> PERF_PMU_TYPE_SHIFT;

	if (event->cpu >= 0 && *pmu->cpus.text && !cpu_is_in(pmu->cpus.text, event->cpu))
		return false;
	if (!is_generic(&event->attr))
		return event->attr.type == pmu->type ||
		       (is_arm && event->attr.type == PERF_TYPE_RAW);
	if (!extended_type)
		return is_arm || pmu->type == PERF_TYPE_RAW;
	/* PERF_PMU_CAP_EXTENDED_HW_TYPE */
	return extended_type == pmu->type && *pmu->cpus.text &&
	       !(is_arm ? kernel_is_before(6, 6) : kernel_is_before(5, 13));
}

static bool find_pmu(struct simulated_event *event)
{
	DIR *folder = opendir("/" DEVICES);
	bool is_found = false;

	for (struct dirent *entry; !is_found && folder && (entry = readdir(folder));)
		is_found = load_pmu(entry->d_name, &event->pmu) && pmu_takes(event);
	if (folder)
		closedir(folder);
	return is_found;
}

/* validate_group, which knows nothing of the counters that others hold. */
static bool fits_in_group(const struct simulated_event *event)
{
	struct counter_demand demand = { 0 };

	if (event->leader == event)
		return true;
	for (const struct simulated_event *other = event->leader; other; other = other->next_member)
		if (other->pmu.driver && other->pmu.type != event->pmu.type)
			return false;
	demand_add_group(&demand, event->leader);
	demand.counts[event->counter]++;
	return demand_fits(demand, event->pmu.driver);
}

int driver_init_event(struct simulated_event *event)
{
	if (!find_pmu(event))
		return ENOENT;

	int code = event->pmu.driver->event_init(event);

	if (code)
		return code;
	if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	    !*machine_read(DEVICES "/%s/caps/branches", event->pmu.name).text)
		return EOPNOTSUPP;
	if (!fits_in_group(event))
		return EINVAL;
	if (excludes_any(&event->attr) && setting_is("exclusion", "none"))
		return EINVAL;
	/* PERF_PMU_CAP_NO_INTERRUPT */
	return event->attr.sample_period && setting_is("interrupts", "none") ? EOPNOTSUPP : 0;
}
