#include "annotate/function_choice.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/buffer.h"

enum {
	MOST_SUGGESTIONS = 5
};

struct function_candidate {
	const char *key; /* its name */
	uint64_t own_amount;
	bool has_samples; /* in its own or its inlined code, and not only in functions it calls */
	bool is_mangled;
};

struct function_candidates {
	TABLE_MEMBERS(struct function_candidate);
};

/* How a name fits what was typed, from best to worst. From CONTAINS on it is only suggested. */
enum name_fit {
	SAME,
	SAME_BUT_FOR_CASE,
	SAME_WITHOUT_SCOPE,
	MATCHES_WILDCARD,
	CONTAINS,
	ANY,
};

static struct error *add_candidate(struct function_candidates *candidates, const char *name,
				   struct weight own, bool has_samples, bool is_mangled)
{
	struct function_candidate *candidate;
	bool is_new;

	TRY(TABLE_INTERN(candidates, name, &candidate, &is_new));
	candidate->own_amount += own.amount;
	candidate->has_samples |= has_samples;
	candidate->is_mangled |= is_new && is_mangled;
	return NULL;
}

/* `own` is the weight of the samples whose innermost frame this is. */
static struct error *add_frame(struct function_candidates *candidates,
			       const struct catalog *catalog, struct log_frame frame,
			       struct weight own)
{
	const struct log_object *object = symbolizer_object(catalog->symbolizer, frame.object);
	bool has_samples = own.samples;
	struct symbol_place place;

	TRY(symbolizer_resolve(catalog->symbolizer, frame, SYMBOL_INLINES, &place));
	for (size_t i = 0; i < place.level_count; i++) {
		const char *name = place.levels[i].name;

		if (catalog->hidden && patterns_match(catalog->hidden, name, object))
			continue;
		TRY(add_candidate(candidates, name, own, has_samples, false));
		own = (struct weight){ 0 };
	}
	return place.mangled_name ? add_candidate(candidates, place.mangled_name,
						  (struct weight){ 0 }, has_samples, true)
				  : NULL;
}

static int compare_candidates(const void *first, const void *second)
{
	const struct function_candidate *a = first, *b = second;

	return COMPARE(b->own_amount, a->own_amount) ?: strcmp(a->key, b->key);
}

/* Lists the functions on the selected stacks, heaviest first. The table then allows no lookups. */
static struct error *list_candidates(const struct profile *profile,
				     const struct selection *selection,
				     struct function_candidates *candidates)
{
	const struct catalog *catalog = profile->catalog;
	AUTO_FREE struct weight *own = calloc(catalog->frames.count + 1, sizeof(*own));
	AUTO_FREE bool *has_frame = calloc(catalog->frames.count + 1, sizeof(*has_frame));
	AUTO_FREE bool *has_node = calloc(catalog->nodes.count, sizeof(*has_node));

	TRY_ALLOC(own && has_frame && has_node);
	ARRAY_EACH(entry, &profile->entries) {
		if (!selection_has(selection, entry->event) || entry->stack < LOG_FIRST_NODE)
			continue;
		weight_add(&own[catalog_node(catalog, entry->stack)->frame],
			   selection_weigh(selection, entry->weight));
		for (uint32_t id = entry->stack; id >= LOG_FIRST_NODE && !has_node[id];
		     id = catalog_node(catalog, id)->parent)
			has_node[id] = has_frame[catalog_node(catalog, id)->frame] = true;
	}
	for (uint32_t id = 0; id < catalog->frames.count; id++)
		if (has_frame[id] && !(catalog_frame(catalog, id)->flags & LOG_FRAME_GUESS))
			TRY(add_frame(candidates, catalog, *catalog_frame(catalog, id), own[id]));
	ARRAY_SORT(candidates, compare_candidates);
	return NULL;
}

/* Whether name ends in `::typed`, ignoring its template arguments. */
static bool ends_in(const char *name, const char *typed)
{
	const char *at = strchr(name, 0);
	const char *wanted = strchr(typed, 0);
	int depth = 0;

	while (at > name && wanted > typed) {
		char letter = *--at;

		if (letter == '>' || depth)
			depth += (letter == '>') - (letter == '<');
		else if (letter != *--wanted)
			return false;
	}
	return wanted == typed && (at == name || at[-1] == ':');
}

static bool fits(const struct function_candidate *candidate, const char *typed, enum name_fit fit)
{
	if (fit == SAME)
		return strcmp(candidate->key, typed) == 0;
	if (candidate->is_mangled)
		return false;
	if (fit == SAME_BUT_FOR_CASE)
		return strcasecmp(candidate->key, typed) == 0;
	if (fit == SAME_WITHOUT_SCOPE)
		return ends_in(candidate->key, typed);
	if (fit == MATCHES_WILDCARD)
		return fnmatch(typed, candidate->key, FNM_CASEFOLD) == 0;
	return fit == ANY || strcasestr(candidate->key, typed);
}

/* A function that only calls others is taken only if none with samples of its own fits. */
static size_t find_fitting(const struct function_candidates *candidates, const char *typed,
			   enum name_fit fit, const char *found[MOST_SUGGESTIONS])
{
	size_t count = 0;

	for (int needs_samples = 1; needs_samples >= 0 && !count; needs_samples--)
		ARRAY_EACH(candidate, candidates)
			if (count < MOST_SUGGESTIONS && candidate->has_samples == needs_samples &&
			    fits(candidate, typed, fit))
				found[count++] = candidate->key;
	return count;
}

static struct error *suggest(const char *typed, enum name_fit fit, const char **found, size_t count)
{
	SCOPED(buffer) list = { 0 };

	for (size_t i = 0; i < count; i++) {
		buffer_append(&list, "; ", i ? 2 : 0);
		buffer_append(&list, found[i], strlen(found[i]));
	}
	buffer_append(&list, "", 1);
	TRY(buffer_check(&list));
	return error_hint(fit < CONTAINS
				  ? error_create("'%s' could be several functions", typed)
				  : error_create("no sampled stack has a function '%s'", typed),
			  "%s: %s", fit == ANY ? "the most sampled are" : "name one of these",
			  (char *)list.bytes);
}

struct error *annotate_choose_function(const struct profile *profile,
				       const struct selection *selection, const char *typed,
				       const char **out)
{
	AUTO_TABLE struct function_candidates candidates = { 0 };
	AUTO_FREE char *name = NULL;
	const char *found[MOST_SUGGESTIONS];

	TRY(list_candidates(profile, selection, &candidates));
	TRY_ALLOC(name = strdup(typed ? typed + strspn(typed, " \t") : ""));
	for (size_t length = strlen(name); length && isspace((unsigned char)name[length - 1]);)
		name[--length] = 0;
	for (enum name_fit fit = typed ? SAME : ANY; fit <= ANY; fit++) {
		size_t count = find_fitting(&candidates, name, fit, found);

		if (!count)
			continue;
		*out = found[0];
		return !typed || (count == 1 && fit < CONTAINS) ? NULL
								: suggest(name, fit, found, count);
	}
	return error_hint(error_create("there are no samples to annotate"),
			  "`pmcprof info` shows what the recording holds");
}
