/* A subcommand: one file in this folder, and one row of the table in main.c. */
#pragma once

#include "cli/flags.h"

/* One use of a subcommand. */
struct invocation {
	void *options; /* options_size bytes: the defaults, and then the flags */
	struct operands operands;
	char **arguments; /* all that followed the subcommand's name, as typed; ends with NULL */
	int status;	  /* the exit status, for one that runs a command */
};

struct command {
	const char *name;
	const char *summary;  /* a line for `pmcprof --help` */
	const char *usage;    /* what follows "pmcprof NAME" */
	const char *details;  /* a paragraph that ends with a newline, or NULL */
	const char *examples; /* indented lines */
	const struct flag_group *flags;
	enum operand_style operand_style;
	size_t most_words;
	size_t options_size;
	const void *defaults; /* or NULL: zeroes */
	struct error *(*run)(struct invocation *invocation);
	void (*release)(void *options); /* frees what the flags allocated; may be NULL */
};

extern const struct command annotate_command;
extern const struct command backtrace_command;
extern const struct command calls_command;
extern const struct command collect_command;
extern const struct command compare_command;
extern const struct command diff_command;
extern const struct command export_command;
extern const struct command info_command;
extern const struct command list_command;
extern const struct command record_command;
extern const struct command report_command;
extern const struct command selftest_command;
extern const struct command stat_command;
extern const struct command sysroot_command;
extern const struct command top_command;
extern const struct command view_command;
