#include "report/cells.h"

enum {
	WIDEST_NAME_COLUMN = 28
};

const char *const cell_titles[GROUPINGS] = { "Function", "Object", "Line",    "Thread",
					     "Process",	 "CPU",	   "Command", "Address" };

struct phrase cell_amount(uint64_t amount, enum log_unit unit)
{
	return unit == LOG_UNIT_NANOSECONDS ? text_duration(amount) : text_count(amount);
}

int cell_amount_width(uint64_t most, enum log_unit unit)
{
	return (int)MAX(strlen("999.99 ms"), strlen(cell_amount(most, unit).text));
}

const char *cell_unit_name(enum log_unit unit)
{
	return unit == LOG_UNIT_NANOSECONDS ? "ns" : "count";
}

json_t *cell_count_json(uint64_t count)
{
	return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

size_t cell_widen(size_t columns, const char *name)
{
	size_t needed = text_columns(name);

	return MAX(columns, MIN(needed, WIDEST_NAME_COLUMN));
}

void cell_write_name(FILE *out, const char *name, size_t columns)
{
	size_t used = text_write(out, name, "");

	fprintf(out, "%*s  ", (int)(columns - MIN(used, columns)), "");
}

void cell_write_hidden(FILE *out, size_t rows)
{
	if (rows)
		fprintf(out, "and %s more: --threshold 0 or a pipe shows every row\n",
			text_count(rows).text);
}

double cell_whole_share(const uint64_t samples[LOG_STACK_ENDS])
{
	uint64_t all = 0;

	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		all += samples[end];
	return percent_of(samples[LOG_STACK_WHOLE], all);
}

void cell_write_stack_ends(FILE *out, const uint64_t samples[LOG_STACK_ENDS])
{
	static const char *const words[LOG_STACK_ENDS] = {
		[LOG_STACK_GUESSED] = "guessed",
		[LOG_STACK_CUT] = "cut",
		[LOG_STACK_NO_RULE] = "without an unwind rule",
		[LOG_STACK_FRAME_POINTER] = "by frame pointers",
		[LOG_STACK_NOT_WALKED] = "not walked",
	};

	fprintf(out, "%.2f%% whole", cell_whole_share(samples));
	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		if (words[end] && samples[end])
			fprintf(out, ", %s %s", text_count(samples[end]).text, words[end]);
}
