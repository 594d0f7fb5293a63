#include "count/feed.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "count/meter.h"

enum {
	LONGEST_RECORD_BYTES = 256 /* longer than any that counters ask for */
};

static struct error *map_ring(struct feed *feed, size_t size_bytes)
{
	size_t page_bytes = getpagesize();

	for (size_bytes = MAX(size_bytes, page_bytes); size_bytes >= page_bytes; size_bytes /= 2) {
		void *map = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
				 feed->fd, 0);

		if (map != MAP_FAILED) {
			feed->page = map;
			feed->size_bytes = size_bytes;
			return NULL;
		}
	}
	return error_hint(
		error_system(errno, "cannot map a ring to follow threads"),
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
		if (feed->page)
			munmap(feed->page, getpagesize() + feed->size_bytes);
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

static void copy_out(const struct feed *feed, uint64_t position, void *out, size_t size)
{
	const uint8_t *data = (uint8_t *)feed->page + getpagesize();
	size_t offset = position & (feed->size_bytes - 1);
	size_t first = MIN(size, feed->size_bytes - offset);

	memcpy(out, data + offset, first);
	memcpy((uint8_t *)out + first, data, size - first);
}

static struct error *drain(const struct feed *feed, feed_reader *reader, void *context,
			   uint64_t *lost)
{
	uint64_t head = __atomic_load_n(&feed->page->data_head, __ATOMIC_ACQUIRE);
	uint8_t bytes[LONGEST_RECORD_BYTES];
	struct perf_event_header header;

	for (uint64_t tail = feed->page->data_tail; tail < head; tail += header.size) {
		copy_out(feed, tail, &header, sizeof(header));
		if (header.size < sizeof(header))
			break;

		struct cursor body =
			cursor_over(bytes, MIN(header.size - sizeof(header), sizeof(bytes)));

		copy_out(feed, tail + sizeof(header), bytes, body.left);
		if (header.type == PERF_RECORD_LOST && cursor_bytes(&body, sizeof(uint64_t)))
			*lost += cursor_u64(&body);
		else
			TRY(reader(context, feed, header.type, &body));
	}
	__atomic_store_n(&feed->page->data_tail, head, __ATOMIC_RELEASE);
	return NULL;
}

struct error *feeds_drain(const struct feeds *feeds, feed_reader *reader, void *context,
			  uint64_t *lost)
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
