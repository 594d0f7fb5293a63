#include "record/rings.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "perf/open.h"

enum {
	/* All that a user with no allowance of locked memory gets for each CPU. */
	GRANTED_BYTES = 512 << 10,
	SMALLEST_BYTES = 64 << 10,
	LARGEST_TRACKING_BYTES = 256 << 10,
};

struct perf_event_attr rings_idle_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU,
		.sample_id_all = true,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void close_rings(struct rings *rings)
{
	ARRAY_EACH(ring, rings) {
		ring_unmap(&ring->ring);
		cleanup_close(&ring->fd);
	}
	rings->count = 0;
}

void rings_release(struct rings *rings)
{
	close_rings(rings);
	free(rings->items);
}

/* Waking costs as much as several samples, but the rest of the ring must last until it is done. */
static size_t waking_bytes(const struct rings *rings)
{
	size_t size_bytes = rings->sample_ring_bytes;

	return size_bytes / (size_bytes >= rings->wanted_bytes ? 2
			     : size_bytes > GRANTED_BYTES      ? 4
							       : 8);
}

static struct error *add_ring(struct rings *rings, struct cpu_ring ring, size_t size_bytes,
			      const struct event *event, bool *fits)
{
	struct perf_event_attr attr = rings_idle_attr();

	size_bytes = MAX(size_bytes, (size_t)getpagesize());
	/* A file must be opened before its process can delete it, so a mapping wakes us at once. */
	attr.watermark = true;
	attr.wakeup_watermark = ring.takes_samples ? waking_bytes(rings) : 1;
	TRY(ARRAY_RESERVE(rings, rings->count + 1));
	TRY(perf_open(event, &attr, &(struct perf_place){ 0, (int)ring.cpu, -1, -1 }, &ring.fd));

	int code = ring_map(&ring.ring, ring.fd, size_bytes);

	rings->items[rings->count++] = ring;
	*fits = !code;
	return code && code != EPERM && code != ENOMEM ? error_system(code, "cannot map a ring")
						       : NULL;
}

static size_t tracking_bytes(size_t sample_bytes)
{
	return MIN(MAX(sample_bytes / 16, SMALLEST_BYTES), LARGEST_TRACKING_BYTES);
}

static struct error *add_rings(struct rings *rings, const struct id_list *sampled, bool shares,
			       const struct event *event, bool *fits)
{
	size_t size_bytes = rings->sample_ring_bytes;

	close_rings(rings);
	*fits = true;
	ARRAY_EACH(cpu, rings->online) {
		bool is_sampled = id_list_contains(sampled, *cpu);

		if (*fits && is_sampled)
			TRY(add_ring(rings, (struct cpu_ring){ .cpu = *cpu, true, shares },
				     size_bytes, event, fits));
		if (*fits && !(is_sampled && shares))
			TRY(add_ring(rings, (struct cpu_ring){ .cpu = *cpu, false, true },
				     tracking_bytes(size_bytes), event, fits));
	}
	return NULL;
}

/* What the rings may take in all: a small part of the machine's memory, and no more than may be
 * locked. */
static uint64_t budget_bytes(size_t cpu_count)
{
	uint64_t budget = MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 32, 512 << 20);
	struct rlimit limit;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= budget)
		return budget;
	return limit.rlim_cur +
	       cpu_count * 1024 * file_read_number(516, "/proc/sys/kernel/perf_event_mlock_kb");
}

static bool kernel_counts_losses(void)
{
	struct perf_event_attr attr = rings_idle_attr();

	attr.read_format = PERF_FORMAT_LOST;

	AUTO_CLOSE int fd = perf_try_open(&attr, &(struct perf_place){ 0, -1, -1, -1 });

	return fd >= 0;
}

struct error *rings_open(struct rings *rings, const struct id_list *online,
			 const struct id_list *sampled, uint64_t wanted_bytes,
			 const struct event *event)
{
	size_t size_bytes = SMALLEST_BYTES;
	bool fits = false;

	rings->online = online;
	rings->wanted_bytes = wanted_bytes;

	uint64_t share_bytes = budget_bytes(online->count) / MAX(sampled->count, 1);

	while (size_bytes < wanted_bytes && size_bytes * 2 <= MAX(share_bytes, GRANTED_BYTES))
		size_bytes *= 2;
	for (; size_bytes >= SMALLEST_BYTES && !fits; size_bytes /= 2) {
		rings->sample_ring_bytes = size_bytes;
		TRY(add_rings(rings, sampled, false, event, &fits));
		if (!fits && size_bytes <= GRANTED_BYTES)
			TRY(add_rings(rings, sampled, true, event, &fits));
	}
	if (!fits)
		return error_hint(
			error_create("cannot lock memory for the sample rings"),
			"end your other profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
	rings->counts_losses = kernel_counts_losses();
	return NULL;
}

struct error *rings_attach(const struct rings *rings, int fd, uint32_t cpu, bool is_tracking)
{
	ARRAY_EACH(ring, rings)
		if (ring->cpu == cpu && (is_tracking ? ring->takes_tracking : ring->takes_samples))
			return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0
				       ? NULL
				       : error_system(errno, "cannot send an event to its ring");
	return error_system(ENODEV, "cannot sample CPU %u", cpu);
}
