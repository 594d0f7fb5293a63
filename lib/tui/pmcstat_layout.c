/* The layout and the keys of FreeBSD's pmcstat -T. */
#include <inttypes.h>
#include <string.h>

#include "tui/screen.h"

enum {
	SHARE_COLUMNS = 5,
	IMAGE_COLUMNS = 10,
	FUNCTION_COLUMNS = 20,
};

static const char asks_for_mode[] = "press a to accumulate, or d for deltas";

/* A path of the call tree, by its last node, and what was sampled all along it. */
struct branch {
	uint64_t lightness; /* the key to sort by */
	uint64_t samples;
	uint32_t last;
};

static void start(struct screen *screen)
{
	const struct pmcstat_look *look = &screen->options->pmcstat;

	screen->wishes.shows_recent = true;
	screen->wishes.shows_addresses = look->shows_addresses;
	screen->wishes.shows_offsets = look->shows_offsets;
	screen->skips_links = look->skips_links;
}

static void draw_summary(const struct screen *screen, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	uint64_t samples = picture->rows.whole.samples;
	double percent = percent_of(samples, picture->samples_of_all);

	if (picture->wishes.splits_cpus)
		pen_format(pen, INK_PLAIN, "PMC: %s.%" PRIu32, picture->selection.name,
			   picture->cpu == LOG_NO_CPU ? 0 : picture->cpu);
	else
		pen_format(pen, INK_PLAIN, "PMC: [%s]", picture->selection.name);
	pen_format(pen, INK_PLAIN, " Samples: %" PRIu64 " ", samples);
	pen_format(pen, ink_of_share(percent), "(%.1f%%) ", percent);
	pen_format(pen, INK_PLAIN, ", %" PRIu64 " unresolved", picture->rows.unresolved);
}

static bool is_heavy(const struct screen *screen, struct weight weight)
{
	return picture_percent(screen->picture, weight) >= screen->options->pmcstat.threshold &&
	       weight.samples;
}

static void draw_callers(const struct screen *screen, uint32_t row, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	const struct link *link = picture_links(picture, row);
	const struct link *second = link ? picture_link(picture, link->next) : NULL;
	bool has_several = second && is_heavy(screen, second->weight);

	for (; link && is_heavy(screen, link->weight); link = picture_link(picture, link->next)) {
		const char *name = picture->functions.items[link->function].name;
		double percent = picture_percent(picture, link->weight);
		char share[16] = "";

		if (has_several)
			snprintf(share, sizeof(share), ":%.1f", percent);
		if ((int)(text_columns(name) + strlen(share) + sizeof(" ...")) >
		    pen_columns_left(pen)) {
			pen_text(pen, INK_PLAIN, " ...");
			return;
		}
		pen_format(pen, INK_PLAIN, " %s", name);
		pen_text(pen, ink_of_share(percent), share);
	}
}

static void draw_call_graph(const struct screen *screen, struct pen *pen)
{
	const struct picture *picture = screen->picture;

	pen_format(pen, INK_PLAIN, "%%SAMP %-*s %-*s CALLERS", IMAGE_COLUMNS, "IMAGE",
		   FUNCTION_COLUMNS, "FUNCTION");
	pen_end_line(pen);
	ARRAY_EACH(row, &picture->rows) {
		const struct label *label = picture_row_label(picture, row->label);
		double percent = picture_percent(picture, row->self);

		if (!is_heavy(screen, row->self) || pen_rows_left(pen) <= 0)
			break;
		pen_format(pen, ink_of_share(percent), "%*.1f ", SHARE_COLUMNS, percent);
		pen_cut(pen, INK_PLAIN, label->object, IMAGE_COLUMNS);
		pen_text(pen, INK_PLAIN, " ");
		pen_cut(pen, INK_PLAIN, label->name, FUNCTION_COLUMNS);
		draw_callers(screen, row->label, pen);
		pen_end_line(pen);
	}
}

static void draw_step(const struct screen *screen, const struct tree_node *node, struct pen *pen)
{
	const struct picture *picture = screen->picture;
	const struct label *label = &picture->functions.items[node->label];
	uint32_t caller = tree_node(picture->tree, node->parent)->label;
	bool is_new_image = node->parent == TREE_ROOT ||
			    strcmp(picture->functions.items[caller].path, label->path) != 0;
	double percent = picture_percent(picture, node->self);
	char share[16] = "";
	char text[2 * PEN_WIDEST] = ".";

	if (is_heavy(screen, node->self))
		snprintf(share, sizeof(share), "(%.1f%%)", percent);
	if (*share || !screen->skips_links)
		snprintf(text, sizeof(text), "%s%s%s%s", label->name, is_new_image ? "@" : "",
			 is_new_image ? label->object : "", share);
	if ((int)text_columns(text) >= pen_columns_left(pen) && pen->column > SHARE_COLUMNS) {
		pen_end_line(pen);
		pen_skip_to(pen, SHARE_COLUMNS);
	}
	pen_format(pen, ink_of_share(percent), " %s", text);
}

