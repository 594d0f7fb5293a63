/* --ssh and the flags that go with it. The recorder alone has none of them. */
#pragma once

#include "pmcprof/command.h"
#include "source/ssh.h"

/* Fills a struct ssh_options, whose `more` the caller frees. */
extern const struct flag ssh_flags[];

MUST_CHECK struct error *ssh_flags_check(const struct ssh_options *options);

/*
 * Runs this invocation of command on options->host, and writes what it prints to `output`, a path
 * or NULL. All of its flags are passed on, but for ssh_flags and --output.
 */
MUST_CHECK struct error *ssh_flags_run(const struct ssh_options *options,
				       const struct command *command, const char *output,
				       struct invocation *invocation);
