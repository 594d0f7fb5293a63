/* The flags that choose a TARGET. */
#pragma once

#include "cli/flags.h"

/* Fills a struct target_options, all but its command and messages. */
extern const struct flag target_flags[];

/* struct target_names */
flag_setter flag_process_name;
