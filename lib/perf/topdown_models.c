/*
 * The events and formulas of each kind of core, after Intel's TMA tables, AMD's pipeline
 * utilization metrics and Arm's telemetry specifications.
 *
 * On x86, each formula fits in a group that leaves a counter for the NMI watchdog.
 */
#include <fnmatch.h>

#include "perf/topdown.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): formulas are joined from parts
#define X86(event, umask) (((event)&0xff) | (uint64_t)((event) >> 8) << 32 | (umask) << 8)
#define AT_LEAST(count) ((uint64_t)(count) << 24) /* cmask: cycles with that many */
#define EDGE (1 << 18)
#define ANY_THREAD (1 << 21)

#define REMAINDERS                                                                                 \
	[TOPDOWN_LIGHT] = "retiring - heavy_operations",                                           \
	[TOPDOWN_CLEARS] = "bad_speculation - branch_mispredicts",                                 \
	[TOPDOWN_FETCH_BANDWIDTH] = "frontend_bound - fetch_latency",                              \
	[TOPDOWN_CORE] = "backend_bound - memory_bound"
#define REST_IS_BAD "1 - frontend_bound - backend_bound - retiring"
#define BY_MISPREDICTS "bad_speculation * mispredicts / (mispredicts + clears)"

/* How Skylake and Ice Lake divide the back end. */
#define STALL_EVENTS(store_filter)                                                                 \
	{ "memory_stalls", X86(0xa3, 0x14) | AT_LEAST(20) },                                       \
		{ "stalls", X86(0xa3, 0x04) | AT_LEAST(4) },                                       \
		{ "store_stalls", X86(0xa6, 0x40) | (store_filter) },                              \
		{ "one_port", X86(0xa6, 0x02) }, { "two_ports", X86(0xa6, 0x04) },                 \
		{ "mispredicts", X86(0xc5, 0) },                                                   \
	{                                                                                          \
		"clears", X86(0xc3, 0x01) | AT_LEAST(1) | EDGE                                     \
	}
#define STALL_FORMULAS                                                                             \
	[TOPDOWN_PORTS] = "(one_port + retiring * two_ports) / cycles",                            \
	[TOPDOWN_MEMORY] = "backend_bound * (memory_stalls + store_stalls) / "                     \
			   "(stalls + port_stalls * cycles + store_stalls)"

/* `share` is the part of the core's cycles that belongs to the thread. */
#define SKYLAKE(label, any, share, share_group, ...)                                                    \
	{                                                                                               \
		label, "Intel Skylake", 4,                                                              \
			{ { "cycles", X86(0x3c, 0) | (any) },                                           \
			  { "issued", X86(0x0e, 0x01) },                                                \
			  { "retired", X86(0xc2, 0x02) },                                               \
			  { "undelivered", X86(0x9c, 0x01) },                                           \
			  { "recovery", X86(0x0d, 0x01) | (any) },                                      \
			  { "empty_cycles", X86(0x9c, 0x01) | AT_LEAST(4) },                            \
			  { "fused", X86(0xc2, 0x04) },                                                 \
			  { "instructions", X86(0xc0, 0) },                                             \
			  { "reference", X86(0x3c, 0x01) },                                             \
			  { "alone", X86(0x3c, 0x02) },                                                 \
			  STALL_EVENTS(0) },                                                            \
			{ "cycles issued retired undelivered recovery",                                 \
			  "cycles issued retired recovery",                                             \
			  "cycles undelivered empty_cycles",                                            \
			  "cycles instructions retired fused",                                          \
			  "mispredicts clears",                                                         \
			  "cycles memory_stalls stalls store_stalls",                                   \
			  "cycles one_port two_ports",                                                  \
			  share_group },                                                                \
			{ [TOPDOWN_CORE_SHARE] = (share),                                               \
			  [TOPDOWN_RETIRING] = "retired / (4 * core_share * cycles)",                   \
			  [TOPDOWN_HEAVY] =                                                             \
				  "(retired + fused - instructions) / (4 * core_share * cycles)",       \
			  [TOPDOWN_BAD_SPECULATION] =                                                   \
				  "(issued - retired) / (4 * core_share * cycles) + recovery / cycles", \
			  [TOPDOWN_MISPREDICTS] = BY_MISPREDICTS,                                       \
			  [TOPDOWN_FRONTEND] = "undelivered / (4 * core_share * cycles)",               \
			  [TOPDOWN_FETCH_LATENCY] = "empty_cycles / (core_share * cycles)",             \
			  [TOPDOWN_BACKEND] = "1 - frontend_bound - bad_speculation - retiring",        \
			  STALL_FORMULAS,                                                               \
			  REMAINDERS },                                                                 \
			__VA_ARGS__                                                                     \
	}

