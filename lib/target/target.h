/* What is being measured, and for how long. Recording, counting and probing share it. */
#pragma once

#include <sys/types.h>

#include "base/parse.h"

struct target_names {
	ARRAY_MEMBERS(const char *);
};

struct target_options {
	char **command; /* ends with NULL */
	struct id_list pids;
	struct target_names names; /* wildcards for more processes */
	bool has_tree;		   /* also the running descendants of those processes */
	struct id_list tids;
	struct id_list cpus;
	bool all_cpus;
	const char *cgroup;
	uint64_t duration_ns;	  /* 0: no limit */
	bool output_takes_stdout; /* the command's stdout then goes to stderr */
	FILE *messages;		  /* for processes that are left out, or left running */
	/* If not NULL, runs in the command's process just before its exec. */
	void (*before_exec)(const void *context);
	const void *before_exec_context;
};

void target_options_release(struct target_options *options);
bool target_options_are_set(const struct target_options *options);

/* With -a, -C or --cgroup, a command only sets how long; with -p, --name or -t too. */
enum target_kind {
	TARGET_COMMAND,
	TARGET_PROCESSES,
	TARGET_THREADS,
	TARGET_CPUS,
	TARGET_CGROUP,
};

struct target_thread {
	uint32_t pid;
	uint32_t tid;
	char name[16];
};

struct target_threads {
	ARRAY_MEMBERS(struct target_thread);
};

struct target;

/*
 * Checks options, which must outlive the target. A command is found, forked and held before its
 * exec. From here on, signals that would kill us are blocked and end the measurement instead;
 * SIGUSR1 and SIGUSR2 are only blocked. The descriptor limit is raised. The command gets the mask
 * and the limit as they were.
 * So call it before starting threads; and of several targets, create the one with the command
 * first and wait on that one.
 */
MUST_CHECK struct error *target_create(const struct target_options *options, struct target **out);
/* A command that is still held never runs. */
void target_destroy(struct target *target);
DEFINE_AUTO(target)

/* The exit status for any error: 127 or 126 if the command was not found or cannot run, or 0. */
int target_failure_status(const struct error *error);

enum target_kind target_kind(const struct target *target);
/* The target in words, for a log's header. */
const char *target_description(const struct target *target);
/* The command's file, as it was found in PATH; NULL without a command. */
const char *target_program(const struct target *target);
/* The chosen CPUs, or all that were online at the start. target/hotplug.h tells of changes. */
const struct id_list *target_cpus(const struct target *target);
const struct id_list *target_online_cpus(const struct target *target);
/* Also those that are offline and may come online. An event on a thread can be opened on them. */
const struct id_list *target_present_cpus(const struct target *target);
/* Whether -C chose some CPUs. */
bool target_has_cpu_list(const struct target *target);
/* False only for a CPU that -C leaves out. */
bool target_includes_cpu(const struct target *target, uint32_t cpu);
/* -1 unless the kind is TARGET_CGROUP. */
int target_cgroup_fd(const struct target *target);
/* The pids that -p, --name and --tree came to at the start, or the tids of -t. */
const struct id_list *target_ids(const struct target *target);
/* Whether --tree would add running processes to a target that lacks it. */
bool target_has_descendants(const struct target *target);
/*
 * Replaces threads with the target's living ones: for CPUs and cgroups, all in the system. With
 * --tree, it looks for descendants anew.
 */
MUST_CHECK struct error *target_list_threads(const struct target *target,
					     struct target_threads *threads);
/* The same for processes, but much quicker: without names, and with zombies. */
MUST_CHECK struct error *target_list_thread_ids(const struct target *target,
						struct target_threads *threads);
/* Like target_list_threads, but for a cgroup only the threads in it and below it. */
MUST_CHECK struct error *target_list_members(const struct target *target,
					     struct target_threads *threads);

/* Lets the command run and starts the clock. Fails if the exec does. */
MUST_CHECK struct error *target_start(struct target *target);
/* Readable when target_is_over may have changed. */
int target_fd(const struct target *target);
/* The target has ended, the time is up or a signal came. Never blocks. */
bool target_is_over(struct target *target);
/* It is over because of a signal. */
bool target_was_signalled(const struct target *target);
/* Makes target_is_over true. Safe from any thread. */
void target_stop(struct target *target);

/*
 * Waits for the command and returns its status, 128 + N for signal N; 0 without a command. If
 * the time ran out, a signal came or target_stop was called, the command is first asked to end;
 * otherwise it runs to its own end. Ending as asked is status 0, unless a signal was the reason.
 * A terminal's Ctrl-C has reached the command already, and is not repeated. Further signals ask
 * it to end, and then kill it. If a measured command leaves children running, a notice says so.
 */
int target_finish(struct target *target);
