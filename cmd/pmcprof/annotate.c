#include "annotate/annotate.h"
#include "cli/pager.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct annotate_arguments, name)

struct annotate_arguments {
	struct profile_options profile;
	const char *function;
	struct word_list source_maps;
	bool has_no_pager;
};

static const struct flag flags[] = {
	{ 'f', "function", "NAME", flag_text, FIELD(function),
	  "the function to show (default: the most sampled one)" },
	{ 0, "source-map", "OLD=NEW", flag_source_map, FIELD(source_maps),
	  "sources that were under OLD at build time are under NEW" },
	FLAG_OF_PERF(0, "stdio",
		     "the output is text already; --no-pager keeps it out of the pager"),
	FLAG_OF_PERF('i', "input", "name the log without a flag: pmcprof annotate perf.data"),
	FLAG_OF_PERF('s', "symbol", "name the function with --function"),
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct annotate_arguments *arguments = invocation->options;
	struct annotate_options options = { arguments->function, arguments->profile.symbols.sysroot,
					    arguments->source_maps.items,
					    arguments->source_maps.count };
	struct pager pager;

	profile_flags_finish(&arguments->profile, &invocation->operands);
	TRY(pager_open(arguments->has_no_pager, &pager));
	arguments->profile.warnings = pager.warnings;
	return pager_close(&pager,
			   annotate_run(&arguments->profile, options, pager.columns, pager.out));
}

static void release(void *options)
{
	struct annotate_arguments *arguments = options;

	filter_release(&arguments->profile.filter);
	free(arguments->source_maps.items);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show a function's source and disassembly with the share of each line",
	.usage = "[SOURCE...] --function NAME [FLAGS]",
	.details = "NAME is as `pmcprof report` shows it, and may be an inlined function.\n"
		   "The default SOURCE is " LOG_DEFAULT_PATH ".\n",
	.examples =
		"  pmcprof annotate --function parse_line\n"
		"  pmcprof annotate device.pmc -f Grid::relax --sysroot rootfs --source-map /build=.\n",
	.flags = (const struct flag_group[]){ { flags },
					      { profile_weight_flags, FIELD(profile) },
					      PROFILE_FLAG_GROUPS(FIELD(profile)),
					      { profile_to_flags, FIELD(profile) },
					      { pager_flags, FIELD(has_no_pager) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct annotate_arguments),
	.run = run,
	.release = release,
};