static const struct topdown_model skylake_whole = SKYLAKE("skylake-smt", ANY_THREAD, "1 / 2", NULL);
static const struct topdown_model skylake_part =
	SKYLAKE("skylake-smt-thread", 0, "(1 + alone / reference) / 2", "alone reference");
static const struct topdown_model skylake =
	SKYLAKE("skylake", 0, "1", NULL, .smt_whole = &skylake_whole, .smt_part = &skylake_part);

/* The first level from general counters, since the metrics register cannot be sampled. */
#define PLAIN_EVENTS                                                                               \
	{ "cycles", X86(0x3c, 0) }, { "slots", X86(0xa4, 0x01) }, { "backend", X86(0xa4, 0x02) },  \
		{ "undelivered", X86(0x9c, 0x01) },                                                \
	{                                                                                          \
		"retired", X86(0xc2, 0x02)                                                         \
	}
#define PLAIN_FORMULAS(frontend, backend)                                                          \
	{                                                                                          \
		[TOPDOWN_RETIRING] = "retired / slots", [TOPDOWN_BAD_SPECULATION] = REST_IS_BAD,   \
		[TOPDOWN_FRONTEND] = (frontend), [TOPDOWN_BACKEND] = (backend)                     \
	}
#define ICE_LAKE_CORRECTIONS                                                                       \
	{ "dropped", X86(0x0d, 0x10) },                                                            \
	{                                                                                          \
		"recoveries", X86(0x0d, 0x01) | AT_LEAST(1) | EDGE                                 \
	}

static const struct topdown_model ice_lake_plain = {
	"ice-lake",
	"Intel Ice Lake",
	5,
	{ PLAIN_EVENTS, ICE_LAKE_CORRECTIONS },
	{ "cycles slots backend undelivered retired dropped recoveries" },
	PLAIN_FORMULAS("(undelivered - dropped) / slots", "(backend + 5 * recoveries) / slots"),
};

static const struct topdown_model golden_cove_plain = {
	"golden-cove",
	"Intel Golden Cove",
	6,
	{ PLAIN_EVENTS, { "dropped", X86(0xad, 0x10) } },
	{ "cycles slots backend undelivered retired dropped" },
	PLAIN_FORMULAS("(undelivered - dropped) / slots", "backend / slots"),
};

static const struct topdown_model lion_cove_plain = {
	"lion-cove",
	"Intel Lion Cove",
	8,
	{ PLAIN_EVENTS },
	{ "cycles slots backend undelivered retired" },
	PLAIN_FORMULAS("undelivered / slots", "backend / slots"),
};

/* The kernel's events for the fields of the metrics register. */
#define METRICS                                                                                    \
	{ "slots", 0x400 }, { "retired", 0x8000 }, { "wasted", 0x8100 }, { "frontend", 0x8200 },   \
	{                                                                                          \
		"backend", 0x8300                                                                  \
	}
#define MORE_METRICS                                                                               \
	{ "heavy", 0x8400 }, { "mispredicted", 0x8500 }, { "latency", 0x8600 },                    \
	{                                                                                          \
		"memory", 0x8700                                                                   \
	}
