/* A time is read as parts in any order, since dates are written in many. */
#include "profile/clock_time.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/parse.h"

enum {
	NONE = -1,
	MINUTE_S = 60,
	HOUR_S = 3600,
	DAY_S = 86400,
	LAST_YEAR = 2200,
};

struct time_parts {
	const char *at; /* what is left to read */
	int year, month, day, days_ago;
	int hour, minute, second;
	uint64_t fraction_ns;
	bool has_weekday; /* it only decorates a date */
	bool has_zone;
	int zone_offset_s;
};

struct time_unit {
	const char *names[5];
	int seconds;
};

static bool is_digit(char letter)
{
	return isdigit((unsigned char)letter);
}

/* A number of `fewest` to `most` digits, or NONE. */
static int take_number(const char **at, size_t fewest, size_t most)
{
	size_t digits = strspn(*at, "0123456789");
	int value = 0;

	if (digits < fewest || digits > most)
		return NONE;
	while (digits--)
		value = 10 * value + (*(*at)++ - '0');
	return value;
}

static void skip_spaces(const char **at)
{
	while (isspace((unsigned char)**at))
		++*at;
}

/* Takes a word, or its first `fewest` letters or more. */
static bool take_short_word(const char **at, const char *word, size_t fewest)
{
	size_t length = 0;

	while (isalpha((unsigned char)(*at)[length]))
		length++;
	if (length < fewest || strncasecmp(*at, word, length) != 0)
		return false;
	*at += length;
	return true;
}

static bool take_word(const char **at, const char *word)
{
	return *word && take_short_word(at, word, strlen(word));
}

static uint64_t take_fraction(const char **at)
{
	uint64_t fraction_ns = 0;

	if ((**at != '.' && **at != ',') || !is_digit((*at)[1]))
		return 0;
	++*at;
	for (uint64_t unit_ns = NS_PER_S / 10; is_digit(**at); unit_ns /= 10)
		fraction_ns += unit_ns * (*(*at)++ - '0');
	return fraction_ns;
}

/* 2026-12-26 or 2026/12/26. With the year last, the order of month and day is anyone's guess. */
static bool take_date(struct time_parts *parts)
{
	const char *at = parts->at;
	int year = take_number(&at, 4, 4), month, day;
	char separator = *at;

	if (year == NONE || parts->month != NONE || !separator || !strchr("-/.", *at++) ||
	    (month = take_number(&at, 1, 2)) == NONE || *at++ != separator ||
	    (day = take_number(&at, 1, 2)) == NONE)
		return false;
	parts->year = year;
	parts->month = month;
	parts->day = day;
	parts->at = at + (*at && strchr("Tt_", *at) && is_digit(at[1]));
	return true;
}

static bool take_time_of_day(struct time_parts *parts)
{
	const char *at = parts->at;
	int hour = take_number(&at, 1, 2), minute = NONE, second = 0;
	uint64_t fraction_ns = 0;

	if (hour == NONE || parts->hour != NONE)
		return false;
	if (*at == ':' && (at++, minute = take_number(&at, 2, 2)) == NONE)
		return false;
	if (*at == ':') {
		at++;
		if ((second = take_number(&at, 2, 2)) == NONE)
			return false;
		fraction_ns = take_fraction(&at);
	}
	skip_spaces(&at);

	bool is_pm = take_word(&at, "pm");

	if (is_pm || take_word(&at, "am"))
		hour = hour >= 1 && hour <= 12 ? hour % 12 + 12 * is_pm : 99;
	else if (minute == NONE)
		return false;
	parts->hour = hour;
	parts->minute = MAX(minute, 0);
	parts->second = second;
	parts->fraction_ns = fraction_ns;
	parts->at = at;
	return true;
}

/* +01, +0100 or +01:00, after a time of day. */
static bool take_zone_offset(struct time_parts *parts)
{
	const char *at = parts->at + 1;
	int hours, minutes = 0;

	if (parts->hour == NONE || (*parts->at != '+' && *parts->at != '-'))
		return false;
	if ((hours = take_number(&at, 4, 4)) != NONE) {
		minutes = hours % 100;
		hours /= 100;
	} else if ((hours = take_number(&at, 1, 2)) != NONE && *at == ':') {
		at++;
		minutes = take_number(&at, 2, 2);
	}
	if (hours == NONE || hours > 14 || minutes == NONE || minutes > 59)
		return false;
	parts->has_zone = true;
	parts->zone_offset_s = (*parts->at == '-' ? -1 : 1) * (hours * HOUR_S + minutes * MINUTE_S);
	parts->at = at;
	return true;
}

