/* Flags as rows of a table, from which both the parser and --help are made. */
#pragma once

#include <stddef.h>

#include "base/arena.h"
#include "base/parse.h"

/* Stores a flag's value in its field. text is NULL for a flag that came without one. */
typedef struct error *flag_setter(void *field, const char *text);

struct flag {
	char letter;	  /* or 0 */
	const char *name; /* NULL ends a table */
	const char
		*value; /* its name in --help; NULL: takes none; "[N]": a number if one follows */
	flag_setter *set;
	size_t offset; /* of the field, in the struct that the table fills */
	const char *help;
};

/*
 * A row for a flag of perf's that has no meaning here. It is not in --help, and its use is an error
 * that gives the advice.
 */
#define FLAG_OF_PERF(letter, name, advice)                                                         \
	{                                                                                          \
		letter, name, NULL, NULL, 0, advice                                                \
	}

/* A table, and where in a command's options the struct that it fills lies. */
struct flag_group {
	const struct flag *flags; /* NULL ends a list of groups */
	size_t offset;
};

struct word_list {
	ARRAY_MEMBERS(const char *);
};

flag_setter flag_switch;   /* bool */
flag_setter flag_text;	   /* const char * */
flag_setter flag_texts;	   /* struct word_list, a word for each use */
flag_setter flag_count;	   /* uint64_t, at least 1 */
flag_setter flag_duration; /* uint64_t nanoseconds, above 0 */
flag_setter flag_size;	   /* uint64_t bytes, above 0 */
flag_setter flag_decimal;  /* double */
flag_setter flag_ids;	   /* struct id_list */

/* What is left when the flags are read. Both point into argv. */
struct operands {
	char **words;
	size_t count;
	char **command; /* ends with NULL; NULL if there is none */
};

enum operand_style {
	OPERANDS_WORDS,		    /* mixed with flags in any order */
	OPERANDS_COMMAND,	    /* the first word, or the one after "--", starts a command */
	OPERANDS_WORDS_AND_COMMAND, /* words, and a command after "--" */
};

/* argv[0] is skipped, and argv is reordered. -h and --help set *wants_help and end the parse. */
MUST_CHECK struct error *flags_parse(const struct flag_group *groups, enum operand_style style,
				     char **argv, void *options, struct operands *operands,
				     bool *wants_help);

/* A command line, for another program. All zeroes is an empty one. */
struct command_line {
	struct word_list words;
	struct arena text;
};

void command_line_release(struct command_line *line);

/*
 * Adds to line the flags in argv that belong to `tables`, which end with NULL, each as one word.
 * argv starts with the first flag, and has passed flags_parse with the same groups and style.
 */
MUST_CHECK struct error *flags_repeat(const struct flag_group *groups, enum operand_style style,
				      char **argv, const struct flag *const *tables,
				      struct command_line *line);

void flags_print_help(const struct flag_group *groups, FILE *stream);