#define OF_ALL " / (retired + wasted + frontend + backend)"
#define METRICS_GROUP "slots retired wasted frontend backend"
#define METRICS_FORMULAS(dropped, bad)                                                             \
	{                                                                                          \
		[TOPDOWN_RETIRING] = "retired" OF_ALL, [TOPDOWN_HEAVY] = "heavy" OF_ALL,           \
		[TOPDOWN_BAD_SPECULATION] = (bad), [TOPDOWN_MISPREDICTS] = "mispredicted" OF_ALL,  \
		[TOPDOWN_FRONTEND] = "frontend" OF_ALL dropped,                                    \
		[TOPDOWN_FETCH_LATENCY] = "latency" OF_ALL dropped,                                \
		[TOPDOWN_BACKEND] = "backend" OF_ALL, [TOPDOWN_MEMORY] = "memory" OF_ALL,          \
		REMAINDERS                                                                         \
	}

static const struct topdown_model ice_lake = {
	"ice-lake-metrics",
	"Intel Ice Lake",
	5,
	{ METRICS,
	  ICE_LAKE_CORRECTIONS,
	  STALL_EVENTS(AT_LEAST(2)),
	  { "cycles", X86(0x3c, 0) },
	  { "empty_cycles", X86(0x9c, 0x01) | AT_LEAST(5) },
	  { "retired_operations", X86(0xc2, 0x02) },
	  { "issued", X86(0x0e, 0x01) },
	  { "from_microcode", X86(0x79, 0x30) },
	  { "from_decoders", X86(0x79, 0x04) },
	  { "first_decoder", X86(0x56, 0x01) },
	  { "first_decoder_cycles", X86(0x56, 0x01) | AT_LEAST(1) } },
	{ METRICS_GROUP " dropped recoveries empty_cycles mispredicts clears",
	  "cycles memory_stalls stalls store_stalls one_port two_ports",
	  "slots retired_operations issued from_microcode from_decoders first_decoder "
	  "first_decoder_cycles" },
	{ [TOPDOWN_RETIRING] = "retired" OF_ALL,
	  [TOPDOWN_HEAVY] = "retired_operations / issued * from_microcode / slots + "
			    "retiring * (first_decoder - first_decoder_cycles) / from_decoders",
	  [TOPDOWN_BAD_SPECULATION] = REST_IS_BAD,
	  [TOPDOWN_MISPREDICTS] = BY_MISPREDICTS,
	  [TOPDOWN_FRONTEND] = "frontend" OF_ALL " - dropped / slots",
	  [TOPDOWN_FETCH_LATENCY] = "(5 * empty_cycles - dropped) / slots",
	  [TOPDOWN_BACKEND] = "backend" OF_ALL " + 5 * recoveries / slots",
	  STALL_FORMULAS,
	  REMAINDERS },
	&ice_lake_plain,
};

static const struct topdown_model golden_cove = {
	"golden-cove-metrics",
	"Intel Golden Cove",
	6,
	{ METRICS, MORE_METRICS, { "dropped", X86(0xad, 0x10) } },
	{ METRICS_GROUP " heavy mispredicted latency memory dropped" },
	METRICS_FORMULAS(" - dropped / slots", REST_IS_BAD),
	&golden_cove_plain,
};

static const struct topdown_model lion_cove = {
	"lion-cove-metrics",
	"Intel Lion Cove",
	8,
	{ METRICS, MORE_METRICS },
	{ METRICS_GROUP " heavy mispredicted latency memory" },
	METRICS_FORMULAS("", "wasted" OF_ALL),
	&lion_cove_plain,
};

#define OF_SLOTS " / (width * cycles)"

