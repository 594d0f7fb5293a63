#include "perf/generic.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "base/array.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event plain_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "processor cycles", "cpu_cycles" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired", "inst_retired" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES),
	  "cache accesses, usually to the last level", "l1d_cache" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "cache misses, usually in the last level",
	  "l1d_cache_refill" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired",
	  "br_retired" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches", "br_mis_pred" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus cycles", "bus_cycles" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "cycles stalled on fetching and decoding", "stall_frontend" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "cycles stalled on executing", "stall_backend" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at a fixed reference frequency" },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "time on a CPU, by that CPU's timer" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "time on a CPU, by the thread's own clock" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults served from memory" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that waited for storage" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left a CPU" },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS),
	  "moves of a thread to another CPU" },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES),
	  "switches to a thread of another cgroup" },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS),
	  "unaligned accesses that the kernel completed" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS),
	  "instructions that the kernel emulated" },
	{ "dummy", NULL, SOFTWARE(DUMMY), "counts nothing" },
};

/* In the order of enum perf_hw_cache_id. */
static const struct {
	const char *name;
	const char *words;
} caches[] = {
	{ "L1-dcache", "level 1 data cache" }, { "L1-icache", "level 1 instruction cache" },
	{ "LLC", "last-level cache" },	       { "dTLB", "data TLB" },
	{ "iTLB", "instruction TLB" },	       { "branch", "branch predictor" },
	{ "node", "local memory node" },
};

/* By enum perf_hw_cache_op_id, and then by enum perf_hw_cache_op_result_id. */
static const char *const cache_outcomes[] = {
	"loads", "load-misses", "stores", "store-misses", "prefetches", "prefetch-misses",
};

/* armv8_pmuv3_perf_cache_map: by cache, the names of loads and of load misses. */
static const char *const arm_cache_names[PERF_COUNT_HW_CACHE_MAX][COUNT_OF(cache_outcomes)] = {
	{ "l1d_cache", "l1d_cache_refill" },   { "l1i_cache", "l1i_cache_refill" },
	{ "ll_cache_rd", "ll_cache_miss_rd" }, { "l1d_tlb", "l1d_tlb_refill" },
	{ "l1i_tlb", "l1i_tlb_refill" },       { "br_pred", "br_mis_pred" },
};

bool generic_at(size_t index, struct generic_event *out)
{
	if (index < COUNT_OF(plain_events)) {
		*out = plain_events[index];
		return true;
	}

	size_t cache = (index - COUNT_OF(plain_events)) / COUNT_OF(cache_outcomes);
	size_t outcome = (index - COUNT_OF(plain_events)) % COUNT_OF(cache_outcomes);

	if (cache >= COUNT_OF(caches))
		return false;
	*out = (struct generic_event){ .type = PERF_TYPE_HW_CACHE,
				       .config = cache | (outcome / 2) << 8 | (outcome % 2) << 16,
				       .arm_name = arm_cache_names[cache][outcome] };
	snprintf(out->name, sizeof(out->name), "%s-%s", caches[cache].name,
		 cache_outcomes[outcome]);
	snprintf(out->description, sizeof(out->description), "%s: %s", caches[cache].words,
		 cache_outcomes[outcome]);
	return true;
}

bool generic_find(const char *name, struct generic_event *out)
{
	for (size_t i = 0; generic_at(i, out); i++) {
		if (out->alias && strcasecmp(name, out->alias) == 0)
			snprintf(out->name, sizeof(out->name), "%s", out->alias);
		if (strcasecmp(name, out->name) == 0)
			return true;
	}
	return false;
}
