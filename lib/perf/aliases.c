#include "perf/aliases.h"

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>

/* "cycles", "instructions" and "branches" mean the same on both systems. */
const struct event_alias event_aliases[] = {
	{ "unhalted-cycles", { "cycles" } },
	{ "unhalted-core-cycles", { "cycles" } },
	{ "unhalted-reference-cycles", { "ref-cycles", "ls_not_halted_p0_cyc.p0_freq_cyc" } },
	{ "instruction-retired", { "instructions" } },
	{ "branch-instruction-retired", { "branches" } },
	{ "branch-mispredicts", { "branch-misses" } },
	{ "branch-misses-retired", { "branch-misses" } },
	{ "dc-misses", { "L1-dcache-load-misses", "mem_load_retired.l1_miss" } },
	{ "ic-misses", { "L1-icache-load-misses", "frontend_retired.l1i_miss" } },
	/* On Arm the generic cache events are those of level 1. */
	{ "llc-reference",
	  { "ll_cache_rd", "l3d_cache", "l2d_cache", "cache-references",
	    "longest_lat_cache.reference" } },
	{ "llc-misses",
	  { "ll_cache_miss_rd", "l3d_cache_refill", "l2d_cache_refill", "cache-misses",
	    "longest_lat_cache.miss" } },
	{ "llc-miss-rhitm", { "mem_load_l3_miss_retired.remote_hitm" } },
	{ "resource-stall", { "resource_stalls.any" } },
	{ "resource-stalls-any", { "resource_stalls.any" } },
	{ "interrupts", { "ls_int_taken", "exc_irq", "hw_interrupts.received" } },
	{ "clock.hard", { "cpu-clock" } },
	{ "clock.stat", { "cpu-clock" } },
	{ "clock.prof", { "cpu-clock" } },
	{ "page_fault.all", { "page-faults" } },
	{ 0 },
};

static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

const struct event_alias *event_alias_find(const char *name)
{
	for (const struct event_alias *alias = event_aliases; alias->name; alias++)
		for (size_t i = 0; fold(name[i]) == fold(alias->name[i]); i++)
			if (!name[i])
				return alias;
	return NULL;
}
