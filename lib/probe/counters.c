#include "probe/counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/thread.h"
#include "perf/open.h"

struct thread_counters {
	const struct event_list *events;
	int counters_fd;
	int slots_fd;
	int stop_fd;
	struct ring_buffer *requests;
	pthread_t thread;
	bool is_started;
	uint32_t tids[PROBE_COUNTED_THREADS]; /* by slot; 0: free */
	uint32_t next_slot;
};

/* Pinned, because a multiplexed counter would not be exact. */
static struct error *open_counter(const struct event *event, uint32_t tid, int *fd)
{
	struct perf_event_attr attr = event->encodings.items[0].attr;
	struct perf_place place = { (pid_t)tid, -1, -1, -1 };

	attr.pinned = true;
	attr.freq = false;
	attr.sample_period = 0;
	return perf_open(event, &attr, &place, fd);
}

/* Takes the next slot, round robin, that is free or whose thread has exited. */
static bool take_slot(struct thread_counters *counters, uint32_t tid, uint32_t *slot)
{
	for (size_t i = 0; i < PROBE_COUNTED_THREADS; i++) {
		*slot = counters->next_slot++ % PROBE_COUNTED_THREADS;

		uint32_t holder = counters->tids[*slot];

		if (holder && holder != tid && kill((pid_t)holder, 0) == 0)
			continue;
		bpf_map_delete_elem(counters->slots_fd, &holder);
		counters->tids[*slot] = tid;
		return true;
	}
	return false;
}

/* The map holds each counter open until another takes its place. */
static bool fill_slot(struct thread_counters *counters, uint32_t tid, uint32_t slot)
{
	uint32_t index = slot * PROBE_MOST_EVENTS;

	ARRAY_EACH(event, counters->events) {
		AUTO_CLOSE int fd = -1;

		if (!error_absent(open_counter(event, tid, &fd)) ||
		    bpf_map_update_elem(counters->counters_fd, &index, &fd, BPF_ANY))
			return false;
		index++;
	}
	return true;
}

/* A thread that gets no counters is released too; its calls are then reported as uncounted. */
static int serve_request(void *context, void *data, size_t size)
{
	struct thread_counters *counters = context;
	uint32_t tid = *(uint32_t *)data;
	uint32_t slot;
	bool is_served = tid && take_slot(counters, tid, &slot) && fill_slot(counters, tid, slot);
	uint32_t answer = is_served ? slot + 1 : 0;

	bpf_map_update_elem(counters->slots_fd, &tid, &answer, BPF_ANY);
	return 0;
}

static void *serve(void *argument)
{
	struct thread_counters *counters = argument;
	struct pollfd waits[] = { { counters->stop_fd, POLLIN },
				  { ring_buffer__epoll_fd(counters->requests), POLLIN } };

	while (!waits[0].revents) {
		poll(waits, COUNT_OF(waits), -1);
		ring_buffer__consume(counters->requests);
	}
	return NULL;
}

static struct error *try_event(const struct event *event)
{
	AUTO_CLOSE int fd = -1;

	if (event->encodings.count > 1)
		return error_hint(
			error_create("cannot count %s across calls: this machine has "
				     "several kinds of core",
				     event->name),
			"name the event of one kind, as `pmcprof list` shows it, and keep "
			"the program on those cores with taskset");
	return open_counter(event, gettid(), &fd);
}

struct error *thread_counters_create(const struct tracer *tracer, const struct event_list *events,
				     struct thread_counters **out)
{
	AUTO(thread_counters) *counters = calloc(1, sizeof(*counters));

	TRY_ALLOC(counters);
	counters->events = events;
	counters->counters_fd = tracer_map_fd(tracer, "counters");
	counters->slots_fd = tracer_map_fd(tracer, "counter_slots");
	counters->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (counters->stop_fd >= 0)
		counters->requests = ring_buffer__new(tracer_map_fd(tracer, "counter_requests"),
						      serve_request, counters, NULL);
	if (!counters->requests)
		return error_system(errno, "cannot open the BPF ring buffer");
	ARRAY_EACH(event, events)
		TRY(try_event(event));
	TRY(thread_start(&counters->thread, "counters", serve, counters));
	counters->is_started = true;
	*out = TAKE(counters);
	return NULL;
}

void thread_counters_destroy(struct thread_counters *counters)
{
	if (counters->is_started) {
		eventfd_write(counters->stop_fd, 1);
		pthread_join(counters->thread, NULL);
	}
	ring_buffer__free(counters->requests);
	cleanup_close(&counters->stop_fd);
	free(counters);
}
