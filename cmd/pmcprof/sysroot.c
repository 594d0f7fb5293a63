#include "symbol/sysroot.h"
#include "pmcprof/command.h"
#include "pmcprof/profile_flags.h"

#define FIELD(name) offsetof(struct sysroot_arguments, name)

struct sysroot_arguments {
	struct profile_options profile;
	const char *folder;
};

static const struct flag flags[] = {
	{ 'o', "output", "DIR", flag_text, FIELD(folder), "the sysroot to create or add to" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	struct sysroot_arguments *arguments = invocation->options;
	AUTO(analysis) *analysis = NULL;

	if (!arguments->folder || !*arguments->folder)
		return error_usage("name the folder to copy into with -o DIR");
	profile_flags_finish(&arguments->profile, &invocation->operands);
	TRY(analysis_create(&arguments->profile, PROFILE_NO_FRAMES, &analysis));

	const struct catalog *catalog = analysis->catalog;

	return sysroot_write(catalog->symbolizer, catalog->frames.rows, catalog->frames.count,
			     arguments->folder, stderr);
}

const struct command sysroot_command = {
	.name = "sysroot",
	.summary = "copy the programs and debug files that a log needs into a folder",
	.usage = "[SOURCE...] -o DIR [FLAGS]",
	.details =
		"With --sysroot DIR, the log then reads in full on another machine or after a rebuild.\n"
		"The default SOURCE is " LOG_DEFAULT_PATH ".\n",
	.examples = "  pmcprof sysroot -o symbols && pmcprof report --sysroot symbols\n"
		    "  pmcprof sysroot device.pmc --sysroot ~/sdk/rootfs -o symbols\n",
	.flags = (const struct flag_group[]){ { flags },
					      { symbol_flags, FIELD(profile.symbols) },
					      { 0 } },
	.operand_style = OPERANDS_WORDS,
	.most_words = SIZE_MAX,
	.options_size = sizeof(struct sysroot_arguments),
	.run = run,
};
