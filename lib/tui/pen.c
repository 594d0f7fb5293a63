#include "tui/pen.h"

#include <stdarg.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/array.h"
#include "base/text.h"

struct pen pen_on_terminal(struct terminal *terminal)
{
	struct pen pen = { .terminal = terminal, .extent = terminal_begin(terminal) };

	pen.extent.width = MIN(pen.extent.width, PEN_WIDEST);
	return pen;
}

struct pen pen_on_stream(FILE *stream, int width, int height)
{
	return (struct pen){ .stream = stream, .extent = { width, height } };
}

static void stream_character(struct pen *pen, const uint8_t *bytes, int size, int columns)
{
	if (*bytes == ' ')
		return;
	fprintf(pen->stream, "%*s%.*s", pen->column - pen->streamed, "", size, bytes);
	pen->streamed = pen->column + columns;
}

/* Puts escaped text, up to the column `end`. */
static void put(struct pen *pen, enum ink ink, const char *text, int end)
{
	wchar_t wide[2 * PEN_WIDEST];
	size_t length = 0;
	int start = pen->column;
	ucs4_t code;

	if (pen_rows_left(pen) <= 0)
		return;
	end = MIN(end, pen->extent.width);
	for (int size; (size = u8_strmbtouc(&code, (const uint8_t *)text)) > 0; text += size) {
		bool is_foreign = code > '~' && pen->terminal && !pen->extent.is_unicode;
		int columns = code <= '~' || is_foreign ? 1 : uc_width(code, "UTF-8");

		if (pen->column + columns > end || length == COUNT_OF(wide))
			break;
		if (pen->stream)
			stream_character(pen, (const uint8_t *)text, size, columns);
		wide[length++] = is_foreign ? '?' : (wchar_t)code;
		pen->column += columns;
	}
	if (pen->terminal && length)
		terminal_put(pen->terminal, pen->row, start, pen->wash ? pen->wash : ink, wide,
			     length);
}

static void put_untrusted(struct pen *pen, enum ink ink, const char *text, int end)
{
	AUTO_FREE char *escaped = text_escape(text, "");

	put(pen, ink, escaped ? escaped : "?", end);
}

static void pad(struct pen *pen, enum ink ink, int end)
{
	char spaces[PEN_WIDEST + 1];
	int count = MIN(end - pen->column, PEN_WIDEST);

	snprintf(spaces, sizeof(spaces), "%*s", MAX(count, 0), "");
	put(pen, ink, spaces, end);
}

void pen_text(struct pen *pen, enum ink ink, const char *text)
{
	put_untrusted(pen, ink, text, pen->extent.width);
}

void pen_format(struct pen *pen, enum ink ink, const char *format, ...)
{
	char text[4 * PEN_WIDEST];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	pen_text(pen, ink, text);
}

void pen_cut(struct pen *pen, enum ink ink, const char *text, int columns)
{
	int end = pen->column + columns;

	put_untrusted(pen, ink, text, end);
	pad(pen, ink, end);
}

void pen_cell(struct pen *pen, enum ink ink, const char *text, int columns)
{
	int end = MIN(pen->column + columns, pen->extent.width);

	if (pen->stream || (int)text_columns(text) <= end - pen->column) {
		pen_text(pen, ink, text);
	} else {
		put_untrusted(pen, ink, text, end - 1);
		put(pen, ink, pen_glyph(pen, "…", "~"), end);
	}
	pad(pen, ink, end);
}

void pen_bar(struct pen *pen, enum ink ink, double fraction, int columns)
{
	int end = pen->column + columns;
	int halves = (int)(MIN(fraction, 1) * columns * 2 + 0.5);

	for (; halves >= 2; halves -= 2)
		put(pen, ink, pen_glyph(pen, "━", "="), end);
	if (halves)
		put(pen, ink, pen_glyph(pen, "╸", "-"), end);
	pad(pen, ink, end);
}

void pen_skip_to(struct pen *pen, int column)
{
	pad(pen, INK_PLAIN, column);
}

void pen_end_line(struct pen *pen)
{
	if (pen->wash)
		pen_skip_to(pen, pen->extent.width);
	if (pen->stream && pen_rows_left(pen) > 0)
		fputc('\n', pen->stream);
	pen->row++;
	pen->column = pen->streamed = 0;
	pen->wash = INK_PLAIN;
}

enum ink ink_of_share(double percent)
{
	return percent > 10    ? INK_HOT
	       : percent > 5   ? INK_WARM
	       : percent > 2.5 ? INK_MILD
			       : INK_PLAIN;
}
