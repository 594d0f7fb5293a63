/*
 * Puts records in order of time. perf empties each CPU's ring in turn and then marks a round, so
 * a record is never older than those from two rounds before: two rounds are all that is held.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum {
	TIME_ORDER_ROUND_BYTES = 128 << 20 /* a round that grows past this is ended early */
};

struct held_record {
	uint64_t time_ns;
	uint32_t offset;
	uint16_t size;
	uint8_t round;
	uint8_t event;
};

struct round_bytes {
	uint8_t *bytes; /* address space for the largest round; NULL before the first record */
	size_t size;
};

/* All zeroes is an empty one. */
struct time_order {
	struct round_bytes rounds[2];
	uint8_t round;
	ARRAY(struct held_record) held;
	size_t taken;
	size_t ready;
	uint64_t newest_ns;
	uint64_t settled_ns; /* the newest time when the last round ended */
};

void time_order_release(struct time_order *order);

/* Copies record. Take all that are ready before adding, and before ending a round. */
MUST_CHECK struct error *time_order_add(struct time_order *order, struct cursor record,
					uint64_t time_ns, uint8_t event);
/* The last round makes every record ready. */
MUST_CHECK struct error *time_order_end_round(struct time_order *order, bool is_last);
/* The oldest record that is ready, aligned to eight bytes; NULL if there is none. */
const struct held_record *time_order_take(struct time_order *order, const uint8_t **bytes);

static inline bool time_order_has_ready(const struct time_order *order)
{
	return order->taken < order->ready;
}
