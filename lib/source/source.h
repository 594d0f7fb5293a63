/*
 * Where blocks come from: a log, a folder of logs, a perf.data file, stdin, a listening socket or a
 * recorder.
 */
#pragma once

#include "log/reader.h"
#include "source/ssh.h"
#include "symbol/rule_files.h"

enum source_kind {
	SOURCE_FILE,	 /* logs or a perf.data file, which can be rewound */
	SOURCE_PIPE,	 /* stdin or a FIFO */
	SOURCE_LISTENER, /* HOST:PORT; it serves one recording at a time */
	SOURCE_RECORDER, /* from source_spawn */
};

struct source_options {
	const char *name;      /* a path, "-" or HOST:PORT; NULL: LOG_DEFAULT_PATH */
	const char *save_path; /* keeps a private copy of the log, and an old file as NAME.old */
	const char *sysroot; /* holds the files that unwind the stack copies of a perf.data file */
	struct symbol_folders symbol_folders; /* so may these; their paths are not copied */
	/*
	 * For a live view. The end of a file is not the end of a log that is still being written,
	 * a recorder that lost its link is awaited for ever, and signals are left to the caller.
	 * Otherwise Ctrl-C ends a source that is no file, and what came can be reported.
	 */
	bool is_live;
	/* For notices about the link, progress, and a spawned recorder's stderr. */
	FILE *messages;
	/* If not NULL, gets the status of a spawned recorder that ends without sending a log. */
	int *failure_status;
	struct log_window window; /* what lies outside is skipped, as far as is cheap */
	bool may_be_empty;	  /* a log without one whole block is no error */
};

/* A `pmcprof record` to run. */
struct recorder_command {
	struct ssh_options ssh;
	struct rule_places rules;     /* on this machine, wherever the recorder runs */
	const char *const *arguments; /* those of record, without -o; ends with NULL */
	bool is_quiet;		      /* it prints no summary */
};

struct log_file;
struct source;

/* Copies options. It does not wait for input, unless to open a FIFO. */
MUST_CHECK struct error *source_open(const struct source_options *options, struct source **out);
/* The same for `count` files, which must outlive the source. options->name is only shown. */
MUST_CHECK struct error *source_open_files(const struct source_options *options,
					   const struct log_file *files, size_t count,
					   struct source **out);
/*
 * Runs a recorder, and returns when its first bytes have come: ssh has then asked for any
 * password, and the terminal is free. options->name is not used. command must outlive the source.
 */
MUST_CHECK struct error *source_spawn(const struct source_options *options,
				      const struct recorder_command *command, struct source **out);
/* Ends a spawned recorder too. */
void source_destroy(struct source *source);
DEFINE_AUTO(source)

enum {
	SOURCE_NO_TIMEOUT = -1
};

/*
 * Yields the next block, valid until the next call on source. Yields NULL once the source has
 * ended, or if timeout_ms pass first. Input that is no log, or is empty, is an error.
 */
MUST_CHECK struct error *source_next(struct source *source, int timeout_ms,
				     const struct log_block **out);
/* source_next has yielded its last block. */
bool source_has_ended(const struct source *source);
/* After source_next has yielded NULL, it is worth another call when this is readable. */
int source_fd(const struct source *source);

/*
 * Asks for the end. A spawned recorder stops and sends what it holds, and is given a few seconds
 * for that: go on with source_next until the source has ended.
 */
void source_stop(struct source *source);
/* Starts a SOURCE_FILE again, and its status with it. save_path gets no block twice. */
MUST_CHECK struct error *source_rewind(struct source *source);

enum source_kind source_kind(const struct source *source);
/* False for a file that no recorder was writing when it was opened. */
bool source_is_arriving(const struct source *source);
/* Its recorder has been heard from, but has lost its link or has been silent for seconds. */
bool source_has_lost_recorder(const struct source *source);
/* For people: the path, "stdin", the address, or the recorder's host. Untrusted. */
const char *source_name(const struct source *source);
struct log_status source_status(const struct source *source);
/* Of a spawned recorder, once the source has ended: its command's. Otherwise 0. */
int source_exit_status(const struct source *source);
