#include "snapshot/listing.h"

#include <inttypes.h>

#include "base/text.h"

static const char *const state_names[TASK_GONE] = {
	[TASK_RUNNING] = "running",
	[TASK_SLEEPING] = "sleeping",
	[TASK_UNINTERRUPTIBLE] = "uninterruptible",
	[TASK_STOPPED] = "stopped",
};

/* A frame, or a function inlined into it. */
struct level {
	struct symbol_level place;
	const char *object;
	bool is_inlined;
	bool is_guess;
};

struct levels {
	ARRAY_MEMBERS(struct level);
};

struct span {
	size_t first;
	size_t count;
};

/* A sighting, under the text of its stack. */
struct entry {
	uint64_t group_count;
	uint32_t text;
	struct sighting sighting;
};

struct listing {
	const struct census *census;
	struct symbolizer *symbolizer;
	const struct backtrace_options *options;
	struct levels levels;	  /* of all frames */
	ARRAY(struct span) spans; /* in levels, by frame */
	struct levels stack;	  /* of the one being written, innermost first */
	struct names texts;
	ARRAY(uint64_t) text_counts;
	ARRAY(struct entry) entries;
};

static void listing_release(struct listing *listing)
{
	free(listing->levels.items);
	free(listing->spans.items);
	free(listing->stack.items);
	names_release(&listing->texts);
	free(listing->text_counts.items);
	free(listing->entries.items);
}

/* The process's own file has names where a search finds none: deleted, in a container, JIT. */
static struct error *add_live_symbol(struct listing *listing, struct object *object,
				     struct log_frame frame, bool *is_added)
{
	struct elf_symbol found;

	if (object->described.kind == LOG_OBJECT_JIT)
		TRY(object_refresh_jit(object));
	TRY(object_find_symbol(object, frame.offset - (frame.flags & LOG_FRAME_RETURN), &found));
	*is_added = found.name;
	if (!found.name)
		return NULL;
	return symbolizer_add_symbol(
		listing->symbolizer,
		&(struct log_symbol){ frame.object, found.address, found.size, found.name });
}

static struct error *name_frame(struct listing *listing, const struct census_frame *kept)
{
	enum symbol_detail detail =
		listing->options->format == BACKTRACE_TEXT ? SYMBOL_LINES : SYMBOL_INLINES;
	struct log_frame frame = { .offset = kept->offset, .flags = kept->flags };
	struct symbol_place place;
	bool is_added = false;

	TRY(symbolizer_add_object(listing->symbolizer, &kept->object->described, &frame.object));
	TRY(symbolizer_resolve(listing->symbolizer, frame, detail, &place));
	if (place.is_unresolved)
		TRY(add_live_symbol(listing, kept->object, frame, &is_added));
	if (is_added)
		TRY(symbolizer_resolve(listing->symbolizer, frame, detail, &place));

	TRY(ARRAY_PUSH(&listing->spans, (struct span){ listing->levels.count, place.level_count }));
	for (size_t i = 0; i < place.level_count; i++)
		TRY(ARRAY_PUSH(&listing->levels, (struct level){
							 .place = place.levels[i],
							 .object = symbolizer_object_name(
								 listing->symbolizer, frame.object),
							 .is_inlined = i + 1 < place.level_count,
							 .is_guess = frame.flags & LOG_FRAME_GUESS,
						 }));
	return NULL;
}

static struct error *unfold(struct listing *listing, uint32_t stack, enum log_stack_end *end)
{
	listing->stack.count = 0;
	while (stack >= LOG_FIRST_NODE && listing->spans.count) {
		const struct census_node *node =
			table_row(&listing->census->nodes, stack - LOG_FIRST_NODE);
		struct span span = listing->spans.items[node->frame];

		for (size_t i = 0; i < span.count; i++)
			TRY(ARRAY_PUSH(&listing->stack, listing->levels.items[span.first + i]));
		stack = node->caller;
	}
	*end = stack;
	return NULL;
}

static void write_level(const struct level *level, size_t number, FILE *out)
{
	fprintf(out, "  #%-2zu ", number);
	text_write(out, level->place.name, "");
	if (level->place.file) {
		fputs(" at ", out);
		text_write(out, level->place.file, "");
		if (level->place.line)
			fprintf(out, ":%u", level->place.line);
	}
	fputs("  [", out);
	text_write(out, level->object, "");
	fprintf(out, "]%s%s\n", level->is_inlined ? " (inlined)" : "",
		level->is_guess ? " (guessed)" : "");
}

static void write_frames(const struct listing *listing, enum log_stack_end end, FILE *out)
{
	const struct levels *stack = &listing->stack;
	size_t depth = listing->options->depth;

	for (size_t i = 0; i < MIN(stack->count, depth); i++)
		write_level(&stack->items[i], i, out);
	if (stack->count > depth)
		fputs("  ... more frames, beyond --depth\n", out);
	else if (end != LOG_STACK_WHOLE && end != LOG_STACK_GUESSED)
		fputs("  ... its callers could not be found\n", out);
}

