#include "tui/sums.h"

struct sums sums_empty(struct catalog *catalog)
{
	return (struct sums){
		.catalog = catalog,
		.by_stack = profile_empty(catalog, 0),
		.by_thread = profile_empty(catalog, PROFILE_THREAD),
		.by_cpu = profile_empty(catalog, PROFILE_CPU),
	};
}

void sums_release(struct sums *sums)
{
	profile_release(&sums->by_stack);
	profile_release(&sums->by_thread);
	profile_release(&sums->by_cpu);
}

void sums_clear(struct sums *sums)
{
	profile_clear(&sums->by_stack);
	profile_clear(&sums->by_thread);
	profile_clear(&sums->by_cpu);
}

/* A stack like any other, so that every view shows what is missing without knowing of it. */
static struct error *define_unkept_stack(struct sums *sums)
{
	struct catalog_recording recording = *catalog_recording(sums->catalog, 0);
	SCOPED(catalog_input) input = { 0 };
	struct log_block block = {
		.recording = recording.id,
		.header = &recording.header,
		.starts_segment = true,
		.totals = recording.totals,
		.objects = { &(struct log_object){ .path = "[none]", .anchor = "" }, 1 },
		.symbols = { &(struct log_symbol){ .size = 1, .name = SUMS_UNKEPT }, 1 },
		.frames = { &(struct log_frame){ 0 }, 1 },
		.nodes = { &(struct log_node){ .parent = LOG_STACK_NOT_WALKED }, 1 },
	};

	TRY(catalog_add_block(sums->catalog, &input, &block));
	sums->unkept_stack = input.nodes.items[LOG_FIRST_NODE];
	return NULL;
}

static struct error *add_pair(struct sums *sums, struct profile *profile,
			      struct profile_entry entry)
{
	if (profile->entries.count >= SUMS_MOST_PAIRS && !table_find(&profile->entries, &entry)) {
		if (!sums->unkept_stack)
			TRY(define_unkept_stack(sums));
		entry.stack = sums->unkept_stack;
	}
	return profile_add_entry(profile, &entry);
}

struct error *sums_add(struct sums *sums, const struct log_sample *samples, size_t count)
{
	for (const struct log_sample *sample = samples; sample < samples + count; sample++) {
		struct profile_entry on_thread = { .event = sample->event,
						   .stack = sample->stack,
						   .weight = { 1, sample->period } };
		struct profile_entry on_cpu = on_thread;

		on_thread.thread = sample->thread;
		on_cpu.cpu = sample->cpu;
		TRY(add_pair(sums, &sums->by_thread, on_thread));
		TRY(add_pair(sums, &sums->by_cpu, on_cpu));
	}
	return profile_add(&sums->by_stack, samples, count);
}

struct error *sums_merge(struct sums *sums, const struct sums *more)
{
	for (size_t id = 0; id < more->by_thread.entries.count; id++)
		TRY(add_pair(sums, &sums->by_thread, *profile_entry(&more->by_thread, id)));
	for (size_t id = 0; id < more->by_cpu.entries.count; id++)
		TRY(add_pair(sums, &sums->by_cpu, *profile_entry(&more->by_cpu, id)));
	return profile_merge(&sums->by_stack, &more->by_stack);
}

bool sums_can_combine(enum grouping a, enum grouping b)
{
	return !grouping_is_of_samples(a) || !grouping_is_of_samples(b) ||
	       (a == BY_CPU) == (b == BY_CPU);
}

const struct profile *sums_profile(const struct sums *sums, enum grouping a, enum grouping b)
{
	if (a == BY_CPU || b == BY_CPU)
		return &sums->by_cpu;
	return grouping_is_of_samples(a) || grouping_is_of_samples(b) ? &sums->by_thread
								      : &sums->by_stack;
}
