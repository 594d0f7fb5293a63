#include "probe/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/thread.h"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which older headers lack. */
enum {
	ATTACH_UPROBE_MULTI = 48
};

enum {
	MOST_CLOSERS = 16
};

struct uprobe_multi_attr {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, probe_flags, pid, padding;
};

static int create_multi_link(const struct uprobe_multi_attr *request)
{
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
}

/*
 * At first the PID filter of uprobe_multi matched only one thread. Kernels with the fix also refuse
 * a negative PID with EINVAL before they look at the path, which tells them apart.
 */
bool attach_has_uprobe_multi(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (int)ATTACH_UPROBE_MULTI);
	AUTO_CLOSE int program_fd =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "", nothing, COUNT_OF(nothing), &options);
	uint64_t offset = 0;
	struct uprobe_multi_attr request = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t) "/",
		.offsets = (uintptr_t)&offset,
		.count = 1,
	};

	if (program_fd < 0 || create_multi_link(&request) >= 0 || errno != EBADF)
		return false;
	request.pid = UINT32_MAX;
	return create_multi_link(&request) < 0 && errno == EINVAL;
}

/* Since Linux 6.11 a uretprobe makes a system call, which seccomp exempts only since 6.14. */
bool attach_allows_uretprobes(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 &&
	       (strverscmp(kernel.release, "6.11") < 0 || strverscmp(kernel.release, "6.14") >= 0);
}

static bool are_returns(const struct uprobes *probes)
{
	return probes->items[0].cookie.actions & PROBE_RETURNED;
}

unsigned attach_type(const struct attachments *attachments)
{
	return attachments->uses_uprobe_multi ? ATTACH_UPROBE_MULTI : 0;
}

static struct error *keep(struct attachments *attachments, int fd)
{
	if (fd < 0)
		return error_system(errno, "the kernel refused a probe");
	attachments->fds.items[attachments->fds.count++] = fd;
	return NULL;
}

static struct error *attach_multi(struct attachments *attachments, struct attach_target place,
				  const char *path, const struct uprobes *probes)
{
	AUTO_FREE uint64_t *offsets = calloc(probes->count, 2 * sizeof(*offsets));

	TRY_ALLOC(offsets);

	uint64_t *cookies = offsets + probes->count;
	struct uprobe_multi_attr request = {
		.program_fd = place.program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = probes->count,
		.probe_flags = are_returns(probes),
		.pid = place.tid,
	};

	for (size_t i = 0; i < probes->count; i++) {
		offsets[i] = probes->items[i].offset;
		cookies[i] = probes->items[i].cookie.bits;
	}
	return keep(attachments, create_multi_link(&request));
}

/*
 * attr.inherit stays off: with it the target's fork would fail, as the kernel would read
 * uprobe_path from the target's memory. The BPF program still runs in every thread of the process.
 */
static struct error *attach_each(struct attachments *attachments, struct attach_target place,
				 const char *path, const struct uprobes *probes)
{
	int64_t type = file_read_number(-1, "/sys/bus/event_source/devices/uprobe/type");

	if (type < 0)
		return error_hint(error_create("this kernel has no uprobes"),
				  "it needs CONFIG_UPROBE_EVENTS, and /sys mounted");
	ARRAY_EACH(probe, probes) {
		struct perf_event_attr attr = {
			.type = type,
			.size = sizeof(attr),
			.config = are_returns(probes),
			.uprobe_path = (uintptr_t)path,
			.probe_offset = probe->offset,
		};
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = probe->cookie.bits);
		AUTO_CLOSE int event_fd = (int)syscall(SYS_perf_event_open, &attr, place.tid, -1,
						       -1, PERF_FLAG_FD_CLOEXEC);

		TRY(keep(attachments, event_fd < 0 ? -1
						   : bpf_link_create(place.program_fd, event_fd,
								     BPF_PERF_EVENT, &options)));
	}
	return NULL;
}

struct error *attach_uprobes(struct attachments *attachments, struct attach_target place,
			     const struct uprobes *probes)
{
	/* Name the open file, as its path may since lead to another. */
	char path[32];

	if (!probes->count)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place.file_fd);
	TRY(ARRAY_RESERVE(&attachments->fds, attachments->fds.count + probes->count));
	return (attachments->uses_uprobe_multi ? attach_multi : attach_each)(attachments, place,
									     path, probes);
}

struct link_closing {
	const struct attachments *attachments;
	size_t next;
};

static void *close_some(void *argument)
{
	struct link_closing *closing = argument;
	size_t index;

	while ((index = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) <
	       closing->attachments->fds.count)
		close(closing->attachments->fds.items[index]);
	return NULL;
}

/* Each close waits for RCU grace periods, so several threads close at once. */
void attachments_release(struct attachments *attachments)
{
	struct link_closing closing = { attachments };
	pthread_t closers[MOST_CLOSERS];
	size_t count = 0;

	while (count + 1 < MIN(attachments->fds.count, MOST_CLOSERS) &&
	       error_absent(thread_start(&closers[count], "closer", close_some, &closing)))
		count++;
	close_some(&closing);
	while (count)
		pthread_join(closers[--count], NULL);
	free(attachments->fds.items);
	*attachments = (struct attachments){ .uses_uprobe_multi = attachments->uses_uprobe_multi };
}
