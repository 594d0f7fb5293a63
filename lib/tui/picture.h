/*
 * All that the views draw of a profile at one moment. The model's thread makes it, and the
 * terminal's thread then owns it. It shares nothing with the model but strings, which last.
 */
#pragma once

#include "annotate/annotation.h"
#include "base/text.h"
#include "profile/flat.h"
#include "tui/top.h"

#define EVENT_FIRST_SAMPLED UINT32_MAX
#define LINK_NONE UINT32_MAX

/* One object, thread, process or CPU, to which a picture is confined. */
struct focus {
	enum grouping by; /* BY_FUNCTION: there is no focus */
	uint32_t label;
};

/* What the user has asked to see. */
struct wishes {
	uint32_t event; /* the catalog's number; the one after the last is wall time */
	enum grouping by;
	struct focus focus;
	uint32_t listed; /* the function to disassemble, or LABEL_NONE */
	bool shows_recent;
	/* For the layout of pmcstat. */
	bool shows_addresses;
	bool shows_offsets;
	bool splits_cpus;
	uint32_t cpu_turn; /* which of the CPUs that have samples */
};

/* A function that belongs with a row: a caller, or one that a thread, say, spends its time in. */
struct link {
	uint32_t row; /* a label of the rows */
	uint32_t function;
	struct weight weight;
	uint32_t next; /* of the same row, lighter; or LINK_NONE */
};

struct label_array {
	ARRAY_MEMBERS(struct label);
};

struct picture {
	struct wishes wishes; /* that it answers, with the event and the CPU's turn settled */
	struct selection selection;
	uint32_t event_choices;
	uint32_t cpu_choices;
	uint32_t cpu;		 /* if CPUs are split */
	uint64_t samples_of_all; /* events, in the same period */
	struct weight unfocused; /* the whole, were there no focus */
	const char *focus_name;

	struct label_array functions; /* the labels of the tree and the calls */
	struct label_array groups;    /* those of the rows, if these are not functions */
	struct flat rows;
	ARRAY(uint32_t) by_total; /* places in rows */
	ARRAY(struct link) links;
	ARRAY(uint32_t) first_links; /* by the label of a row */
	struct tree *tree;
	struct calls calls;

	size_t column_count; /* for the events of a group, and their ratios */
	ARRAY(const char *) titles;
	ARRAY(const char *) cells; /* column_count for each row */

	struct annotation *listing; /* if the wishes name a function */
	struct arena text;
};

/* What pictures are made with. The labels are made on first use, and keep their numbers. */
struct studio {
	const struct catalog *catalog;
	const struct top_options *options;
	struct labels *labels[GROUPINGS];
};

void studio_release(struct studio *studio);
MUST_CHECK struct error *studio_labels(struct studio *studio, enum grouping by,
				       struct labels **out);

/* The event of wishes. The catalog must have one. */
struct selection wishes_selection(const struct wishes *wishes, const struct profile *whole);

MUST_CHECK struct error *picture_create(struct studio *studio, const struct profile *profile,
					const struct wishes *wishes, struct selection selection,
					struct picture **out);
void picture_destroy(struct picture *picture);
DEFINE_AUTO(picture)

static inline const struct label *picture_row_label(const struct picture *picture, uint32_t label)
{
	return &(picture->groups.count ? &picture->groups : &picture->functions)->items[label];
}

static inline const struct link *picture_link(const struct picture *picture, uint32_t id)
{
	return id == LINK_NONE ? NULL : &picture->links.items[id];
}

/* Heaviest first: `for (link = picture_links(p, row); link; link = picture_link(p, link->next))` */
static inline const struct link *picture_links(const struct picture *picture, uint32_t row)
{
	return picture_link(picture, picture->first_links.items[row]);
}

static inline double picture_percent(const struct picture *picture, struct weight weight)
{
	return percent_of(weight.amount, picture->rows.whole.amount);
}
