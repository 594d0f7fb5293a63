#include "perfdata/time_order.h"

#include <sys/mman.h>

enum {
	/* The record that ends a round goes past its limit, by less than this one huge page. */
	RESERVED_BYTES = TIME_ORDER_ROUND_BYTES + (2 << 20)
};

void time_order_release(struct time_order *order)
{
	for (size_t i = 0; i < COUNT_OF(order->rounds); i++)
		if (order->rounds[i].bytes)
			munmap(order->rounds[i].bytes, RESERVED_BYTES);
	free(order->held.items);
}

/* A round may be the whole file. With small pages, the faults cost more than the copying. */
static bool reserve(struct round_bytes *round)
{
	void *bytes = mmap(NULL, RESERVED_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (bytes == MAP_FAILED)
		return false;
	madvise(bytes, RESERVED_BYTES, MADV_HUGEPAGE);
	round->bytes = bytes;
	return true;
}

struct error *time_order_add(struct time_order *order, struct cursor record, uint64_t time_ns,
			     uint8_t event)
{
	struct round_bytes *round = &order->rounds[order->round];

	TRY_ALLOC(round->bytes || reserve(round));
	TRY(ARRAY_PUSH(&order->held, (struct held_record){ time_ns, round->size, record.left,
							   order->round, event }));
	memcpy(round->bytes + round->size, record.at, record.left);
	round->size += roundup(record.left, sizeof(uint64_t));
	order->newest_ns = MAX(order->newest_ns, time_ns);
	if (round->size + order->held.count * sizeof(struct held_record) >= TIME_ORDER_ROUND_BYTES)
		return time_order_end_round(order, false);
	return NULL;
}

struct error *time_order_end_round(struct time_order *order, bool is_last)
{
	struct held_record *held = order->held.items;
	size_t count = order->held.count - order->taken;

	if (order->taken)
		memmove(held, held + order->taken, count * sizeof(*held));
	order->held.count = count;
	order->taken = 0;
	TRY(array_sort_by_key(held, count, sizeof(*held)));
	order->ready =
		is_last ? count : array_count_up_to(held, count, sizeof(*held), order->settled_ns);
	order->settled_ns = order->newest_ns;
	/* The whole previous round is ready, and is taken before anything is added over it. */
	order->round ^= 1;
	order->rounds[order->round].size = 0;
	return NULL;
}

const struct held_record *time_order_take(struct time_order *order, const uint8_t **bytes)
{
	if (!time_order_has_ready(order))
		return NULL;

	const struct held_record *record = &order->held.items[order->taken++];

	*bytes = order->rounds[record->round].bytes + record->offset;
	return record;
}
