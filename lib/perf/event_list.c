/* The syntax of a list of events. */
#include <string.h>

#include "perf/encode.h"
#include "perf/event_table.h"
#include "perf/group.h"

#define SPACES " \t\r\n"

/* Up to the next comma, line or brace that is not among a PMU's terms. */
static size_t name_length(const char *text)
{
	bool is_in_terms = false;
	size_t length = 0;

	for (; text[length] && (is_in_terms || !strchr(",\n{}", text[length])); length++)
		is_in_terms ^= text[length] == '/';
	return length;
}

/* Reads what stands before the next separator into word, and steps over it. */
static struct error *take_word(const char **text, char word[static EVENT_LONGEST_NAME + 1])
{
	size_t length = name_length(*text);

	if (length > EVENT_LONGEST_NAME)
		return error_hint(error_usage("the event '%.40s...' is too long", *text),
				  "a name has at most %d bytes", EVENT_LONGEST_NAME);
	memcpy(word, *text, length);
	word[length] = 0;
	*text += length;
	return NULL;
}

static struct error *parse_event(struct event_list *list, const char **text, size_t leader)
{
	char word[EVENT_LONGEST_NAME + 1];

	TRY(take_word(text, word));
	return event_list_add(list, trim_in_place(word), leader);
}

static struct error *misplaced(const char *what)
{
	return error_hint(error_usage("%s in the list of events", what),
			  "write it like '{cycles,instructions}:u,page-faults', in quotes");
}

static char skip_separators(const char **text)
{
	*text += strspn(*text, "," SPACES);
	return **text;
}

/* text is past the opening brace. */
static struct error *parse_group(struct event_list *list, const char **text)
{
	char word[EVENT_LONGEST_NAME + 1];
	size_t leader = list->count;

	while (skip_separators(text) != '}') {
		if (!**text || **text == '{')
			return misplaced(**text ? "a group inside a group" : "a { without its }");
		TRY(parse_event(list, text, leader));
	}
	if (list->count == leader)
		return misplaced("an empty group");
	++*text;
	TRY(take_word(text, word));

	char *letters = trim_in_place(word);

	if (*letters && *letters != ':')
		return misplaced("no comma after a group");
	/* perf's :S makes a sample read the group's members, which it always does here. */
	for (char *s; (s = strchr(letters, 'S'));)
		memmove(s, s + 1, strlen(s));
	for (size_t i = leader; *letters && letters[1] && i < list->count; i++)
		TRY(event_modify(&list->items[i], letters + 1));
	return NULL;
}

static struct error *parse_items(struct event_list *list, const char *text)
{
	if (!skip_separators(&text))
		return error_hint(error_usage("no event is named"),
				  "`pmcprof list` shows what this machine can count");
	while (skip_separators(&text)) {
		size_t first = list->count;

		if (*text == '}')
			return misplaced("a } without its {");
		if (*text == '{') {
			text++;
			TRY(parse_group(list, &text));
		} else {
			TRY(parse_event(list, &text, list->count));
		}
		TRY(group_fit(list, first));
	}
	return NULL;
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
	size_t count_before = list->count;

	/* A flag that names no usable table is a mistake, whichever events follow. */
	if (list->tables)
		TRY(event_list_load_table(list));

	struct error *error = parse_items(list, text);

	while (error && list->count > count_before)
		event_release(&list->items[--list->count]);
	if (!error)
		groups_share_slots(list);
	return error;
}

void event_list_release(struct event_list *list)
{
	ARRAY_EACH(event, list)
		event_release(event);
	free(list->items);
	if (list->table)
		event_table_release(list->table);
	free(list->table);
	*list = (struct event_list){ .sysfs = list->sysfs, .tables = list->tables };
}
