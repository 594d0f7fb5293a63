#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

/* The kernel's largest pid_max, which also bounds CPU numbers. */
enum {
	LARGEST_ID = 4 * 1024 * 1024,
	LONGEST_RANGE = 65536
};

#define HOUR_NS (3600 * NS_PER_S)

struct unit_suffix {
	const char *name;
	uint64_t factor;
};

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool is_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	text = skip_spaces(text);
	return strncasecmp(text, word, length) == 0 && !*skip_spaces(text + length);
}

/* 0 if text names none of the units. */
static uint64_t unit_factor(const char *text, const struct unit_suffix *units, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_word(text, units[i].name))
			return units[i].factor;
	return 0;
}

/* Reads a whole number and the spaces around it. */
static bool scan_whole(const char **text, uint64_t *out)
{
	const char *start = skip_spaces(*text);
	char *end;

	if (!isdigit((unsigned char)*start))
		return false;
	errno = 0;
	*out = strtoull(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);
	*text = skip_spaces(end);
	return errno == 0;
}

static bool scan_decimal(const char **text, double *out)
{
	const char *start = skip_spaces(*text);
	char *end;

	*out = strtod(start, &end);
	*text = end;
	return end != start && *out >= 0 && *out < 1e19;
}

struct error *parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *out)
{
	static const struct unit_suffix units[] = {
		{ "", 1 }, { "k", 1000 }, { "m", 1000000 }, { "g", 1000000000 }
	};
	const char *rest = text;
	uint64_t value = 0;
	uint64_t factor = scan_whole(&rest, &value) ? unit_factor(rest, units, COUNT_OF(units)) : 0;

	if (!factor || __builtin_mul_overflow(value, factor, &value) || value < least ||
	    value > most)
		return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				   least, most);
	*out = value;
	return NULL;
}

struct error *parse_size(const char *text, uint64_t *out_bytes)
{
	static const struct unit_suffix units[] = {
		{ "", 1 },
		{ "b", 1 },
		{ "k", 1 << 10 },
		{ "kb", 1 << 10 },
		{ "kib", 1 << 10 },
		{ "m", 1 << 20 },
		{ "mb", 1 << 20 },
		{ "mib", 1 << 20 },
		{ "g", 1 << 30 },
		{ "gb", 1 << 30 },
		{ "gib", 1 << 30 },
		{ "t", 1ULL << 40 },
		{ "tb", 1ULL << 40 },
		{ "tib", 1ULL << 40 },
	};
	const char *rest = text;
	double value = 0;
	uint64_t factor =
		scan_decimal(&rest, &value) ? unit_factor(rest, units, COUNT_OF(units)) : 0;

	value *= (double)factor;
	if (value < 1 || value > (double)(INT64_MAX / 2) || (factor == 1 && value != floor(value)))
		return error_hint(error_usage("'%s' is not a size", text),
				  "give bytes, or a number with a unit: 32K, 8M, 1.5G");
	*out_bytes = (uint64_t)value;
	return NULL;
}

struct error *parse_decimal(const char *text, double *out)
{
	const char *rest = text;

	if (!scan_decimal(&rest, out) || !(is_word(rest, "") || is_word(rest, "%")))
		return error_hint(error_usage("'%s' is not a number", text),
				  "write it like 2 or 0.5, with no sign");
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *out_ns)
{
	static const struct unit_suffix units[] = {
		{ "", NS_PER_S },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "sec", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "min", 60 * NS_PER_S },
		{ "h", HOUR_NS },
		{ "d", 24 * HOUR_NS },
		{ "w", 168 * HOUR_NS },
		{ "second", NS_PER_S },
		{ "seconds", NS_PER_S },
		{ "minute", 60 * NS_PER_S },
		{ "minutes", 60 * NS_PER_S },
		{ "hour", HOUR_NS },
		{ "hours", HOUR_NS },
		{ "day", 24 * HOUR_NS },
		{ "days", 24 * HOUR_NS },
		{ "week", 168 * HOUR_NS },
		{ "weeks", 168 * HOUR_NS },
	};
	const char *rest = text;
	double value = 0;
	uint64_t factor =
		scan_decimal(&rest, &value) ? unit_factor(rest, units, COUNT_OF(units)) : 0;

	value = value * (double)factor + 0.5;
	if (!factor || value > (double)(INT64_MAX / 2))
		return error_hint(error_usage("'%s' is not a length of time", text),
				  "give seconds, or a number with a unit: 100ms, 1.5s, 2m, 1h, 7d");
	*out_ns = (uint64_t)value;
	return NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool scan_range(const char **text, uint64_t *first, uint64_t *last)
{
	if (!scan_whole(text, first))
		return false;
	*last = *first;
	if (**text == '-') {
		++*text;
		if (!scan_whole(text, last))
			return false;
	}
	return *first <= *last && *last <= LARGEST_ID && *last - *first < LONGEST_RANGE;
}

struct error *parse_id_list(const char *text, struct id_list *list)
{
	const char *rest = text;
	size_t kept = 0;

	/* Spaces and newlines separate too, as in the output of pidof and pgrep. */
	do {
		uint64_t first;
		uint64_t last;

		if (!scan_range(&rest, &first, &last) || list->count > LARGEST_ID)
			return error_hint(error_usage("'%s' is not a list of numbers", text),
					  "write it like 3 or 0,2,4-7");
		for (uint64_t id = first; id <= last; id++)
			TRY(ARRAY_PUSH(list, id));
		rest = skip_spaces(rest + (*rest == ','));
	} while (*rest);

	ARRAY_SORT(list, compare_ids);
	ARRAY_EACH(id, list)
		if (!kept || list->items[kept - 1] != *id)
			list->items[kept++] = *id;
	list->count = kept;
	return NULL;
}

bool id_list_contains(const struct id_list *list, uint32_t id)
{
	return list->count && bsearch(&id, list->items, list->count, sizeof(id), compare_ids);
}

struct error *id_list_add(struct id_list *list, uint32_t id)
{
	if (id_list_contains(list, id))
		return NULL;
	TRY(ARRAY_PUSH(list, id));

	size_t place = list->count - 1;

	for (; place && list->items[place - 1] > id; place--)
		list->items[place] = list->items[place - 1];
	list->items[place] = id;
	return NULL;
}

struct error *parse_choice(const char *text, const char *const *choices, unsigned *out)
{
	AUTO_FREE char *known = NULL;

	for (unsigned i = 0; choices[i]; i++) {
		if (is_word(text, choices[i])) {
			*out = i;
			return NULL;
		}

		AUTO_FREE char *before = TAKE(known);

		TRY_ALLOC(known = i ? text_format("%s, %s", before, choices[i]) : strdup(*choices));
	}
	return error_hint(error_usage("unknown value '%s'", text), "choose one of: %s", known);
}
