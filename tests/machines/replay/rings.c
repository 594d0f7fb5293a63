/*
 * A library to preload before the simulator, which makes its idle CPUs busy. It keeps the first
 * samples that the real CPUs give, and then writes them again and again to the other CPUs' rings,
 * as the kernel would: with new times, and never past the tail.
 *
 * REPLAY="KEPT HZ BURST TICKS FIFO": once KEPT samples are known and FIFO has a reader, each CPU
 * gets BURST at a time, HZ a second in all, TICKS times. Then FIFO gets "WRITTEN OVERFLOWED
 * SECONDS".
 */
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../simulator.h"

enum {
	MOST_RINGS = 1024,
	NS_PER_S = 1000000000,
	/* A sample begins with the header, id, address, pid and tid, time and CPU. */
	ID_WORD = 1,
	ADDRESS_WORD = 2,
	TIME_WORD = 4,
	CPU_WORD = 5,
	LARGEST_RECORD_BYTES = 1 << 16,
	LEAST_COPY_BYTES = 8192,
	MOST_OUTPUTS = 4,
};

struct replay_ring {
	struct perf_event_mmap_page *control;
	uint8_t *data;
	uint64_t size, position, wakeup_bytes;
	int cpu, fd;
};

/* The events through which a BPF program writes on one CPU. */
struct replay_outputs {
	_Atomic uint64_t ids[MOST_OUTPUTS];
	size_t count;
};

struct kept_sample {
	uint64_t *words;
	int output;		    /* which of those it came from, or -1 */
	size_t size, written_bytes; /* the kernel skips the part of the stack that it cannot read */
};

static struct replay_ring rings[MOST_RINGS];
static _Atomic size_t ring_count;
static struct replay_ring last_opened;
static struct replay_outputs outputs[MOST_RINGS];
static struct kept_sample *kept;
static size_t kept_count;
static int wake_fd = -1;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * (uint64_t)NS_PER_S + now.tv_nsec;
}

static void sleep_until(uint64_t time_ns)
{
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
			&(struct timespec){ time_ns / NS_PER_S, time_ns % NS_PER_S }, NULL);
}

static uint64_t head_of(const struct replay_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static uint64_t tail_of(const struct replay_ring *ring)
{
	return __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
}

static void read_ring(const struct replay_ring *ring, void *out, size_t size)
{
	size_t start = ring->position % ring->size, first = MIN(size, ring->size - start);

	memcpy(mempcpy(out, ring->data + start, first), ring->data, size - first);
}

static void write_ring(struct replay_ring *ring, size_t offset, const void *bytes, size_t size)
{
	size_t start = (ring->position + offset) % ring->size,
	       first = MIN(size, ring->size - start);

	memcpy(ring->data + start, bytes, first);
	memcpy(ring->data, (const uint8_t *)bytes + first, size - first);
}

/* The last word of a sample with a stack copy says how much of it is used. The lead is under 2K. */
static size_t written_bytes_of(const uint64_t *words, size_t size)
{
	uint64_t used = words[size / 8 - 1];

	return size > LEAST_COPY_BYTES && used < size ? MIN(size, used + 2048) : size;
}

static int output_of(int cpu, uint64_t id)
{
	for (int i = 0; i < MOST_OUTPUTS; i++)
		if (outputs[cpu].ids[i] == id)
			return i;
	return -1;
}

/*
 * A BPF program may write a note just before an ordinary sample. That is no sample, and is dropped.
 */
static void keep_sample(int cpu, const uint64_t *words, size_t size)
{
	struct kept_sample sample = { memcpy(malloc(size), words, size),
				      output_of(cpu, words[ID_WORD]), size,
				      written_bytes_of(words, size) };

	if (sample.output < 0 && kept_count && kept[kept_count - 1].output >= 0 &&
	    kept[kept_count - 1].words[ADDRESS_WORD] == words[ADDRESS_WORD])
		free(kept[--kept_count].words);
	kept[kept_count++] = sample;
}

/* The recorder frees these bytes when it likes, so a copy counts only if the head is still near. */
static void keep_samples(struct replay_ring *ring, size_t wanted)
{
	static uint64_t words[LARGEST_RECORD_BYTES / 8];
	struct perf_event_header header;

	for (; ring->position < head_of(ring) && kept_count < wanted;
	     ring->position += header.size) {
		read_ring(ring, &header, sizeof(header));
		read_ring(ring, words, header.size);
		if (head_of(ring) - ring->position > ring->size - LARGEST_RECORD_BYTES) {
			ring->position = head_of(ring);
			return;
		}
		if (header.type == PERF_RECORD_SAMPLE)
			keep_sample(ring->cpu, words, header.size);
	}
}

static bool write_sample(struct replay_ring *ring, struct kept_sample *sample)
{
	if (!sample->words)
		abort();
	if (ring->position + sample->size - tail_of(ring) > ring->size)
		return false;
	if (sample->output >= 0)
		sample->words[ID_WORD] = outputs[ring->cpu].ids[sample->output];
	sample->words[TIME_WORD] = now_ns();
	sample->words[CPU_WORD] = ring->cpu;
	write_ring(ring, 0, sample->words, sample->written_bytes);
	write_ring(ring, sample->size - 8, &sample->words[sample->size / 8 - 1], 8);
	ring->position += sample->size;
	return true;
}

/* Returns whether the head has passed a watermark. */
static bool publish(struct replay_ring *ring)
{
	uint64_t before = head_of(ring);

	__atomic_store_n(&ring->control->data_head, ring->position, __ATOMIC_RELEASE);
	return before / ring->wakeup_bytes != ring->position / ring->wakeup_bytes;
}

/* Draining then takes the other CPU, so that unwinding starts with both of them free. */
static void hold_cpu_until_drained(uint64_t latest_ns)
{
	for (size_t i = 0; i < ring_count; i++)
		while (rings[i].cpu >= REAL_CPUS && tail_of(&rings[i]) < rings[i].position &&
		       now_ns() < latest_ns)
			;
}

static void *replay(void *unused)
{
	size_t wanted, hz, burst, ticks, written = 0, overflowed = 0;
	char path[PATH_MAX];

	if (sscanf(getenv("REPLAY"), "%zu %zu %zu %zu %4095[^\n]", &wanted, &hz, &burst, &ticks,
		   path) != 5 ||
	    !wanted)
		abort();
	/* Like an interrupt, it goes before the recorder's threads. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 2 });
	for (kept = calloc(wanted, sizeof(*kept)); kept_count < wanted; usleep(1000))
		for (size_t i = 0; i < ring_count; i++)
			if (rings[i].cpu < REAL_CPUS)
				keep_samples(&rings[i], wanted);

	FILE *result = fopen(path, "w");
	uint64_t start_ns = now_ns(), tick_ns = NS_PER_S * burst / hz;

	for (uint64_t due_ns = start_ns; ticks--; sleep_until(due_ns)) {
		bool wakes = false;

		/* A timer that is late skips its ticks too. */
		due_ns = MAX(due_ns + tick_ns, now_ns() + tick_ns / 2);
		for (size_t round = 0; round < burst; round++)
			for (size_t i = 0; i < ring_count; i++)
				if (rings[i].cpu >= REAL_CPUS)
					++*(write_sample(&rings[i], &kept[random() % wanted])
						    ? &written
						    : &overflowed);
		for (size_t i = 0; i < ring_count; i++)
			wakes |= rings[i].cpu >= REAL_CPUS && publish(&rings[i]);
		if (wakes)
			eventfd_write(wake_fd, 1);
		if (wakes && burst > 1)
			hold_cpu_until_drained(due_ns);
	}

	fprintf(result, "%zu %zu %f\n", written, overflowed,
		(double)(now_ns() - start_ns) / NS_PER_S);
	fclose(result);
	return NULL;
}

