/* The flags that tell a recorder where to find the unwind rules that its machine lacks. */
#pragma once

#include "cli/flags.h"

/* Fills a struct rule_places. */
extern const struct flag rule_flags[];

/* Adds to a struct symbol_folders. */
flag_setter flag_symbol_folder;
