#include "pmcprof/profile_flags.h"

#include <sys/stat.h>

#include "base/clock.h"

#define BLANKS " \t\r\n"
#define FIELD(name) offsetof(struct profile_options, name)

struct error *flag_pattern(void *field, const char *text)
{
	char *pattern = (char *)text + strspn(text, BLANKS); /* it is a word of argv */
	size_t length = strlen(pattern);

	while (length && strchr(BLANKS, pattern[length - 1]))
		pattern[--length] = '\0';
	return flag_text(field, pattern);
}

static struct error *flag_patterns(void *field, const char *text)
{
	const char *pattern;

	TRY(flag_pattern(&pattern, text));
	return ARRAY_PUSH((struct name_patterns *)field, pattern);
}

/* Two times of day may lie on either side of midnight, but then not half a day apart. */
static bool is_backwards(const struct clock_time *from, const struct clock_time *to)
{
	const uint64_t half_day_ns = 12 * 3600 * NS_PER_S;

	if (!from->is_set || !to->is_set || from->has_day != to->has_day || from->ns < to->ns)
		return false;
	return from->has_day || from->ns - to->ns < half_day_ns;
}

static struct error *check_range(const struct filter *filter)
{
	if ((filter->to_ns && filter->from_ns >= filter->to_ns) ||
	    is_backwards(&filter->from_clock, &filter->to_clock))
		return error_usage("the range of time ends before it starts");
	return NULL;
}

static struct error *parse_moment(const char *text, uint64_t *offset_ns, struct clock_time *clock)
{
	*offset_ns = 0;
	*clock = (struct clock_time){ 0 };
	if (error_absent(parse_duration(text, offset_ns)))
		return NULL;
	return clock_time_parse(text, clock_read_ns(CLOCK_REALTIME), clock);
}

static struct error *flag_from(void *field, const char *text)
{
	struct filter *filter = field;

	TRY(parse_moment(text, &filter->from_ns, &filter->from_clock));
	return check_range(filter);
}

static struct error *flag_until(void *field, const char *text)
{
	struct filter *filter = field;

	TRY(parse_moment(text, &filter->to_ns, &filter->to_clock));
	if (!filter->to_ns && !filter->to_clock.is_set)
		return error_usage("the range of time ends before it starts");
	return check_range(filter);
}

static struct error *flag_weighing(void *field, const char *text)
{
	return parse_choice(text, weighing_names, field);
}

static struct error *flag_order(void *field, const char *text)
{
	return parse_choice(text, flat_order_names, field);
}

struct error *flag_grouping(void *field, const char *text)
{
	return parse_choice(text, grouping_names, field);
}

struct error *flag_percent(void *field, const char *text)
{
	TRY(parse_decimal(text, field));
	return *(double *)field <= 100 ? NULL : error_usage("a share is at most 100%%");
}

const struct flag profile_event_flags[] = {
	{ 'e', "event", "EVENT", flag_text, FIELD(event),
	  "the event to show; wall is CPU time plus off-cpu" },
	{ 0 },
};

const struct flag profile_id_flags[] = {
	{ 'p', "pid", "PID,...", flag_ids, FIELD(filter.pids), "only these processes" },
	{ 't', "tid", "TID,...", flag_ids, FIELD(filter.tids), "only these threads" },
	{ 'C', "cpu", "CPULIST", flag_ids, FIELD(filter.cpus), "only these CPUs, as in 0,2-3" },
	{ 0 },
};

const struct flag profile_filter_flags[] = {
	{ 0, "process", "NAME", flag_patterns, FIELD(filter.process_names),
	  "only processes of this name or shell pattern" },
	{ 0, "thread", "NAME", flag_patterns, FIELD(filter.thread_names),
	  "only threads of this name or shell pattern" },
	{ 0, "from", "TIME", flag_from, FIELD(filter),
	  "only from this long after the start, or from a clock time" },
	{ 0, "until", "TIME", flag_until, FIELD(filter), "only until such a time" },
	{ 0 },
};

const struct flag profile_stack_flags[] = {
	{ 0, "focus", "PATTERN", flag_patterns, FIELD(filter.focus),
	  "only stacks with a function that matches, or an @object" },
	{ 0, "ignore", "PATTERN", flag_patterns, FIELD(filter.ignore),
	  "only stacks with no function that matches" },
	{ 0, "hide", "PATTERN", flag_patterns, FIELD(filter.hide),
	  "leave out matching frames; their callers get their share" },
	{ 0 },
};

const struct flag profile_to_flags[] = {
	{ 0, "to", "TIME", flag_until, FIELD(filter), "the same as --until" },
	{ 0 },
};

const struct flag profile_weight_flags[] = {
	{ 0, "weight", "events|samples", flag_weighing, FIELD(weighing),
	  "what shares are taken of (events)" },
	{ 0 },
};

const struct flag profile_sort_flags[] = {
	{ 0, "sort", "self|total", flag_order, FIELD(order), "what rows are ordered by (self)" },
	{ 0 },
};

const struct flag pager_flags[] = {
	{ 0, "no-pager", NULL, flag_switch, 0, "do not page long output on a terminal" },
	{ 0 },
};

const struct flag profile_perf_flags[] = {
	FLAG_OF_PERF(0, "stdio",
		     "leave it out: the output is always text; `pmcprof top LOG` is interactive"),
	FLAG_OF_PERF(0, "tui",
		     "`pmcprof top LOG` is interactive, and `pmcprof view LOG` opens a browser"),
	FLAG_OF_PERF('i', "input", "name the log without a flag"),
	FLAG_OF_PERF(0, "children",
		     "the Total column includes callees; order by it with --sort total"),
	FLAG_OF_PERF(0, "no-children",
		     "leave it out: rows are ordered by Self unless you add --sort total"),
	{ 0 },
};

void profile_flags_finish(struct profile_options *options, const struct operands *operands)
{
	options->sources = operands->words;
	options->source_count = operands->count;
	options->symbols.messages = stderr;
}

struct error *profile_flags_check_output(const struct profile_options *options, const char *path)
{
	struct stat output, input;

	if (!path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
		return NULL;
	for (size_t i = 0; i < MAX(options->source_count, 1); i++) {
		const char *source = options->source_count ? options->sources[i] : LOG_DEFAULT_PATH;

		if (stat(source, &input) == 0 && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return error_hint(error_usage("%s is a log that is being read", path),
					  "write to another file");
	}
	return NULL;
}
