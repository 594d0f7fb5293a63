#include "record/rings.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/file.h"

enum {
	/* What kernel.perf_event_mlock_kb grants every user for each CPU. */
	GRANTED_BYTES = 512 << 10,
	SMALLEST_BYTES = 64 << 10,
	/* The plan's total gives way to this: it holds seven stack copies of the usual size. */
	SMALLEST_PLANNED_BYTES = 256 << 10,
	SMALLEST_SIDE_BAND_BYTES = 32 << 10,
	LARGEST_SIDE_BAND_BYTES = 256 << 10,
};

/*
 * A wake-up costs as much as several samples, so it should come late. But the rest of the ring must
 * last until we run, so a ring that is smaller than wanted wakes us earlier.
 */
static size_t sample_wakeup_bytes(const struct record_rings *rings)
{
	size_t size_bytes = rings->sample_ring_bytes;

	return size_bytes / (size_bytes >= rings->wanted_bytes ? 2
			     : size_bytes > GRANTED_BYTES      ? 4
							       : 8);
}

static size_t side_band_bytes(size_t sample_bytes)
{
	return sample_bytes < GRANTED_BYTES
		       ? SMALLEST_SIDE_BAND_BYTES
		       : MIN(MAX(sample_bytes / 16, SMALLEST_BYTES), LARGEST_SIDE_BAND_BYTES);
}

static bool fits_plan(const struct record_rings *rings, size_t sample_bytes, size_t cpu_count)
{
	uint64_t cpu_bytes = sample_bytes + side_band_bytes(sample_bytes) + 2UL * getpagesize();

	return sample_bytes <= SMALLEST_PLANNED_BYTES ||
	       cpu_bytes * cpu_count <= rings->total_bytes;
}

static struct error *map_cpu(struct record_rings *rings, uint32_t cpu, bool is_sampled)
{
	struct ring_options samples = {
		.cpu = cpu,
		.size_bytes = rings->sample_ring_bytes,
		.wakeup_bytes = sample_wakeup_bytes(rings),
		.tag = RING_TAKES_SAMPLES | (rings->is_shared ? RING_TAKES_SIDE_BAND : 0),
	};
	/* A file must be opened before its process can delete it, so each record wakes us. */
	struct ring_options side_band = {
		.cpu = cpu,
		.size_bytes = side_band_bytes(rings->sample_ring_bytes),
		.wakeup_bytes = 1,
		.tag = RING_TAKES_SIDE_BAND,
	};

	if (is_sampled && !ring_set_find(&rings->set, cpu, RING_TAKES_SAMPLES))
		TRY(ring_set_add(&rings->set, &samples, rings->event));
	if (!ring_set_find(&rings->set, cpu, RING_TAKES_SIDE_BAND))
		TRY(ring_set_add(&rings->set, &side_band, rings->event));
	return NULL;
}

/* The size of a stack copy is fixed by now, so rings shrink only to what holds several. */
struct error *record_rings_add_cpu(struct record_rings *rings, uint32_t cpu, bool is_sampled)
{
	while (rings->sample_ring_bytes > GRANTED_BYTES &&
	       !fits_plan(rings, rings->sample_ring_bytes, rings->set.count / 2 + 1))
		rings->sample_ring_bytes /= 2;
	return map_cpu(rings, cpu, is_sampled);
}

static struct error *map_all(struct record_rings *rings, const struct id_list *watched,
			     const struct id_list *sampled)
{
	ring_set_release(&rings->set);
	ARRAY_EACH(cpu, watched)
		TRY(map_cpu(rings, *cpu, id_list_contains(sampled, *cpu)));
	return NULL;
}

/* For all rings: a small part of the machine's memory, and no more than may be locked. */
static uint64_t budget_bytes(size_t cpu_count)
{
	uint64_t budget = MIN((uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 32, 512 << 20);
	struct rlimit limit;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= budget)
		return budget;
	return limit.rlim_cur +
	       cpu_count * 1024 * file_read_number(516, "/proc/sys/kernel/perf_event_mlock_kb");
}

/* Gives up the side-band rings before going under GRANTED_BYTES. False if nothing is left. */
static bool shrink(struct record_rings *rings)
{
	if (!rings->is_shared && rings->sample_ring_bytes <= GRANTED_BYTES) {
		rings->is_shared = true;
		return true;
	}
	rings->is_shared = false;
	rings->sample_ring_bytes /= 2;
	return rings->sample_ring_bytes >= SMALLEST_BYTES;
}

struct error *record_rings_open(struct record_rings *rings, const struct id_list *watched,
				const struct id_list *sampled, struct ring_plan plan,
				const struct event *event)
{
	uint64_t most_bytes =
		MAX(budget_bytes(watched->count) / MAX(sampled->count, 1), GRANTED_BYTES);

	*rings = (struct record_rings){
		.event = event, plan.wanted_bytes, plan.total_bytes, SMALLEST_BYTES
	};
	while (rings->sample_ring_bytes < plan.wanted_bytes &&
	       fits_plan(rings, rings->sample_ring_bytes * 2, sampled->count) &&
	       rings->sample_ring_bytes * 2 <= most_bytes)
		rings->sample_ring_bytes *= 2;
	for (;;) {
		struct error *error = map_all(rings, watched, sampled);

		if (!ring_error_is_too_large(error) || !shrink(rings))
			return error;
		error_destroy(error);
	}
}

struct error *record_rings_output(const struct record_rings *rings, int fd, uint32_t cpu,
				  uint32_t tag)
{
	const struct ring *ring = ring_set_find(&rings->set, cpu, tag);

	return ring ? ring_set_output(ring, fd) : error_system(ENODEV, "cannot sample CPU %u", cpu);
}
