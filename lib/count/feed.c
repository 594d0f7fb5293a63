#include "count/feed.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>

#include "count/meter.h"

enum {
	LONGEST_RECORD_BYTES = 256 /* longer than any that counters ask for */
};

static struct error *map_ring(struct feed *feed, size_t size_bytes)
{
	size_t page_bytes = getpagesize();
	int code = 0;

	for (size_bytes = MAX(size_bytes, page_bytes); size_bytes >= page_bytes; size_bytes /= 2)
		if (!(code = ring_map(&feed->ring, feed->fd, size_bytes)))
			return NULL;
	return error_hint(
		error_system(code, "cannot map a ring to follow threads"),
		"raise the limit on locked memory (ulimit -l), or kernel.perf_event_mlock_kb");
}

struct error *feeds_add(struct feeds *feeds, pid_t tid, int cpu, const struct feed_options *options)
{
	struct perf_event_attr attr = meter_dummy_attr();
	int fd;

	/* A ring takes only events of its own clock: taps have ours, and counters the default. */
	attr.use_clockid = tid == 0;
	attr.clockid = tid == 0 ? CLOCK_MONOTONIC : 0;
	attr.watermark = attr.wakeup_watermark = options->is_prompt;
	TRY(ARRAY_RESERVE(feeds, feeds->count + 1));
	TRY(meter_open(&meter_dummy, &attr, &(struct perf_place){ tid, cpu, -1, -1 }, &fd));
	if (fd < 0)
		return NULL;
	feeds->items[feeds->count++] = (struct feed){ .fd = fd, .cpu = cpu };
	TRY(map_ring(&feeds->items[feeds->count - 1], options->size_bytes));

	/* By edges, since the event of a thread that has exited is always ready. */
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (options->poll_fd >= 0 && epoll_ctl(options->poll_fd, EPOLL_CTL_ADD, fd, &wanted) != 0)
		return error_system(errno, "cannot watch a ring");
	return NULL;
}

struct error *feeds_add_cpus(struct feeds *feeds, const struct id_list *cpus,
			     const struct feed_options *options)
{
	ARRAY_EACH(cpu, cpus)
		TRY(feeds_add(feeds, 0, (int)*cpu, options));
	return NULL;
}

void feeds_release(struct feeds *feeds)
{
	ARRAY_EACH(feed, feeds) {
		ring_unmap(&feed->ring);
		close(feed->fd);
	}
	free(feeds->items);
	*feeds = (struct feeds){ 0 };
}

struct error *feed_connect(const struct feed *feed, int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, feed->fd) != 0)
		return error_system(errno, "cannot connect an event to its ring");
	return NULL;
}

static struct error *drain(struct feed *feed, feed_reader *reader, void *context, uint64_t *lost)
{
	struct ring *ring = &feed->ring;
	uint8_t bytes[LONGEST_RECORD_BYTES];
	struct perf_event_header header;

	for (uint64_t head = ring_head(ring); ring->tail < head;) {
		ring_copy(ring, ring->tail, &header, sizeof(header));
		if (header.size < sizeof(header)) {
			++*lost;
			ring_consume(ring, head - ring->tail);
			break;
		}

		struct cursor body =
			cursor_over(bytes, MIN(header.size - sizeof(header), sizeof(bytes)));

		ring_copy(ring, ring->tail + sizeof(header), bytes, body.left);
		ring_consume(ring, header.size);
		if (header.type == PERF_RECORD_LOST && cursor_bytes(&body, sizeof(uint64_t)))
			*lost += cursor_u64(&body);
		else
			TRY(reader(context, feed, header.type, &body));
	}
	return NULL;
}

struct error *feeds_drain(struct feeds *feeds, feed_reader *reader, void *context, uint64_t *lost)
{
	ARRAY_EACH(feed, feeds)
		TRY(drain(feed, reader, context, lost));
	return NULL;
}

struct error *taps_open(struct taps *taps, const struct feed *feed, const struct event *event,
			struct perf_event_attr attr, struct perf_place place, int *fd)
{
	place.cpu = feed->cpu;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	TRY(ARRAY_RESERVE(taps, taps->count + 1));
	TRY(meter_open(event, &attr, &place, fd));
	if (*fd < 0)
		return NULL;
	taps->items[taps->count++] = *fd;
	return feed_connect(feed, *fd);
}

void taps_release(struct taps *taps)
{
	ARRAY_EACH(fd, taps)
		close(*fd);
	free(taps->items);
	*taps = (struct taps){ 0 };
}

uint64_t tap_id(int fd)
{
	uint64_t id = 0;

	ioctl(fd, PERF_EVENT_IOC_ID, &id);
	return id;
}
