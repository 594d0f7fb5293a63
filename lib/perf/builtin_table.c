#include "perf/builtin_table.h"

#include "perf/cpu_id.h"

/* Sets of cores. */
enum {
	ZEN1 = 1 << 0,
	ZEN2 = 1 << 1,
	ZEN3 = 1 << 2,
	ZEN4 = 1 << 3,
	ZEN5 = 1 << 4,
	ZEN_LATER = 1 << 5,
	INTEL = 1 << 6,	      /* the architectural events, which every Intel core has */
	GOLDEN_COVE = 1 << 7, /* and Raptor Cove and Redwood Cove */
	SAPPHIRE_RAPIDS = 1 << 8,
	SKYLAKE = 1 << 9,
	ARM_LTD = 1 << 10,

	ZEN4_5 = ZEN4 | ZEN5,
	ZEN3_5 = ZEN3 | ZEN4_5,
	ZEN2_5 = ZEN2 | ZEN3_5,
	ZEN1_5 = ZEN1 | ZEN2_5,
	ZEN = ZEN1_5 | ZEN_LATER,
};

static const struct {
	const char *name;
	unsigned cores;
	const char *terms;
	const char *description;
} builtin_events[] = {
	{ "inst_retired.any", INTEL, "event=0xc0", "instructions retired" },
	{ "inst_retired.any_p", INTEL, "event=0xc0", "instructions retired" },
	{ "cpu_clk_unhalted.thread", INTEL, "event=0x3c", "cycles while not halted" },
	{ "cpu_clk_unhalted.thread_p", INTEL, "event=0x3c", "cycles while not halted" },
	{ "cpu_clk_unhalted.core", INTEL, "event=0x3c", "cycles while not halted" },
	{ "cpu_clk_unhalted.core_p", INTEL, "event=0x3c", "cycles while not halted" },
	{ "cpu_clk_unhalted.ref_tsc", INTEL, "event=0x0,umask=0x3",
	  "the same at the rate of the TSC" },
	{ "br_inst_retired.all_branches", INTEL, "event=0xc4", "branches retired" },
	{ "br_misp_retired.all_branches", INTEL, "event=0xc5", "mispredicted branches retired" },
	{ "longest_lat_cache.reference", INTEL, "event=0x2e,umask=0x4f",
	  "requests to the last-level cache" },
	{ "longest_lat_cache.miss", INTEL, "event=0x2e,umask=0x41",
	  "misses in the last-level cache" },
	{ "topdown.slots", GOLDEN_COVE, "event=0x0,umask=0x4",
	  "issue slots, for top-down analysis" },
	{ "hw_interrupts.received", GOLDEN_COVE, "event=0xcb,umask=0x1", "hardware interrupts" },
	{ "cpu_clk_unhalted.thread_any", SKYLAKE, "event=0x3c,any",
	  "cycles while either hardware thread of the core is not halted" },
	{ "cpu_clk_unhalted.thread_p_any", SKYLAKE, "event=0x3c,any",
	  "cycles while either hardware thread of the core is not halted" },

	/* libpfm4 4.13 has these names, with codes that count something else. */
	{ "topdown.backend_bound_slots", SAPPHIRE_RAPIDS, "event=0xa4,umask=0x2",
	  "slots lost to stalls in the back end" },
	{ "topdown.bad_spec_slots", SAPPHIRE_RAPIDS, "event=0xa4,umask=0x4",
	  "slots lost to wrong speculation" },
	{ "topdown.br_mispredict_slots", SAPPHIRE_RAPIDS, "event=0xa4,umask=0x8",
	  "slots lost to mispredicted branches" },
	{ "topdown.memory_bound_slots", SAPPHIRE_RAPIDS, "event=0xa4,umask=0x10",
	  "slots lost to waiting for memory" },
	{ "int_misc.unknown_branch_cycles", SAPPHIRE_RAPIDS, "event=0xad,umask=0x40,frontend=0x7",
	  "cycles lost to branches that the predictor did not know" },
	{ "arith.idiv_active", SAPPHIRE_RAPIDS, "event=0xb0,umask=0x8,cmask=1",
	  "cycles in which the integer divider is busy" },
	{ "arith.int_divider_active", SAPPHIRE_RAPIDS, "event=0xb0,umask=0x8,cmask=1",
	  "cycles in which the integer divider is busy" },
	{ "exe.amx_busy", SAPPHIRE_RAPIDS, "event=0xb7,umask=0x2",
	  "cycles in which the AMX unit is busy" },
	{ "uops_retired.ms", SAPPHIRE_RAPIDS, "event=0xc2,umask=0x4,frontend=0x8",
	  "uops retired that came from microcode" },
	{ "mem_trans_retired.store_sample", SAPPHIRE_RAPIDS, "event=0xcd,umask=0x2",
	  "stores retired, for precise sampling" },

	{ "ls_not_halted_cyc", ZEN, "event=0x76", "cycles while not halted" },
	{ "ex_ret_instr", ZEN, "event=0xc0", "instructions retired" },
	{ "ex_ret_brn", ZEN, "event=0xc2", "branches retired" },
	{ "ex_ret_brn_misp", ZEN, "event=0xc3", "mispredicted branches retired" },
	{ "ex_ret_ops", ZEN3_5, "event=0xc1", "macro-ops retired" },
	{ "ex_ret_ucode_ops", ZEN4_5, "event=0x1c2", "microcode ops retired" },
	{ "ex_no_retire.not_complete", ZEN4_5, "event=0xd6,umask=0x2",
	  "cycles without retirement, as the oldest op has not executed" },
	{ "ex_no_retire.load_not_complete", ZEN4_5, "event=0xd6,umask=0xa2",
	  "cycles without retirement, as the oldest op waits for a load" },
	{ "de_no_dispatch_per_slot.no_ops_from_frontend", ZEN4_5, "event=0x1a0,umask=0x1",
	  "dispatch slots that the front end left empty" },
	{ "de_no_dispatch_per_slot.backend_stalls", ZEN4_5, "event=0x1a0,umask=0x1e",
	  "dispatch slots lost to stalls in the back end" },
	{ "de_no_dispatch_per_slot.smt_contention", ZEN4_5, "event=0x1a0,umask=0x60",
	  "dispatch slots given to the other hardware thread" },
	{ "de_src_op_disp.all", ZEN4_5, "event=0xaa,umask=0x7", "ops dispatched" },
	{ "ls_not_halted_p0_cyc.p0_freq_cyc", ZEN4_5, "event=0x120,umask=0x1",
	  "cycles while not halted, at the fixed P0 frequency" },
	{ "ls_int_taken", ZEN2_5, "event=0x2c", "interrupts" },
	{ "ls_dispatch.ld_dispatch", ZEN1_5, "event=0x29,umask=0x1", "loads dispatched" },
	{ "ls_dispatch.store_dispatch", ZEN1_5, "event=0x29,umask=0x2", "stores dispatched" },
	{ "ls_dispatch.ld_st_dispatch", ZEN1_5, "event=0x29,umask=0x4",
	  "ops dispatched that load and store" },
	{ "ls_l1_d_tlb_miss.all", ZEN1_5, "event=0x45,umask=0xff",
	  "misses in the level 1 data TLB" },
	{ "ls_l1_d_tlb_miss.all_l2_miss", ZEN4_5, "event=0x45,umask=0xf0",
	  "misses in both data TLBs" },
	{ "bp_l1_tlb_miss_l2_tlb_hit", ZEN3_5, "event=0x84",
	  "fetches that miss in the level 1 instruction TLB only" },
	{ "ls_dmnd_fills_from_sys.local_l2", ZEN4_5, "event=0x43,umask=0x1",
	  "demand fills of the data cache from level 2" },
	{ "ls_dmnd_fills_from_sys.local_ccx", ZEN4_5, "event=0x43,umask=0x2",
	  "demand fills from another cache of this core complex" },
	{ "ls_dmnd_fills_from_sys.near_cache", ZEN4_5, "event=0x43,umask=0x4",
	  "demand fills from another core complex of this NUMA node" },
	{ "ls_dmnd_fills_from_sys.far_cache", ZEN4_5, "event=0x43,umask=0x10",
	  "demand fills from a cache of another NUMA node" },
	{ "ls_dmnd_fills_from_sys.dram_io_near", ZEN4_5, "event=0x43,umask=0x8",
	  "demand fills from the memory of this NUMA node" },
	{ "ls_dmnd_fills_from_sys.dram_io_far", ZEN4_5, "event=0x43,umask=0x40",
	  "demand fills from the memory of another NUMA node" },
	{ "l2_cache_req_stat.ic_fill_miss", ZEN1_5, "event=0x64,umask=0x1",
	  "instruction fetches that miss in level 2" },
	{ "l2_cache_req_stat.ls_rd_blk_c", ZEN1_5, "event=0x64,umask=0x8",
	  "data requests that miss in level 2" },
	{ "l2_cache_req_stat.ic_dc_miss_in_l2", ZEN1_5, "event=0x64,umask=0x9",
	  "requests that miss in level 2" },
	{ "l2_cache_req_stat.ic_dc_hit_in_l2", ZEN1_5, "event=0x64,umask=0xf6",
	  "requests that hit in level 2" },

	{ "exc_irq", ARM_LTD, "event=0x86", "interrupts" },
};

