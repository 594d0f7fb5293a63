#include "report/cells.h"

#include <stdarg.h>

#include "base/saturating.h"
#include "log/coverage.h"
#include "profile/short_name.h"

enum {
	WIDEST_NAME_COLUMN = 28,
	NARROWEST_NAME = 16, /* a line overflows rather than show less of its name */
	COLUMN_PARTS = 6,    /* a column of names takes at most one such part of a terminal */
};

const char *const cell_titles[GROUPINGS] = { "Function", "Object", "Line",    "Thread",
					     "Process",	 "CPU",	   "Command", "Address" };

struct phrase cell_amount(uint64_t amount, enum log_unit unit)
{
	if (unit == LOG_UNIT_BYTES)
		return text_size(amount);
	return unit == LOG_UNIT_NANOSECONDS ? text_duration(amount) : text_count(amount);
}

int cell_amount_width(uint64_t most, enum log_unit unit)
{
	return (int)MAX(strlen(unit == LOG_UNIT_BYTES ? "1023.9 KiB" : "999.99 ms"),
			strlen(cell_amount(most, unit).text));
}

const char *cell_unit_name(enum log_unit unit)
{
	return (const char *[LOG_UNITS]){ "count", "ns", "bytes" }[unit];
}

const char *cell_amount_title(const struct selection *selection)
{
	if (selection->weighing == WEIGH_SAMPLES)
		return "Samples";
	return (const char *[LOG_UNITS]){ "Events", "Time", "Bytes" }[selection->unit];
}

json_t *cell_count_json(uint64_t count)
{
	return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

void line_print(struct text_line *line, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	int length = vfprintf(line->out, format, arguments);

	va_end(arguments);
	line->used += MAX(length, 0);
}

void line_end(struct text_line *line)
{
	fputc('\n', line->out);
	line->used = 0;
}

size_t line_room(const struct text_line *line, size_t reserved)
{
	if (line->columns == SIZE_MAX)
		return SIZE_MAX;
	return saturating_sub(line->columns, line->used + reserved);
}

size_t line_widen(const struct text_line *line, size_t width, const char *name)
{
	size_t needed = text_columns(name);

	return MAX(width, MIN(needed, MIN(WIDEST_NAME_COLUMN, line->columns / COLUMN_PARTS)));
}

void line_cell(struct text_line *line, const char *name, size_t width)
{
	size_t used = short_name_write(line->out, name, width);

	line->used += used;
	line_print(line, "%*s  ", (int)(width - MIN(used, width)), "");
}

void line_name(struct text_line *line, const char *name, size_t reserved)
{
	size_t room = line_room(line, reserved);

	line->used += short_name_write(line->out, name, MAX(room, NARROWEST_NAME));
}

void line_remark(struct text_line *line, const char *remark, size_t reserved)
{
	size_t room = line_room(line, reserved + strlen(" ()"));

	if (!remark || (room < NARROWEST_NAME && text_columns(remark) > room))
		return;
	line_print(line, " (");
	line->used += short_name_write(line->out, remark, room);
	line_print(line, ")");
}

/* Rewrites each word in place as its file name, or drops it if it is a flag and that is asked. */
static void trim_words(char *words, bool drops_flags)
{
	char *out = words;

	for (const char *word = words; *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");
		const char *slash = *word == '-' ? NULL : memrchr(word, '/', length - !!length);
		const char *kept = slash ? slash + 1 : word;

		if (!drops_flags || *word != '-') {
			if (out != words)
				*out++ = ' ';
			memmove(out, kept, word + length - kept);
			out += word + length - kept;
		}
		word += length;
	}
	*out = '\0';
}

struct error *line_command(struct text_line *line, const char *command_line)
{
	size_t room = line_room(line, strlen(" ()"));
	AUTO_FREE char *words = NULL;

	TRY_ALLOC(words = strdup(command_line));
	if (text_columns(words) > room)
		trim_words(words, false);
	if (text_columns(words) > room)
		trim_words(words, true);
	line_remark(line, words, 0);
	return NULL;
}

static double coverage_of(const struct analysis *analysis)
{
	return selection_coverage(&analysis->selection, &analysis->unfocused,
				  &analysis->summary.status.totals);
}

static bool is_kernel_denied(const struct analysis *analysis)
{
	const struct catalog *catalog = analysis->catalog;

	return catalog->events.count &&
	       catalog->events.items[analysis->selection.event].is_kernel_denied;
}

void cell_write_coverage(FILE *out, const struct analysis *analysis)
{
	if (log_event_count_is_known(&analysis->catalog->event_counts[analysis->selection.event]))
		fprintf(out, ", coverage %.1f%%", coverage_of(analysis));
	if (is_kernel_denied(analysis))
		fputs(", user space only", out);
}

struct error *cell_add_coverage(json_t *object, const struct analysis *analysis)
{
	TRY(json_set(object, "coverage", json_real(coverage_of(analysis))));
	return json_set(object, "kernel_denied", json_boolean(is_kernel_denied(analysis)));
}

void cell_write_stack_ends(FILE *out, const struct stack_ends *ends)
{
	static const char *const words[LOG_STACK_ENDS] = {
		[LOG_STACK_GUESSED] = "guessed",
		[LOG_STACK_CUT] = "cut",
		[LOG_STACK_NO_RULE] = "without an unwind rule",
		[LOG_STACK_FRAME_POINTER] = "by frame pointers",
		[LOG_STACK_NOT_WALKED] = "not walked",
	};

	fprintf(out, "%.2f%% whole", ends->percent[LOG_STACK_WHOLE]);
	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		if (words[end] && ends->samples[end])
			fprintf(out, ", %s %s", text_count(ends->samples[end]).text, words[end]);
}
