/* Times on the clock, as people type them and as logs print them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* All zeroes is no time. */
struct clock_time {
	bool is_set;
	bool has_day;
	bool has_zone; /* otherwise it is local time */
	int32_t zone_offset_s;
	uint64_t ns; /* since 1970 if it has a day; otherwise since midnight */
};

/*
 * Takes "14:32", "2:32:05.5 pm", "2026-12-26 14:32 UTC", ISO 8601, "26 Dec 2026 14:32", the output
 * of date(1), "yesterday 9am", "10 min ago" and "@SECONDS". Errors are usage errors.
 */
MUST_CHECK struct error *clock_time_parse(const char *text, uint64_t now_unix_ns,
					  struct clock_time *out);

/*
 * A time without a day is taken on the latest day that puts it between the two limits, or else on
 * the day that puts it nearest to them.
 */
uint64_t clock_time_within(const struct clock_time *time, uint64_t first_unix_ns,
			   uint64_t last_unix_ns);
/* The same, but on the first day that puts it after the limit. */
uint64_t clock_time_after(const struct clock_time *time, uint64_t limit_unix_ns);

struct clock_text {
	char text[40];
};

/* Local time, as in "14:32:05.120" or "2026-12-26 14:32:05.120". */
struct clock_text clock_time_text(uint64_t unix_ns, bool with_day);
