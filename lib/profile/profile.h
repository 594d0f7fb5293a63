/* Samples summed by stack. Memory follows the distinct stacks, not the samples. */
#pragma once

#include "profile/catalog.h"

struct weight {
	uint64_t samples;
	uint64_t amount; /* the sum of their periods, unless a selection weighs by samples */
};

static inline void weight_add(struct weight *sum, struct weight more)
{
	sum->samples += more.samples;
	sum->amount += more.amount;
}

/* The optional parts of an entry's key, besides event and stack. The parts left out are 0. */
enum profile_keys {
	PROFILE_THREAD = 1,
	PROFILE_THREAD_NAME = 2, /* without PROFILE_THREAD, threads of one name are merged */
	PROFILE_CPU = 4,
	PROFILE_NO_FRAMES = 8, /* `stack` is its root: enough for a table of threads or CPUs */
};

struct profile_key {
	WITHOUT_PADDING(uint32_t event; uint32_t thread; uint32_t cpu; uint32_t stack;)
};

struct profile_entry {
	union {
		struct {
			uint32_t event;
			uint32_t thread;
			uint32_t cpu;
			uint32_t stack;
		};
		struct profile_key key;
	};
	struct weight weight;
};

/* Any number of profiles can share a catalog. */
struct profile {
	const struct catalog *catalog;
	unsigned keys;
	TABLE(struct profile_entry) entries;
	struct weight by_event[LOG_MOST_EVENTS];
};

struct profile profile_empty(const struct catalog *catalog, unsigned keys);
void profile_release(struct profile *profile);
/* Forgets the samples and keeps the memory. */
void profile_clear(struct profile *profile);

/* The samples have the catalog's ids. */
MUST_CHECK struct error *profile_add(struct profile *profile, const struct log_sample *samples,
				     size_t count);
/* Adds an entry of a profile that has the same catalog and keys. */
MUST_CHECK struct error *profile_add_entry(struct profile *profile,
					   const struct profile_entry *more);
/* Adds a profile that has the same catalog and keys. */
MUST_CHECK struct error *profile_merge(struct profile *profile, const struct profile *more);

/* Whether adding this entry would only add to the weight of one that is there. */
bool profile_has_entry(const struct profile *profile, const struct profile_entry *entry);

/* Entries are numbered below profile->entries.count. */
static inline const struct profile_entry *profile_entry(const struct profile *profile, size_t id)
{
	return &profile->entries.items[id];
}
