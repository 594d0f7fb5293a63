#pragma once

#include "base/error.h"

/*
 * The end of main: prints and frees error, checks that stdout was written, and returns the exit
 * status. `help` is the command that a usage error without a cure of its own points to.
 */
int cli_finish(struct error *error, int status, const char *help);
