/* Where the user is, and what each layout and view must offer. It all runs on the main thread. */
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
	/* Whether it had a use for the key. May be NULL. */
	bool (*handle_key)(struct screen *screen, int key);
	const char *hints; /* "KEY what" pairs, each ended by a tab */
};

/* A view that is open. Pictures come and go under it, so it remembers labels and not indexes. */
struct view_page {
	const struct view *view;
	uint32_t subject;  /* the function that it is about */
	uint32_t selected; /* the label under the cursor, or LABEL_NONE */
	bool selected_is_callee;
	bool has_moved; /* the cursor then follows its label; before that it keeps to the top */
	long cursor;
	long move; /* yet to be made */
	long first_shown;
	uint64_t anchor; /* in a annotation, the address of an instruction near the cursor */
	long anchor_row;
	int rows; /* that it had when last drawn */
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
	bool sorts_by_total;

	/* For the layout of pmcstat. */
	const char *status_line; /* to the last key */
	bool shows_call_tree;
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

/* The oldest page but the first gives way if there are too many. */
void screen_open(struct screen *screen, const struct view *view, uint32_t subject);
void screen_next_event(struct screen *screen);
/* Whether a label's name or object holds the text that is searched for. */
bool screen_matches_search(const struct screen *screen, const struct label *label);
/* Says why there is nothing to show, and returns true, if that is so. */
bool screen_explain_emptiness(const struct screen *screen, struct canvas *canvas);

/* Makes the pending move among `count` lines, and scrolls to keep the cursor in sight. */
void page_move_cursor(struct view_page *page, size_t count, const struct canvas *canvas);

enum text_attr attr_of_object(const struct label *label);
/* Its name and its object. */
void draw_function(const struct label *label, struct canvas *canvas);

/* The title, the totals and what is shown: as many of the three lines as there is room for. */
void header_draw(const struct screen *screen, struct canvas *canvas);
