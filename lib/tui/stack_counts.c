#include "tui/stack_counts.h"

/* The limit on pairs grows with the catalog, which takes far more memory than they do. */
enum {
	BASE_PAIRS = 50000,
	NODES_PER_EXTRA_PAIR = 64,
};

struct stack_counts stack_counts_empty(struct catalog *catalog)
{
	return (struct stack_counts){
		.catalog = catalog,
		.by_stack = profile_empty(catalog, 0),
		.by_thread = profile_empty(catalog, PROFILE_THREAD),
		.by_cpu = profile_empty(catalog, PROFILE_CPU),
	};
}

void stack_counts_release(struct stack_counts *counts)
{
	profile_release(&counts->by_stack);
	profile_release(&counts->by_thread);
	profile_release(&counts->by_cpu);
}

void stack_counts_clear(struct stack_counts *counts)
{
	profile_clear(&counts->by_stack);
	profile_clear(&counts->by_thread);
	profile_clear(&counts->by_cpu);
}

/* It is an ordinary stack of one frame, so every view shows it without a special case. */
static struct error *define_unkept_stack(struct stack_counts *counts)
{
	struct catalog_recording recording = *catalog_recording(counts->catalog, 0);
	SCOPED(catalog_input) input = { 0 };
	struct log_block block = {
		.recording = recording.id,
		.header = &recording.header,
		.starts_segment = true,
		.totals = recording.totals,
		.objects = { &(struct log_object){ .path = "[none]", .anchor = "" }, 1 },
		.symbols = { &(struct log_symbol){ .size = 1, .name = STACK_COUNTS_UNKEPT }, 1 },
		.frames = { &(struct log_frame){ 0 }, 1 },
		.nodes = { &(struct log_node){ .parent = LOG_STACK_NOT_WALKED }, 1 },
	};

	TRY(catalog_add_block(counts->catalog, &input, &block));
	counts->unkept_stack = input.nodes.items[LOG_FIRST_NODE];
	return NULL;
}

static struct error *add_pair(struct stack_counts *counts, struct profile *profile,
			      struct profile_entry entry)
{
	size_t limit = BASE_PAIRS + counts->catalog->nodes.count / NODES_PER_EXTRA_PAIR;

	if (profile->entries.count >= limit && !profile_has_entry(profile, &entry)) {
		if (!counts->unkept_stack)
			TRY(define_unkept_stack(counts));
		entry.stack = counts->unkept_stack;
	}
	return profile_add_entry(profile, &entry);
}

struct error *stack_counts_add(struct stack_counts *counts, const struct log_sample *samples,
			       size_t count)
{
	for (const struct log_sample *sample = samples; sample < samples + count; sample++) {
		struct profile_entry on_thread = { .event = sample->event,
						   .stack = sample->stack,
						   .weight = { 1, sample->period } };
		struct profile_entry on_cpu = on_thread;

		on_thread.thread = sample->thread;
		on_cpu.cpu = sample->cpu;
		TRY(add_pair(counts, &counts->by_thread, on_thread));
		TRY(add_pair(counts, &counts->by_cpu, on_cpu));
	}
	return profile_add(&counts->by_stack, samples, count);
}

struct error *stack_counts_merge(struct stack_counts *counts, const struct stack_counts *more)
{
	for (size_t id = 0; id < more->by_thread.entries.count; id++)
		TRY(add_pair(counts, &counts->by_thread, *profile_entry(&more->by_thread, id)));
	for (size_t id = 0; id < more->by_cpu.entries.count; id++)
		TRY(add_pair(counts, &counts->by_cpu, *profile_entry(&more->by_cpu, id)));
	counts->unkept_stack = counts->unkept_stack ?: more->unkept_stack;
	return profile_merge(&counts->by_stack, &more->by_stack);
}

bool stack_counts_can_combine(enum grouping a, enum grouping b)
{
	return !grouping_is_of_samples(a) || !grouping_is_of_samples(b) ||
	       (a == BY_CPU) == (b == BY_CPU);
}

const struct profile *stack_counts_profile(const struct stack_counts *counts, enum grouping a,
					   enum grouping b)
{
	if (a == BY_CPU || b == BY_CPU)
		return &counts->by_cpu;
	return grouping_is_of_samples(a) || grouping_is_of_samples(b) ? &counts->by_thread
								      : &counts->by_stack;
}
