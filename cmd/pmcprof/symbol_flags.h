/* The flags that say where names come from, shared by the commands that analyse a log. */
#pragma once

#include "cli/flags.h"

/* Fills a struct symbolizer_options, all but its stream for messages. */
extern const struct flag symbol_flags[];

/* Checks an OLD=NEW and adds it to a struct word_list. */
flag_setter flag_source_map;
