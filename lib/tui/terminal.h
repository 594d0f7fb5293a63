/* The screen and the keyboard, through ncurses. A process has at most one open at a time. */
#pragma once

#include <stddef.h>
#include <wchar.h>

#include "base/error.h"

enum {
	FLAME_INKS = 6
};

/* What text means. The terminal's colours decide how that looks. */
enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_STRONG,
	INK_TITLE,
	INK_HEADING,
	INK_SELECTED,
	INK_ACCENT,
	INK_HOT,
	INK_WARM,
	INK_MILD,
	INK_OBJECT,
	INK_KERNEL,
	INK_FLAME_FOUND,
	INK_FLAME_INLINED,
	INK_FLAME_KERNEL,
	INK_FLAME_OTHER,
	INK_FLAME, /* the first of FLAME_INKS shades */
	INKS = INK_FLAME + FLAME_INKS,
};

#define CONTROL(letter) ((letter)&0x1f)

/* A key is a byte as typed, or one of these. */
enum {
	PRESS_NOTHING = -1,
	PRESS_ENTER = '\r',
	PRESS_ESCAPE = 0x1b,
	PRESS_BACKSPACE = 0x7f,
	PRESS_UP = 0x100,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_OTHER,
};

struct terminal;

/* Opens the keyboard: stdin, or else the controlling terminal. -1 if there is none. */
int terminal_open_keyboard(void);

/* Until it is destroyed, a signal that ends the process restores the terminal first. */
MUST_CHECK struct error *terminal_create(FILE *out, int keyboard, struct terminal **terminal);
void terminal_destroy(struct terminal *terminal);
DEFINE_AUTO(terminal)

/* Never waits. */
int terminal_key(struct terminal *terminal);

/* The answers to SIGWINCH and SIGTSTP, and to Ctrl-L. */
void terminal_resize(struct terminal *terminal);
void terminal_suspend(struct terminal *terminal);
void terminal_repaint(struct terminal *terminal);

struct extent {
	int width;
	int height;
	bool is_unicode;
};

/* Starts an empty screen, which the user sees after terminal_show. */
struct extent terminal_begin(struct terminal *terminal);
void terminal_put(struct terminal *terminal, int row, int column, enum ink ink, const wchar_t *text,
		  size_t length);
void terminal_show(struct terminal *terminal);
