/*
 * Writes lines from left to right and top to bottom, on a terminal or to a stream. All text is
 * untrusted, and what does not fit is left out, so views need no care for a small screen.
 */
#pragma once

#include "tui/terminal.h"

enum {
	PEN_WIDEST = 1024
};

struct pen {
	struct terminal *terminal; /* or else */
	FILE *stream;
	struct extent extent;
	int row;
	int column;
	int streamed;  /* columns of this line that the stream has got: it ends in no spaces */
	enum ink wash; /* unless plain, the ink of all the rest of this line */
};

struct pen pen_on_terminal(struct terminal *terminal);
struct pen pen_on_stream(FILE *stream, int width, int height);

static inline int pen_columns_left(const struct pen *pen)
{
	return pen->extent.width - pen->column;
}

static inline int pen_rows_left(const struct pen *pen)
{
	return pen->extent.height - pen->row;
}

static inline const char *pen_glyph(const struct pen *pen, const char *unicode, const char *ascii)
{
	return pen->extent.is_unicode ? unicode : ascii;
}

void pen_text(struct pen *pen, enum ink ink, const char *text);
PRINTF_LIKE(3) void pen_format(struct pen *pen, enum ink ink, const char *format, ...);
/* In exactly this many columns: cut, or padded. */
void pen_cut(struct pen *pen, enum ink ink, const char *text, int columns);
/* The same with a mark where it is cut. A stream, which has room, gets the whole text. */
void pen_cell(struct pen *pen, enum ink ink, const char *text, int columns);
/* A bar that fills this fraction of the columns. */
void pen_bar(struct pen *pen, enum ink ink, double fraction, int columns);
/* Spaces up to a column. */
void pen_skip_to(struct pen *pen, int column);
void pen_end_line(struct pen *pen);

/* The ink for a percentage. */
enum ink ink_of_share(double percent);
