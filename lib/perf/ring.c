#include "perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"

#define CANNOT_LOCK "cannot lock memory for a ring buffer"

enum {
	LONGEST_DRAINED_BYTES = 512
};

void ring_apply_format(struct perf_event_attr *attr)
{
	attr->sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->sample_id_all = attr->use_clockid = true;
	attr->clockid = CLOCK_MONOTONIC;
}

struct perf_event_attr ring_dummy_attr(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = true,
					.exclude_kernel = true,
					.exclude_hv = true };

	ring_apply_format(&attr);
	return attr;
}

uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	size_t start = position & (ring->size_bytes - 1);
	size_t before_wrap = MIN(size, ring->size_bytes - start);

	memcpy(mempcpy(out, ring->data + start, before_wrap), ring->data, size - before_wrap);
}

void ring_consume(struct ring *ring, size_t size)
{
	ring->tail += size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

struct error *ring_set_add(struct ring_set *set, const struct ring_options *options,
			   const struct event *event)
{
	struct perf_event_attr attr = ring_dummy_attr();
	AUTO_CLOSE int fd = -1;

	attr.watermark = options->wakeup_bytes != 0;
	attr.wakeup_watermark = options->wakeup_bytes;
	TRY(ARRAY_RESERVE(set, set->count + 1));
	TRY(perf_open(event, &attr, &(struct perf_place){ options->tid, (int)options->cpu, -1, -1 },
		      &fd));

	size_t size_bytes = MAX(options->size_bytes, (size_t)getpagesize());
	uint8_t *pages =
		mmap(NULL, getpagesize() + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED && (errno == EPERM || errno == ENOMEM))
		return error_hint(
			error_create(CANNOT_LOCK),
			"end your other profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
	if (pages == MAP_FAILED)
		return error_system(errno, "cannot map a ring buffer");
	set->items[set->count++] = (struct ring){ .control = (void *)pages,
						  .data = pages + getpagesize(),
						  .size_bytes = size_bytes,
						  .fd = take_fd(&fd),
						  .cpu = options->cpu,
						  .tag = options->tag };
	return NULL;
}

bool ring_error_is_too_large(const struct error *error)
{
	return error && text_starts_with(error->message, CANNOT_LOCK);
}

struct ring *ring_set_find(const struct ring_set *set, uint32_t cpu, uint32_t tag_bits)
{
	ARRAY_EACH(ring, set)
		if (ring->cpu == cpu && (ring->tag & tag_bits) == tag_bits)
			return ring;
	return NULL;
}

void ring_set_release(struct ring_set *set)
{
	ARRAY_EACH(ring, set) {
		close(ring->fd);
		munmap(ring->control, getpagesize() + ring->size_bytes);
	}
	free(set->items);
	free(set->entries.items);
	*set = (struct ring_set){ 0 };
}

struct error *ring_set_output(const struct ring *ring, int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
		return error_system(errno, "cannot send an event to its ring buffer");
	return NULL;
}

/* Positions and sizes are multiples of eight, so a word never wraps. */
static uint64_t word_at(const struct ring *ring, uint64_t position)
{
	uint64_t word;

	memcpy(&word, ring->data + (position & (ring->size_bytes - 1)), sizeof(word));
	return word;
}

/*
 * After its header a sample has the id, ip, pid and tid, and time. Any other record ends with the
 * pid and tid, time, CPU and id.
 */
static bool read_entry(const struct ring *ring, uint64_t position, uint64_t head,
		       struct ring_entry *entry)
{
	const size_t word = sizeof(uint64_t);
	struct perf_event_header header;

	ring_copy(ring, position, &header, sizeof(header));
	if (header.size < 5 * word || header.size % word || header.size > head - position)
		return false;

	bool is_sample = header.type == PERF_RECORD_SAMPLE;

	entry->type = header.type;
	entry->size_bytes = header.size;
	entry->id = word_at(ring, position + (is_sample ? word : header.size - word));
	entry->time_ns = word_at(ring, position + (is_sample ? 4 * word : header.size - 3 * word));
	return true;
}

static struct error *list_entries(struct ring_set *set, uint32_t index, uint64_t until_ns)
{
	const struct ring *ring = &set->items[index];
	uint64_t head = ring_head(ring);
	uint64_t latest_ns = 0;

	for (uint64_t position = ring->tail; position != head;) {
		struct ring_entry entry = { .ring = index };

		if (!read_entry(ring, position, head, &entry))
			return error_create("the kernel's ring buffer of CPU %u is corrupt",
					    ring->cpu);
		/* An interrupt can put its record before an older one. Keep the ring's order. */
		entry.time_ns = latest_ns = MAX(entry.time_ns, latest_ns);
		/* A time far ahead means that our clock is offset by a time namespace. */
		if (entry.time_ns > until_ns && entry.time_ns - until_ns < NS_PER_S)
			break;
		TRY(ARRAY_PUSH(&set->entries, entry));
		position += entry.size_bytes;
	}
	return NULL;
}

struct error *ring_set_merge(struct ring_set *set, uint64_t until_ns)
{
	set->entries.count = 0;
	for (uint32_t index = 0; index < set->count; index++)
		TRY(list_entries(set, index, until_ns));
	return array_sort_by_key(set->entries.items, set->entries.count, sizeof(struct ring_entry));
}

struct error *ring_set_drain(struct ring_set *set, uint64_t until_ns,
			     const struct perf_event_attr *attr, ring_visitor *visit, void *context,
			     uint64_t *lost)
{
	const size_t header_bytes = sizeof(struct perf_event_header);
	uint8_t bytes[LONGEST_DRAINED_BYTES];

	TRY(ring_set_merge(set, until_ns));
	ARRAY_EACH(entry, &set->entries) {
		struct ring *ring = &set->items[entry->ring];
		size_t size = MIN(entry->size_bytes, sizeof(bytes));
		struct perf_record record;

		ring_copy(ring, ring->tail, bytes, size);
		ring_consume(ring, entry->size_bytes);
		if (size < entry->size_bytes || !perf_record_decode(bytes, size, attr, &record))
			++*lost;
		else if (record.kind == PERF_KIND_LOST)
			*lost += record.lost;
		else
			TRY(visit(context, ring, entry->type, &record,
				  cursor_over(bytes + header_bytes, size - header_bytes)));
	}
	return NULL;
}
