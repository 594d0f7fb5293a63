#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/array.h"
#include "base/file.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum {
	DEFAULT_COLOUR = -1,
	ESCAPE_WAIT_MS = 25
};

struct terminal {
	SCREEN *screen;
	FILE *keyboard;
	int out;
	attr_t attrs[ATTRS];
	sigset_t caught;
	struct termios modes;	    /* as they were found */
	char restore_sequence[256]; /* the escape sequences that restore the screen */
};

struct attr_style {
	short rich[2];	/* text and background, of 256 colours */
	short basic[2]; /* of eight */
	attr_t coloured;
	attr_t monochrome;
};

/* Text keeps the user's background and palette, so that it reads on light and dark alike. */
#define TEXT(colour, coloured, monochrome)                                                         \
	{                                                                                          \
		{ colour, DEFAULT_COLOUR }, { colour, DEFAULT_COLOUR }, coloured, monochrome       \
	}
#define BOX(rich, basic, monochrome)                                                               \
	{                                                                                          \
		{ 16, rich }, { COLOR_BLACK, basic }, A_NORMAL, monochrome                         \
	}

static const struct attr_style styles[ATTRS] = {
	[ATTR_PLAIN] = TEXT(DEFAULT_COLOUR, A_NORMAL, A_NORMAL),
	[ATTR_FAINT] = { { 245, DEFAULT_COLOUR }, { DEFAULT_COLOUR, DEFAULT_COLOUR } },
	[ATTR_STRONG] = TEXT(DEFAULT_COLOUR, A_BOLD, A_BOLD),
	[ATTR_TITLE] = { { 231, 25 }, { COLOR_WHITE, COLOR_BLUE }, A_BOLD, A_REVERSE },
	[ATTR_HEADING] = { { 253, 238 }, { COLOR_BLACK, COLOR_WHITE }, A_NORMAL, A_UNDERLINE },
	[ATTR_SELECTED] = BOX(117, COLOR_CYAN, A_REVERSE),
	[ATTR_ACCENT] = TEXT(COLOR_CYAN, A_BOLD, A_BOLD),
	[ATTR_HOT] = TEXT(COLOR_RED, A_BOLD, A_BOLD),
	[ATTR_WARM] = TEXT(COLOR_YELLOW, A_NORMAL, A_NORMAL),
	[ATTR_MILD] = TEXT(COLOR_GREEN, A_NORMAL, A_NORMAL),
	[ATTR_OBJECT] = TEXT(COLOR_CYAN, A_NORMAL, A_NORMAL),
	[ATTR_KERNEL] = TEXT(COLOR_MAGENTA, A_NORMAL, A_NORMAL),
	[ATTR_FLAME_FOUND] = BOX(120, COLOR_GREEN, A_UNDERLINE | A_BOLD),
	[ATTR_FLAME_INLINED] = BOX(223, COLOR_YELLOW, A_UNDERLINE),
	[ATTR_FLAME_KERNEL] = BOX(176, COLOR_MAGENTA, A_UNDERLINE),
	[ATTR_FLAME_OTHER] = BOX(250, COLOR_WHITE, A_UNDERLINE),
	[ATTR_FLAME] = BOX(203, COLOR_RED, A_UNDERLINE),
	BOX(208, COLOR_YELLOW, A_UNDERLINE),
	BOX(209, COLOR_RED, A_UNDERLINE),
	BOX(214, COLOR_YELLOW, A_UNDERLINE),
	BOX(215, COLOR_RED, A_UNDERLINE),
	BOX(220, COLOR_YELLOW, A_UNDERLINE),
};

/* For the signal handler, which takes no argument. */
static const struct terminal *volatile open_terminal;

static void restore_and_raise(int number)
{
	const struct terminal *terminal = open_terminal;

	if (terminal) {
		file_write_all(terminal->out, terminal->restore_sequence,
			       strlen(terminal->restore_sequence));
		tcsetattr(terminal->out, TCSANOW, &terminal->modes);
	}
	raise(number);
}

static bool ends_process(int number)
{
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
					SIGTTOU, SIGURG,  SIGWINCH };

	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		if (number == harmless[i])
			return false;
	return true;
}

static void catch_fatal_signals(struct terminal *terminal)
{
	const struct sigaction action = { .sa_handler = restore_and_raise,
					  .sa_flags = SA_RESETHAND };
	struct sigaction old;

	for (int number = 1; number < NSIG; number++)
		if (ends_process(number) && sigaction(number, NULL, &old) == 0 &&
		    old.sa_handler == SIG_DFL && sigaction(number, &action, NULL) == 0)
			sigaddset(&terminal->caught, number);
}

/* endwin is not safe in a signal handler, so what it would send is put together beforehand. */
static void prepare_restore_sequence(struct terminal *terminal)
{
	static const char *const steps[] = { "sgr0", "cnorm", "rmkx", "rmcup" };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		const char *bytes = tigetstr(steps[i]);
		size_t used = strlen(terminal->restore_sequence);

		if (bytes)
			snprintf(terminal->restore_sequence + used,
				 sizeof(terminal->restore_sequence) - used, "%s", bytes);
	}
}

