/* The pieces that tables and summaries are made of. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "profile/load.h"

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
/* The title of a column of its amounts. */
const char *cell_amount_title(const struct selection *selection);
/* A count as JSON, whose integers are signed. NULL if memory runs out. */
json_t *cell_count_json(uint64_t count);

/* A line of text that is being written. It keeps within a terminal's width where it can. */
struct text_line {
	FILE *out;
	size_t columns; /* SIZE_MAX if the output is no terminal */
	size_t used;
};

/* `columns` is 0 or SIZE_MAX if the output is no terminal. */
static inline struct text_line line_start(FILE *out, size_t columns)
{
	return (struct text_line){ out, columns ?: SIZE_MAX };
}

/* Trusted ASCII. */
PRINTF_LIKE(2) void line_print(struct text_line *line, const char *format, ...);
void line_end(struct text_line *line);
/* The columns that are left for a name, if `reserved` more are to follow it. */
size_t line_room(const struct text_line *line, size_t reserved);

/* Widens a column of names to hold one more, up to a limit that suits the line. */
size_t line_widen(const struct text_line *line, size_t width, const char *name);
/* An untrusted name in exactly `width` columns, and the gap to the next column. */
void line_cell(struct text_line *line, const char *name, size_t width);
/* An untrusted name, shortened to line_room. */
void line_name(struct text_line *line, const char *name, size_t reserved);
/* " (REMARK)", shortened likewise, or left out if there is no room. remark may be NULL. */
void line_remark(struct text_line *line, const char *remark, size_t reserved);
/* The same for a command line, whose folders go first, and then its flags. */
MUST_CHECK struct error *line_command(struct text_line *line, const char *command_line);

/* Of the selected event, as in ", coverage 99.8%, user space only"; nothing if neither is known. */
void cell_write_coverage(FILE *out, const struct analysis *analysis);
/* The same as the members `coverage` and `kernel_denied`. */
MUST_CHECK struct error *cell_add_coverage(json_t *object, const struct analysis *analysis);

/* As in "99.50% whole, 10 cut, 2 without an unwind rule". */
void cell_write_stack_ends(FILE *out, const struct stack_ends *ends);
