/* The portable event names of FreeBSD's libpmc. */
#pragma once

enum {
	ALIAS_MOST_MEANINGS = 5
};

struct event_alias {
	const char *name;
	/* The first of these that the machine can count is meant. */
	const char *meanings[ALIAS_MOST_MEANINGS];
};

/* Ends with a row whose name is NULL. */
extern const struct event_alias event_aliases[];

/* In any letter case, and with _ for -. NULL if there is none. */
const struct event_alias *event_alias_find(const char *name);
