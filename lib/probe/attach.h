/* Probes in the kernel. They last only as long as their descriptors, so none outlives us. */
#pragma once

#include "base/array.h"
#include "probe/shared.h"

struct probe_site {
	uint64_t offset; /* in the file */
	union probe_cookie cookie;
};

struct probe_sites {
	ARRAY_MEMBERS(struct probe_site);
};

struct attachments {
	bool is_batched; /* a link for each file (Linux 6.10), not a perf event for each probe */
	ARRAY(int) fds;
};

/* Whether the kernel can batch probes, and confine them to all threads of one process. */
bool attach_can_batch(void);
/* What a program must be loaded for. */
unsigned attach_type(const struct attachments *attachments);

/* Whether return probes are free of the fault that has seccomp filters kill the program. */
bool attach_can_probe_returns(void);

struct attach_place {
	int program_fd;
	uint32_t tid; /* the main thread if batched; if not, the probes fall silent when it ends */
	int file_fd;
};

/* Probes a file in the process of one thread. All of the sites have PROBE_RETURNED, or none. */
MUST_CHECK struct error *attach_sites(struct attachments *attachments, struct attach_place place,
				      const struct probe_sites *sites);
/* Removes the probes, and waits for those that are running. */
void attachments_release(struct attachments *attachments);
