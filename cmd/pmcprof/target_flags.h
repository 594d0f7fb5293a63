/* The flags that choose a TARGET and its events. */
#pragma once

#include "cli/flags.h"

/* Fills a struct target_options, all but its command. */
extern const struct flag target_flags[];

/* struct event_list */
flag_setter flag_events;
