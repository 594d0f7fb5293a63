/*
 * A recorder that was started through ssh asks the workstation for the unwind rules that it lacks.
 * It writes a line to stderr: DEVICE_REQUEST, "rules", the id's kind, the id and the path. The
 * answer comes on stdin: a size of eight bytes, little-endian, and an ELF file of that size.
 */
#pragma once

#include "symbol/rule_files.h"

/* Begins each line of stderr that is meant for the workstation's pmcprof, and not for its user. */
#define DEVICE_REQUEST "\036pmcprof "

enum {
	DEVICE_LONGEST_REQUEST = 1024,
	REMOTE_RULES_LARGEST_BYTES = 256 << 20,
};

/*
 * Takes over *stdin_fd. In its place comes a descriptor that is readable only once stdin has been
 * closed, and on which a read fails.
 */
MUST_CHECK struct error *remote_rules_create(int *stdin_fd, struct rule_supplier **out);
