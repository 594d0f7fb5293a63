/* The tables that the threads of a Firefox profile share: stacks, frames, functions, libraries. */
#pragma once

#include "base/json.h"
#include "profile/catalog.h"

/* Writes the member "categories" of "meta", which the frames refer to. */
void firefox_categories_write(struct json_stream *json);

struct firefox_tables;

/* The catalog must not grow any more. */
MUST_CHECK struct error *firefox_tables_create(const struct catalog *catalog,
					       struct firefox_tables **out);
void firefox_tables_destroy(struct firefox_tables *tables);
DEFINE_AUTO(firefox_tables)

/* Gives the row of the stack table for one of the catalog's stacks. */
MUST_CHECK struct error *firefox_tables_add_stack(struct firefox_tables *tables, uint32_t stack,
						  uint32_t *row);

/* Writes the members "libs" and "shared". */
MUST_CHECK struct error *firefox_tables_write(struct firefox_tables *tables,
					      struct json_stream *json);
