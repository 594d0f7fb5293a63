#include "compare/compare.h"

#include <math.h>

#include "base/clock.h"
#include "cli/pager.h"
#include "pmcprof/command.h"

#define FIELD(name) offsetof(struct compare_options, name)
#define DEFAULT_FOLDER "compare.pmc"

static const int statuses[] = {
	[COMPARE_PASSED] = 0, [COMPARE_ABOVE_LIMIT] = 3, [COMPARE_INTERRUPTED] = 128 + SIGINT
};

static const struct flag flags[] = {
	{ 'd', "duration", "TIME", flag_duration, FIELD(duration_ns),
	  "stop after this long, if the answer is not clear sooner (60s)" },
	{ 0, "fail-above", "PERCENT", flag_decimal, FIELD(limit_percent),
	  "exit with status 3 if a larger slowdown is proved" },
	{ 0, "json", NULL, flag_switch, FIELD(is_json), "write JSON" },
	{ 'o', "output", "DIR", flag_text, FIELD(folder),
	  "keep the logs in DIR/before and DIR/after (" DEFAULT_FOLDER ")" },
	{ 0, "in-turn", NULL, flag_switch, FIELD(runner.never_shares_cpu),
	  "never run both at once, even if they only compute" },
	{ 0 },
};

static struct error *check_commands(const struct operands *operands)
{
	if (operands->count != DIFF_SIDES)
		return error_hint(error_usage("two commands are needed: BEFORE and AFTER"),
				  "quote each, as in: pmcprof compare './old input' './new input'");
	for (size_t side = 0; side < DIFF_SIDES; side++)
		if (!operands->words[side][strspn(operands->words[side], " \t\n")])
			return error_usage("the %s command is empty", side ? "second" : "first");
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	struct compare_options *options = invocation->options;
	enum compare_ending ending = COMPARE_PASSED;
	struct pager pager;

	TRY(check_commands(&invocation->operands));
	options->runner.commands = invocation->operands.words;
	options->runner.messages = stderr;
	TRY(pager_open(true, &pager));
	options->columns = pager.columns;

	struct error *error = compare_run(options, pager.out, &ending);

	invocation->status = statuses[ending];
	return pager_close(&pager, error);
}

const struct command compare_command = {
	.name = "compare",
	.summary = "run two commands in pairs, and tell whether the second is slower",
	.usage = "[FLAGS] 'BEFORE' 'AFTER'",
	.details =
		"Each is a shell command, and is run many times. The result is a verdict, the change\n"
		"with its interval, and the functions that are proved to have changed.\n",
	.examples = "  pmcprof compare './old input' './new input'\n"
		    "  pmcprof compare --fail-above 2 -d 5m --json 'base/bench' 'build/bench'\n",
	.flags = (const struct flag_group[]){ { flags }, { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct compare_options),
	.defaults = &(const struct compare_options){ .folder = DEFAULT_FOLDER,
						     .duration_ns = 60 * NS_PER_S,
						     .limit_percent = INFINITY },
	.run = run,
};
