/*
 * Writes lines from left to right and top to bottom, on a terminal or to a stream. All text is
 * untrusted, and what does not fit is left out, so views need not check the size of the screen.
 */
#pragma once

#include "tui/terminal.h"

enum {
	CANVAS_MAX_WIDTH = 1024
};

struct canvas {
	struct terminal *terminal; /* NULL for a stream */
	FILE *stream;
	struct terminal_extent extent;
	int row;
	int column;
	int streamed; /* columns of this line written to the stream; trailing spaces are not */
	enum text_attr line_attr; /* unless ATTR_PLAIN, overrides the rest of this line */
};

struct canvas canvas_on_terminal(struct terminal *terminal);
struct canvas canvas_on_stream(FILE *stream, int width, int height);

static inline int canvas_columns_left(const struct canvas *canvas)
{
	return canvas->extent.width - canvas->column;
}

static inline int canvas_rows_left(const struct canvas *canvas)
{
	return canvas->extent.height - canvas->row;
}

static inline const char *canvas_glyph(const struct canvas *canvas, const char *unicode,
				       const char *ascii)
{
	return canvas->extent.is_unicode ? unicode : ascii;
}

void canvas_text(struct canvas *canvas, enum text_attr attr, const char *text);
PRINTF_LIKE(3)
void canvas_format(struct canvas *canvas, enum text_attr attr, const char *format, ...);
/* In exactly this many columns: cut, or padded. */
void canvas_cut(struct canvas *canvas, enum text_attr attr, const char *text, int columns);
/* The same with a mark where it is cut. */
void canvas_cell(struct canvas *canvas, enum text_attr attr, const char *text, int columns);
/* A bar that fills this fraction of the columns. */
void canvas_bar(struct canvas *canvas, enum text_attr attr, double fraction, int columns);
/* Spaces up to a column. */
void canvas_skip_to(struct canvas *canvas, int column);
void canvas_end_line(struct canvas *canvas);

/* The colour of a percentage: warmer as it grows. */
enum text_attr attr_of_share(double percent);
