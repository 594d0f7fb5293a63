#include "symbol/jit_history.h"

enum {
	/* How far a look-up goes back through the functions that have held one address. */
	MOST_PREDECESSORS = 256
};

struct jit_arrival {
	struct time_window window;
	uint64_t lines_at : 40;
	uint64_t snapshot : 24; /* the last that listed it */
};

#define MOST_SNAPSHOTS ((1 << 24) - 1)

void jit_history_release(struct jit_history *history)
{
	name_map_release(&history->functions);
	free(history->arrivals.items);
	free(history->snapshot_ends_ns.items);
}

static struct jit_arrival *arrival_of(const struct jit_history *history, uint32_t number)
{
	return &history->arrivals.items[number - 1];
}

/* The number of the function that an earlier snapshot gave in just the same way, or 0. */
static uint32_t find_relisted(const struct jit_history *history, struct elf_symbol function)
{
	uint32_t number = name_map_find_before(&history->functions, function.address, UINT32_MAX);

	if (!number)
		return 0;

	const struct elf_symbol *known = name_map_at(&history->functions, number);
	bool is_same = known->address == function.address && known->size == function.size &&
		       strcmp(known->name, function.name) == 0;

	return is_same && arrival_of(history, number)->snapshot + 1U >=
				       history->snapshot_ends_ns.count
		       ? number
		       : 0;
}

struct error *jit_history_add(struct jit_history *history, struct elf_symbol function,
			      struct time_window arrival, uint64_t lines_at)
{
	size_t snapshot = history->snapshot_ends_ns.count;
	uint32_t relisted = snapshot ? find_relisted(history, function) : 0;

	if (relisted) {
		arrival_of(history, relisted)->snapshot = snapshot;
		return NULL;
	}
	TRY(ARRAY_RESERVE(&history->arrivals, history->arrivals.count + 1));
	TRY(name_map_add(&history->functions, function));
	history->arrivals.items[history->arrivals.count++] =
		(struct jit_arrival){ arrival, lines_at, snapshot };
	return NULL;
}

struct error *jit_history_start_snapshot(struct jit_history *history, uint64_t time_ns)
{
	if (history->snapshot_ends_ns.count == MOST_SNAPSHOTS)
		return error_create("it was rewritten too often");
	return ARRAY_PUSH(&history->snapshot_ends_ns, time_ns);
}

static uint64_t gone_by_ns(const struct jit_history *history, const struct jit_arrival *arrival)
{
	return arrival->snapshot < history->snapshot_ends_ns.count
		       ? history->snapshot_ends_ns.items[arrival->snapshot]
		       : UINT64_MAX;
}

/*
 * Goes from the newest function at the address to the first that had surely arrived. Each that may
 * have arrived is a candidate. While none has, the candidates are the oldest that came together.
 */
struct jit_match jit_history_find(const struct jit_history *history, uint64_t address,
				  uint64_t time_ns)
{
	struct jit_match match = { JIT_UNLISTED };
	uint32_t number = UINT32_MAX;

	for (unsigned passed = 0;
	     (number = name_map_find_before(&history->functions, address, number)); passed++) {
		const struct elf_symbol *function = name_map_at(&history->functions, number);
		const struct jit_arrival *arrival = arrival_of(history, number);
		uint64_t earliest_ns = arrival->window.earliest_ns;

		if (passed == MOST_PREDECESSORS)
			return (struct jit_match){ JIT_AMBIGUOUS };
		if (gone_by_ns(history, arrival) <= time_ns)
			break;

		bool is_rival = match.verdict != JIT_UNLISTED &&
				(match.earliest_ns <= time_ns || match.earliest_ns == earliest_ns);
		bool disagrees = is_rival && (match.verdict == JIT_AMBIGUOUS ||
					      strcmp(match.function.name, function->name) != 0);

		match = (struct jit_match){ disagrees ? JIT_AMBIGUOUS : JIT_NAMED,
					    *function,
					    history,
					    arrival->lines_at,
					    earliest_ns,
					    !passed && gone_by_ns(history, arrival) == UINT64_MAX };
		if (arrival->window.latest_ns <= time_ns)
			break;
	}
	return match;
}
