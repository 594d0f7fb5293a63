/* Interned strings, numbered from 0. Equal strings get one number and one lasting copy. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

/* The hash is wide enough to stand for the text. */
struct name_hash {
	WITHOUT_PADDING(uint64_t low; uint64_t high;)
};

struct interned_name {
	struct name_hash key;
	const char *text;
};

/* All zeroes is an empty set. */
struct names {
	TABLE(struct interned_name) table;
	struct arena text;
};

void names_release(struct names *names);

MUST_CHECK struct error *names_intern(struct names *names, const char *text, uint32_t *id);
/* The same, for callers that want the copy: equal strings give equal pointers. */
MUST_CHECK struct error *names_keep(struct names *names, const char *text, const char **copy);
const char *names_text(const struct names *names, uint32_t id);
