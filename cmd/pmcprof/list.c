#include "perf/list.h"

#include "pmcprof/command.h"
#include "pmcprof/event_flags.h"

#define FIELD(name) offsetof(struct list_options, name)

static const struct flag flags[] = {
	{ 0, "pmu", "NAME", flag_text, FIELD(pmu),
	  "one PMU, or any processor's table; 'list' names the tables" },
	{ 0, "json", NULL, flag_switch, FIELD(is_json), "print JSON" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct list_options *options = invocation->options;

	options->pattern = invocation->operands.count ? invocation->operands.words[0] : NULL;
	options->messages = stderr;
	return list_write(options, stdout);
}

const struct command list_command = {
	.name = "list",
	.summary = "show the events that this machine can count",
	.usage = "[PATTERN] [FLAGS]",
	.details =
		"PATTERN is a part of a name or description, a glob of a name, or a kind of event,\n"
		"in any letter case. `man pmcprof-events` tells how events are written.\n",
	.examples = "  pmcprof list\n"
		    "  pmcprof list 'sched:*'\n"
		    "  pmcprof list --pmu skl mem_load\n"
		    "  pmcprof list --event-tables perfmon/ frontend\n",
	.flags = (const struct flag_group[]){ { flags, 0 },
					      { event_tables_flags, FIELD(tables) },
					      { 0 } },
	.most_words = 1,
	.options_size = sizeof(struct list_options),
	.run = run,
};
