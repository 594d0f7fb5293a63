#include "record/drain.h"

#include <errno.h>
#include <poll.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/saturating.h"
#include "base/thread.h"
#include "record/sample_copy.h"

enum {
	/* With this many batches waiting, samples are dropped; with half as many again, all
	 * records. */
	MOST_WAITING = 64,
	RECENT_FILES = 256,
	RECENT_NS_BITS = 31, /* about two seconds */
	/* A program's start is a burst of mappings, which need not wake us one by one. */
	BURST_MS = 2,
	/* Counts are read once a second, and after so many exits, to notice short threads early. */
	EXITS_BETWEEN_READS = 32,
	/* But never so often that reading takes more than this part of the time. */
	READ_COST_DIVISOR = 200,
	FOLLOW_UP_GROWTH = 4,
	/*
	 * To poll this many rings costs more than a sample does. So while records keep coming, the
	 * rings are emptied at a fixed pace instead.
	 */
	MANY_RINGS = 32,
	PACE_MS = 1,
};

/*
 * After a fork or exec, batches go out after this long, then ever more rarely: the sampler
 * must read the command line and the stack of a process that may not live long.
 */
#define FIRST_FOLLOW_UP_NS (2 * NS_PER_MS)
/* A thread that is in clone() during an ioctl misses it, as do its children, so it is repeated. */
#define REPEAT_STATE_NS (10 * NS_PER_MS)
#define STATE_REPEATS 3

/* The first entries of the poll set. The rings follow. */
enum {
	WATCH_REQUESTS,
	WATCH_HOTPLUG,
	WATCH_RINGS,
};

struct drain {
	struct drain_options options;
	struct perf_event_attr side_band_attr;
	ARRAY(struct pollfd) watched;
	bool is_ending;
	bool has_changed_state; /* by an order, which comes after any exec */
	uint64_t repeat_state_ns;
	unsigned state_repeats_left;

	struct batch *batch;
	size_t waiting_batches;
	size_t most_waiting; /* MOST_WAITING, or fewer where memory is short */
	uint64_t batch_due_ns;
	uint64_t batch_interval_ns; /* grows up to options.interval_ns */
	bool has_new_file;	    /* so the batch is urgent */
	bool has_question;	    /* of the in-kernel walker, which copies until it is answered */
	bool needs_follow_up;	    /* the batch has more than stacks that are walked already */
	bool is_in_burst;
	uint64_t recent_files[RECENT_FILES];

	uint64_t reported_lost;
	bool has_filled_ring;
	bool has_lost_side_band;

	/* As of the last reading. */
	struct descriptor_counts counts[LOG_MOST_EVENTS];
	uint64_t exited_threads;
	uint64_t earliest_read_ns;
	uint64_t read_due_ns;
};

static void drain_release(struct drain *drain)
{
	free(drain->watched.items);
	free(drain->batch);
}

static struct error *hand_over(struct drain *drain, uint64_t until_ns)
{
	if (drain->batch) {
		drain->batch->until_ns = until_ns;
		batches_put_ready(drain->options.batches, drain->batch);
	}
	drain->waiting_batches = batches_waiting(drain->options.batches);
	drain->has_new_file = drain->has_question = drain->needs_follow_up = false;
	TRY_ALLOC(drain->batch = batches_take_empty(drain->options.batches));
	return NULL;
}

/* sample_copy may need a word more than the record has. */
static bool batch_has_room(const struct batch *batch, size_t size_bytes)
{
	return batch->size_bytes + sizeof(struct batch_entry) + size_bytes + 8 <= BATCH_BYTES;
}

static uint8_t *next_contents(struct batch *batch)
{
	return batch->bytes + batch->size_bytes + sizeof(struct batch_entry);
}

/* Its contents are at next_contents already. */
static void commit_entry(struct batch *batch, struct batch_entry entry)
{
	memcpy(batch->bytes + batch->size_bytes, &entry, sizeof(entry));
	batch->size_bytes += sizeof(entry) + entry.size_bytes;
}

static struct error *add_entry(struct drain *drain, struct batch_entry entry, const void *contents,
			       uint64_t now_ns)
{
	if (!batch_has_room(drain->batch, entry.size_bytes))
		TRY(hand_over(drain, now_ns));
	memcpy(next_contents(drain->batch), contents, entry.size_bytes);
	commit_entry(drain->batch, entry);
	return NULL;
}