/* The simulator refuses these, as events of whole CPUs. They get only what the recorder sends. */
static long open_output(struct perf_event_attr *attr, pid_t tid, int cpu, unsigned long flags)
{
	__typeof__(syscall) *kernel = dlsym(dlopen("libc.so.6", RTLD_LAZY), "syscall");
	long fd = kernel(SYS_perf_event_open, attr, tid, cpu % REAL_CPUS, -1, flags);
	uint64_t id;

	if (fd >= 0 && ioctl((int)fd, PERF_EVENT_IOC_ID, &id) == 0)
		outputs[cpu].ids[outputs[cpu].count++ % MOST_OUTPUTS] = id;
	return fd;
}

EXPORTED long syscall(long number, ...)
{
	void *words[6];
	va_list arguments;

	va_start(arguments, number);
	for (size_t i = 0; i < 6; i++)
		words[i] = va_arg(arguments, void *);
	va_end(arguments);

	struct perf_event_attr *attr = number == SYS_perf_event_open ? words[0] : NULL;

	if (attr && attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT)
		return open_output(attr, (pid_t)(long)words[1], (int)(long)words[2],
				   (unsigned long)words[4]);

	long result =
		REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (attr)
		last_opened = (struct replay_ring){
			.wakeup_bytes = attr->wakeup_watermark,
			.cpu = (int)(long)words[2],
			.fd = (int)result,
		};
	return result;
}

/* A ring for side-band records wakes its reader at every byte, and is left alone. */
EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	uint8_t *pages = REAL(mmap64)(address, size, protection, flags, fd, offset);
	struct replay_ring ring = last_opened;

	if (fd != ring.fd || ring.wakeup_bytes <= 1 || pages == MAP_FAILED)
		return pages;
	/* The kernel's ring must stay mapped for events to be sent to it. */
	if (ring.cpu >= REAL_CPUS)
		pages = REAL(mmap64)(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ring.control = (struct perf_event_mmap_page *)pages;
	ring.data = pages + getpagesize();
	ring.size = size - getpagesize();
	rings[ring_count] = ring;
	ring_count++;
	last_opened = (struct replay_ring){ 0 };
	return pages;
}

/* One descriptor wakes the recorder for all replayed rings, in place of the last one's. */
EXPORTED int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	struct pollfd *ours = NULL;
	pthread_t thread;

	for (nfds_t i = 0; i < count && ring_count; i++)
		if (fds[i].fd == rings[ring_count - 1].fd)
			ours = &fds[i];
	if (!ours)
		return REAL(poll)(fds, count, timeout_ms);
	if (wake_fd < 0) {
		wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
		pthread_create(&thread, NULL, replay, NULL);
		pthread_setname_np(thread, "replay");
	}
	ours->fd = wake_fd;

	int ready = REAL(poll)(fds, count, timeout_ms);

	eventfd_read(wake_fd, &(eventfd_t){ 0 });
	return ready;
}
