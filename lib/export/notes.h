/* Warnings on their way to the user, kept for whoever opens the page later. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

struct page_notes {
	FILE *stream; /* for notice() */
	FILE *user;   /* gets all that is written to `stream`; may be NULL */
	struct buffer text;
};

/* `notes` must not move until it is released. */
MUST_CHECK struct error *page_notes_open(struct page_notes *notes, FILE *user);
void page_notes_release(struct page_notes *notes);

/* A list of the lines so far, without the program's name. NULL if memory runs out. */
json_t *page_notes_list(const struct page_notes *notes);
