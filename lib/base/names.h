/* Interned strings, numbered from 0. Equal strings get one number and one lasting copy. */
#pragma once

#include "base/arena.h"
#include "base/table.h"

struct names {
	struct table table;
	struct arena text;
};

struct names names_empty(void);
void names_release(struct names *names);

MUST_CHECK struct error *names_intern(struct names *names, const char *text, uint32_t *id);
/* The same, for callers that want the copy: equal strings give equal pointers. */
MUST_CHECK struct error *names_keep(struct names *names, const char *text, const char **copy);
const char *names_text(const struct names *names, uint32_t id);
