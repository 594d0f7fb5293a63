/* Turns a perf.data file into the blocks of a log, as it is read. */
#pragma once

#include "base/cursor.h"
#include "log/writer.h"
#include "symbol/symbol_trees.h"

enum {
	PERFDATA_IDENTIFY_BYTES = 16
};

/* Whether bytes begin as a perf.data file does, even one of a kind that we refuse. */
bool perfdata_identify(const void *bytes, size_t size);

/* The strings must outlive the reader. */
struct perfdata_options {
	const char *name;
	const char *sysroot;			     /* or NULL */
	FILE *messages;				     /* notes, and progress if it is a terminal */
	const struct symbol_folders *symbol_folders; /* or NULL */
};

struct perfdata;

/* first_bytes were read from fd, which stays the caller's: PERFDATA_IDENTIFY_BYTES at least. */
MUST_CHECK struct error *perfdata_create(int fd, struct cursor first_bytes,
					 const struct perfdata_options *options,
					 struct perfdata **out);
void perfdata_destroy(struct perfdata *perfdata);
DEFINE_AUTO(perfdata)

enum perfdata_state {
	PERFDATA_WORKING,
	PERFDATA_STARVED, /* until fd is readable */
	PERFDATA_ENDED,
};

/*
 * Works a little, and never waits. Only while it is working may there be a block, which is valid
 * until the next call. The log lacks its end if the file is cut or damaged.
 */
MUST_CHECK struct error *perfdata_next(struct perfdata *perfdata, struct log_output *block,
				       enum perfdata_state *state);
