#include "log/endpoint.h"
#include "log/messages.h"
#include "pmcprof/command.h"
#include "pmcprof/rotation_flags.h"
#include "source/collector.h"

struct collect_options {
	const char *folder;
	struct log_rotation rotation;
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
	stderr = messages_open();
	return collector_run(operands->words[0], options->folder, &options->rotation, stderr);
}

const struct command collect_command = {
	.name = "collect",
	.summary = "receive many recorders at once, into a log for each",
	.usage = "HOST:PORT -o DIR [FLAGS]",
	.details =
		"Listens until Ctrl-C. Links are neither encrypted nor authenticated: use a network\n"
		"that you trust, or listen on loopback behind `ssh -R`.\n",
	.examples = "  pmcprof collect 0.0.0.0:9000 -o logs    here\n"
		    "  pmcprof record -o HOST:9000 -p 1234     on each machine\n"
		    "  pmcprof report logs                     all of them as one profile\n"
		    "  pmcprof collect :9000 -o logs --keep 7d only the last week's\n",
	.flags = (const struct flag_group[]){ { flags, 0 },
					      { rotation_flags,
						offsetof(struct collect_options, rotation) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = 1,
	.options_size = sizeof(struct collect_options),
	.run = run,
};
