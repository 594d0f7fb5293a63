/* What a command line asks of pmcstat. */
#pragma once

#include "perf/event.h"
#include "target/target.h"

/* Flags that apply to the counters that come after them on the command line. */
struct counter_toggles {
	struct id_list cpus;   /* -c; empty: all */
	uint64_t period;       /* -n; 0: the default for the event */
	bool follows_children; /* -d */
	bool is_cumulative;    /* -C */
	bool omits_chains;     /* -N */
	bool logs_exits;       /* -E */
	bool logs_switches;    /* -W */
};

struct counter_request {
	char letter; /* p, s, P or S */
	const char *spec;
	struct counter_toggles toggles;
};

static inline bool counter_samples(const struct counter_request *counter)
{
	return counter->letter == 'P' || counter->letter == 'S';
}

static inline bool counter_is_of_system(const struct counter_request *counter)
{
	return counter->letter == 's' || counter->letter == 'S';
}

enum {
	FLAG_LETTERS = 128
};

/* Strings point into argv. */
struct pmcstat_request {
	/* By letter: a flag's last argument, "" if it takes none, and NULL if it was not given. */
	const char *given[FLAG_LETTERS];
	size_t last_use[FLAG_LETTERS]; /* counted in flags, from 1 */
	ARRAY(struct counter_request) counters;
	struct counter_toggles toggles;
	ARRAY(const char *) processes; /* -t */
	char **command;		       /* NULL if there is none */
	const char *event_tables;      /* NULL if there are none */
	uint64_t duration_ns;
	uint64_t interval_ns;
	uint64_t depth;
	struct id_list threads; /* -i */
	double threshold;
	int verbosity;
	bool skips_links;
	bool has_user_chains; /* -U */
	bool no_inline;
	bool wants_help;
	bool wants_version;
};

MUST_CHECK struct error *request_parse(struct pmcstat_request *request, int argc, char **argv);
void pmcstat_request_release(struct pmcstat_request *request);
void request_print_help(FILE *stream);

/* Whether any of these flags was given. */
bool request_has(const struct pmcstat_request *request, const char *letters);

/* Refuses flags that contradict each other, and says which have no effect. */
MUST_CHECK struct error *request_check(const struct pmcstat_request *request, FILE *messages);

/* The flags that make something of samples. */
#define ANALYSIS_FLAGS "GFgmaT"

/* Whether there are entries for a log, and no -O to take them. */
bool request_reads_own_log(const struct pmcstat_request *request);