/* The sampler must hurry to open a file, or a process's generated code, only if it is new to it. */
static void note_mapping(struct drain *drain, const struct perf_record *record)
{
	const struct perf_map *map = &record->map;
	bool is_shared = map->inode || strcmp(map->path, "[vdso]") == 0;
	uint64_t key[] = { map->device, map->inode, map->generation, is_shared ? 0 : record->pid,
			   record->time_ns >> RECENT_NS_BITS };
	uint64_t hash = XXH3_64bits(key, sizeof(key));
	uint64_t *recent = &drain->recent_files[hash % RECENT_FILES];

	drain->is_in_burst |= *recent == hash;
	drain->has_new_file |= *recent != hash;
	*recent = hash;
}

static void note_loss(struct drain *drain, const struct ring *ring, uint64_t count)
{
	if (ring->tag & RING_TAKES_SAMPLES) {
		drain->batch->lost_samples += count;
		drain->reported_lost += count;
	} else {
		drain->batch->lost_records += count;
	}
	if (ring->tag & RING_TAKES_SIDE_BAND)
		drain->batch->may_lack_mappings = drain->has_lost_side_band = true;
}

static bool starts_program(const struct perf_record *record)
{
	return (record->kind == PERF_KIND_FORK && record->pid != record->parent.pid) ||
	       (record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC);
}

/* Copies a record that is no sample, and acts on it. origin is NULL for a closed descriptor. */
static struct error *take_side_band(struct drain *drain, const struct ring *ring,
				    const struct ring_entry *entry,
				    const struct record_origin *origin)
{
	uint8_t *bytes = next_contents(drain->batch);
	struct perf_record record;

	ring_copy(ring, ring->tail, bytes, entry->size_bytes);
	if (!perf_record_decode(bytes, entry->size_bytes, &drain->side_band_attr, &record)) {
		drain->batch->lost_records++;
		return NULL;
	}
	if (record.kind == PERF_KIND_LOST) {
		note_loss(drain, ring, record.lost);
		return NULL;
	}
	commit_entry(drain->batch, (struct batch_entry){ origin ? origin->event : SAMPLER_NO_EVENT,
							 BATCH_RECORD, entry->size_bytes });
	if (record.kind == PERF_KIND_MAP)
		note_mapping(drain, &record);
	if (starts_program(&record)) {
		drain->batch_interval_ns = FIRST_FOLLOW_UP_NS;
		drain->batch_due_ns = MIN(drain->batch_due_ns, record.time_ns + FIRST_FOLLOW_UP_NS);
	}
	return origin ? follower_add_record(drain->options.follower, origin->sampling, &record)
		      : NULL;
}

static void take_sample(struct drain *drain, const struct ring *ring,
			const struct ring_entry *entry, const struct record_origin *origin)
{
	const struct perf_event_attr *attr =
		drain->options.events->items[origin->event].attrs.items;
	size_t size_bytes = sample_copy(ring, entry->size_bytes, attr, drain->options.tops,
					next_contents(drain->batch));

	if (drain->batch->listed_count < BATCH_LISTED_SAMPLES)
		drain->batch->listed[drain->batch->listed_count++] = drain->batch->size_bytes;
	commit_entry(drain->batch, (struct batch_entry){ origin->event,
							 origin->is_cpu_wide ? BATCH_CPU_WIDE_SAMPLE
									     : BATCH_RECORD,
							 size_bytes });
}

static void take_walked(struct drain *drain, const struct ring *ring,
			const struct ring_entry *entry, const struct record_origin *origin,
			const struct kernel_walker_record *walk)
{
	ring_copy(ring, ring->tail, next_contents(drain->batch), entry->size_bytes);
	commit_entry(drain->batch,
		     (struct batch_entry){ origin->event,
					   origin->is_cpu_wide ? BATCH_CPU_WIDE_WALK : BATCH_WALK,
					   entry->size_bytes });
	drain->has_question |= walk->is_question;
	if (walk->is_urgent) {
		drain->batch_interval_ns = FIRST_FOLLOW_UP_NS;
		drain->batch_due_ns = 0;
	}
}

