#include "profile/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "profile/short_name.h"

enum {
	COMPARED_BYTES = 64, /* of a pattern */
	SEARCHED_BYTES = 512,
	SHOWN_COLUMNS = 60,
	EDIT_COST = 16, /* as much as this many more bytes around the match */
};

/* Equality comes first, since names such as operator[] hold wildcard characters. */
static bool matches_text(const char *pattern, const char *text)
{
	return strcasecmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

bool pattern_matches(const char *pattern, const char *function, const struct log_object *object)
{
	if (!pattern_is_for_objects(pattern))
		return matches_text(pattern, function);
	pattern++;
	if (strcasecmp(pattern, "kernel") == 0)
		return object->kind == LOG_OBJECT_KERNEL || object->kind == LOG_OBJECT_MODULE;
	return matches_text(pattern, strchr(pattern, '/') ? object->path : basename(object->path));
}

bool patterns_match(const struct name_patterns *patterns, const char *function,
		    const struct log_object *object)
{
	ARRAY_EACH(pattern, patterns)
		if (pattern_matches(*pattern, function, object))
			return true;
	return false;
}

/* The fewest edits that turn `wanted` into some part of name (Sellers' algorithm). */
static size_t edits_to_part(const char *wanted, size_t length, const char *name)
{
	size_t edits[COMPARED_BYTES + 1];
	size_t fewest = length;

	for (size_t i = 0; i <= length; i++)
		edits[i] = i;
	for (size_t at = 0; name[at] && at < SEARCHED_BYTES; at++) {
		size_t diagonal = 0;

		for (size_t i = 1; i <= length; i++) {
			size_t replaced =
				diagonal + (wanted[i - 1] != (char)tolower((uint8_t)name[at]));

			diagonal = edits[i];
			edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
		}
		fewest = MIN(fewest, edits[length]);
	}
	return fewest;
}

void nearest_names_offer(struct nearest_names *nearest, const char *name)
{
	char wanted[COMPARED_BYTES];
	size_t length = 0, place = 0;

	for (const char *at = nearest->pattern; *at && length < sizeof(wanted); at++)
		if (*at != '*' && *at != '?')
			wanted[length++] = (char)tolower((uint8_t)*at);

	size_t edits = edits_to_part(wanted, length, name);
	size_t spare = strlen(name) > length ? strlen(name) - length : 0;
	size_t distance = edits * EDIT_COST + MIN(spare, 2 * EDIT_COST - 1);

	if (2 * edits > length)
		return;
	for (size_t i = 0; i < nearest->count; i++) {
		if (strcmp(nearest->items[i].name, name) == 0)
			return;
		place += nearest->items[i].distance <= distance;
	}
	if (place == NEAREST_NAMES)
		return;
	nearest->count += nearest->count < NEAREST_NAMES;
	memmove(nearest->items + place + 1, nearest->items + place,
		(nearest->count - 1 - place) * sizeof(*nearest->items));
	nearest->items[place] = (struct near_name){ name, distance };
}

char *nearest_names_text(const struct nearest_names *nearest)
{
	char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	for (size_t i = 0; i < nearest->count; i++) {
		fputs(i			   ? ", "
		      : nearest->count > 1 ? "the nearest names are: "
					   : "the nearest name is: ",
		      stream);
		short_name_write(stream, nearest->items[i].name, SHOWN_COLUMNS);
	}
	if (fclose(stream) == 0)
		return text;
	free(text);
	return NULL;
}