#define EFFICIENCY_CORE(label, words, slots, retired, frontend, backend, bad)                      \
	{                                                                                          \
		label, words, slots,                                                               \
			{ { "cycles", X86(0x3c, 0) },	    { "retired", retired },                \
			  { "frontend", frontend },	    { "backend", backend },                \
			  { "wasted", X86(0x73, 0) },	    { "mispredicted", X86(0x73, 0x04) },   \
			  { "cleared", X86(0x73, 0x03) },   { "latency", X86(0x71, 0x72) },        \
			  { "bandwidth", X86(0x71, 0x8d) }, { "restricted", X86(0x74, 0x01) } },   \
			{ "cycles retired frontend backend wasted",                                \
			  "cycles mispredicted cleared latency bandwidth restricted" },            \
			{ [TOPDOWN_RETIRING] = "retired" OF_SLOTS,                                 \
			  [TOPDOWN_BAD_SPECULATION] = (bad),                                       \
			  [TOPDOWN_MISPREDICTS] = "mispredicted" OF_SLOTS,                         \
			  [TOPDOWN_CLEARS] = "cleared" OF_SLOTS,                                   \
			  [TOPDOWN_FRONTEND] = "frontend" OF_SLOTS,                                \
			  [TOPDOWN_FETCH_LATENCY] = "latency" OF_SLOTS,                            \
			  [TOPDOWN_FETCH_BANDWIDTH] = "bandwidth" OF_SLOTS,                        \
			  [TOPDOWN_BACKEND] = "backend" OF_SLOTS,                                  \
			  [TOPDOWN_RESOURCES] = "backend_bound - core_bound",                      \
			  [TOPDOWN_CORE] = "restricted" OF_SLOTS },                                \
	}

static const struct topdown_model gracemont = EFFICIENCY_CORE(
	"gracemont", "Intel Gracemont", 5, X86(0xc2, 0), X86(0x71, 0), X86(0x74, 0), REST_IS_BAD);
static const struct topdown_model crestmont =
	EFFICIENCY_CORE("crestmont", "Intel Crestmont", 6, X86(0x72, 0), X86(0x71, 0), X86(0x74, 0),
			"wasted" OF_SLOTS);
static const struct topdown_model skymont =
	EFFICIENCY_CORE("skymont", "Intel Skymont", 8, X86(0xc2, 0x02), X86(0x9c, 0x01),
			X86(0xa4, 0x02), "wasted" OF_SLOTS);

#define ZEN(label, words, slots, restarts, smt_events, smt)                                        \
	{                                                                                          \
		label, words, slots,                                                               \
			{ { "cycles", X86(0x76, 0) },                                              \
			  { "retired", X86(0xc1, 0) },                                             \
			  { "dispatched", X86(0xaa, 0x07) },                                       \
			  { "frontend", X86(0x1a0, 0x01) },                                        \
			  { "backend", X86(0x1a0, 0x1e) },                                         \
			  { "empty_cycles", X86(0x1a0, 0x01) | AT_LEAST(slots) },                  \
			  { "contended", X86(0x1a0, 0x60) },                                       \
			  { "over_limit", X86(0x1a2, 0x30) },                                      \
			  { "microcoded", X86(0x1c2, 0) },                                         \
			  { "mispredicts", X86(0xc3, 0) },                                         \
			  { "clears", restarts },                                                  \
			  { "load_waits", X86(0xd6, 0xa2) },                                       \
			  { "waits", X86(0xd6, 0x02) } },                                          \
			{ "cycles retired dispatched frontend backend",                            \
			  "cycles empty_cycles microcoded " smt_events,                            \
			  "mispredicts clears load_waits waits" },                                 \
			{ [TOPDOWN_RETIRING] = "retired" OF_SLOTS,                                 \
			  [TOPDOWN_HEAVY] = "microcoded" OF_SLOTS,                                 \
			  [TOPDOWN_BAD_SPECULATION] = "(dispatched - retired)" OF_SLOTS,           \
			  [TOPDOWN_MISPREDICTS] = BY_MISPREDICTS,                                  \
			  [TOPDOWN_FRONTEND] = "frontend" OF_SLOTS,                                \
			  [TOPDOWN_FETCH_LATENCY] = "empty_cycles / cycles",                       \
			  [TOPDOWN_BACKEND] = "backend" OF_SLOTS,                                  \
			  [TOPDOWN_MEMORY] = "backend_bound * load_waits / waits",                 \
			  [TOPDOWN_SMT] = (smt),                                                   \
			  REMAINDERS },                                                            \
	}