static bool is_wanted_sample(const struct drain *drain, const struct ring *ring,
			     const struct record_origin *origin)
{
	/* After the header come the id, the address and the pid. */
	const size_t tid_offset = 3 * sizeof(uint64_t) + sizeof(uint32_t);
	uint32_t tid;

	if (!origin || !origin->is_cpu_wide)
		return origin;
	ring_copy(ring, ring->tail + tid_offset, &tid, sizeof(tid));
	return follower_samples_thread(drain->options.follower, origin->sampling, tid);
}

static struct error *take_record(struct drain *drain, const struct ring *ring,
				 const struct ring_entry *entry)
{
	struct kernel_walker_record walk = { entry->id, .is_sample = true };
	bool is_sample = entry->type == PERF_RECORD_SAMPLE;
	bool is_walk = is_sample &&
		       kernel_walker_peek(drain->options.events->kernel_walker, ring, entry, &walk);
	const struct record_origin *origin =
		descriptors_origin(drain->options.descriptors, walk.id);
	bool has_room = batch_has_room(drain->batch, entry->size_bytes);

	if (is_sample && !is_wanted_sample(drain, ring, origin))
		return NULL;
	if (is_sample && drain->waiting_batches >= drain->most_waiting) {
		drain->batch->lost_samples += walk.is_sample;
		return NULL;
	}
	if (!has_room && drain->waiting_batches >= drain->most_waiting * 3 / 2) {
		drain->batch->lost_records++;
		drain->batch->may_lack_mappings = drain->has_lost_side_band = true;
		return NULL;
	}
	if (!has_room)
		TRY(hand_over(drain, entry->time_ns));
	drain->needs_follow_up |= !is_walk || !walk.is_sample;
	if (!is_sample)
		return take_side_band(drain, ring, entry, origin);
	if (is_walk)
		take_walked(drain, ring, entry, origin, &walk);
	else
		take_sample(drain, ring, entry, origin);
	return NULL;
}

/* These are never dropped: the processes wait for their slots instead. */
static struct error *take_heap_messages(struct drain *drain, uint64_t until_ns)
{
	struct heap_channel *heap = drain->options.events->heap;

	for (const struct heap_delivery *next;
	     heap && (next = heap_channel_next(heap, until_ns));) {
		const struct heap_message *message = &next->message;
		size_t size_bytes = sizeof(*message) + message->stack_bytes;

		if (!batch_has_room(drain->batch, size_bytes))
			TRY(hand_over(drain, message->time_ns));
		memcpy(mempcpy(next_contents(drain->batch), message, sizeof(*message)), next->stack,
		       message->stack_bytes);
		commit_entry(drain->batch,
			     (struct batch_entry){ SAMPLER_NO_EVENT, BATCH_HEAP, size_bytes });
	}
	return NULL;
}

static struct error *drain_rings(struct drain *drain, uint64_t until_ns)
{
	struct ring_set *set = &drain->options.rings->set;
	struct heap_channel *heap = drain->options.events->heap;

	drain->waiting_batches = batches_waiting(drain->options.batches);
	drain->is_in_burst = false;
	if (heap)
		TRY(heap_channel_collect(heap, until_ns));
	TRY(ring_set_merge(set, until_ns));
	ARRAY_EACH(entry, &set->entries) {
		struct ring *ring = &set->items[entry->ring];

		TRY(take_heap_messages(drain, entry->time_ns));
		TRY(take_record(drain, ring, entry));
		drain->has_filled_ring |=
			entry->type == PERF_RECORD_SAMPLE &&
			ring_head(ring) - ring->tail + entry->size_bytes * 2UL > ring->size_bytes;
		ring_consume(ring, entry->size_bytes);
	}
	TRY(take_heap_messages(drain, until_ns));
	if (heap && drain->waiting_batches <= drain->most_waiting / 4)
		heap_channel_make_room(heap);
	return NULL;
}

