#include "log/part_name.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"

#define DIGITS "0123456789"

enum {
	SERIES_DIGITS = 8,
	MOST_NUMBER_DIGITS = 9,
};

char *part_name_format(const char *writer, const char *peer, struct part_id id)
{
	char now[32];

	strftime(now, sizeof(now), "%Y%m%d-%H%M%SZ",
		 gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
	return text_format("%s-%s%s%s-%08" PRIx32 "-%06" PRIu32 ".pmc", writer, now,
			   *peer ? "-" : "", peer, id.series, id.number);
}

static bool has_writer(const char *name, const char *writer)
{
	return text_starts_with(name, writer) && name[strlen(writer)] == '-';
}

bool part_name_parse(const char *path, const char *writer, struct part_id *out)
{
	const char *name = basename(path);
	const char *last_dash = strrchr(name, '-');

	if (!has_writer(name, writer ?: PART_WRITER_RECORD) &&
	    !has_writer(name, writer ?: PART_WRITER_COLLECT))
		return false;
	if (last_dash - name <= SERIES_DIGITS)
		return false;

	const char *series = last_dash - SERIES_DIGITS;
	const char *number = last_dash + 1;
	size_t digits = strspn(number, DIGITS);

	if (series[-1] != '-' || strspn(series, DIGITS "abcdef") != SERIES_DIGITS || !digits ||
	    digits > MOST_NUMBER_DIGITS || strcmp(number + digits, ".pmc") != 0)
		return false;
	*out = (struct part_id){ strtoul(series, NULL, 16), strtoul(number, NULL, 10) };
	return true;
}