static const struct topdown_model zen4 =
	ZEN("zen4", "AMD Zen 4", 6, X86(0x96, 0), "contended over_limit",
	    "contended" OF_SLOTS " * (1 - over_limit / cycles)");
static const struct topdown_model zen5 =
	ZEN("zen5", "AMD Zen 5", 8, X86(0x9f, 0x01), "contended", "contended" OF_SLOTS);

/* It counts no slots, only the cycles in which nothing was issued. */
static const struct topdown_model neoverse_n1 = {
	"neoverse-n1",
	"Arm Neoverse N1",
	0,
	{ { "cycles", 0x11 }, { "frontend", 0x23 }, { "backend", 0x24 } },
	{ "cycles frontend backend" },
	{ [TOPDOWN_FRONTEND] = "frontend / cycles", [TOPDOWN_BACKEND] = "backend / cycles" },
};

/* `excess` is what an erratum adds to two events. A flush costs each end that many cycles. */
#define NEOVERSE(label, words, slots, flush_event, excess, front_cost, back_cost, group, ...)      \
	{                                                                                          \
		label, words, slots, { { "cycles", 0x11 },	    { "retired", 0x3a },           \
				       { "issued", 0x3b },	    { "backend", 0x3d },           \
				       { "frontend", 0x3e },	    { "stalled", 0x3f },           \
				       { "flushes", flush_event },  { "stalls", 0x24 },            \
				       { "memory_stalls", 0x8164 }, { "core_stalls", 0x816a } },   \
			{ "cycles retired issued backend frontend stalled flushes", group },       \
			{ [TOPDOWN_RETIRING] =                                                     \
				  "retired / issued * (1 - (stalled - " excess ")" OF_SLOTS ")",   \
			  [TOPDOWN_BAD_SPECULATION] =                                              \
				  "(1 - retired / issued) * (1 - (stalled - " excess ")" OF_SLOTS  \
				  ") + (" front_cost " + " back_cost ") * flushes / cycles",       \
			  [TOPDOWN_FRONTEND] = "(frontend - " excess ")" OF_SLOTS " - " front_cost \
					       " * flushes / cycles",                              \
			  [TOPDOWN_BACKEND] =                                                      \
				  "backend" OF_SLOTS " - " back_cost " * flushes / cycles",        \
			  __VA_ARGS__ },                                                           \
	}
#define NEOVERSE_3(label, words, slots)                                                            \
	NEOVERSE(label, words, slots, 0x8162, "0", "1", "0", "stalls memory_stalls core_stalls",   \
		 [TOPDOWN_MEMORY] = "backend_bound * memory_stalls / stalls",                      \
		 [TOPDOWN_CORE] = "backend_bound * core_stalls / stalls")

static const struct topdown_model neoverse_n2_early =
	NEOVERSE("neoverse-n2-early", "Arm Neoverse N2", 5, 0x10, "cycles", "1", "3", NULL);
static const struct topdown_model neoverse_n2 =
	NEOVERSE("neoverse-n2", "Arm Neoverse N2", 5, 0x10, "0", "1", "3", NULL);
static const struct topdown_model neoverse_v1 =
	NEOVERSE("neoverse-v1", "Arm Neoverse V1", 8, 0x10, "0", "4", "0", NULL);
static const struct topdown_model neoverse_v2 =
	NEOVERSE("neoverse-v2", "Arm Neoverse V2", 8, 0x10, "0", "1", "3", NULL);
