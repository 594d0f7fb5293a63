/* Names for the files of one folder, made from untrusted names. */
#pragma once

#include "base/array.h"
#include "base/names.h"

struct file_names {
	struct names stems;
	ARRAY(uint32_t) uses; /* by stem */
};

void file_names_release(struct file_names *names);

/*
 * Allocates a safe file name: short, made of letters, digits and "_.+-:=,#", and beginning with
 * neither "." nor "-". A name that is taken gets "~001", "~002" and so on.
 */
MUST_CHECK struct error *file_names_choose(struct file_names *names, const char *wanted,
					   char **out);
