#include "pmcstat/events.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "perf/encode.h"
#include "perf/sysfs.h"
#include "perf/tables.h"

#define SEPARATORS ", \t\r\n"

/* "cycles", "instructions" and "branches" mean the same on both systems. */
static const struct alias {
	const char *theirs;
	const char *ours;
} aliases[] = {
	{ "unhalted-cycles", "cycles" },
	{ "unhalted-core-cycles", "cycles" },
	{ "unhalted-reference-cycles", "ref-cycles" },
	{ "instruction-retired", "instructions" },
	{ "branch-instruction-retired", "branches" },
	{ "branch-mispredicts", "branch-misses" },
	{ "branch-misses-retired", "branch-misses" },
	{ "dc-misses", "L1-dcache-load-misses" },
	{ "ic-misses", "L1-icache-load-misses" },
	{ "llc-reference", "cache-references" },
	{ "llc-misses", "cache-misses" },
	{ "interrupts", "hw_interrupts" },
	{ "clock.hard", "cpu-clock" },
	{ "clock.stat", "cpu-clock" },
	{ "clock.prof", "cpu-clock" },
	{ "page_fault.all", "page-faults" },
};

/* Those that end in "=" take a number. The last two become modifiers, the rest libpfm4's. */
static const struct alias qualifiers[] = {
	{ "edge", ":e" },    { "inv", ":i" }, { "any", ":t" },
	{ "cmask=", ":c=" }, { "usr", "u" },  { "os", "k" },
};

static const char *translate(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (strcasecmp(name, aliases[i].theirs) == 0)
			return aliases[i].ours;
	return name;
}

/* Commas between slashes are among a PMU's terms, and part of the name. */
static char *copy_name(const char *spec, const char **rest)
{
	spec += strspn(spec, SEPARATORS);

	const char *slash = strrchr(spec, '/') ?: spec;

	*rest = slash + strcspn(slash, SEPARATORS);
	return strndup(spec, *rest - spec);
}

static struct error *add_qualifier(const char *word, struct buffer *name, struct buffer *levels)
{
	for (const struct alias *known = qualifiers; known < qualifiers + COUNT_OF(qualifiers);
	     known++) {
		size_t length = strlen(known->theirs);
		struct buffer *text = known->ours[0] == ':' ? name : levels;

		if (strncasecmp(word, known->theirs, length) != 0 ||
		    (word[length] != 0) != (known->theirs[length - 1] == '='))
			continue;
		buffer_append(text, known->ours, strlen(known->ours));
		buffer_append(text, word + length, strlen(word + length));
		return NULL;
	}
	return error_hint(
		error_usage("unknown qualifier '%s'", word),
		"there are usr, os, edge, inv, any and cmask=N; each event needs a flag of its own");
}

struct error *events_parse(const char *spec, struct event_list *list)
{
	SCOPED(buffer) ours = { 0 };
	SCOPED(buffer) levels = { 0 };
	AUTO_FREE char *name = NULL;
	AUTO_FREE char *words = NULL;
	const char *rest;
	char *state;

	TRY_ALLOC(name = copy_name(spec, &rest));
	TRY_ALLOC(words = strdup(rest));
	buffer_append(&ours, translate(name), strlen(translate(name)));
	for (char *word = strtok_r(words, SEPARATORS, &state); word;
	     word = strtok_r(NULL, SEPARATORS, &state))
		TRY(error_context(add_qualifier(word, &ours, &levels), "event '%s'", spec));
	buffer_unsigned(&ours, 0, 1);
	buffer_unsigned(&levels, 0, 1);
	TRY(buffer_check(&ours) ?: buffer_check(&levels));
	TRY(event_list_parse(list, (char *)ours.bytes));
	if (*levels.bytes)
		TRY(event_modify(&list->items[0], (char *)levels.bytes));
	free(list->items[0].name);
	list->items[0].name = TAKE(name);
	return NULL;
}

struct listing {
	const struct request *request;
	FILE *stream;
	ARRAY(char *) patterns;
	size_t count;
};

static void listing_release(struct listing *listing)
{
	ARRAY_EACH(pattern, &listing->patterns)
		free(*pattern);
	free(listing->patterns.items);
}

static struct error *add_pattern(struct listing *listing, const char *spec)
{
	const char *rest;

	TRY(ARRAY_PUSH(&listing->patterns, NULL));
	TRY_ALLOC(listing->patterns.items[listing->patterns.count - 1] = copy_name(spec, &rest));
	return NULL;
}

static void print_event(struct listing *listing, const char *name, const char *description)
{
	bool is_wanted = !listing->patterns.count;

	ARRAY_EACH(pattern, &listing->patterns)
		is_wanted |= strcasestr(name, *pattern) != NULL;
	if (!is_wanted)
		return;
	listing->count++;
	if (request_has(listing->request, "L")) {
		fputc('\t', listing->stream);
		text_write(listing->stream, name, "");
	} else {
		text_write(listing->stream, name, "");
		fputs(":\t", listing->stream);
		text_write(listing->stream, description ?: "", "");
	}
	fputc('\n', listing->stream);
}

static struct error *print_entry(struct listing *listing, const struct glossary_entry *entry)
{
	print_event(listing, entry->name, entry->description);
	for (size_t i = 0; i < COUNT_OF(aliases); i++)
		if (strcasecmp(aliases[i].ours, entry->name) == 0)
			print_event(listing, aliases[i].theirs, entry->description);
	for (size_t i = 0; i < entry->mask_count; i++) {
		AUTO_FREE char *name = NULL;

		TRY_ALLOC(name = text_format("%s.%s", entry->name, entry->masks[i].name));
		print_event(listing, name, entry->masks[i].description);
	}
	return NULL;
}

struct error *events_print(const struct request *request, FILE *stream)
{
	SCOPED(listing) listing = { request, stream };
	SCOPED(glossary) glossary = { 0 };

	ARRAY_EACH(counter, &request->counters)
		TRY(add_pattern(&listing, counter->spec));
	for (char **word = request->command; word && *word; word++)
		TRY(add_pattern(&listing, *word));
	TRY(glossary_add_generic(&glossary));
	TRY(tables_add_present(&glossary));
	TRY(glossary_add_sysfs(&glossary, NULL, NULL));
	ARRAY_EACH(entry, &glossary)
		TRY(print_entry(&listing, entry));
	if (!listing.count && listing.patterns.count)
		return error_hint(
			error_create("no event has '%s' in its name", listing.patterns.items[0]),
			"`pmcstat -L` lists them all");
	return NULL;
}
