#include "profile/profile.h"

struct profile profile_empty(const struct catalog *catalog, unsigned keys)
{
	return (struct profile){ .catalog = catalog, .keys = keys };
}

void profile_release(struct profile *profile)
{
	TABLE_RELEASE(&profile->entries);
	profile_clear(profile);
}

void profile_clear(struct profile *profile)
{
	TABLE_CLEAR(&profile->entries);
	memset(profile->by_event, 0, sizeof(profile->by_event));
}

struct error *profile_add_entry(struct profile *profile, const struct profile_entry *more)
{
	struct profile_entry *entry;

	TRY(TABLE_INTERN(&profile->entries, more->key, &entry, NULL));
	weight_add(&entry->weight, more->weight);
	weight_add(&profile->by_event[more->event], more->weight);
	return NULL;
}

bool profile_has_entry(const struct profile *profile, const struct profile_entry *entry)
{
	return TABLE_FIND(&profile->entries, entry->key) != NULL;
}

static uint32_t kept_thread(const struct profile *profile, uint32_t thread)
{
	if (profile->keys & PROFILE_THREAD)
		return thread;
	if (profile->keys & PROFILE_THREAD_NAME)
		return catalog_thread(profile->catalog, thread)->first_of_name;
	return 0;
}

static uint32_t kept_stack(const struct profile *profile, uint32_t stack)
{
	return profile->keys & PROFILE_NO_FRAMES ? catalog_node(profile->catalog, stack)->end
						 : stack;
}

static struct profile_key key_of(const struct profile *profile, const struct log_sample *sample)
{
	return (struct profile_key){
		.event = sample->event,
		.thread = kept_thread(profile, sample->thread),
		.cpu = profile->keys & PROFILE_CPU ? sample->cpu : 0,
		.stack = kept_stack(profile, sample->stack),
	};
}

/* A large table misses the cache at each sample, so a batch's slots are fetched together first. */
struct error *profile_add(struct profile *profile, const struct log_sample *samples, size_t count)
{
	enum {
		BATCH = 32
	};
	struct profile_entry entries[BATCH];

	for (size_t first = 0; first < count; first += BATCH) {
		size_t size = MIN(BATCH, count - first);

		for (size_t i = 0; i < size; i++)
			entries[i] =
				(struct profile_entry){ .key = key_of(profile, &samples[first + i]),
							.weight = { 1,
								    samples[first + i].period } };
		for (size_t i = 0; i < size; i++)
			TABLE_PREFETCH(&profile->entries, entries[i].key);
		for (size_t i = 0; i < size; i++)
			TRY(profile_add_entry(profile, &entries[i]));
	}
	return NULL;
}

struct error *profile_merge(struct profile *profile, const struct profile *more)
{
	for (size_t id = 0; id < more->entries.count; id++)
		TRY(profile_add_entry(profile, profile_entry(more, id)));
	return NULL;
}
