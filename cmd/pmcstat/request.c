#include "pmcstat/request.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>

#include "base/clock.h"

enum {
	DEFAULT_INTERVAL_S = 5,
	DEFAULT_DEPTH = 16,
	LONG_NO_INLINE = FLAG_LETTERS,
	LONG_EVENT_TABLES,
	LONG_VERSION,
};

#define DEFAULT_THRESHOLD 0.5

static const struct {
	char letter;	   /* 0 for a heading */
	const char *value; /* or NULL */
	const char *help;
} flags[] = {
	{ 0, NULL, "counters" },
	{ 'P', "EVENT", "sample the command or the processes" },
	{ 'S', "EVENT", "sample the whole system" },
	{ 'p', "EVENT", "count in the command or the processes" },
	{ 's', "EVENT", "count in the whole system, for each CPU" },
	{ 0, NULL, "for the counters named after them" },
	{ 'c', "CPUS", "the CPUs of -S and -s, or * for all; with -R, a filter" },
	{ 'n', "RATE", "events for each sample (by the event's table, or else 65536)" },
	{ 'd', NULL, "toggle following child processes (off)" },
	{ 'C', NULL, "toggle cumulative counts (off)" },
	{ 'N', NULL, "toggle call chains (on)" },
	{ 'E', NULL, "toggle logging the count at each process's exit (off)" },
	{ 'W', NULL, "toggle logging the count at each context switch (off)" },
	{ 0, NULL, "measuring" },
	{ 't', "PID|REGEX", "measure this process, or those whose names match" },
	{ 'l', "SECS", "stop after this long" },
	{ 'w', "SECS", "the time between rows of counts, or refreshes of -T (5)" },
	{ 'U', NULL, "toggle user call chains under samples in the kernel (off)" },
	{ 'O', "SINK", "write a log to a file, - or HOST:PORT" },
	{ 'o', "FILE", "where counts and text go (stderr; with -R or -T, stdout)" },
	{ 0, NULL, "analysing" },
	{ 'R', "SOURCE", "read a log from a file, - or HOST:PORT; alone, print it as text" },
	{ 'r', "ROOT", "find programs, libraries and debug files under this folder" },
	{ 'k', "DIR", "the folder of the kernel and its modules" },
	{ 'i', "LWP", "only this thread" },
	{ 'T', NULL, "show the heaviest functions, like top" },
	{ 'f', "OPTION", "for -T: threshold=PERCENT or skiplink=0|1" },
	{ 'G', "FILE", "write a call graph" },
	{ 'z', "DEPTH", "the depth of the call graph (16)" },
	{ 'A', NULL, "for -T and -G: addresses instead of names" },
	{ 'I', NULL, "for -T and -G: names with offsets" },
	{ 'F', "FILE", "write a calltree for KCachegrind" },
	{ 'g', NULL, "write EVENT/OBJECT.gmon files for gprof" },
	{ 'D', "DIR", "the folder for those files (.)" },
	{ 'M', "FILE", "write which object each of those files is for" },
	{ 'e', NULL, "wide gprof counters, which are always in effect here" },
	{ 'm', "FILE", "write each sample's address and function" },
	{ 'a', "FILE", "write each sample's frames and source lines" },
	{ 0, NULL, "other" },
	{ 'L', NULL, "list the events" },
	{ 'u', NULL, "describe the events that are named, or all" },
	{ 'q', NULL, "print no statistics" },
	{ 'v', NULL, "print statistics that are zero too, and a summary of a recording" },
	{ 'h', NULL, "print this help" },
};

static const struct option long_flags[] = {
	{ "event-tables", required_argument, NULL, LONG_EVENT_TABLES },
	{ "help", no_argument, NULL, 'h' },
	{ "no-inline", no_argument, NULL, LONG_NO_INLINE },
	{ "version", no_argument, NULL, LONG_VERSION },
	{ 0 },
};

void request_print_help(FILE *stream)
{
	fputs("pmcstat: measure with performance counters, with the flags of FreeBSD's pmcstat\n\n"
	      "usage: pmcstat [FLAGS] [COMMAND [ARGUMENTS]]\n",
	      stream);
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (flags[i].letter)
			fprintf(stream, "  -%c %-10s %s\n", flags[i].letter, flags[i].value ?: "",
				flags[i].help);
		else
			fprintf(stream, "\n%s:\n", flags[i].help);
	fputs("  --help        the same\n"
	      "  --event-tables DIR\n"
	      "                also take event names from these JSON tables\n"
	      "  --no-inline   leave inlined functions out\n"
	      "  --version     print the version\n\n"
	      "examples:\n"
	      "  pmcstat -w 1 -p instructions -p cycles make\n"
	      "  pmcstat -d -P instructions -O sample.out make\n"
	      "  pmcstat -R sample.out -G graph.txt\n"
	      "  pmcstat -R 127.0.0.1:9000 -T -r symbols/     on the host, and then\n"
	      "  pmcstat -S instructions -O 127.0.0.1:9000    on the device, through a tunnel\n",
	      stream);
}

static struct error *parse_time(const char *text, uint64_t *out_ns)
{
	TRY(parse_duration(text, out_ns));
	return *out_ns ? NULL : error_usage("the time must be above 0");
}

/* FreeBSD takes spaces between the numbers too. */
static struct error *parse_cpus(const char *text, struct id_list *cpus)
{
	AUTO_FREE char *copy = NULL;
	char *rest;

	cpus->count = 0;
	TRY_ALLOC(copy = strdup(text));

	char *word = strtok_r(copy, ", \t\r\n", &rest);

