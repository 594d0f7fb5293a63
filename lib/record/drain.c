#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/thread.h"

enum {
	/* With this many batches waiting, samples are lost; with half as many again, all records
	 * are. */
	MOST_WAITING = 64,
	USUAL_LEAD_BYTES = 1536, /* all of a sample before its stack, with a full call chain */
	RECENT_FILES = 256,
	RECENT_NS_BITS = 31, /* about two seconds */
	/* A program's start is a burst of mappings, which need not wake us one by one. */
	BURST_MS = 2,
};

/* The next record of a ring. */
struct turn {
	uint64_t time_ns;
	uint32_t ring;
	uint32_t event;
};

struct drain {
	struct drain_options options;
	struct perf_event_attr layout;
	ARRAY(struct pollfd) watched;
	ARRAY(struct turn) turns;
	struct batch *batch;
	size_t waiting;
	bool is_urgent;
	bool is_in_burst;
	uint64_t recent_files[RECENT_FILES];
	uint64_t due_ns;
	uint64_t reported_lost;
	bool has_filled_ring;
};

static void drain_release(struct drain *drain)
{
	free(drain->watched.items);
	free(drain->turns.items);
	free(drain->batch);
}

static struct error *hand_over(struct drain *drain, uint64_t until_ns)
{
	if (drain->batch) {
		drain->batch->until_ns = until_ns;
		batches_put_ready(drain->options.batches, drain->batch);
	}
	drain->waiting = batches_waiting(drain->options.batches);
	drain->is_urgent = false;
	TRY_ALLOC(drain->batch = batches_take_empty(drain->options.batches));
	return NULL;
}

static struct perf_event_header header_at(const struct ring *ring, uint64_t position)
{
	struct perf_event_header header;

	ring_copy(ring, position, &header, sizeof(header));
	return header;
}

/* Both kinds of record have their time and id at fixed places, from the start or from the end. */
static struct turn peek(const struct drain *drain, uint32_t index, uint64_t position,
			struct perf_event_header header)
{
	const struct ring *ring = &drain->options.rings->items[index].ring;
	uint8_t bytes[PERF_RECORD_LEAD_BYTES];
	size_t size = MIN(header.size, sizeof(bytes));
	struct perf_record record;

	ring_copy(ring, position + (header.type == PERF_RECORD_SAMPLE ? 0 : header.size - size),
		  bytes, size);
	memcpy(bytes, &header, sizeof(header));
	perf_record_peek(bytes, size, &drain->layout, &record);
	return (struct turn){ record.time_ns, index,
			      attachment_event_of(drain->options.attachment, record.id) };
}

/*
 * A record is written before anything that depends on it can happen. So whatever is dated before
 * a moment read from the clock, and is not in its ring afterwards, no earlier record depends on.
 */
static struct error *list_turns(struct drain *drain, uint64_t until_ns)
{
	const struct rings *rings = drain->options.rings;

	drain->turns.count = 0;
	for (uint32_t index = 0; index < rings->count; index++) {
		const struct ring *ring = &rings->items[index].ring;
		uint64_t head = ring_head(ring);
		uint64_t latest_ns = 0;

		for (uint64_t position = ring->tail; position != head;) {
			struct perf_event_header header = header_at(ring, position);

			if (header.size < sizeof(header) || header.size > head - position)
				return error_create("the kernel's ring of samples is corrupt");

			struct turn turn = peek(drain, index, position, header);

			turn.time_ns = latest_ns = MAX(turn.time_ns, latest_ns);
			/* In a time namespace our clock is not the kernel's; only a fresh date can
			 * wait. */
			if (turn.time_ns > until_ns && turn.time_ns - until_ns < NS_PER_S)
				break;
			TRY(ARRAY_PUSH(&drain->turns, turn));
			position += header.size;
		}
	}
	return array_sort_by_key(drain->turns.items, drain->turns.count, sizeof(struct turn));
}

/* Makes `out` hold the first `wanted` bytes of the next record, given that it has *copied. */
static void copy_up_to(const struct ring *ring, size_t wanted, uint8_t *out, size_t *copied)
{
	if (wanted > *copied)
		ring_copy(ring, ring->tail + *copied, out + *copied, wanted - *copied);
	*copied = MAX(*copied, wanted);
}