/* Adds to the batch what each leader has counted since the last reading. */
static struct error *read_counts(struct drain *drain, uint64_t now_ns)
{
	struct descriptor_counts counts[LOG_MOST_EVENTS];
	uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (drain->has_lost_side_band)
		follower_forget_dead_threads(drain->options.follower);
	drain->has_lost_side_band = false;
	TRY(follower_follow_affinity(drain->options.follower, &drain->batch->may_lack_mappings));
	descriptors_read(drain->options.descriptors, counts);

	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	uint64_t exited_threads = follower_exited_threads(drain->options.follower);

	drain->earliest_read_ns = now_ns + cost_ns * READ_COST_DIVISOR;
	drain->read_due_ns = now_ns + NS_PER_S;
	for (uint32_t event = 0; event < drain->options.events->count; event++) {
		const struct descriptor_counts *before = &drain->counts[event];
		struct log_event_count change = {
			.event = event,
			.count = saturating_sub(counts[event].value, before->value),
			.enabled_ns = saturating_sub(counts[event].enabled_ns, before->enabled_ns),
			.running_ns = saturating_sub(counts[event].running_ns, before->running_ns),
			.exited_threads = exited_threads - drain->exited_threads,
		};

		drain->counts[event] = counts[event];
		if (log_event_count_is_known(&change))
			TRY(add_entry(drain,
				      (struct batch_entry){ event, BATCH_COUNT, sizeof(change) },
				      &change, now_ns));
	}
	drain->exited_threads = exited_threads;
	return NULL;
}

static bool counts_are_due(const struct drain *drain, uint64_t now_ns)
{
	uint64_t exits = follower_exited_threads(drain->options.follower) - drain->exited_threads;

	return now_ns >= drain->earliest_read_ns &&
	       (now_ns >= drain->read_due_ns || exits >= EXITS_BETWEEN_READS);
}

static void set_state(struct drain *drain, enum descriptors_state state)
{
	descriptors_set_state(drain->options.descriptors, state, false);
	drain->options.state = state;
	drain->has_changed_state = true;
	drain->batch_interval_ns = FIRST_FOLLOW_UP_NS;
	drain->batch_due_ns = 0;
	drain->repeat_state_ns = clock_perf_ns() + REPEAT_STATE_NS;
	drain->state_repeats_left = STATE_REPEATS;
}

/* The order takes its place in the batch after all that happened before it. */
static struct error *obey(struct drain *drain, enum order order)
{
	if (order == ORDER_PAUSE)
		set_state(drain, DESCRIPTORS_PAUSED);

	struct batch_order dated = { clock_perf_ns(), order };

	TRY(drain_rings(drain, dated.time_ns));
	TRY(read_counts(drain, dated.time_ns));
	if (order == ORDER_RESUME)
		set_state(drain, DESCRIPTORS_SAMPLING);
	TRY(add_entry(drain, (struct batch_entry){ SAMPLER_NO_EVENT, BATCH_ORDER, sizeof(dated) },
		      &dated, dated.time_ns));
	return hand_over(drain, dated.time_ns);
}

static struct error *take_request(struct drain *drain)
{
	struct drain_request request;

	if (read(drain->options.request_fd, &request, sizeof(request)) != sizeof(request))
		return error_system(errno, "cannot read the recorder's own pipe");
	if (request.kind == DRAIN_SAMPLE_CPU_WIDE)
		follower_sample_cpu_wide(drain->options.follower, request.event);
	else if (request.order == ORDER_QUIT)
		drain->is_ending = true;
	else
		return obey(drain, request.order);
	return NULL;
}

static struct error *await_work(struct drain *drain)
{
	const struct ring_set *set = &drain->options.rings->set;
	int wait_ms = (int)((saturating_sub(drain->batch_due_ns, clock_perf_ns()) + NS_PER_MS - 1) /
			    NS_PER_MS);

	TRY(ARRAY_RESIZE(&drain->watched, WATCH_RINGS + set->count));

	struct pollfd *watched = drain->watched.items;
	bool is_paced = set->count >= MANY_RINGS && set->entries.count > 1;