static struct error *draw_branch(const struct screen *screen, const struct branch *branch,
				 struct pen *pen)
{
	const struct tree *tree = screen->picture->tree;
	double percent = percent_of(branch->samples, screen->picture->rows.whole.samples);
	AUTO_ARRAY ARRAY(uint32_t) path = { 0 };

	for (uint32_t id = branch->last; id != TREE_ROOT; id = tree_node(tree, id)->parent)
		TRY(ARRAY_PUSH(&path, id));
	pen_format(pen, ink_of_share(percent), "%*.1f", SHARE_COLUMNS, percent);
	while (path.count && pen_rows_left(pen) > 0)
		draw_step(screen, tree_node(tree, path.items[--path.count]), pen);
	pen_end_line(pen);
	return NULL;
}

/* A line for each path that goes as deep as the threshold lets it. */
static struct error *draw_call_tree(const struct screen *screen, struct pen *pen)
{
	const struct tree *tree = screen->picture->tree;
	AUTO_ARRAY ARRAY(struct branch) branches = { 0 };

	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);
		uint64_t samples = 0;

		if (!is_heavy(screen, node->total) ||
		    (node->first_child &&
		     is_heavy(screen, tree_node(tree, node->first_child)->total)))
			continue;
		for (uint32_t up = id; up != TREE_ROOT; up = tree_node(tree, up)->parent)
			samples += tree_node(tree, up)->self.samples;
		TRY(ARRAY_PUSH(&branches, (struct branch){ ~samples, samples, id }));
	}
	TRY(array_sort_by_key(branches.items, branches.count, sizeof(*branches.items)));
	pen_text(pen, INK_PLAIN, "%SAMP CALLTREE");
	pen_end_line(pen);
	for (size_t i = 0; i < branches.count && pen_rows_left(pen) > 0; i++)
		TRY(draw_branch(screen, &branches.items[i], pen));
	return NULL;
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	if (!screen->picture) {
		screen_explain_emptiness(screen, pen);
		return NULL;
	}
	draw_summary(screen, pen);
	pen_end_line(pen);
	pen_text(pen, INK_PLAIN,
		 screen->answer
			 ?: screen->is_paused ? "paused; space goes on"
					      : "");
	pen_end_line(pen);
	if (screen->shows_call_tree)
		return draw_call_tree(screen, pen);
	draw_call_graph(screen, pen);
	return NULL;
}

static const char *toggle(bool *setting, const char *on, const char *off)
{
	*setting = !*setting;
	return *setting ? on : off;
}

static const char *set_mode(struct screen *screen, bool accumulates)
{
	screen->wishes.shows_recent = !accumulates;
	return accumulates ? "accumulating" : "showing deltas";
}

/* With CPUs apart, each event's CPUs come in turn, like the counters that FreeBSD has on each. */
static const char *next_counter(struct screen *screen)
{
	struct wishes *wishes = &screen->wishes;

	if (!wishes->splits_cpus || !screen->picture ||
	    ++wishes->cpu_turn >= screen->picture->cpu_choices) {
		wishes->cpu_turn = 0;
		screen_next_event(screen);
	}
	return NULL;
}

static const char *answer(struct screen *screen, int key)
{
	struct wishes *wishes = &screen->wishes;

	if (screen->answer == asks_for_mode && (key == 'a' || key == 'd'))
		return set_mode(screen, key == 'a');
	switch (key) {
	case 'A':
		return toggle(&wishes->shows_addresses, "addresses on", "addresses off");
	case 'I':
		return toggle(&wishes->shows_offsets, "offsets on", "offsets off");
	case CONTROL('a'):
	case CONTROL('d'):
		return set_mode(screen, key == CONTROL('a'));
	case 'c':
		return asks_for_mode;
	case 'f':
		return toggle(&screen->skips_links, "dots for light links in the call tree",
			      "names for light links in the call tree");
	case 'm':
		return toggle(&wishes->splits_cpus, "merging off", "merging on");
	case 'n':
		return toggle(&screen->shows_call_tree, "view: calltree", "view: callgraph");
	case 'p':
		return next_counter(screen);
	case ' ':
		return toggle(&screen->is_paused, NULL, NULL);
	case 'q':
		return toggle(&screen->must_leave, NULL, NULL);
	default:
		return "A addresses, I offsets, ^A ^D mode, f links, m merge, n view, p event, q quit";
	}
}

static void press(struct screen *screen, int key)
{
	screen->answer = answer(screen, key);
}

const struct layout pmcstat_layout = { start,	     draw,	   press,
				       .width = 256, .height = 24, .separator = "---" };
