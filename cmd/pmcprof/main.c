#include <errno.h>
#include <nss.h>
#include <string.h>
#include <strings.h>

#include "base/fingerprint.h"
#include "cli/finish.h"
#include "cli/start.h"
#include "pmcprof/command.h"
#include "pmcstat/main.h"

static const struct command *const commands[] = {
	&record_command,    &stat_command,  &list_command,
#ifndef RECORDER_ONLY
	&report_command,    &info_command,  &view_command,     &top_command,	  &collect_command,
	&export_command,    &diff_command,  &compare_command,  &annotate_command, &sysroot_command,
	&backtrace_command, &calls_command, &selftest_command,
#endif
};

static void print_overview(FILE *stream)
{
	fputs("pmcprof: a sampling profiler for Linux\n\n"
	      "usage: pmcprof COMMAND [FLAGS] [ARGUMENTS]\n\ncommands:\n",
	      stream);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(stream, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\nexamples:\n"
	      "  pmcprof record -- make             sample a command into profile.pmc\n"
	      "  pmcprof report                     its flat profile\n"
	      "  pmcprof report --format callgraph  its call graph\n"
	      "\n`pmcprof COMMAND --help` describes a command; `pmcprof --version` gives the version.\n",
	      stream);
}

static void print_help(const struct command *command)
{
	printf("pmcprof %s: %s\n\nusage: pmcprof %s %s\n\n", command->name, command->summary,
	       command->name, command->usage);
	if (command->details)
		printf("%s\n", command->details);
	puts("flags:");
	flags_print_help(command->flags, stdout);
	printf("\nexamples:\n%s", command->examples);
}

static struct error *find_command(const char *name, const struct command **out)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcasecmp(commands[i]->name, name) == 0) {
			*out = commands[i];
			return NULL;
		}
#ifdef RECORDER_ONLY
	return error_hint(
		error_usage("this is the recorder alone, which has no command '%s'", name),
		"it can record, stat and list; analyse its logs with the full pmcprof");
#else
	return error_usage("unknown command '%s'", name);
#endif
}

static struct error *parse_and_run(const struct command *command, char **argv,
				   struct invocation *invocation)
{
	const struct operands *operands = &invocation->operands;
	bool wants_help;

	TRY(flags_parse(command->flags, command->operand_style, argv, invocation->options,
			&invocation->operands, &wants_help));
	if (wants_help) {
		print_help(command);
		return NULL;
	}
	if (operands->count > command->most_words)
		return error_usage("unexpected argument '%s'",
				   operands->words[command->most_words]);
	return command->run(invocation);
}

/* argv[0] is the command's name. */
static struct error *run_command(const struct command *command, int argc, char **argv, int *status)
{
	AUTO_FREE void *options = calloc(1, command->options_size + 1);
	AUTO_FREE char **reordered = calloc(argc + 1, sizeof(*argv));
	struct invocation invocation = { .options = options, .arguments = argv + 1 };

	TRY_ALLOC(options && reordered);
	memcpy(reordered, argv, argc * sizeof(*argv));
	if (command->defaults)
		memcpy(options, command->defaults, command->options_size);

	struct error *error = parse_and_run(command, reordered, &invocation);

	if (command->release)
		command->release(options);
	*status = invocation.status;
	return error;
}

/* --ssh checks an uploaded recorder by this. */
static struct error *print_fingerprint(void)
{
	struct phrase fingerprint;

	TRY(fingerprint_file("/proc/self/exe", &fingerprint));
	puts(fingerprint.text);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";
	bool wants_help = !strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h");
	const struct command *command = NULL;
	struct error *error = NULL;
	char help[64] = "pmcprof --help";
	int status = 0;

	cli_start();
#ifdef RECORDER_ONLY
	/* A static program must not load the modules that a device's nsswitch.conf names. */
	__nss_configure_lookup("hosts", "files dns");
	if (strcmp(program_invocation_short_name, "pmcstat") == 0)
		return pmcstat_main(argc, argv);
#endif
	if (argc < 2) {
		print_overview(stderr);
		status = 2;
	} else if (wants_help && argc == 2) {
		print_overview(stdout);
	} else if (strcmp(word, "--version") == 0) {
		puts("pmcprof " PMCPROF_VERSION);
	} else if (strcmp(word, "--fingerprint") == 0) {
		error = print_fingerprint();
	} else {
		error = find_command(argv[wants_help ? 2 : 1], &command);
	}
	if (command && wants_help) {
		print_help(command);
	} else if (command) {
		snprintf(help, sizeof(help), "pmcprof %s --help", command->name);
		error = run_command(command, argc - 1, argv + 1, &status);
	}
	return cli_finish(error, status, help);
}