static bool take_day_or_year(struct time_parts *parts)
{
	if (parts->year == NONE && (parts->year = take_number(&parts->at, 4, 4)) != NONE)
		return true;
	return parts->day == NONE && (parts->day = take_number(&parts->at, 1, 2)) != NONE;
}

static bool take_name(struct time_parts *parts)
{
	static const char *const months[] = { "january",   "february", "march",	   "april",
					      "may",	   "june",     "july",	   "august",
					      "september", "october",  "november", "december" };
	static const char *const weekdays[] = { "monday", "tuesday",  "wednesday", "thursday",
						"friday", "saturday", "sunday" };
	const char **at = &parts->at;

	for (int i = 0; parts->month == NONE && i < (int)COUNT_OF(months); i++)
		if (take_short_word(at, months[i], 3)) {
			parts->month = i + 1;
			return true;
		}
	for (size_t i = 0; i < COUNT_OF(weekdays); i++)
		if (take_short_word(at, weekdays[i], 3)) {
			parts->has_weekday = true;
			return true;
		}
	if (take_word(at, "today"))
		parts->days_ago = 0;
	else if (take_word(at, "yesterday"))
		parts->days_ago = 1;
	else if (take_word(at, "utc") || take_word(at, "gmt") || take_word(at, "z"))
		parts->has_zone = true;
	else
		return take_word(at, tzname[0]) || take_word(at, tzname[1]) || take_word(at, "at");
	return true;
}

/* "now", "10 minutes ago" or "-10m". */
static bool read_relative(const char *at, uint64_t now_ns, uint64_t *out_ns)
{
	static const struct time_unit units[] = {
		{ { "s", "sec", "secs", "second", "seconds" }, 1 },
		{ { "m", "min", "mins", "minute", "minutes" }, MINUTE_S },
		{ { "h", "hr", "hrs", "hour", "hours" }, HOUR_S },
		{ { "d", "day", "days", "", "" }, DAY_S },
	};
	bool is_past = *at == '-';
	double before_ns = 0;

	at += is_past;
	if (!take_word(&at, "now")) {
		int whole = take_number(&at, 1, 9);
		double count_ns = (double)whole * NS_PER_S + (double)take_fraction(&at);
		int seconds = 0;

		skip_spaces(&at);
		for (size_t i = 0; i < COUNT_OF(units); i++)
			for (size_t name = 0; !seconds && name < COUNT_OF(units[i].names); name++)
				seconds =
					take_word(&at, units[i].names[name]) ? units[i].seconds : 0;
		skip_spaces(&at);
		if (whole == NONE || !seconds || is_past == take_word(&at, "ago"))
			return false;
		before_ns = count_ns * seconds;
	}
	skip_spaces(&at);
	*out_ns = before_ns < (double)now_ns ? now_ns - (uint64_t)before_ns : 0;
	return !*at;
}

static bool read_epoch(const char *at, uint64_t *out_ns)
{
	uint64_t seconds = 0;
	size_t digits = 0;

	if (*at++ != '@')
		return false;
	for (; is_digit(*at) && digits < 10; digits++)
		seconds = 10 * seconds + (*at++ - '0');
	*out_ns = seconds * NS_PER_S + take_fraction(&at);
	skip_spaces(&at);
	return digits && !*at;
}

static struct tm day_of(const struct clock_time *time, uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S) + time->zone_offset_s;
	struct tm day = { 0 };

	(time->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
	return day;
}

/* The time of day in time->ns, on a day whose number may lie outside its month. */
static uint64_t on_day(const struct clock_time *time, struct tm day)
{
	int second = (int)(time->ns / NS_PER_S);

	day.tm_hour = second / HOUR_S;
	day.tm_min = second % HOUR_S / MINUTE_S;
	day.tm_sec = second % MINUTE_S;
	day.tm_isdst = -1;

	int64_t seconds = time->has_zone ? timegm(&day) - time->zone_offset_s : mktime(&day);

	seconds = MIN(seconds, INT64_MAX / (int64_t)NS_PER_S);
	return seconds < 0 ? 0 : (uint64_t)seconds * NS_PER_S + time->ns % NS_PER_S;
}