static unsigned zen_generation(const struct cpu_id *id)
{
	/* Models are given out in rows of sixteen; these have a bit for each row. */
	const unsigned zen3_rows = 0x35, zen5_rows = 0xd7;
	unsigned row = 1U << (id->model >> 4 & 15);

	if (id->family == 0x17)
		return id->model < 0x30 ? ZEN1 : ZEN2;
	if (id->family == 0x19)
		return row & zen3_rows ? ZEN3 : ZEN4;
	if (id->family == 0x1a && row & zen5_rows)
		return ZEN5;
	return id->family >= 0x1a ? ZEN_LATER : 0;
}

static unsigned intel_sets(const struct cpu_id *id, const struct pmu *core)
{
	static const struct {
		unsigned set;
		uint8_t models[12];
	} generations[] = {
		{ SKYLAKE, { 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6 } },
		{ GOLDEN_COVE,
		  { 0x8f, 0xcf, 0xad, 0xae, 0x97, 0x9a, 0xb7, 0xba, 0xbf, 0xaa, 0xac } },
		{ SAPPHIRE_RAPIDS, { 0x8f, 0xcf } },
	};
	unsigned sets = INTEL;

	if (id->family != 6 || !id->model || strcmp(core->name, "cpu_atom") == 0)
		return sets;
	for (size_t i = 0; i < COUNT_OF(generations); i++)
		if (memchr(generations[i].models, (int)id->model, sizeof(generations[i].models)))
			sets |= generations[i].set;
	return sets;
}

static unsigned sets_of(const struct cpu_id *id, const struct pmu *core)
{
	if (strcmp(id->vendor, "AuthenticAMD") == 0)
		return zen_generation(id);
	if (cpu_id_is_intel(id))
		return intel_sets(id, core);
	return id->midr >> 24 == 0x41 ? ARM_LTD : 0;
}

static bool has_name(const struct event_table *table, const struct pmu *core, const char *name)
{
	ARRAY_EACH(entry, table)
		if (event_names_match(entry->name, name) && pmu_is_called(core, entry->pmu))
			return true;
	return false;
}

struct error *builtin_table_add(struct event_table *table, const char *sysfs,
				const struct pmu *core)
{
	struct cpu_id id = cpu_id_read(sysfs, core);
	unsigned sets = sets_of(&id, core);

	for (size_t i = 0; i < COUNT_OF(builtin_events); i++) {
		const __typeof__(*builtin_events) *row = &builtin_events[i];

		if (!(row->cores & sets) || has_name(table, core, row->name))
			continue;
		TRY(event_table_add(table, (struct table_event){ row->name, row->description,
								 core->name, row->terms }));
	}
	return NULL;
}
