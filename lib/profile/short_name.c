#include "profile/short_name.h"

#include <sys/param.h>

#include "base/saturating.h"
#include "base/text.h"

#define CUT "..."

enum {
	CUT_LENGTH = sizeof(CUT) - 1,
	DEEPEST_KEPT = 4, /* levels of template arguments */
};

/*
 * The bytes at `at` that are to be copied as one: an operator's name has brackets that do not pair.
 */
static size_t token_length(const char *at)
{
	if (text_starts_with(at, "operator"))
		return strlen("operator") + strspn(at + strlen("operator"), "<>=-");
	return text_starts_with(at, "->") ? 2 : 1;
}

static int depth_change(const char *at)
{
	return *at == '<' ? 1 : *at == '>' ? -1 : 0;
}

/*
 * Copies name without what is nested in more than `kept` pairs of angle brackets. The pair that
 * begins a Rust name, as in <Type as Trait>::method, is not counted.
 */
static void drop_arguments(const char *name, int kept, struct short_name *room)
{
	const char *argument = NULL; /* where the part that is being dropped began */
	int depth = name[0] == '<' ? -1 : 0;
	size_t size = 0;

	for (const char *at = name; *at;) {
		size_t length = token_length(at);
		const char *copied = at;

		depth += depth_change(at);
		depth = MAX(depth, 0);
		at += length;
		if (argument && (depth <= kept || !*at)) {
			bool is_long = at - argument > CUT_LENGTH + 1;

			copied = is_long ? CUT ">" : argument;
			length = is_long ? CUT_LENGTH + 1 : (size_t)(at - argument);
			argument = NULL;
		} else if (argument) {
			continue;
		} else if (depth > kept) {
			argument = at;
		}
		if (size + length >= sizeof(room->text))
			break;
		memcpy(room->text + size, copied, length);
		size += length;
	}
	room->text[size] = '\0';
}

/* What follows the first "::" or "/" outside all brackets, or NULL. */
static char *after_scope(char *name)
{
	int depth = 0;

	for (char *at = name; *at; at += token_length(at)) {
		depth += depth_change(at) + !!strchr("([{", *at) - !!strchr(")]}", *at);
		if (depth == 0 && (*at == '/' || text_starts_with(at, "::")))
			return at + (*at == '/' ? 1 : 2);
	}
	return NULL;
}

/* Keeps at least a class and its member. */
static void drop_scopes(char *name, size_t columns)
{
	size_t needed = text_columns(name) + CUT_LENGTH;
	char *rest = name, *next;

	while (needed > columns + (size_t)(rest - name) && (next = after_scope(rest)) &&
	       after_scope(next))
		rest = next;
	if (rest - name <= CUT_LENGTH)
		return;
	memcpy(name, CUT, CUT_LENGTH);
	memmove(name + CUT_LENGTH, rest, strlen(rest) + 1);
}

static bool continues_character(char byte)
{
	return ((uint8_t)byte & 0xc0) == 0x80;
}

/* The end gets two thirds of the room: it holds the function's own name, and any mark. */
static void drop_middle(char *name, size_t columns)
{
	size_t room = columns > CUT_LENGTH ? columns - CUT_LENGTH : 0;
	size_t length = strlen(name);
	size_t head = MIN(room / 3, length / 3);

	for (;; head--) {
		char next = name[head];

		name[head] = '\0';

		size_t used = text_columns(name);

		name[head] = next;
		if (!head || (used <= room / 3 && !continues_character(next))) {
			room -= used;
			break;
		}
	}

	size_t cut = MIN(MIN(CUT_LENGTH, columns), length - head);
	char *tail = name + MAX(head + cut, saturating_sub(length, room));

	while (*tail && (continues_character(*tail) || text_columns(tail) > room))
		tail++;
	memcpy(name + head, CUT, cut);
	memmove(name + head + cut, tail, strlen(tail) + 1);
}

const char *short_name(const char *name, size_t columns, struct short_name *room)
{
	if (columns == SIZE_MAX || text_columns(name) <= columns)
		return name;
	for (int kept = DEEPEST_KEPT; kept >= 0; kept--) {
		drop_arguments(name, kept, room);
		if (text_columns(room->text) <= columns)
			return room->text;
	}
	drop_scopes(room->text, columns);
	if (text_columns(room->text) > columns)
		drop_middle(room->text, columns);
	return room->text;
}

size_t short_name_write(FILE *stream, const char *name, size_t columns)
{
	struct short_name room;

	return text_write(stream, short_name(name, columns, &room), "");
}
