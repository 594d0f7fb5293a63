/* Names for the files of one folder, made from untrusted names. */
#pragma once

#include "base/names.h"

struct file_names {
	struct names stems;
	struct table uses;
};

struct file_names file_names_empty(void);
void file_names_release(struct file_names *names);

/*
 * A new string that is one harmless part of a path: short, of letters, digits and "_.+-:=,#", and
 * beginning with neither "." nor "-". One that was given before gets "~001", "~002" and so on.
 */
MUST_CHECK struct error *file_names_choose(struct file_names *names, const char *wanted,
					   char **out);
