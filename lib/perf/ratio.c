#include "perf/ratio.h"

#include <string.h>
#include <strings.h>

#include "perf/generic.h"

const struct ratio ratios[] = {
	{ "instructions_per_cycle", "IPC", "instructions per cycle", "instructions", "cycles" },
	{ "gigahertz", "GHz", "GHz", "cycles", "task-clock" },
	{ "branch_miss_percent", "BR-MISS", "of branches", "branch-misses", "branches", true },
	{ "cache_miss_percent", "C-MISS", "of cache references", "cache-misses", "cache-references",
	  true },
	{ "frontend_stall_percent", "FE-STALL", "of cycles", "stalled-cycles-frontend", "cycles",
	  true },
	{ "backend_stall_percent", "BE-STALL", "of cycles", "stalled-cycles-backend", "cycles",
	  true },
	{ "l1d_miss_percent", "L1D-MISS", "of L1 data loads", "L1-dcache-load-misses",
	  "L1-dcache-loads", true },
	{ "l1i_miss_percent", "L1I-MISS", "of L1 instruction loads", "L1-icache-load-misses",
	  "L1-icache-loads", true },
	{ "llc_miss_percent", "LLC-MISS", "of last-level loads", "LLC-load-misses", "LLC-loads",
	  true },
	{ "dtlb_miss_percent", "DTLB-MIS", "of data TLB loads", "dTLB-load-misses", "dTLB-loads",
	  true },
	{ "itlb_miss_percent", "ITLB-MIS", "of instruction TLB loads", "iTLB-load-misses",
	  "iTLB-loads", true },
	{ "cache_misses_per_100_instructions", "CM/INSN", "of instructions", "cache-misses",
	  "instructions", true },
	{ 0 },
};

static bool is_event(const char *name, const char *generic_name)
{
	struct generic_event named;
	struct generic_event wanted;
	char bare[GENERIC_LONGEST_NAME];

	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(name, ":"), name);
	return generic_find(bare, &named) && generic_find(generic_name, &wanted) &&
	       named.type == wanted.type && named.config == wanted.config;
}

/* 1 for user space alone, 2 for the kernel alone, 0 for both. */
static int levels(const char *name)
{
	const char *modifiers = strchrnul(name, ':');

	return (!!strpbrk(modifiers, "uU") + 2 * !!strpbrk(modifiers, "kK")) % 3;
}

bool ratio_has_numerator(const struct ratio *ratio, const char *name)
{
	return is_event(name, ratio->numerator);
}

bool ratio_applies(const struct ratio *ratio, const char *numerator, const char *denominator)
{
	return is_event(numerator, ratio->numerator) && is_event(denominator, ratio->denominator) &&
	       levels(numerator) == levels(denominator);
}

bool ratio_compute(const struct ratio *ratio, double numerator, double denominator, double *out)
{
	if (denominator <= 0)
		return false;
	*out = numerator / denominator * (ratio->is_percentage ? 100 : 1);
	return true;
}

struct phrase ratio_text(const struct ratio *ratio, double value)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.2f%s", value,
		 ratio->is_percentage ? "%" : "");
	return phrase;
}
