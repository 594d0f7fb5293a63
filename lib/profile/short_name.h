/*
 * Long names, shortened where they say least: first the arguments of templates go, from the deepest
 * out; then the outer namespaces; and last the middle of what is left. "..." marks each cut.
 */
#pragma once

#include "log/records.h"

struct short_name {
	char text[LOG_LONGEST_NAME + 1];
};

/*
 * Returns name itself if text_write needs at most `columns` for it, and otherwise a shorter form
 * in `room`. That is as untrusted as the name.
 */
const char *short_name(const char *name, size_t columns, struct short_name *room);

/* text_write of that. Returns the columns taken. */
size_t short_name_write(FILE *stream, const char *name, size_t columns);