static void init_attrs(struct terminal *terminal)
{
	const char *no_colour = getenv("NO_COLOR");
	bool is_coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
			   use_default_colors() == OK;

	for (int attr = 0; attr < ATTRS; attr++) {
		const struct attr_style *style = &styles[attr];
		const short *colours = COLORS >= 256 ? style->rich : style->basic;

		terminal->attrs[attr] = style->monochrome;
		if (is_coloured && attr && init_pair(attr, colours[0], colours[1]) == OK)
			terminal->attrs[attr] = COLOR_PAIR(attr) | style->coloured;
	}
}

int terminal_open_keyboard(void)
{
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

static struct error *unsupported_terminal(void)
{
	const char *name = getenv("TERM");

	return error_hint(error_create("cannot draw on a terminal of type '%s'", name ? name : ""),
			  "set TERM, as in TERM=xterm, or send the output through a pipe");
}

struct error *terminal_create(FILE *out, int keyboard, struct terminal **result)
{
	AUTO(terminal) *terminal = calloc(1, sizeof(*terminal));

	TRY_ALLOC(terminal);
	terminal->out = fileno(out);
	terminal->keyboard = fdopen(fcntl(keyboard, F_DUPFD_CLOEXEC, 0), "r");
	if (!terminal->keyboard || tcgetattr(terminal->out, &terminal->modes) < 0)
		return error_system(errno, "cannot use the terminal");

	open_terminal = terminal;
	catch_fatal_signals(terminal);
	setlocale(LC_CTYPE, "");
	use_tioctl(TRUE);
	terminal->screen = newterm(NULL, out, terminal->keyboard);
	if (!terminal->screen || !tigetstr("cup"))
		return unsupported_terminal();
	prepare_restore_sequence(terminal);
	init_attrs(terminal);
	cbreak();
	noecho();
	nonl();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	typeahead(-1);
	set_escdelay(ESCAPE_WAIT_MS);
	*result = TAKE(terminal);
	return NULL;
}

void terminal_destroy(struct terminal *terminal)
{
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	open_terminal = NULL;
	for (int number = 1; number < NSIG; number++)
		if (sigismember(&terminal->caught, number) == 1)
			signal(number, SIG_DFL);
	cleanup_fclose(&terminal->keyboard);
	free(terminal);
}

/* The bytes of a key that terminfo does not know must not act as keys of their own. */
static int finish_escape(void)
{
	int next = getch();

	if (next != '[' && next != 'O') {
		if (next != ERR)
			ungetch(next);
		return KEYCODE_ESCAPE;
	}
	do
		next = getch();
	while (next >= ' ' && next < '@');
	return next == 'H' ? KEYCODE_HOME : next == 'F' ? KEYCODE_END : KEYCODE_OTHER;
}

int terminal_key(struct terminal *terminal)
{
	static const int translations[][2] = {
		{ ERR, KEYCODE_NOTHING },	  { '\n', KEYCODE_ENTER },
		{ KEY_ENTER, KEYCODE_ENTER },	  { KEY_BACKSPACE, KEYCODE_BACKSPACE },
		{ '\b', KEYCODE_BACKSPACE },	  { KEY_UP, KEYCODE_UP },
		{ KEY_DOWN, KEYCODE_DOWN },	  { KEY_LEFT, KEYCODE_LEFT },
		{ KEY_RIGHT, KEYCODE_RIGHT },	  { KEY_PPAGE, KEYCODE_PAGE_UP },
		{ KEY_NPAGE, KEYCODE_PAGE_DOWN }, { KEY_HOME, KEYCODE_HOME },
		{ KEY_END, KEYCODE_END },
	};
	int key;

	do
		key = getch();
	while (key == KEY_RESIZE);
	if (key == KEYCODE_ESCAPE)
		return finish_escape();
	for (size_t i = 0; i < COUNT_OF(translations); i++)
		if (key == translations[i][0])
			return translations[i][1];
	return key > UINT8_MAX ? KEYCODE_OTHER : key;
}

void terminal_resize(struct terminal *terminal)
{
	struct winsize size;

	if (ioctl(terminal->out, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
	terminal_repaint(terminal);
}

void terminal_suspend(struct terminal *terminal)
{
	endwin();
	raise(SIGSTOP);
	refresh();
	keypad(stdscr, TRUE);
	terminal_resize(terminal);
}

void terminal_repaint(struct terminal *terminal)
{
	clearok(curscr, TRUE);
}

struct terminal_extent terminal_begin(struct terminal *terminal)
{
	erase();
	return (struct terminal_extent){ COLS, LINES, strcmp(nl_langinfo(CODESET), "UTF-8") == 0 };
}

void terminal_put(struct terminal *terminal, int row, int column, enum text_attr attr,
		  const wchar_t *text, size_t length)
{
	attrset(terminal->attrs[attr]);
	mvaddnwstr(row, column, text, length);
}

void terminal_show(struct terminal *terminal)
{
	refresh();
}
