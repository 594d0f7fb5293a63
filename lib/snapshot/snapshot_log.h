/* Writes the stacks that backtrace captures to a log, through the sampler. */
#pragma once

#include "sampler/sampler.h"

struct snapshot_log;

/* sink_name is as in sink_options. With NULL the log stays in memory, at snapshot_log_path. */
MUST_CHECK struct error *snapshot_log_create(const char *sink_name, const char *description,
					     bool leaves_out_command_lines, FILE *messages,
					     struct snapshot_log **out);
void snapshot_log_destroy(struct snapshot_log *log);
DEFINE_AUTO(snapshot_log)

struct sampler *snapshot_log_sampler(const struct snapshot_log *log);

/* Adds one sample, dated now. A stack of more than most_frames is cut there. */
MUST_CHECK struct error *snapshot_log_add(struct snapshot_log *log, uint32_t pid, uint32_t tid,
					  const struct stack *stack, size_t most_frames);
/* Call it after each snapshot. Frames from before it are no longer valid. */
MUST_CHECK struct error *snapshot_log_tick(struct snapshot_log *log);
MUST_CHECK struct error *snapshot_log_finish(struct snapshot_log *log, uint64_t *size_bytes);

/* A SOURCE for the log that stayed in memory. */
char *snapshot_log_path(struct snapshot_log *log);
