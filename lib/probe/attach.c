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
	ATTACH_BATCH = 48
};

enum {
	MOST_CLOSERS = 16
};

struct batch_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, probe_flags, pid, padding;
};

static int link_batch(const struct batch_request *request)
{
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));
}

/*
 * The first kernels with batches confined them to one thread. The mended ones also refuse a
 * negative pid, before they find that the path is no file.
 */
bool attach_can_batch(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (int)ATTACH_BATCH);
	AUTO_CLOSE int program_fd =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "", nothing, COUNT_OF(nothing), &options);
	uint64_t offset = 0;
	struct batch_request request = {
		.program_fd = program_fd,
		.attach_type = ATTACH_BATCH,
		.path = (uintptr_t) "/",
		.offsets = (uintptr_t)&offset,
		.count = 1,
	};

	if (program_fd < 0 || link_batch(&request) >= 0 || errno != EBADF)
		return false;
	request.pid = UINT32_MAX;
	return link_batch(&request) < 0 && errno == EINVAL;
}

/* Linux 6.11 made them use a system call, and 6.14 let that one through every filter. */
bool attach_can_probe_returns(void)
{
	struct utsname kernel;

	return uname(&kernel) == 0 &&
	       (strverscmp(kernel.release, "6.11") < 0 || strverscmp(kernel.release, "6.14") >= 0);
}

static bool are_returns(const struct probe_sites *sites)
{
	return sites->items[0].cookie.actions & PROBE_RETURNED;
}

unsigned attach_type(const struct attachments *attachments)
{
	return attachments->is_batched ? ATTACH_BATCH : 0;
}

static struct error *keep(struct attachments *attachments, int fd)
{
	if (fd < 0)
		return error_system(errno, "the kernel refused a probe");
	attachments->fds.items[attachments->fds.count++] = fd;
	return NULL;
}

static struct error *attach_batch(struct attachments *attachments, struct attach_place place,
				  const char *path, const struct probe_sites *sites)
{
	AUTO_FREE uint64_t *offsets = calloc(sites->count, 2 * sizeof(*offsets));

	TRY_ALLOC(offsets);

	uint64_t *cookies = offsets + sites->count;
	struct batch_request request = {
		.program_fd = place.program_fd,
		.attach_type = ATTACH_BATCH,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = sites->count,
		.probe_flags = are_returns(sites),
		.pid = place.tid,
	};

	for (size_t i = 0; i < sites->count; i++) {
		offsets[i] = sites->items[i].offset;
		cookies[i] = sites->items[i].cookie.bits;
	}
	return keep(attachments, link_batch(&request));
}

/*
 * The event is not inherited: that would make the target's fork fail, as the kernel would look
 * for the path in its memory. BPF programs run for every thread of the process all the same.
 */
static struct error *attach_each(struct attachments *attachments, struct attach_place place,
				 const char *path, const struct probe_sites *sites)
{
	int64_t type = file_read_number(-1, "/sys/bus/event_source/devices/uprobe/type");

	if (type < 0)
		return error_hint(error_create("this kernel has no uprobes"),
				  "it needs CONFIG_UPROBE_EVENTS, and /sys mounted");
	ARRAY_EACH(site, sites) {
		struct perf_event_attr attr = {
			.type = type,
			.size = sizeof(attr),
			.config = are_returns(sites),
			.uprobe_path = (uintptr_t)path,
			.probe_offset = site->offset,
		};
		LIBBPF_OPTS(bpf_link_create_opts, options,
			    .perf_event.bpf_cookie = site->cookie.bits);
		AUTO_CLOSE int event_fd = (int)syscall(SYS_perf_event_open, &attr, place.tid, -1,
						       -1, PERF_FLAG_FD_CLOEXEC);

		TRY(keep(attachments, event_fd < 0 ? -1
						   : bpf_link_create(place.program_fd, event_fd,
								     BPF_PERF_EVENT, &options)));
	}
	return NULL;
}

struct error *attach_sites(struct attachments *attachments, struct attach_place place,
			   const struct probe_sites *sites)
{
	/* The very file that was analysed, whatever has become of its name. */
	char path[32];

	if (!sites->count)
		return NULL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place.file_fd);
	TRY(ARRAY_RESERVE(&attachments->fds, attachments->fds.count + sites->count));
	return (attachments->is_batched ? attach_batch : attach_each)(attachments, place, path,
								      sites);
}

struct closing {
	const struct attachments *attachments;
	size_t next;
};

static void *close_some(void *argument)
{
	struct closing *closing = argument;
	size_t index;

	while ((index = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) <
	       closing->attachments->fds.count)
		close(closing->attachments->fds.items[index]);
	return NULL;
}

/* Each close waits for the kernel's grace periods, which threads can sit out together. */
void attachments_release(struct attachments *attachments)
{
	struct closing closing = { attachments };
	pthread_t closers[MOST_CLOSERS];
	size_t count = 0;

	while (count + 1 < MIN(attachments->fds.count, MOST_CLOSERS) &&
	       error_absent(thread_start(&closers[count], "closer", close_some, &closing)))
		count++;
	close_some(&closing);
	while (count)
		pthread_join(closers[--count], NULL);
	free(attachments->fds.items);
	*attachments = (struct attachments){ .is_batched = attachments->is_batched };
}