static const char *thread_name_of(const struct listing *listing, const struct sighting *sighting)
{
	return names_text(&listing->census->thread_names, sighting->key.thread_name);
}

static void write_folded(const struct listing *listing, const struct sighting *sighting, FILE *out)
{
	text_write(out, thread_name_of(listing, sighting), ";");
	for (size_t i = MIN(listing->stack.count, listing->options->depth); i-- > 0;) {
		fputc(';', out);
		text_write(out, listing->stack.items[i].place.name, ";");
	}
}

static struct error *add_entry(struct listing *listing, const struct sighting *sighting)
{
	struct entry entry = { .sighting = *sighting };
	AUTO_FREE char *text = NULL;
	enum log_stack_end end;
	size_t size;

	TRY(unfold(listing, sighting->key.stack, &end));

	FILE *stream = open_memstream(&text, &size);

	TRY_ALLOC(stream);
	if (listing->options->format == BACKTRACE_TEXT)
		write_frames(listing, end, stream);
	else
		write_folded(listing, sighting, stream);
	TRY_ALLOC(fclose(stream) == 0 && text);
	TRY(names_intern(&listing->texts, text, &entry.text));
	if (entry.text == listing->text_counts.count)
		TRY(ARRAY_PUSH(&listing->text_counts, 0));
	listing->text_counts.items[entry.text] += sighting->count;
	return ARRAY_PUSH(&listing->entries, entry);
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return COMPARE(b->group_count, a->group_count)
		       ?: COMPARE(a->text, b->text)
		       ?: COMPARE(a->sighting.key.thread_name, b->sighting.key.thread_name)
		       ?: COMPARE(a->sighting.key.tid, b->sighting.key.tid);
}

static void write_threads(const struct listing *listing, const struct entry *group, size_t count,
			  FILE *out)
{
	fputs("  threads:", out);
	for (size_t i = 0; i < count; i++) {
		const struct sighting_key *key = &group[i].sighting.key;
		const struct sighting_key *last = i ? &group[i - 1].sighting.key : NULL;
		bool has_new_name = !last || last->thread_name != key->thread_name;

		if (has_new_name) {
			fputs(last ? "), " : " ", out);
			text_write(out, thread_name_of(listing, &group[i].sighting), "");
			fprintf(out, " (%u", key->tid);
		} else if (last->tid != key->tid) {
			fprintf(out, " %u", key->tid);
		}
	}
	fputs(")\n", out);
}

static void write_states(const struct entry *group, size_t count, FILE *out)
{
	uint64_t counts[TASK_GONE] = { 0 };
	const char *separator = "";

	for (size_t i = 0; i < count; i++)
		counts[group[i].sighting.key.state] += group[i].sighting.count;
	fputs("  state: ", out);
	for (size_t state = 0; state < TASK_GONE; state++) {
		if (!counts[state])
			continue;
		fprintf(out, "%s%s", separator, state_names[state]);
		if (counts[state] != group->group_count)
			fprintf(out, " (%" PRIu64 ")", counts[state]);
		separator = ", ";
	}
	fputc('\n', out);
}

static void write_group(const struct listing *listing, const struct entry *group, size_t count,
			size_t number, FILE *out)
{
	const char *text = names_text(&listing->texts, group->text);
	uint64_t total = listing->census->total;

	if (listing->options->format == BACKTRACE_FOLDED) {
		fprintf(out, "%s %" PRIu64 "\n", text, group->group_count);
		return;
	}
	fprintf(out, "%sBacktrace %zu: %" PRIu64 " of %" PRIu64 " (%.1f%%)\n",
		number > 1 ? "\n" : "", number, group->group_count, total,
		percent_of(group->group_count, total));
	write_threads(listing, group, count, out);
	write_states(group, count, out);
	fputs(text, out);
}

struct error *listing_write(const struct census *census, struct symbolizer *symbolizer,
			    const struct backtrace_options *options, FILE *out)
{
	SCOPED(listing) listing = { census, symbolizer, options, .texts = names_empty() };

	for (size_t i = 0; i < census->frames.count; i++)
		TRY(name_frame(&listing, table_row(&census->frames, i)));
	for (size_t i = 0; i < census->sightings.count; i++)
		TRY(add_entry(&listing, table_row(&census->sightings, i)));
	ARRAY_EACH(entry, &listing.entries)
		entry->group_count = listing.text_counts.items[entry->text];
	ARRAY_SORT(&listing.entries, most_frequent_first);

	const struct entry *entries = listing.entries.items;

	for (size_t first = 0, end = 0, number = 1; first < listing.entries.count; first = end) {
		while (end < listing.entries.count && entries[end].text == entries[first].text)
			end++;
		write_group(&listing, &entries[first], end - first, number++, out);
	}
	return NULL;
}
