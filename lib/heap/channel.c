#include "heap/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/shm.h>

#include "base/array.h"
#include "base/clock.h"
#include "space/task.h"

/*
 * An interval that is not fixed doubles when a window's samples come too fast, and halves when a
 * window is not filled in time. That makes 250 to 1,000 samples a second in a busy program, and
 * thousands even in a short one.
 */
enum {
	WINDOW_SAMPLES = 2048,
	LONGEST_GROWN_INTERVAL_BYTES = 64 << 20,
	BUSY_WAIT_MS = 1,
	IDLE_WAIT_MS = 10,
};

#define BUSY_NS (2 * NS_PER_MS)
#define SHORTEST_WINDOW_NS (2 * NS_PER_S)
#define LONGEST_WINDOW_NS (8 * NS_PER_S)

struct heap_channel {
	struct heap_shared *shared;
	char address[40];
	uint32_t first_interval_bytes;
	bool is_interval_fixed;
	uint64_t clock_offset_ns; /* of our time namespace, which perf's records do not have */

	uint32_t used_slots[HEAP_POOLS]; /* the most that ever were */
	ARRAY(struct heap_delivery) listed;
	size_t delivered;
	bool holds_slots; /* some are HEAP_SLOT_TAKEN */
	uint64_t busy_until_ns;
	uint64_t probe_due_ns;

	uint32_t interval_bytes;
	uint64_t window_start_ns;
	int64_t window_samples;
};

/*
 * A System V segment needs no descriptor in the program and no file, and its size cannot be
 * changed. It is removed at once, so it goes with its last user; until then Linux lets others
 * attach to it.
 */
struct error *heap_channel_create(uint32_t interval_bytes, struct heap_channel **out)
{
	AUTO_FREE struct heap_channel *channel = NULL;

	TRY_ALLOC(channel = calloc(1, sizeof(*channel)));

	int id = shmget(IPC_PRIVATE, heap_slot_offset(HEAP_POOLS, 0), 0600 | SHM_NORESERVE);
	struct heap_shared *shared = id < 0 ? (void *)-1 : shmat(id, NULL, 0);
	int code = errno;

	shmctl(id, IPC_RMID, NULL);
	if (shared == (void *)-1)
		return error_hint(error_system(code, "cannot share memory with the command"),
				  "--heap needs a System V segment of 25 MiB: see `ipcs -lm`");
	channel->shared = shared;
	channel->clock_offset_ns = clock_namespace_offset_ns();
	channel->is_interval_fixed = interval_bytes;
	channel->first_interval_bytes = interval_bytes ?: HEAP_FIRST_INTERVAL_BYTES;
	shared->interval_bytes = channel->interval_bytes = channel->first_interval_bytes;
	shared->heartbeat_ns = channel->window_start_ns = clock_now_ns();
	shared->token = clock_read_ns(CLOCK_REALTIME);
	/* The first interval serves for two windows, as it has no shorter ones before it. */
	channel->window_samples = -WINDOW_SAMPLES;
	snprintf(channel->address, sizeof(channel->address), "%d:%" PRIu64, id, shared->token);
	*out = TAKE(channel);
	return NULL;
}

void heap_channel_destroy(struct heap_channel *channel)
{
	if (!channel)
		return;
	channel->shared->heartbeat_ns = 0;
	shmdt(channel->shared);
	free(channel->listed.items);
	free(channel);
}

const char *heap_channel_address(const struct heap_channel *channel)
{
	return channel->address;
}

uint32_t heap_channel_first_interval_bytes(const struct heap_channel *channel)
{
	return channel->first_interval_bytes;
}

struct heap_losses heap_channel_losses(const struct heap_channel *channel)
{
	const struct heap_shared *shared = channel->shared;

	return (struct heap_losses){ shared->lost_samples, shared->lost_bytes, shared->lost_frees };
}

int heap_channel_longest_wait_ms(const struct heap_channel *channel)
{
	return clock_now_ns() < channel->busy_until_ns ? BUSY_WAIT_MS : IDLE_WAIT_MS;
}

static void adapt_interval(struct heap_channel *channel, uint64_t now_ns)
{
	uint64_t length_ns = now_ns - channel->window_start_ns;
	bool is_full = channel->window_samples >= WINDOW_SAMPLES;

	if (channel->is_interval_fixed || (!is_full && length_ns < LONGEST_WINDOW_NS))
		return;
	if (!is_full)
		channel->interval_bytes =
			MAX(channel->interval_bytes / 2, HEAP_FIRST_INTERVAL_BYTES);
	else if (length_ns < SHORTEST_WINDOW_NS)
		channel->interval_bytes =
			MIN(channel->interval_bytes * 2, LONGEST_GROWN_INTERVAL_BYTES);
	channel->shared->interval_bytes = channel->interval_bytes;
	channel->window_start_ns = now_ns;
	channel->window_samples = 0;
}

