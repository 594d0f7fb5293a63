/* Which flags go together. What FreeBSD refuses is an error; what it ignores gets a notice. */
#include <string.h>

#include "base/text.h"
#include "pmcstat/request.h"

/* Each of `flags` against any of `others`. */
struct flag_rule {
	const char *flags;
	const char *others;
};

static const struct flag_rule conflicts[] = {
	{ "R", "OPSpstl" }, { "O", ANALYSIS_FLAGS }, { "ma", "GFgT" }, { "m", "a" },
	{ "A", "I" },	    { "T", "ps" },	     { "L", "u" },
};

static const struct flag_rule needs[] = {
	{ "td", "Pp" }, { "EW", "p" },		 { "C", "ps" },
	{ "nN", "PS" }, { "c", "SsR" },		 { "ma", "R" },
	{ "D", "g" },	{ "GFgT", "PSR" },	 { "k", "R" ANALYSIS_FLAGS },
	{ "M", "gR" },	{ "f", ANALYSIS_FLAGS },
};

static const struct flag_rule idle_without[] = {
	{ "z", "G" }, { "f", "T" },  { "AI", "GT" }, { "w", "psT" },
	{ "M", "g" }, { "U", "PS" }, { "e", "g" },
};

/* A toggle, and the counters that it applies to if they come after it. */
static const struct flag_rule toggles[] = {
	{ "c", "Ss" }, { "nN", "PS" }, { "d", "Pp" }, { "C", "ps" }, { "EW", "p" },
};

/* "-a, -b or -c" */
static struct phrase alternatives(const char *letters)
{
	struct phrase phrase = { 0 };

	for (size_t used = 0; *letters && used < sizeof(phrase.text); letters++)
		used += snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s-%c",
				 !used	      ? ""
				 : letters[1] ? ", "
					      : " or ",
				 *letters);
	return phrase;
}

static char first_given(const struct pmcstat_request *request, const char *letters)
{
	while (*letters && !request->given[(int)*letters])
		letters++;
	return *letters;
}

static struct error *check_rules(const struct pmcstat_request *request)
{
	for (const struct flag_rule *rule = conflicts; rule < conflicts + COUNT_OF(conflicts);
	     rule++) {
		char flag = first_given(request, rule->flags);
		char other = first_given(request, rule->others);

		if (!flag || !other)
			continue;

		struct error *error = error_usage("-%c cannot be used with -%c", flag, other);

		return flag == 'O' ? error_hint(error, "write the log first, then read it with -R")
				   : error;
	}
	for (const struct flag_rule *rule = needs; rule < needs + COUNT_OF(needs); rule++)
		if (request_has(request, rule->flags) && !request_has(request, rule->others))
			return error_usage("-%c needs %s", first_given(request, rule->flags),
					   alternatives(rule->others).text);
	return NULL;
}

static struct error *check_listing(const struct pmcstat_request *request)
{
	for (int letter = 'A'; letter < FLAG_LETTERS; letter++)
		if (request->given[letter] && !strchr("LuPSpsoqv", letter))
			return error_usage("-%c cannot be used with -%c", letter,
					   first_given(request, "Lu"));
	return check_rules(request);
}

static bool names_stdout(const struct pmcstat_request *request, char letter)
{
	return strcmp(request->given[(int)letter] ?: "", "-") == 0;
}

/* Two streams on one file would overwrite each other. */
static struct error *check_outputs(const struct pmcstat_request *request)
{
	for (const char *first = "OoGFMma"; *first; first++)
		for (const char *second = first + 1; *second; second++) {
			const char *path = request->given[(int)*first];

			if (path && (*first == 'O' || !names_stdout(request, *first)) &&
			    strcmp(path, request->given[(int)*second] ?: "") == 0 &&
			    strcmp(path, "/dev/null") != 0)
				return error_usage("-%c and -%c both write to '%s'", *first,
						   *second, path);
		}
	return NULL;
}

static void notice_idle_flags(const struct pmcstat_request *request, FILE *messages)
{
	for (size_t i = 0; i < COUNT_OF(idle_without); i++)
		if (request_has(request, idle_without[i].flags) &&
		    !request_has(request, idle_without[i].others))
			notice(messages, "-%c has no effect without %s",
			       first_given(request, idle_without[i].flags),
			       alternatives(idle_without[i].others).text);
	if (request_has(request, "ri") && !request_has(request, "R") &&
	    !request_reads_own_log(request))
		notice(messages, "-%c has no effect until the log is read: give it with -R",
		       first_given(request, "ri"));
	if (request->no_inline && !request_has(request, "GFaT"))
		notice(messages, "--no-inline has no effect without -G, -F, -a or -T");
	if (request_has(request, "e") && request_has(request, "g"))
		notice(messages, "-e is not needed on Linux, where gprof's counts never overflow");
}

static void notice_late_toggles(const struct pmcstat_request *request, FILE *messages)
{
	for (const struct flag_rule *rule = toggles; rule < toggles + COUNT_OF(toggles); rule++) {
		size_t last_counter = 0;

		for (const char *letter = rule->others; *letter; letter++)
			last_counter = MAX(last_counter, request->last_use[(int)*letter]);
		for (const char *letter = rule->flags; *letter && last_counter; letter++)
			if (request->last_use[(int)*letter] > last_counter)
				notice(messages,
				       "-%c has no effect: it applies to a %s that comes after it",
				       *letter, alternatives(rule->others).text);
	}
}

struct error *request_check(const struct pmcstat_request *request, FILE *messages)
{
	if (request_has(request, "Lu"))
		return check_listing(request);
	TRY(check_rules(request));
	TRY(check_outputs(request));
	if (!request_has(request, "PSpsR"))
		return error_usage("name an event with -P, -S, -p or -s, or a log with -R");
	if (request_has(request, "R") && request->command)
		return error_usage("-R cannot be used with a command ('%s')", request->command[0]);
	if (request_has(request, "Pp") && !request->command && !request_has(request, "t"))
		return error_usage("-%c needs a command or -t", first_given(request, "Pp"));
	if (request_has(request, "PS") && request_has(request, "ps") &&
	    !request_has(request, "OGFg"))
		return error_usage(
			"counting beside sampling needs -O, -G, -F or -g for the samples");
	notice_idle_flags(request, messages);
	notice_late_toggles(request, messages);
	return NULL;
}
