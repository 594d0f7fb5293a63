#include "annotate/choice.h"

#include <ctype.h>
#include <strings.h>

#include "base/buffer.h"

enum {
	MOST_SUGGESTIONS = 5
};

struct candidate {
	const char *name;
	uint64_t own_amount;
	bool is_mangled;
};

enum likeness {
	SAME,
	SAME_BUT_FOR_CASE,
	SAME_WITHOUT_SCOPE,
	CONTAINS,
	ANY,
};

static struct error *add_candidate(struct table *candidates, const char *name, uint64_t amount,
				   bool is_mangled)
{
	bool is_new;
	uint32_t id;

	TRY(table_intern(candidates, &name, &id, &is_new));

	struct candidate *candidate = table_row(candidates, id);

	candidate->own_amount += amount;
	candidate->is_mangled |= is_new && is_mangled;
	return NULL;
}

static int compare_candidates(const void *first, const void *second)
{
	const struct candidate *a = first, *b = second;

	return COMPARE(b->own_amount, a->own_amount) ?: strcmp(a->name, b->name);
}

/* Leaves the rows heaviest first, and the table of no further use for lookups. */
static struct error *list_candidates(struct symbolizer *symbolizer,
				     const struct annotate_hits *hits, struct table *candidates)
{
	ARRAY_EACH(hit, hits) {
		struct symbol_place place;

		TRY(symbolizer_resolve(symbolizer, hit->frame, SYMBOL_INLINES, &place));
		for (size_t i = 0; i < place.level_count; i++)
			TRY(add_candidate(candidates, place.levels[i].name,
					  i ? 0 : hit->weight.amount, false));
		if (place.mangled_name)
			TRY(add_candidate(candidates, place.mangled_name, 0, true));
	}
	if (candidates->count)
		qsort(candidates->rows, candidates->count, sizeof(struct candidate),
		      compare_candidates);
	return NULL;
}

/* Whether name ends in `::typed`, once all that is in angle brackets is left out of it. */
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

static bool is_like(const struct candidate *candidate, const char *typed, enum likeness likeness)
{
	if (likeness == SAME)
		return strcmp(candidate->name, typed) == 0;
	if (candidate->is_mangled)
		return false;
	if (likeness == SAME_BUT_FOR_CASE)
		return strcasecmp(candidate->name, typed) == 0;
	if (likeness == SAME_WITHOUT_SCOPE)
		return ends_in(candidate->name, typed);
	return likeness == ANY || strcasestr(candidate->name, typed);
}

static size_t find_alike(const struct table *candidates, const char *typed, enum likeness likeness,
			 const char *found[MOST_SUGGESTIONS])
{
	size_t count = 0;

	for (size_t id = 0; id < candidates->count && count < MOST_SUGGESTIONS; id++) {
		const struct candidate *candidate = table_row(candidates, id);

		if (is_like(candidate, typed, likeness))
			found[count++] = candidate->name;
	}
	return count;
}

static struct error *suggest(const char *typed, enum likeness likeness, const char **found,
			     size_t count)
{
	SCOPED(buffer) list = { 0 };

	for (size_t i = 0; i < count; i++) {
		buffer_append(&list, "; ", i ? 2 : 0);
		buffer_append(&list, found[i], strlen(found[i]));
	}
	buffer_append(&list, "", 1);
	TRY(buffer_check(&list));
	return error_hint(likeness < CONTAINS
				  ? error_create("'%s' could be several functions", typed)
				  : error_create("no sample lies in a function '%s' itself", typed),
			  "%s: %s", likeness == ANY ? "the most sampled are" : "name one of these",
			  (char *)list.bytes);
}

struct error *annotate_choose_function(struct symbolizer *symbolizer,
				       const struct annotate_hits *hits, const char *typed,
				       const char **out)
{
	SCOPED(table) candidates = TABLE_OF(const char *, struct candidate);
	AUTO_FREE char *name = NULL;
	const char *found[MOST_SUGGESTIONS];

	TRY(list_candidates(symbolizer, hits, &candidates));
	TRY_ALLOC(name = strdup(typed ? typed + strspn(typed, " \t") : ""));
	for (size_t length = strlen(name); length && isspace((unsigned char)name[length - 1]);)
		name[--length] = 0;
	for (enum likeness likeness = typed ? SAME : ANY; likeness <= ANY; likeness++) {
		size_t count = find_alike(&candidates, name, likeness, found);

		if (!count)
			continue;
		*out = found[0];
		return !typed || (count == 1 && likeness < CONTAINS)
			       ? NULL
			       : suggest(name, likeness, found, count);
	}
	return error_hint(error_create("there are no samples to annotate"),
			  "`pmcprof info` shows what the recording holds");
}
