#include "log/endpoint.h"
#include "pmcprof/command.h"
#include "source/collector.h"

struct collect_options {
	const char *folder;
};

static const struct flag flags[] = {
	{ 'o', "output", "DIR", flag_text, offsetof(struct collect_options, folder),
	  "the folder for the logs; it is created if need be" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	const struct collect_options *options = invocation->options;
	const struct operands *operands = &invocation->operands;

	if (!operands->count || !endpoint_is_named_by(operands->words[0]))
		return error_hint(
			error_usage("collect needs HOST:PORT to listen on"),
			"write :9000 for loopback, or 0.0.0.0:9000 for every IPv4 address");
	if (!options->folder)
		return error_hint(error_usage("collect needs a folder for the logs"), "add -o DIR");
	return collector_run(operands->words[0], options->folder, stderr);
}

const struct command collect_command = {
	.name = "collect",
	.summary = "receive many recorders at once, into a log for each",
	.usage = "HOST:PORT -o DIR",
	.details =
		"Listens until Ctrl-C. Links are neither encrypted nor authenticated: use a network\n"
		"that you trust, or listen on loopback behind `ssh -R`.\n",
	.examples = "  pmcprof collect 0.0.0.0:9000 -o logs    here\n"
		    "  pmcprof record -o HOST:9000 -p 1234     on each machine\n"
		    "  pmcprof report logs/*.pmc               all of them as one profile\n",
	.flags = (const struct flag_group[]){ { flags, 0 }, { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = 1,
	.options_size = sizeof(struct collect_options),
	.run = run,
};
