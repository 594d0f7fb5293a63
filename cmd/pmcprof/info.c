#include "report/info.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct info_options, name)

static const struct flag flags[] = {
	{ 0, "json", NULL, flag_switch, FIELD(is_json), "write JSON" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct info_options *options = invocation->options;

	profile_flags_finish(&options->profile, &invocation->operands);
	return info_run(options, stdout);
}

const struct command info_command = {
	.name = "info",
	.summary = "describe a log: its origin, events, objects and losses",
	.usage = "[SOURCE] [FLAGS]",
	.details = "SOURCE is a log or a perf.data file, - for stdin, or HOST:PORT to listen on.\n"
		   "The default is " LOG_DEFAULT_PATH ".\n",
	.examples = "  pmcprof info\n"
		    "  pmcprof info device.pmc --sysroot ~/rootfs\n"
		    "  pmcprof info --json | jq .lost\n",
	.flags = (const struct flag_group[]){ { flags },
					      { symbol_flags, FIELD(profile.symbols) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = 1,
	.options_size = sizeof(struct info_options),
	.run = run,
};
