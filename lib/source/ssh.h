/* The command line of an ssh that runs pmcprof on a device, and first puts it there if need be. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct argument_list {
	ARRAY_MEMBERS(const char *);
};

/* All but the host may be left zero. */
struct ssh_options {
	const char *host; /* [USER@]HOST[:PORT]; NULL: this machine */
	uint64_t port;
	const char *identity;
	struct argument_list more; /* each is KEY=VALUE, or flags of ssh with spaces between */
	const char *prefix;	   /* shell text, such as sudo, to run pmcprof with */
	const char *program;	   /* its path there; NULL: the installed one, or an uploaded one */
	const char *folder;	   /* where to upload it, even if one is installed */
};

enum ssh_job {
	SSH_RECORD,
	SSH_RECORD_WITH_RULES, /* a recorder that can ask for unwind rules is told to */
	SSH_PRINT, /* it gets SIGTERM when stdin ends, and SSH_OUTPUT_MARK precedes its output */
};

#define SSH_OUTPUT_MARK '\036'

enum {
	SSH_STATUS_FAILED = 255
};

/* All zeroes is an empty one. */
struct ssh_line {
	struct argument_list words; /* ends with NULL */
	struct arena text;
};

void ssh_line_release(struct ssh_line *line);

/* arguments are pmcprof's, from the subcommand on. The device may make device_requests.h's. */
MUST_CHECK struct error *ssh_line_make(const struct ssh_options *options, enum ssh_job job,
				       const struct argument_list *arguments, struct ssh_line *out);

/* For ssh's own status, SSH_STATUS_FAILED. */
NEW_ERROR struct error *ssh_explain_failure(const struct ssh_options *options);
