/* The flags that choose samples, shared by the commands that analyse a log. */
#pragma once

#include "cli/flags.h"
#include "pmcprof/symbol_flags.h"
#include "profile/load.h"

/* Each fills a struct profile_options. Release its filter afterwards. */
extern const struct flag profile_event_flags[];	 /* -e, which a TARGET's flags have too */
extern const struct flag profile_id_flags[];	 /* -p, -t and -C: likewise */
extern const struct flag profile_filter_flags[]; /* --process, --thread, --from, --until */
extern const struct flag profile_stack_flags[];	 /* --focus, --ignore, --hide */
extern const struct flag profile_to_flags[];	 /* --to, where it does not name a format */
extern const struct flag profile_weight_flags[]; /* --weight */
extern const struct flag profile_sort_flags[];	 /* --sort */
extern const struct flag profile_perf_flags[];	 /* advice for --stdio and the like of perf's */

/* --no-pager, which fills a bool. */
extern const struct flag pager_flags[];

/* The event, filter and symbol flags, for a struct profile_options at this offset. */
/* clang-format off */
#define PROFILE_FLAG_GROUPS(offset)                                                                \
	{ symbol_flags, (offset) + offsetof(struct profile_options, symbols) },                    \
	{ profile_event_flags, (offset) },                                                         \
	{ profile_id_flags, (offset) },                                                            \
	{ profile_filter_flags, (offset) },                                                        \
	{ profile_stack_flags, (offset) }
/* clang-format on */

/* Makes the operands the sources, and sends messages to stderr. */
void profile_flags_finish(struct profile_options *options, const struct operands *operands);

/* Refuses to write results over one of the sources. path may be NULL. */
MUST_CHECK struct error *profile_flags_check_output(const struct profile_options *options,
						    const char *path);

flag_setter flag_pattern;  /* const char *, without the spaces around it */
flag_setter flag_grouping; /* enum grouping */
flag_setter flag_percent;  /* double, from 0 to 100 */
