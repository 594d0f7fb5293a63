/* The flags that say how to sample, for `record` and for commands that run it. */
#pragma once

#include "pmcprof/command.h"
#include "record/recorder.h"

struct record_flags {
	struct word_list events;  /* as typed: with --ssh they name another machine's events */
	const char *event_tables; /* for event_tables_flags */
	bool records_heap;
	uint64_t heap_interval_bytes; /* 0: it adapts */
	struct sampling sampling;
	struct record_options record;
};

extern const struct flag record_flags[];

/* -e may name a heap event, which no PMU has. Removes those, and returns the first or NULL. */
const char *record_flags_take_heap_event(struct record_flags *flags);

void record_flags_release(struct record_flags *flags);

/*
 * Adds to line the arguments for a `pmcprof record` that samples what this invocation of command
 * names: its record_flags, event_tables_flags, target_flags and its command, and then NULL.
 */
MUST_CHECK struct error *record_flags_pass_on(const struct command *command,
					      const struct invocation *invocation,
					      struct command_line *line);
