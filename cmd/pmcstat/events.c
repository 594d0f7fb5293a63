#include "pmcstat/events.h"

#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "perf/aliases.h"
#include "perf/encode.h"
#include "perf/libpfm.h"
#include "perf/sysfs.h"

#define SEPARATORS ", \t\r\n"

/* FreeBSD's qualifiers. All but the last two are terms of the same name; "=" takes a number. */
static const char *const qualifiers[] = { "edge", "inv", "any", "cmask=", "usr", "os" };

/* Commas between slashes are among a PMU's terms, and part of the name. */
static char *copy_name(const char *spec, const char **rest)
{
	spec += strspn(spec, SEPARATORS);

	const char *slash = strrchr(spec, '/') ?: spec;

	*rest = slash + strcspn(slash, SEPARATORS);
	return strndup(spec, *rest - spec);
}

static struct error *add_qualifier(const char *word, struct buffer *terms, struct buffer *levels)
{
	for (size_t i = 0; i < COUNT_OF(qualifiers); i++) {
		size_t length = strlen(qualifiers[i]);

		if (strncasecmp(word, qualifiers[i], length) != 0 ||
		    (word[length] != 0) != (qualifiers[i][length - 1] == '=') ||
		    strpbrk(word, "/{}"))
			continue;
		if (i >= COUNT_OF(qualifiers) - 2) {
			buffer_append(levels, strcasecmp(word, "usr") == 0 ? "u" : "k", 1);
		} else {
			buffer_append(terms, ",", 1);
			buffer_append(terms, word, strlen(word));
		}
		return NULL;
	}
	return error_hint(
		error_usage("unknown qualifier '%s'", word),
		"there are usr, os, edge, inv, any and cmask=N; each event needs a flag of its own");
}

/* In perf's syntax: NAME/TERMS/, or PMU/TERMS/ with more terms. NULL if memory runs out. */
static char *with_terms(const char *name, const char *terms)
{
	const char *slash = strrchr(name, '/');

	if (!*terms)
		return strdup(name);
	return slash ? text_format("%.*s%s%s", (int)(slash - name), name, terms, slash)
		     : text_format("%s/%s/", name, terms + 1);
}

struct error *events_parse(const char *spec, struct event_list *list)
{
	SCOPED(buffer) terms = { 0 };
	SCOPED(buffer) levels = { 0 };
	AUTO_FREE char *name = NULL;
	AUTO_FREE char *words = NULL;
	AUTO_FREE char *ours = NULL;
	const char *rest;
	char *state;

	TRY_ALLOC(name = copy_name(spec, &rest));
	TRY_ALLOC(words = strdup(rest));
	for (char *word = strtok_r(words, SEPARATORS, &state); word;
	     word = strtok_r(NULL, SEPARATORS, &state))
		TRY(error_context(add_qualifier(word, &terms, &levels), "event '%s'", spec));
	buffer_unsigned(&terms, 0, 1);
	buffer_unsigned(&levels, 0, 1);
	TRY(buffer_check(&terms) ?: buffer_check(&levels));
	TRY_ALLOC(ours = with_terms(name, (char *)terms.bytes));
	TRY(event_list_parse(list, ours));
	if (list->count - list->items[0].is_implied > 1)
		return error_hint(error_usage("'%s' names several events", spec),
				  "each event needs a flag of its own");
	for (size_t i = 0; *levels.bytes && i < list->count; i++)
		TRY(event_modify(&list->items[i], (char *)levels.bytes));
	free(events_named(list)->name);
	events_named(list)->name = TAKE(name);
	return NULL;
}

struct event_printer {
	const struct pmcstat_request *request;
	FILE *stream;
	ARRAY(char *) patterns;
	size_t count;
};

static void event_printer_release(struct event_printer *printer)
{
	ARRAY_EACH(pattern, &printer->patterns)
		free(*pattern);
	free(printer->patterns.items);
}

static struct error *add_pattern(struct event_printer *printer, const char *spec)
{
	const char *rest;

	TRY(ARRAY_PUSH(&printer->patterns, NULL));
	TRY_ALLOC(printer->patterns.items[printer->patterns.count - 1] = copy_name(spec, &rest));
	return NULL;
}

static void print_event(struct event_printer *printer, const char *name, const char *description)
{
	bool is_wanted = !printer->patterns.count;

	ARRAY_EACH(pattern, &printer->patterns)
		is_wanted |= strcasestr(name, *pattern) != NULL;
	if (!is_wanted)
		return;
	printer->count++;
	if (request_has(printer->request, "L")) {
		fputc('\t', printer->stream);
		text_write(printer->stream, name, "");
	} else {
		text_write(printer->stream, name, "");
		fputs(":\t", printer->stream);
		text_write(printer->stream, description ?: "", "");
	}
	fputc('\n', printer->stream);
}

static struct error *print_entry(struct event_printer *printer, const struct known_event *entry)
{
	print_event(printer, entry->name, entry->description);
	for (size_t i = 0; i < entry->mask_count; i++) {
		AUTO_FREE char *name = NULL;

		TRY_ALLOC(name = text_format("%s.%s", entry->name, entry->masks[i].name));
		print_event(printer, name, entry->masks[i].description);
	}
	return NULL;
}

static void print_aliases(struct event_printer *printer, struct event_list *probe)
{
	char description[96];

	for (const struct event_alias *alias = event_aliases; alias->name; alias++) {
		const char *meaning = alias->name;

		if (!error_absent(event_resolve_alias(probe, &meaning)))
			continue;
		snprintf(description, sizeof(description), "the same as %s", meaning);
		print_event(printer, alias->name, description);
	}
}

struct error *events_print(const struct pmcstat_request *request, FILE *stream)
{
	SCOPED(event_printer) printer = { request, stream };
	SCOPED(known_events) known = { 0 };
	SCOPED(event_list) probe = { .tables = request->event_tables };

	ARRAY_EACH(counter, &request->counters)
		TRY(add_pattern(&printer, counter->spec));
	for (char **word = request->command; word && *word; word++)
		TRY(add_pattern(&printer, *word));
	TRY(known_events_add_generic(&known));
	TRY(event_list_load_table(&probe));
	TRY(known_events_add_table(&known, probe.table, NULL));
	TRY(libpfm_add_present(&known));
	TRY(known_events_add_sysfs(&known, NULL, NULL));
	ARRAY_EACH(entry, &known)
		TRY(print_entry(&printer, entry));
	print_aliases(&printer, &probe);
	if (!printer.count && printer.patterns.count)
		return error_hint(
			error_create("no event has '%s' in its name", printer.patterns.items[0]),
			"`pmcstat -L` lists them all");
	return NULL;
}
