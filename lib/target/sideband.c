#include "target/sideband.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"

struct error *sideband_add_ring(struct ring_set *rings, struct ring_options options, int poll_fd)
{
	struct error *error;

	while (ring_error_is_too_large(error = ring_set_add(rings, &options, &perf_dummy_event)) &&
	       options.size_bytes > (size_t)getpagesize()) {
		error_destroy(error);
		options.size_bytes /= 2;
	}
	if (error)
		return error_unless_place_is_gone(error);

	/* Edge-triggered, since the event of a thread that has exited is always ready. */
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (poll_fd >= 0 &&
	    epoll_ctl(poll_fd, EPOLL_CTL_ADD, rings->items[rings->count - 1].fd, &wanted) != 0)
		return error_system(errno, "cannot watch a ring buffer");
	return NULL;
}

struct error *sideband_add_cpu_rings(struct ring_set *rings, const struct target *target,
				     struct ring_options options, int poll_fd)
{
	const struct id_list *cpus = target_present_cpus(target);

	/* All get the same size, lest the first take all the memory that may be locked. */
	for (;; options.size_bytes /= 2) {
		struct error *error = NULL;

		for (size_t i = 0; i < cpus->count && !error; i++) {
			options.cpu = cpus->items[i];
			error = sideband_add_ring(rings, options, poll_fd);
		}
		if (!ring_error_is_too_large(error) || options.size_bytes <= (size_t)getpagesize())
			return error;
		error_destroy(error);
		ring_set_release(rings);
	}
}

struct error *sideband_drain(struct ring_set *rings, ring_visitor *visit, void *context,
			     uint64_t *lost)
{
	struct perf_event_attr format = ring_dummy_attr();

	return ring_set_drain(rings, clock_perf_ns(), &format, visit, context, lost);
}

struct error *sideband_open(struct sideband_fds *fds, const struct ring *ring,
			    const struct event *event, struct perf_event_attr attr,
			    struct perf_place place, int *fd)
{
	place.cpu = (int)ring->cpu;
	ring_apply_format(&attr);
	TRY(ARRAY_RESERVE(fds, fds->count + 1));
	TRY(error_unless_place_is_gone(perf_open_sparing_fds(event, &attr, &place, fd)));
	if (*fd < 0)
		return NULL;
	fds->items[fds->count++] = *fd;
	return ring_set_output(ring, *fd);
}

void sideband_fds_release(struct sideband_fds *fds)
{
	ARRAY_EACH(fd, fds)
		close(*fd);
	free(fds->items);
	*fds = (struct sideband_fds){ 0 };
}

uint64_t sideband_id(int fd)
{
	uint64_t id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}
