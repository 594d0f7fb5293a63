/*
 * Reads jit-PID.dump, as tools/perf/Documentation/jitdump-specification.txt describes it: each
 * generated function with its time and, from some runtimes, its source lines. Little-endian.
 */
#pragma once

#include "log/records.h"
#include "symbol/jit_history.h"

struct jitdump;

/* Takes ownership of fd. Reads nothing yet. history must outlive the dump. */
MUST_CHECK struct error *jitdump_create(int fd, struct jit_history *history, struct jitdump **out);
void jitdump_destroy(struct jitdump *dump);
DEFINE_AUTO(jitdump)

/*
 * Adds the whole records that are new to the history, and takes what it reads off *budget_bytes,
 * until that is 0. A record's time counts only if it lies in `plausible`, which is otherwise all
 * that is known of it: the runtime may be on another clock.
 */
MUST_CHECK struct error *jitdump_read(struct jitdump *dump, struct time_window plausible,
				      bool is_monotonic, uint64_t *budget_bytes);

/* The line at address, within a match from its history. out->file lasts until the next call. */
bool jitdump_find_line(struct jitdump *dump, const struct jit_match *match, uint64_t address,
		       struct log_line *out);