static uint64_t stack_pointer_of(const struct perf_sample *sample,
				 const struct perf_event_attr *attr)
{
	const struct arch *arch = arch_native();
	struct registers registers = { 0 };
	struct cursor values = sample->registers;

	registers_load(&arch->perf_order, attr->sample_regs_user, &values, &registers);
	return registers.values[arch->sp];
}

/* Copies a sample without the needless part of its room for the stack, which is most of it. */
static size_t copy_sample(const struct ring *ring, size_t size, const struct perf_event_attr *attr,
			  const struct stack_tops *tops, uint8_t *out)
{
	struct perf_record record;
	size_t copied = 0;
	uint64_t used;

	ring_copy(ring, ring->tail + size - sizeof(used), &used, sizeof(used));
	copy_up_to(ring, MIN(size, USUAL_LEAD_BYTES), out, &copied);

	size_t stack = copied < size ? perf_sample_decode_lead(out, copied, attr, &record) : 0;

	if (!stack || used > size - stack - sizeof(used)) {
		copy_up_to(ring, size, out, &copied);
		return size;
	}

	struct stack_copy part = { stack_pointer_of(&record.sample, attr), out + stack };

	part.size = stack_tops_guess(tops, record.tid, part.start, used);
	copy_up_to(ring, stack + part.size, out, &copied);
	if (stack_tops_confirm(tops, record.tid, &part))
		used = part.size;

	uint64_t room = MAX(roundup(used, 8), 8);

	copy_up_to(ring, stack + room, out, &copied);
	memcpy(out + stack - sizeof(room), &room, sizeof(room));
	memcpy(out + stack + room, &used, sizeof(used));
	return stack + room + sizeof(used);
}

/* The sampler must hurry only to a file, or a process's generated code, that is new to it. */
static void note_mapping(struct drain *drain, const struct perf_record *record)
{
	const struct perf_map *map = &record->map;
	bool is_shared = map->inode || strcmp(map->path, "[vdso]") == 0;
	uint64_t key[] = { map->device, map->inode, map->generation, is_shared ? 0 : record->pid,
			   record->time_ns >> RECENT_NS_BITS };
	uint64_t hash = XXH3_64bits(key, sizeof(key));
	uint64_t *recent = &drain->recent_files[hash % RECENT_FILES];

	drain->is_in_burst |= *recent == hash;
	drain->is_urgent |= *recent != hash;
	*recent = hash;
}

/* Acts on a record that is no sample. False if nothing is left for the sampler to do. */
static struct error *note_record(struct drain *drain, const struct cpu_ring *from,
				 const uint8_t *bytes, size_t size, bool *is_passed_on)
{
	struct perf_record record;

	*is_passed_on = perf_record_decode(bytes, size, &drain->layout, &record) &&
			record.kind != PERF_KIND_LOST;
	if (*is_passed_on && record.kind == PERF_KIND_MAP)
		note_mapping(drain, &record);
	if (record.kind == PERF_KIND_LOST) {
		*(from->takes_samples ? &drain->batch->lost_samples
				      : &drain->batch->lost_records) += record.lost;
		drain->reported_lost += from->takes_samples ? record.lost : 0;
		drain->batch->may_lack_mappings |= from->takes_tracking;
	}
	if (record.kind == PERF_KIND_FORK || record.kind == PERF_KIND_EXIT)
		return attachment_follow(drain->options.attachment, &record);
	return NULL;
}

static struct error *copy_record(struct drain *drain, const struct turn *turn,
				 struct perf_event_header header)
{
	const struct cpu_ring *from = &drain->options.rings->items[turn->ring];
	struct batch_entry entry = { turn->event, header.size };
	uint8_t *out = drain->batch->bytes + drain->batch->size_bytes;
	bool is_passed_on = true;

	if (header.type == PERF_RECORD_SAMPLE && turn->event != SAMPLER_NO_EVENT) {
		entry.size_bytes = copy_sample(&from->ring, header.size,
					       drain->options.plan->items[turn->event].attrs.items,
					       drain->options.tops, out + sizeof(entry));
	} else {
		ring_copy(&from->ring, from->ring.tail, out + sizeof(entry), header.size);
		TRY(note_record(drain, from, out + sizeof(entry), header.size, &is_passed_on));
	}
	memcpy(out, &entry, sizeof(entry));
	if (is_passed_on)
		drain->batch->size_bytes += sizeof(entry) + entry.size_bytes;
	return NULL;
}