	if (is_paced || drain->is_in_burst)
		wait_ms = MIN(wait_ms, is_paced ? PACE_MS : BURST_MS);
	if (drain->options.events->heap)
		wait_ms = MIN(wait_ms, heap_channel_longest_wait_ms(drain->options.events->heap));
	watched[WATCH_REQUESTS] = (struct pollfd){ drain->options.request_fd, POLLIN };
	watched[WATCH_HOTPLUG] =
		(struct pollfd){ follower_hotplug_fd(drain->options.follower), POLLIN };
	for (size_t i = 0; i < set->count; i++) {
		bool is_ignored = drain->is_in_burst && !(set->items[i].tag & RING_TAKES_SAMPLES);

		watched[WATCH_RINGS + i] =
			(struct pollfd){ is_ignored ? -1 : set->items[i].fd, POLLIN };
	}
	if (poll(watched, is_paced ? WATCH_RINGS : drain->watched.count, wait_ms) < 0 &&
	    errno != EINTR)
		return error_system(errno, "cannot wait for samples");
	/* What was mapped on a new CPU before we noticed it has left no record. */
	if (watched[WATCH_HOTPLUG].revents)
		TRY(follower_update_cpus(drain->options.follower,
					 &drain->batch->may_lack_mappings));
	return watched[WATCH_REQUESTS].revents ? take_request(drain) : NULL;
}

static struct error *drain_once(struct drain *drain)
{
	uint64_t now_ns = clock_perf_ns();

	TRY(drain_rings(drain, now_ns));
	if (counts_are_due(drain, now_ns))
		TRY(read_counts(drain, now_ns));
	if (drain->state_repeats_left && now_ns >= drain->repeat_state_ns) {
		descriptors_set_state(drain->options.descriptors, drain->options.state,
				      !drain->has_changed_state);
		drain->repeat_state_ns = now_ns + REPEAT_STATE_NS;
		drain->state_repeats_left--;
	}
	if (now_ns < drain->batch_due_ns && !drain->has_new_file && !drain->has_question)
		return NULL;

	bool is_needless =
		!drain->needs_follow_up && drain->batch_interval_ns < drain->options.interval_ns;

	/* While the sampler is busy, a batch may as well fill up. */
	if (!drain->waiting_batches && !is_needless)
		TRY(hand_over(drain, now_ns));
	drain->batch_interval_ns =
		stack_tops_longest_wait_ns(drain->options.tops, now_ns, drain->batch_interval_ns);
	drain->batch_due_ns = now_ns + (drain->has_new_file ? NS_PER_MS : drain->batch_interval_ns);
	drain->batch_interval_ns =
		MIN(drain->batch_interval_ns * FOLLOW_UP_GROWTH, drain->options.interval_ns);
	return NULL;
}

/* The kernel reports a loss only along with the next record that fits, so the last goes unsaid. */
static uint64_t unreported_losses(const struct drain *drain)
{
	uint64_t lost = kernel_walker_lost(drain->options.events->kernel_walker);

	for (size_t event = 0; event < drain->options.events->count; event++)
		lost += drain->counts[event].lost_samples;
	return saturating_sub(lost, drain->reported_lost);
}

struct error *drain_run(const struct drain_options *options, uint64_t *withheld)
{
	uint64_t start_ns = clock_perf_ns();
	SCOPED(drain)
	drain = {
		.options = *options,
		.side_band_attr = ring_dummy_attr(),
		.repeat_state_ns = start_ns + REPEAT_STATE_NS,
		.state_repeats_left = STATE_REPEATS,
		.batch_interval_ns = FIRST_FOLLOW_UP_NS,
		.read_due_ns = start_ns + NS_PER_S / 4,
	};

	drain.most_waiting =
		machine_share_bytes((uint64_t)MOST_WAITING * BATCH_BYTES) / BATCH_BYTES;
	thread_ask_for_promptness();

	AUTO(error) *error = hand_over(&drain, 0);

	while (!error && !drain.is_ending)
		error = drain_once(&drain) ?: await_work(&drain);

	uint64_t end_ns = clock_perf_ns();

	descriptors_set_state(options->descriptors, DESCRIPTORS_SIDE_BAND_ONLY, false);
	TRY(TAKE(error));
	TRY(drain_rings(&drain, UINT64_MAX));
	TRY(read_counts(&drain, end_ns));
	drain.batch->lost_samples += unreported_losses(&drain);
	*withheld = drain.has_filled_ring ? 0 : unreported_losses(&drain);
	return hand_over(&drain, end_ns);
}
