#include "perf/list.h"

#include "perf/topdown_plan.h"
#include "pmcprof/command.h"
#include "pmcprof/event_flags.h"
#include "pmcprof/ssh_flags.h"

struct list_arguments {
	struct list_options list;
	struct ssh_options ssh;
};

#define FIELD(name) offsetof(struct list_arguments, list.name)

static const struct flag flags[] = {
	{ 0, "pmu", "NAME", flag_text, FIELD(pmu),
	  "one PMU, or any processor's table; 'list' names the tables" },
	{ 0, "topdown", NULL, flag_switch, FIELD(is_topdown),
	  "the events and formulas of stat --topdown" },
	{ 0, "json", NULL, flag_switch, FIELD(is_json), "print JSON" },
	{ 0 },
};

static const struct flag_group groups[] = {
	{ flags, 0 },
	{ event_tables_flags, FIELD(tables) },
#ifndef RECORDER_ONLY
	{ ssh_flags, offsetof(struct list_arguments, ssh) },
#endif
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct list_arguments *arguments = invocation->options;
	struct list_options *options = &arguments->list;

#ifndef RECORDER_ONLY
	TRY(ssh_flags_check(&arguments->ssh));
	if (arguments->ssh.host)
		return ssh_flags_run(&arguments->ssh, &list_command, NULL, invocation);
#endif
	options->pattern = invocation->operands.count ? invocation->operands.words[0] : NULL;
	options->messages = stderr;
	if (options->is_topdown && (options->pattern || options->pmu))
		return error_usage(
			"--topdown lists this machine's formulas: it takes no PATTERN or --pmu");
	if (options->is_topdown)
		return topdown_list(options->is_json, stdout, stderr);
	return list_write(options, stdout);
}

static void release(void *arguments)
{
	free(((struct list_arguments *)arguments)->ssh.more.items);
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
	.flags = groups,
	.most_words = 1,
	.options_size = sizeof(struct list_arguments),
	.run = run,
	.release = release,
};