/* One call of heap_channel_collect. */
struct slot_scan {
	uint64_t until_ns;
	uint64_t now_ns; /* on the same clock */
	bool probes_writers;
};

static struct error *take_slot(struct heap_channel *channel, const struct slot_scan *scan,
			       unsigned pool, size_t index)
{
	const volatile struct heap_message *slot =
		(void *)((char *)channel->shared + heap_slot_offset(pool, index));
	struct heap_delivery delivery = { *slot, (const void *)(slot + 1) };
	struct heap_message *message = &delivery.message;

	message->time_ns -= channel->clock_offset_ns;
	/* A process in a time namespace of its own may be far ahead. */
	if (message->time_ns > scan->now_ns + HEAP_SILENCE_NS)
		message->time_ns = scan->now_ns;
	if (message->time_ns > scan->until_ns)
		return NULL;
	message->stack_bytes =
		MIN(message->stack_bytes, heap_pools[pool].size_bytes - sizeof(*message));
	channel->shared->states[pool][index] = HEAP_SLOT_TAKEN;
	channel->window_samples += message->kind == HEAP_MESSAGE_ALLOCATION;
	return ARRAY_PUSH(&channel->listed, delivery);
}

static void note_used_slots(struct heap_channel *channel, unsigned pool, uint32_t next_slot)
{
	channel->used_slots[pool] =
		MAX(channel->used_slots[pool], MIN(next_slot, heap_pools[pool].count));
}

static struct error *scan_pool(struct heap_channel *channel, const struct slot_scan *scan,
			       unsigned pool)
{
	struct heap_shared *shared = channel->shared;

	note_used_slots(channel, pool, shared->next_slot[pool]);
	for (size_t index = 0; index < channel->used_slots[pool]; index++) {
		uint32_t state = shared->states[pool][index];

		if (state == HEAP_SLOT_READY)
			TRY(take_slot(channel, scan, pool, index));
		else if (state != HEAP_SLOT_EMPTY && state != HEAP_SLOT_TAKEN &&
			 scan->probes_writers && task_is_gone(state))
			atomic_compare_exchange_strong(&shared->states[pool][index], &state,
						       HEAP_SLOT_EMPTY);
	}
	return NULL;
}

/* A free is later than its allocation, but a coarse clock may not show that. */
static int compare_deliveries(const void *left, const void *right)
{
	const struct heap_message *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->kind, b->kind);
}

struct error *heap_channel_collect(struct heap_channel *channel, uint64_t until_ns)
{
	uint64_t now_ns = clock_now_ns();
	struct slot_scan scan = { until_ns, clock_perf_ns(), now_ns >= channel->probe_due_ns };

	channel->shared->heartbeat_ns = now_ns;
	if (scan.probes_writers)
		channel->probe_due_ns = now_ns + NS_PER_S;
	channel->listed.count = channel->delivered = 0;
	for (unsigned pool = 0; pool < HEAP_POOLS; pool++)
		TRY(scan_pool(channel, &scan, pool));
	ARRAY_SORT(&channel->listed, compare_deliveries);
	adapt_interval(channel, now_ns);
	channel->holds_slots |= channel->listed.count > 0;
	if (channel->holds_slots)
		channel->busy_until_ns = now_ns + BUSY_NS;
	return NULL;
}

const struct heap_delivery *heap_channel_next(struct heap_channel *channel, uint64_t until_ns)
{
	if (channel->delivered == channel->listed.count ||
	    channel->listed.items[channel->delivered].message.time_ns > until_ns)
		return NULL;
	return &channel->listed.items[channel->delivered++];
}

void heap_channel_make_room(struct heap_channel *channel)
{
	struct heap_shared *shared = channel->shared;

	for (unsigned pool = 0; pool < HEAP_POOLS; pool++) {
		for (size_t index = 0; channel->holds_slots && index < channel->used_slots[pool];
		     index++)
			if (shared->states[pool][index] == HEAP_SLOT_TAKEN)
				shared->states[pool][index] = HEAP_SLOT_EMPTY;
		note_used_slots(channel, pool, atomic_exchange(&shared->next_slot[pool], 0));
	}
	channel->holds_slots = false;
}