	if (!word)
		return error_usage("no CPU is named");
	if (strcmp(word, "*") == 0 && !rest[strspn(rest, " \t\r\n")])
		return NULL;
	for (; word; word = strtok_r(NULL, ", \t\r\n", &rest))
		TRY(parse_id_list(word, cpus));
	return NULL;
}

static struct error *parse_top_option(struct pmcstat_request *request, const char *text)
{
	static const char *const names[] = { "threshold", "skiplink", NULL };
	const char *value = strchr(text, '=');
	AUTO_FREE char *name = NULL;
	unsigned choice;
	uint64_t number;

	if (!value)
		return error_usage("'%s' is neither threshold=PERCENT nor skiplink=0|1", text);
	TRY_ALLOC(name = strndup(text, value++ - text));
	TRY(parse_choice(name, names, &choice));
	if (choice == 0)
		return parse_decimal(value, &request->threshold);
	TRY(parse_count(value, 0, 1, &number));
	request->skips_links = number;
	return NULL;
}

static struct error *add_counter(struct pmcstat_request *request, char letter, const char *spec)
{
	struct counter_request counter = { letter, spec, request->toggles };

	counter.toggles.cpus = (struct id_list){ 0 };
	TRY(ARRAY_PUSH(&request->counters, counter));
	ARRAY_EACH(cpu, &request->toggles.cpus)
		TRY(ARRAY_PUSH(&request->counters.items[request->counters.count - 1].toggles.cpus,
			       *cpu));
	return NULL;
}

static struct error *take_value(struct pmcstat_request *request, char letter, const char *text)
{
	if (!*text)
		return error_usage("the argument is empty");
	if (strchr("ORGFmaMD", letter) && request->given[(int)letter])
		return error_usage("it can be given only once");
	if (strchr("PSps", letter))
		return add_counter(request, letter, text);
	switch (letter) {
	case 'c':
		return parse_cpus(text, &request->toggles.cpus);
	case 'n':
		return parse_count(text, 1, INT64_MAX, &request->toggles.period);
	case 't':
		return ARRAY_PUSH(&request->processes, text);
	case 'l':
		return parse_time(text, &request->duration_ns);
	case 'w':
		return parse_time(text, &request->interval_ns);
	case 'i':
		return parse_id_list(text, &request->threads);
	case 'f':
		return parse_top_option(request, text);
	case 'z':
		return parse_count(text, 1, UINT32_MAX, &request->depth);
	default:
		return NULL;
	}
}

static void take_switch(struct pmcstat_request *request, int letter)
{
	request->toggles.follows_children ^= letter == 'd';
	request->toggles.is_cumulative ^= letter == 'C';
	request->toggles.omits_chains ^= letter == 'N';
	request->toggles.logs_exits ^= letter == 'E';
	request->toggles.logs_switches ^= letter == 'W';
	request->has_user_chains ^= letter == 'U';
	request->verbosity = letter == 'q' ? 0 : request->verbosity + (letter == 'v');
	request->wants_help |= letter == 'h';
	request->wants_version |= letter == LONG_VERSION;
	request->no_inline |= letter == LONG_NO_INLINE;
}

static struct error *refuse_flag(int answer, const char *word)
{
	if (answer == ':' && optopt == LONG_EVENT_TABLES)
		return error_usage("--event-tables needs an argument");
	if (answer == ':')
		return error_usage("-%c needs an argument", optopt);
	if (optopt > 0 && optopt < FLAG_LETTERS && isgraph(optopt) && optopt != 'h')
		return error_usage("unknown flag -%c", optopt);
	return error_usage("unknown flag '%s'", word);
}

struct error *request_parse(struct pmcstat_request *request, int argc, char **argv)
{
	/* "+" ends the flags at the command, and ":" tells a missing argument from a wrong flag. */
	char letters[2 * COUNT_OF(flags) + 3] = "+:", *end = letters + 2;
	int letter;

	*request = (struct pmcstat_request){ .interval_ns = DEFAULT_INTERVAL_S * NS_PER_S,
					     .depth = DEFAULT_DEPTH,
					     .threshold = DEFAULT_THRESHOLD,
					     .verbosity = 1 };
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (flags[i].letter)
			end += sprintf(end, flags[i].value ? "%c:" : "%c", flags[i].letter);
	for (size_t use = 1; (letter = getopt_long(argc, argv, letters, long_flags, NULL)) != -1;
	     use++) {
		if (letter == '?' || letter == ':')
			return refuse_flag(letter, argv[optind - 1]);
		if (letter == LONG_EVENT_TABLES && !*optarg)
			return error_usage("--event-tables: the argument is empty");
		if (letter == LONG_EVENT_TABLES)
			request->event_tables = optarg;
		else if (optarg)
			TRY(error_context(take_value(request, letter, optarg), "-%c", letter));
		else
			take_switch(request, letter);
		if (letter < FLAG_LETTERS) {
			request->given[letter] = optarg ?: "";
			request->last_use[letter] = use;
		}
	}
	request->command = optind < argc ? argv + optind : NULL;
	return NULL;
}

void pmcstat_request_release(struct pmcstat_request *request)
{
	ARRAY_EACH(counter, &request->counters)
		free(counter->toggles.cpus.items);
	free(request->counters.items);
	free(request->toggles.cpus.items);
	free(request->processes.items);
	free(request->threads.items);
}

bool request_has(const struct pmcstat_request *request, const char *letters)
{
	for (; *letters; letters++)
		if (request->given[(int)*letters])
			return true;
	return false;
}

bool request_reads_own_log(const struct pmcstat_request *request)
{
	if (request_has(request, "O"))
		return false;
	ARRAY_EACH(counter, &request->counters)
		if (counter_samples(counter) ||
		    (counter->letter == 'p' &&
		     (counter->toggles.logs_exits || counter->toggles.logs_switches)))
			return true;
	return false;
}
