/* Where the user is, and what each layout and view must offer. It all runs on the main thread. */
#pragma once

#include "tui/model.h"
#include "tui/pen.h"
#include "tui/transcript.h"

enum {
	SCREEN_MOST_PAGES = 64,
	SCREEN_LONGEST_SEARCH = 128,
	FLAME_DEEPEST_CURSOR = 1024,
};

struct screen;

struct view {
	struct error *(*draw)(struct screen *screen, struct pen *pen);
	/* Whether it had a use for the key. May be NULL. */
	bool (*press)(struct screen *screen, int key);
	const char *hints; /* "KEY what" pairs, each ended by a tab */
};

/* A view that is open. Pictures come and go under it, so it remembers labels and not places. */
struct page {
	const struct view *view;
	uint32_t subject; /* the function that it is about */
	uint32_t picked;  /* the label under the cursor, or LABEL_NONE */
	bool picked_is_callee;
	bool has_moved; /* the cursor then follows its label; before that it keeps to the top */
	long cursor;
	long move; /* yet to be made */
	long first_shown;
	uint64_t anchor; /* in a listing, the address of an instruction near the cursor */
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
	struct picture *picture; /* NULL before the first */
	struct progress progress;
	bool is_waiting; /* for a picture that takes long */

	struct wishes wishes;
	struct orders orders;
	bool is_paused;
	bool must_leave;

	struct page pages[SCREEN_MOST_PAGES];
	size_t page_count;
	struct flame_path flame;
	char search[SCREEN_LONGEST_SEARCH + 1];
	bool is_typing;
	bool sorts_by_total;

	/* For the layout of pmcstat. */
	const char *answer; /* to the last key */
	bool shows_call_tree;
	bool skips_links;
};

struct layout {
	void (*start)(struct screen *screen);
	struct error *(*draw)(struct screen *screen, struct pen *pen);
	void (*press)(struct screen *screen, int key);
	/* Of plain text. */
	int width;
	int height;
	const char *separator;
};

extern const struct layout native_layout;
extern const struct layout pmcstat_layout;

extern const struct view rows_view;
extern const struct view calls_view;
extern const struct view flame_view;
extern const struct view listing_view;
extern const struct view help_view;
extern const struct view output_view;

static inline struct page *screen_page(struct screen *screen)
{
	return &screen->pages[screen->page_count - 1];
}

/* The oldest page but the first gives way if there are too many. */
void screen_open(struct screen *screen, const struct view *view, uint32_t subject);
void screen_next_event(struct screen *screen);
/* Whether a label's name or object holds the text that is searched for. */
bool screen_finds(const struct screen *screen, const struct label *label);
/* Says why there is nothing to show, and returns true, if that is so. */
bool screen_explain_emptiness(const struct screen *screen, struct pen *pen);

/* Makes the pending move among `count` lines, and scrolls to keep the cursor in sight. */
void page_settle(struct page *page, size_t count, const struct pen *pen);

enum ink ink_of_object(const struct label *label);
/* Its name and its object. */
void draw_function(const struct label *label, struct pen *pen);

/* The title, the totals and what is shown: as many of the three lines as there is room for. */
void header_draw(const struct screen *screen, struct pen *pen);
