#include "profile/profile.h"

struct profile profile_empty(const struct catalog *catalog, unsigned keys)
{
	return (struct profile){
		.catalog = catalog,
		.keys = keys,
		.entries = { .key_size = offsetof(struct profile_entry, weight),
			     .row_size = sizeof(struct profile_entry) },
	};
}

void profile_release(struct profile *profile)
{
	table_release(&profile->entries);
	profile_clear(profile);
}

void profile_clear(struct profile *profile)
{
	table_clear(&profile->entries);
	memset(profile->by_event, 0, sizeof(profile->by_event));
}

struct error *profile_add_entry(struct profile *profile, const struct profile_entry *more)
{
	uint32_t id;

	TRY(table_intern(&profile->entries, more, &id, NULL));
	weight_add(&((struct profile_entry *)profile->entries.rows)[id].weight, more->weight);
	weight_add(&profile->by_event[more->event], more->weight);
	return NULL;
}

static uint32_t kept_thread(const struct profile *profile, uint32_t thread)
{
	if (profile->keys & PROFILE_THREAD)
		return thread;
	if (profile->keys & PROFILE_THREAD_NAME)
		return catalog_thread(profile->catalog, thread)->namesake;
	return 0;
}

static uint32_t kept_stack(const struct profile *profile, uint32_t stack)
{
	return profile->keys & PROFILE_NO_FRAMES ? catalog_node(profile->catalog, stack)->end
						 : stack;
}

struct error *profile_add(struct profile *profile, const struct log_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct profile_entry entry = {
			.event = samples[i].event,
			.thread = kept_thread(profile, samples[i].thread),
			.cpu = profile->keys & PROFILE_CPU ? samples[i].cpu : 0,
			.stack = kept_stack(profile, samples[i].stack),
			.weight = { 1, samples[i].period },
		};

		TRY(profile_add_entry(profile, &entry));
	}
	return NULL;
}

struct error *profile_merge(struct profile *profile, const struct profile *more)
{
	for (size_t id = 0; id < more->entries.count; id++)
		TRY(profile_add_entry(profile, profile_entry(more, id)));
	return NULL;
}