static const struct topdown_model neoverse_n3 = NEOVERSE_3("neoverse-n3", "Arm Neoverse N3", 5);
static const struct topdown_model neoverse_v3 = NEOVERSE_3("neoverse-v3", "Arm Neoverse V3", 10);

// NOLINTEND(bugprone-suspicious-missing-comma)

/*
 * The first row that matches applies. `ids` is a wildcard for cpu_id_text, with an Arm core's
 * variant and revision after it. A NULL `pmu` is any but those of efficiency cores.
 */
static const struct topdown_processor {
	const char *ids;
	const char *pmu;
	const struct topdown_model *model;
} processors[] = {
	{ "GenuineIntel-6-@(4E|5E|55|8E|9E|A5|A6)-*", NULL, &skylake },
	{ "GenuineIntel-6-@(6A|6C|7D|7E|8C|8D|A7)-*", NULL, &ice_lake },
	{ "GenuineIntel-6-@(8F|CF|AD|AE|97|9A|B7|BA|BF|AA|AC|B5)-*", NULL, &golden_cove },
	{ "GenuineIntel-6-@(BD|C5|C6|CC|D5|E5)-*", NULL, &lion_cove },
	{ "GenuineIntel-6-@(97|9A|B7|BA|BF|BE)-*", "cpu_atom", &gracemont },
	{ "GenuineIntel-6-BE-*", NULL, &gracemont },
	{ "GenuineIntel-6-@(AA|AC|B5)-*", "cpu_atom", &crestmont },
	{ "GenuineIntel-6-C5-*", "cpu_lowpower", &crestmont },
	{ "GenuineIntel-6-@(AF|B6)-*", NULL, &crestmont },
	{ "GenuineIntel-6-@(BD|C5|C6|CC|D5|E5)-*", "cpu_atom", &skymont },
	{ "GenuineIntel-6-DD-*", NULL, &skymont },
	{ "AuthenticAMD-25-[167A]?-*", NULL, &zen4 },
	{ "AuthenticAMD-26-@(?|[12467]?)-*", NULL, &zen5 },
	{ "0x410fd0c0-*", NULL, &neoverse_n1 },
	{ "0x410fd490-r0p[012]", NULL, &neoverse_n2_early },
	{ "0x410fd490-*", NULL, &neoverse_n2 },
	{ "0x410fd8e0-*", NULL, &neoverse_n3 },
	{ "0x410fd400-*", NULL, &neoverse_v1 },
	{ "0x410fd4f0-*", NULL, &neoverse_v2 },
	{ "0x410fd8[34]0-*", NULL, &neoverse_v3 },
};

const struct topdown_model *topdown_model_for(const struct cpu_id *id, const char *pmu_name)
{
	bool is_efficient = !strcmp(pmu_name, "cpu_atom") || !strcmp(pmu_name, "cpu_lowpower");
	char text[64];

	snprintf(text, sizeof(text), "%s", cpu_id_text(id).text);
	if (id->midr)
		snprintf(text, sizeof(text), "%s-r%up%u", cpu_id_text(id).text, id->variant,
			 id->revision);
	for (const struct topdown_processor *row = processors;
	     row < processors + COUNT_OF(processors); row++)
		if (fnmatch(row->ids, text, FNM_EXTMATCH) == 0 &&
		    (row->pmu ? strcmp(row->pmu, pmu_name) == 0 : !is_efficient))
			return row->model;
	return NULL;
}

const struct topdown_model *topdown_model_of_event(const char *name, size_t *event)
{
	for (size_t i = 0; i < COUNT_OF(processors); i++) {
		const struct topdown_model *model =
			processors[i].model->plain ?: processors[i].model;
		size_t length = strlen(model->name);

		if (!text_starts_with(name, model->name) || name[length] != '.')
			continue;
		*event = topdown_find_event(model, name + length + 1, strlen(name + length + 1));
		return *event < TOPDOWN_MOST_EVENTS ? model : NULL;
	}
	return NULL;
}
