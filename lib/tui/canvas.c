#include "tui/canvas.h"

#include <stdarg.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/array.h"
#include "base/text.h"

struct canvas canvas_on_terminal(struct terminal *terminal)
{
	struct canvas canvas = { .terminal = terminal, .extent = terminal_begin(terminal) };

	canvas.extent.width = MIN(canvas.extent.width, CANVAS_MAX_WIDTH);
	return canvas;
}

struct canvas canvas_on_stream(FILE *stream, int width, int height)
{
	return (struct canvas){ .stream = stream, .extent = { width, height } };
}

static void stream_character(struct canvas *canvas, const uint8_t *bytes, int size, int columns)
{
	if (*bytes == ' ')
		return;
	fprintf(canvas->stream, "%*s%.*s", canvas->column - canvas->streamed, "", size, bytes);
	canvas->streamed = canvas->column + columns;
}

/* Puts escaped text, up to the column `end`. */
static void put(struct canvas *canvas, enum text_attr attr, const char *text, int end)
{
	wchar_t wide[2 * CANVAS_MAX_WIDTH];
	size_t length = 0;
	int start = canvas->column;
	ucs4_t code;

	if (canvas_rows_left(canvas) <= 0)
		return;
	end = MIN(end, canvas->extent.width);
	for (int size; (size = u8_strmbtouc(&code, (const uint8_t *)text)) > 0; text += size) {
		bool is_foreign = code > '~' && canvas->terminal && !canvas->extent.is_unicode;
		int columns = code <= '~' || is_foreign ? 1 : uc_width(code, "UTF-8");

		if (canvas->column + columns > end || length == COUNT_OF(wide))
			break;
		if (canvas->stream)
			stream_character(canvas, (const uint8_t *)text, size, columns);
		wide[length++] = is_foreign ? '?' : (wchar_t)code;
		canvas->column += columns;
	}
	if (canvas->terminal && length)
		terminal_put(canvas->terminal, canvas->row, start,
			     canvas->line_attr ? canvas->line_attr : attr, wide, length);
}

static void put_untrusted(struct canvas *canvas, enum text_attr attr, const char *text, int end)
{
	AUTO_FREE char *escaped = text_escape(text, "");

	put(canvas, attr, escaped ? escaped : "?", end);
}

static void pad(struct canvas *canvas, enum text_attr attr, int end)
{
	char spaces[CANVAS_MAX_WIDTH + 1];
	int count = MIN(end - canvas->column, CANVAS_MAX_WIDTH);

	snprintf(spaces, sizeof(spaces), "%*s", MAX(count, 0), "");
	put(canvas, attr, spaces, end);
}

void canvas_text(struct canvas *canvas, enum text_attr attr, const char *text)
{
	put_untrusted(canvas, attr, text, canvas->extent.width);
}

void canvas_format(struct canvas *canvas, enum text_attr attr, const char *format, ...)
{
	char text[4 * CANVAS_MAX_WIDTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	canvas_text(canvas, attr, text);
}

void canvas_cut(struct canvas *canvas, enum text_attr attr, const char *text, int columns)
{
	int end = canvas->column + columns;

	put_untrusted(canvas, attr, text, end);
	pad(canvas, attr, end);
}

void canvas_cell(struct canvas *canvas, enum text_attr attr, const char *text, int columns)
{
	int end = MIN(canvas->column + columns, canvas->extent.width);

	if ((int)text_columns(text) <= end - canvas->column) {
		canvas_text(canvas, attr, text);
	} else {
		put_untrusted(canvas, attr, text, end - 1);
		put(canvas, attr, canvas_glyph(canvas, "…", "~"), end);
	}
	pad(canvas, attr, end);
}

void canvas_bar(struct canvas *canvas, enum text_attr attr, double fraction, int columns)
{
	int end = canvas->column + columns;
	int halves = (int)(MIN(fraction, 1) * columns * 2 + 0.5);

	for (; halves >= 2; halves -= 2)
		put(canvas, attr, canvas_glyph(canvas, "━", "="), end);
	if (halves)
		put(canvas, attr, canvas_glyph(canvas, "╸", "-"), end);
	pad(canvas, attr, end);
}

void canvas_skip_to(struct canvas *canvas, int column)
{
	pad(canvas, ATTR_PLAIN, column);
}

void canvas_end_line(struct canvas *canvas)
{
	if (canvas->line_attr)
		canvas_skip_to(canvas, canvas->extent.width);
	if (canvas->stream && canvas_rows_left(canvas) > 0)
		fputc('\n', canvas->stream);
	canvas->row++;
	canvas->column = canvas->streamed = 0;
	canvas->line_attr = ATTR_PLAIN;
}

enum text_attr attr_of_share(double percent)
{
	return percent > 10    ? ATTR_HOT
	       : percent > 5   ? ATTR_WARM
	       : percent > 2.5 ? ATTR_MILD
			       : ATTR_PLAIN;
}
