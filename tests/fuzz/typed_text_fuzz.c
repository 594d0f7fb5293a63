/*
 * The input as a clock time, as a name to shorten, and as a pattern whose nearest names are sought.
 */
#include "base/clock.h"
#include "base/text.h"
#include "profile/clock_time.h"
#include "profile/pattern.h"
#include "profile/short_name.h"
#include "profile/wait_frames.h"

#define NOW_NS (1750000000 * NS_PER_S)

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	struct nearest_names nearest = { .pattern = text };
	struct clock_time time;
	struct short_name room;

	if (error_absent(clock_time_parse(text, NOW_NS, &time)) && !time.has_day &&
	    clock_time_after(&time, NOW_NS) <= NOW_NS)
		abort();
	for (size_t columns = 0; columns < 200; columns += 1 + columns)
		if (text_columns(short_name(text, columns, &room)) > columns)
			abort();
	nearest_names_offer(&nearest, text);
	free(nearest_names_text(&nearest));
	wait_role_of(text, &(struct log_object){ .path = "program" });
	return 0;
}
