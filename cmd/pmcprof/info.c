#include "report/info.h"
#include "cli/pager.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct info_arguments, name)

struct info_arguments {
	struct info_options info;
	bool has_no_pager;
};

static const struct flag flags[] = {
	{ 0, "json", NULL, flag_switch, FIELD(info.is_json), "write JSON" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct info_arguments *arguments = invocation->options;
	struct pager pager;

	profile_flags_finish(&arguments->info.profile, &invocation->operands);
	TRY(pager_open(arguments->has_no_pager || arguments->info.is_json, &pager));
	arguments->info.profile.warnings = pager.warnings;
	return pager_close(&pager, info_run(&arguments->info, pager.out));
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
					      { symbol_flags, FIELD(info.profile.symbols) },
					      { pager_flags, FIELD(has_no_pager) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = 1,
	.options_size = sizeof(struct info_arguments),
	.run = run,
};
