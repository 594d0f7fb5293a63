#include "perf/data_source.h"

#include <linux/perf_event.h>

#include "base/array.h"

/* By PERF_MEM_LVLNUM_, several of which older headers lack. */
static const char *const numbered_levels[16] = {
	[0x1] = "L1",	 [0x2] = "L2",	[0x3] = "L3",	    [0x4] = "L4",   [0x5] = "L2 MHB",
	[0x6] = "MSC",	 [0x7] = "L0",	[0x8] = "uncached", [0x9] = "CXL",  [0xa] = "I/O",
	[0xb] = "cache", [0xc] = "LFB", [0xd] = "RAM",	    [0xe] = "PMEM",
};

/* The older form, the farthest first. */
static const struct level_bit {
	uint64_t bits;
	const char *name;
} level_bits[] = {
	{ PERF_MEM_LVL_UNC, "uncached" },
	{ PERF_MEM_LVL_IO, "I/O" },
	{ PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, "remote RAM" },
	{ PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, "remote cache" },
	{ PERF_MEM_LVL_LOC_RAM, "RAM" },
	{ PERF_MEM_LVL_L3, "L3" },
	{ PERF_MEM_LVL_L2, "L2" },
	{ PERF_MEM_LVL_LFB, "LFB" },
	{ PERF_MEM_LVL_L1, "L1" },
};

struct phrase data_source_level(uint64_t source)
{
	uint64_t bits = source >> PERF_MEM_LVL_SHIFT & 0x3fff;
	const char *name = numbered_levels[source >> PERF_MEM_LVLNUM_SHIFT & 0xf];
	bool is_remote = name && source >> PERF_MEM_REMOTE_SHIFT & 1;
	struct phrase phrase = { "" };

	for (size_t i = 0; i < COUNT_OF(level_bits) && !name; i++)
		if (bits & level_bits[i].bits)
			name = level_bits[i].name;
	if (name)
		snprintf(phrase.text, sizeof(phrase.text), "%s%s %s", is_remote ? "remote " : "",
			 name,
			 bits & PERF_MEM_LVL_MISS && !(bits & PERF_MEM_LVL_HIT) ? "miss" : "hit");
	return phrase;
}

bool data_source_was_modified(uint64_t source)
{
	return source >> PERF_MEM_SNOOP_SHIFT & PERF_MEM_SNOOP_HITM;
}
