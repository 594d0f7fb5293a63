/* Attaches BPF programs to uprobes. Each is a BPF link, which ends when its descriptor closes. */
#pragma once

#include "base/array.h"
#include "probe/shared.h"

struct uprobe {
	uint64_t offset; /* in the file */
	union probe_cookie cookie;
};

struct uprobes {
	ARRAY_MEMBERS(struct uprobe);
};

struct attachments {
	bool uses_uprobe_multi; /* one uprobe_multi link a file, not a perf event for each probe */
	ARRAY(int) fds;
};

/* Whether uprobe_multi is there, and its PID filter covers all threads (Linux 6.10). */
bool attach_has_uprobe_multi(void);
/* The expected_attach_type that a program must be loaded with. */
unsigned attach_type(const struct attachments *attachments);

/* False on kernels where a uretprobe makes a seccomp filter kill the program. */
bool attach_allows_uretprobes(void);

struct attach_target {
	int program_fd;
	uint32_t tid; /* with uprobe_multi the main thread; without, probes stop when it exits */
	int file_fd;
};

/* Probes a file in the process of one thread. All of the uprobes have PROBE_RETURNED, or none. */
MUST_CHECK struct error *attach_uprobes(struct attachments *attachments, struct attach_target place,
					const struct uprobes *probes);
/* Removes the probes, and waits for those that are running. */
void attachments_release(struct attachments *attachments);
