#include "perf/period.h"

#include <string.h>

#include "base/clock.h"

enum {
	CYCLE_PERIOD = 2000003, /* for what can occur in every cycle */
	BRANCH_PERIOD = 400009,
	MISS_PERIOD = 100003,
	DEFAULT_PERIOD_HZ = 2000,
	SOFTWARE_HZ = 4000,
	FASTEST_HZ = 100000, /* the default of kernel.perf_event_max_sample_rate */
};

/* The first part that a name contains decides. */
static const struct {
	const char *part;
	uint64_t period;
} periods_by_name[] = {
	{ "cyc", CYCLE_PERIOD },       { "clk", CYCLE_PERIOD },	     { "stall", CYCLE_PERIOD },
	{ "slot", CYCLE_PERIOD },      { "topdown", CYCLE_PERIOD },  { "pending", CYCLE_PERIOD },
	{ "outstand", CYCLE_PERIOD },  { "active", CYCLE_PERIOD },   { "activity", CYCLE_PERIOD },
	{ "br_", BRANCH_PERIOD },      { "branch", BRANCH_PERIOD },  { "brn", BRANCH_PERIOD },
	{ "miss", MISS_PERIOD },       { "refill", MISS_PERIOD },    { "llc", MISS_PERIOD },
	{ "references", MISS_PERIOD }, { "inst", CYCLE_PERIOD },     { "ops", CYCLE_PERIOD },
	{ "l1", CYCLE_PERIOD },	       { "dispatch", CYCLE_PERIOD }, { "tlb-", CYCLE_PERIOD },
};

/* Cycles and instructions on Intel, AMD and Arm, and Intel's reference cycles and slots. */
static const uint64_t frequent_codes[] = { 0x3c, 0xc0, 0x76, 0x11, 0x08, 0x100, 0x300, 0x400 };

static bool is_software(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE || attr->type == PERF_TYPE_TRACEPOINT ||
	       attr->type == PERF_TYPE_BREAKPOINT;
}

uint64_t event_default_period(const struct event *event)
{
	const struct perf_event_attr *attr = &event->encodings.items[0].attr;

	if (event->table_period || is_software(attr))
		return event->table_period;
	for (size_t i = 0; i < COUNT_OF(frequent_codes); i++)
		if (attr->type >= PERF_TYPE_RAW && attr->config == frequent_codes[i])
			return CYCLE_PERIOD;
	for (size_t i = 0; i < COUNT_OF(periods_by_name); i++)
		if (strcasestr(event->name, periods_by_name[i].part))
			return periods_by_name[i].period;
	return 0;
}

uint64_t event_sample_rate_hz(const struct event *event, uint64_t period)
{
	uint64_t usual_period = MIN(event_default_period(event) ?: MISS_PERIOD, UINT32_MAX);

	if (!event->counts_time && is_software(&event->encodings.items[0].attr))
		return SOFTWARE_HZ;
	return MIN((event->counts_time ? NS_PER_S : usual_period * DEFAULT_PERIOD_HZ) /
				   MAX(period, 1) +
			   1,
		   FASTEST_HZ);
}