static bool is_in_calendar(int year, int month, int day)
{
	struct tm date = { .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };

	return year >= 1970 && year <= LAST_YEAR && timegm(&date) >= 0 &&
	       date.tm_mon == month - 1 && date.tm_mday == day;
}

static bool put_together(const struct time_parts *parts, uint64_t now_ns, struct clock_time *out)
{
	bool has_date = parts->year != NONE || parts->month != NONE || parts->day != NONE;

	if (parts->hour > 24 || parts->minute > 59 || parts->second > 60 ||
	    (parts->hour == 24 && (parts->minute || parts->second)) ||
	    (has_date && parts->days_ago != NONE) || (parts->has_weekday && !has_date))
		return false;
	out->has_zone = parts->has_zone;
	out->zone_offset_s = parts->zone_offset_s;
	out->ns = (MAX(parts->hour, 0) * HOUR_S + parts->minute * MINUTE_S + parts->second) *
			  NS_PER_S +
		  parts->fraction_ns;
	out->has_day = has_date || parts->days_ago != NONE;
	if (!out->has_day)
		return parts->hour != NONE;

	struct tm day = day_of(out, now_ns);

	if (has_date) {
		/* Without a year, as in syslog, a date is never in a month that is yet to come. */
		int year = parts->year != NONE
				   ? parts->year
				   : day.tm_year + 1900 - (parts->month > day.tm_mon + 1);

		if (!is_in_calendar(year, parts->month, parts->day))
			return false;
		day = (struct tm){ .tm_year = year - 1900,
				   .tm_mon = parts->month - 1,
				   .tm_mday = parts->day };
	} else {
		day.tm_mday -= parts->days_ago;
	}
	out->ns = on_day(out, day);
	return true;
}

static bool read_parts(struct time_parts *parts)
{
	for (parts->at += strspn(parts->at, " \t\r\n,"); *parts->at;
	     parts->at += strspn(parts->at, " \t\r\n,"))
		if (!take_date(parts) && !take_time_of_day(parts) && !take_zone_offset(parts) &&
		    !take_day_or_year(parts) && !take_name(parts))
			return false;
	return true;
}

struct error *clock_time_parse(const char *text, uint64_t now_unix_ns, struct clock_time *out)
{
	struct time_parts parts = { text, NONE, NONE, NONE, NONE, NONE };

	tzset();
	skip_spaces(&parts.at);
	*out = (struct clock_time){ .is_set = true, .has_day = true };
	if (read_epoch(parts.at, &out->ns) || read_relative(parts.at, now_unix_ns, &out->ns) ||
	    (read_parts(&parts) && put_together(&parts, now_unix_ns, out)))
		return NULL;
	*out = (struct clock_time){ 0 };
	return error_hint(
		error_usage("'%s' is neither a length of time nor a time on the clock", text),
		"give 1.5s, 2m, 14:32, '2026-12-26 14:32:05', 'yesterday 9am' or "
		"'10 min ago'; write a time zone as UTC or +01:00");
}

uint64_t clock_time_after(const struct clock_time *time, uint64_t limit_unix_ns)
{
	if (time->has_day)
		return time->ns;

	struct tm day = day_of(time, limit_unix_ns);

	day.tm_mday += on_day(time, day) <= limit_unix_ns;
	return on_day(time, day);
}

uint64_t clock_time_within(const struct clock_time *time, uint64_t first_unix_ns,
			   uint64_t last_unix_ns)
{
	if (time->has_day)
		return time->ns;

	struct tm day = day_of(time, last_unix_ns);

	day.tm_mday -= on_day(time, day) > last_unix_ns;

	uint64_t before_ns = on_day(time, day);
	uint64_t after_ns = clock_time_after(time, last_unix_ns);

	return before_ns >= first_unix_ns || first_unix_ns - before_ns <= after_ns - last_unix_ns
		       ? before_ns
		       : after_ns;
}

struct clock_text clock_time_text(uint64_t unix_ns, bool with_day)
{
	struct tm parts = day_of(&(struct clock_time){ 0 }, unix_ns);
	struct clock_text out;
	size_t length = strftime(out.text, sizeof(out.text), with_day ? "%F %T" : "%T", &parts);

	snprintf(out.text + length, sizeof(out.text) - length, ".%03u",
		 (unsigned)(unix_ns % NS_PER_S / NS_PER_MS));
	return out;
}
