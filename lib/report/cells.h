/* The pieces that tables and summaries are made of. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "profile/labels.h"

/* For the column of names. */
extern const char *const cell_titles[GROUPINGS];

static inline bool cell_has_objects(enum grouping by)
{
	return by == BY_FUNCTION || by == BY_LINE;
}

/* A length of time, or a count. */
struct phrase cell_amount(uint64_t amount, enum log_unit unit);
/* The columns that hold any amount up to `most`. */
int cell_amount_width(uint64_t most, enum log_unit unit);
const char *cell_unit_name(enum log_unit unit);
/* A count as JSON, whose integers are signed. NULL if memory runs out. */
json_t *cell_count_json(uint64_t count);

/* Widens a column of names to hold one more, up to a limit: a longer name overhangs. */
size_t cell_widen(size_t columns, const char *name);
/* An untrusted name, padded to `columns`, and the gap to the next column. */
void cell_write_name(FILE *out, const char *name, size_t columns);

/* The last line of a table that had no room for some rows. */
void cell_write_hidden(FILE *out, size_t rows);

/* As in "99.50% whole, 10 cut, 2 no rule". */
void cell_write_stack_ends(FILE *out, const uint64_t samples[LOG_STACK_ENDS]);
/* The percentage of stacks that are whole. */
double cell_whole_share(const uint64_t samples[LOG_STACK_ENDS]);
