/* The screen and the keyboard, through ncurses. A process has at most one open at a time. */
#pragma once

#include <stddef.h>
#include <wchar.h>

#include "base/error.h"

enum {
	FLAME_ATTRS = 6
};

/* The roles of text. terminal.c maps each to curses attributes that the terminal has. */
enum text_attr {
	ATTR_PLAIN,
	ATTR_FAINT,
	ATTR_STRONG,
	ATTR_TITLE,
	ATTR_HEADING,
	ATTR_SELECTED,
	ATTR_ACCENT,
	ATTR_HOT,
	ATTR_WARM,
	ATTR_MILD,
	ATTR_OBJECT,
	ATTR_KERNEL,
	ATTR_FLAME_FOUND,
	ATTR_FLAME_INLINED,
	ATTR_FLAME_KERNEL,
	ATTR_FLAME_OTHER,
	ATTR_FLAME, /* the first of FLAME_ATTRS shades */
	ATTRS = ATTR_FLAME + FLAME_ATTRS,
};

#define CONTROL(letter) ((letter)&0x1f)

/* A key is a byte as typed, or one of these. */
enum {
	KEYCODE_NOTHING = -1,
	KEYCODE_ENTER = '\r',
	KEYCODE_ESCAPE = 0x1b,
	KEYCODE_BACKSPACE = 0x7f,
	KEYCODE_UP = 0x100,
	KEYCODE_DOWN,
	KEYCODE_LEFT,
	KEYCODE_RIGHT,
	KEYCODE_PAGE_UP,
	KEYCODE_PAGE_DOWN,
	KEYCODE_HOME,
	KEYCODE_END,
	KEYCODE_OTHER,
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

/* The handlers for SIGWINCH, SIGTSTP and Ctrl-L. */
void terminal_resize(struct terminal *terminal);
void terminal_suspend(struct terminal *terminal);
void terminal_repaint(struct terminal *terminal);

struct terminal_extent {
	int width;
	int height;
	bool is_unicode;
};

/* Starts an empty screen, which the user sees after terminal_show. */
struct terminal_extent terminal_begin(struct terminal *terminal);
void terminal_put(struct terminal *terminal, int row, int column, enum text_attr attr,
		  const wchar_t *text, size_t length);
void terminal_show(struct terminal *terminal);