static struct error *take_turn(struct drain *drain, const struct turn *turn)
{
	struct ring *ring = &drain->options.rings->items[turn->ring].ring;
	struct perf_event_header header = header_at(ring, ring->tail);
	bool is_sample = header.type == PERF_RECORD_SAMPLE;
	bool has_room = drain->batch->size_bytes + sizeof(struct batch_entry) + header.size + 8 <=
			BATCH_BYTES;

	if (is_sample && drain->waiting >= MOST_WAITING) {
		drain->batch->lost_samples++;
	} else if (!has_room && drain->waiting >= MOST_WAITING * 3 / 2) {
		drain->batch->lost_records++;
		drain->batch->may_lack_mappings = true;
	} else {
		if (!has_room)
			TRY(hand_over(drain, turn->time_ns));
		TRY(copy_record(drain, turn, header));
	}
	drain->has_filled_ring |=
		is_sample && ring_head(ring) - ring->tail + header.size * 2UL > ring->size_bytes;
	ring_consume(ring, header.size);
	return NULL;
}

static struct error *drain_rings(struct drain *drain, uint64_t until_ns)
{
	drain->waiting = batches_waiting(drain->options.batches);
	drain->is_in_burst = false;
	TRY(list_turns(drain, until_ns));
	ARRAY_EACH(turn, &drain->turns)
		TRY(take_turn(drain, turn));
	return NULL;
}

static struct error *await_records(struct drain *drain)
{
	int wait_ms = clock_ms_until(drain->due_ns);
	struct pollfd *watched = drain->watched.items + 1;

	ARRAY_EACH(ring, drain->options.rings)
		watched++->fd = drain->is_in_burst && !ring->takes_samples ? -1 : ring->fd;
	if (poll(drain->watched.items, drain->watched.count,
		 drain->is_in_burst ? MIN(wait_ms, BURST_MS) : wait_ms) < 0 &&
	    errno != EINTR)
		return error_system(errno, "cannot wait for samples");
	return NULL;
}

static struct error *drain_until_stopped(struct drain *drain)
{
	for (;;) {
		uint64_t now_ns = clock_now_ns();
		bool is_due = now_ns >= drain->due_ns;

		TRY(drain_rings(drain, now_ns));
		/* While the sampler is busy, a batch may as well fill up. */
		if ((is_due || drain->is_urgent) && !drain->waiting)
			TRY(hand_over(drain, now_ns));
		if (is_due || drain->is_urgent)
			drain->due_ns = now_ns +
					(drain->is_urgent ? NS_PER_MS : drain->options.interval_ns);
		TRY(await_records(drain));
		if (drain->watched.items[0].revents)
			return NULL;
	}
}

struct error *drain_run(const struct drain_options *options, uint64_t *withheld)
{
	SCOPED(drain) drain = { *options, rings_idle_attr() };

	/* Samples have their address before the fields that all records share. */
	drain.layout.sample_type |= PERF_SAMPLE_IP;
	thread_ask_for_promptness();
	TRY(ARRAY_PUSH(&drain.watched, (struct pollfd){ options->stop_fd, POLLIN }));
	ARRAY_EACH(ring, options->rings)
		TRY(ARRAY_PUSH(&drain.watched, (struct pollfd){ ring->fd, POLLIN }));
	TRY(hand_over(&drain, 0));

	AUTO(error) *error = drain_until_stopped(&drain);
	uint64_t end_ns = clock_now_ns();

	attachment_disable_samples(options->attachment);
	TRY(TAKE(error));
	TRY(drain_rings(&drain, UINT64_MAX));

	/* The kernel reports a loss only along with the next record that fits. */
	uint64_t lost = attachment_lost_samples(options->attachment);
	uint64_t unreported = lost - MIN(lost, drain.reported_lost);

	drain.batch->lost_samples += unreported;
	*withheld = drain.has_filled_ring ? 0 : unreported;
	return hand_over(&drain, end_ns);
}
