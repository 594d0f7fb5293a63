/* The state of the user interface, and what layouts and views implement. Main thread only. */
#pragma once

#include "tui/canvas.h"
#include "tui/model.h"
#include "tui/transcript.h"

enum {
	SCREEN_MOST_PAGES = 64,
	SCREEN_LONGEST_SEARCH = 128,
	FLAME_DEEPEST_CURSOR = 1024,
};

struct screen;

struct view {
	struct error *(*draw)(struct screen *screen, struct canvas *canvas);
	/* Returns whether it used the key. May be NULL. */
	bool (*handle_key)(struct screen *screen, int key);
	const char *hints; /* "KEY what" pairs, each ended by a tab */
};

/* A view that is open. Rows move from one snapshot to the next, so it remembers labels. */
struct view_page {
	const struct view *view;
	uint32_t subject;  /* the function that it is about */
	uint32_t selected; /* the label under the cursor, or LABEL_NONE */
	bool selected_is_callee;
	bool has_moved; /* if so the cursor follows its label; if not it stays on top */
	long cursor;
	long move; /* rows to move by, at the next draw */
	long first_shown;
	uint64_t anchor; /* in an annotation, the address of an instruction near the cursor */
	long anchor_row;
	int rows; /* its height when it was last drawn */
};

/* The labels from the root to the box under the cursor. */
struct flame_path {
	uint32_t labels[FLAME_DEEPEST_CURSOR];
	size_t depth;
	size_t zoomed_depth;
};

struct screen {
	const struct top_options *options;
	struct transcript *transcript;
	struct top_snapshot *snapshot; /* NULL before the first */
	struct top_progress progress;
	bool is_waiting; /* for a snapshot that takes long */

	struct view_state state;
	struct player_commands commands;
	bool is_paused;
	bool must_quit;

	struct view_page pages[SCREEN_MOST_PAGES];
	size_t page_count;
	struct flame_path flame;
	char search[SCREEN_LONGEST_SEARCH + 1];
	bool is_typing;
	bool is_choosing_range; /* the arrow keys then move state.range */
	bool sorts_by_total;

	/* For the layout of pmcstat. */
	const char *status_line; /* the response to the last key */
	bool skips_links;
};

struct screen_layout {
	void (*start)(struct screen *screen);
	struct error *(*draw)(struct screen *screen, struct canvas *canvas);
	void (*handle_key)(struct screen *screen, int key);
	/* Of plain text. */
	int width;
	int height;
	const char *separator;
};

extern const struct screen_layout native_layout;
extern const struct screen_layout pmcstat_layout;

extern const struct view table_view;
extern const struct view calls_view;
extern const struct view flame_view;
extern const struct view annotate_view;
extern const struct view help_view;
extern const struct view output_view;

static inline struct view_page *screen_page(struct screen *screen)
{
	return &screen->pages[screen->page_count - 1];
}

/* With too many pages open, the oldest after the first is closed. */
void screen_open(struct screen *screen, const struct view *view, uint32_t subject);
void screen_next_event(struct screen *screen);
/* Whether a label's name or object holds the text that is searched for. */
bool screen_matches_search(const struct screen *screen, const struct label *label);
/* Says why there is nothing to show, and returns true, if that is so. */
bool screen_explain_emptiness(const struct screen *screen, struct canvas *canvas);

/* Makes the pending move among `count` lines, and scrolls to keep the cursor in sight. */
void page_move_cursor(struct view_page *page, size_t count, const struct canvas *canvas);

enum text_attr attr_of_object(const struct label *label);
enum text_attr attr_of_name(const struct label *label);
/* A name in exactly this many columns. A long one is shortened where it says least. */
void draw_name(const struct label *label, enum text_attr attr, int columns, struct canvas *canvas);
/* A function's name and its object. */
void draw_function(const struct label *label, struct canvas *canvas);

/* The title, the totals, what is shown and any warnings: as much as there is room for. */
void header_draw(const struct screen *screen, struct canvas *canvas);

/* The chart of samples over time, in this many columns at the right end of the line. */
void chart_draw(const struct screen *screen, int columns, struct canvas *canvas);
/* Starts choosing a range of the chart, or moves it. Returns whether it used the key. */
bool chart_handle_key(struct screen *screen, int key);
