#include "pmcprof/rotation_flags.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "log/folder.h"

static struct error *flag_split(void *field, const char *text)
{
	TRY(flag_duration(field, text));
	if (*(uint64_t *)field < 100 * NS_PER_MS)
		return error_usage("each log must cover at least 100ms");
	return NULL;
}

/* The value decides what is deleted, so it must have a unit. 10m is minutes, and 10M a size. */
static struct error *flag_keep(void *field, const char *text)
{
	struct log_rotation *rotation = field;
	const char *unit = text + strspn(text, " \t0123456789.");
	bool is_megabytes = unit[0] == 'M' && !isalpha((unsigned char)unit[1]);
	uint64_t value = 0;

	if (isalpha((unsigned char)*unit) && !is_megabytes &&
	    error_absent(flag_duration(&value, text)))
		rotation->keep_ns = value;
	else if (isalpha((unsigned char)*unit) && error_absent(parse_size(text, &value)))
		rotation->keep_bytes = value;
	else
		return error_hint(
			error_usage("'%s' is neither a time nor a size with a unit", text),
			"write a time such as 30m, 12h or 7d, or a size such as 500M or 2G");
	return NULL;
}

const struct flag rotation_flags[] = {
	{ 0, "split", "TIME", flag_split, offsetof(struct log_rotation, split_ns),
	  "start a new log this often, in the folder that -o names" },
	{ 0, "keep", "TIME|SIZE", flag_keep, 0,
	  "split, and delete the oldest logs beyond this, as in 7d or 2G" },
	{ 0 },
};
