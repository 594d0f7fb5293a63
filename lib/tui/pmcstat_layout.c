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
struct tree_branch {
	uint64_t sort_key; /* the key to sort by */
	uint64_t samples;
	uint32_t last;
};

static void start(struct screen *screen)
{
	const struct pmcstat_settings *settings = &screen->options->pmcstat;

	screen->state.shows_recent = true;
	screen->state.shows_addresses = settings->shows_addresses;
	screen->state.shows_offsets = settings->shows_offsets;
	screen->skips_links = settings->skips_links;
}

static void draw_summary(const struct screen *screen, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	uint64_t samples = snapshot->rows.whole.samples;
	double percent = percent_of(samples, snapshot->samples_of_all);

	if (snapshot->state.splits_cpus)
		canvas_format(canvas, ATTR_PLAIN, "PMC: %s.%" PRIu32, snapshot->selection.name,
			      snapshot->cpu == LOG_NO_CPU ? 0 : snapshot->cpu);
	else
		canvas_format(canvas, ATTR_PLAIN, "PMC: [%s]", snapshot->selection.name);
	canvas_format(canvas, ATTR_PLAIN, " Samples: %" PRIu64 " ", samples);
	canvas_format(canvas, attr_of_share(percent), "(%.1f%%) ", percent);
	canvas_format(canvas, ATTR_PLAIN, ", %" PRIu64 " unresolved", snapshot->unresolved);
}

static bool is_above_threshold(const struct screen *screen, struct weight weight)
{
	return snapshot_percent(screen->snapshot, weight) >= screen->options->pmcstat.threshold &&
	       weight.samples;
}

static void draw_callers(const struct screen *screen, uint32_t row, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	const struct related_function *caller = snapshot_first_related(snapshot, row);
	const struct related_function *second =
		caller ? snapshot_related(snapshot, caller->next) : NULL;
	bool has_several = second && is_above_threshold(screen, second->weight);

	for (; caller && is_above_threshold(screen, caller->weight);
	     caller = snapshot_related(snapshot, caller->next)) {
		const char *name = snapshot->functions.items[caller->function].name;
		double percent = snapshot_percent(snapshot, caller->weight);
		char share[16] = "";

		if (has_several)
			snprintf(share, sizeof(share), ":%.1f", percent);
		if ((int)(text_columns(name) + strlen(share) + sizeof(" ...")) >
		    canvas_columns_left(canvas)) {
			canvas_text(canvas, ATTR_PLAIN, " ...");
			return;
		}
		canvas_format(canvas, ATTR_PLAIN, " %s", name);
		canvas_text(canvas, attr_of_share(percent), share);
	}
}

static void draw_call_graph(const struct screen *screen, struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;

	canvas_format(canvas, ATTR_PLAIN, "%%SAMP %-*s %-*s CALLERS", IMAGE_COLUMNS, "IMAGE",
		      FUNCTION_COLUMNS, "FUNCTION");
	canvas_end_line(canvas);
	ARRAY_EACH(row, &snapshot->rows) {
		const struct label *label = snapshot_row_label(snapshot, row->label);
		double percent = snapshot_percent(snapshot, row->self);

		if (!is_above_threshold(screen, row->self) || canvas_rows_left(canvas) <= 0)
			break;
		canvas_format(canvas, attr_of_share(percent), "%*.1f ", SHARE_COLUMNS, percent);
		canvas_cut(canvas, ATTR_PLAIN, label->object, IMAGE_COLUMNS);
		canvas_text(canvas, ATTR_PLAIN, " ");
		canvas_cut(canvas, ATTR_PLAIN, label->name, FUNCTION_COLUMNS);
		draw_callers(screen, row->label, canvas);
		canvas_end_line(canvas);
	}
}

static void draw_step(const struct screen *screen, const struct tree_node *node,
		      struct canvas *canvas)
{
	const struct top_snapshot *snapshot = screen->snapshot;
	const struct label *label = &snapshot->functions.items[node->label];
	uint32_t caller = tree_node(snapshot->tree, node->parent)->label;
	bool is_new_image = node->parent == TREE_ROOT ||
			    strcmp(snapshot->functions.items[caller].path, label->path) != 0;
	double percent = snapshot_percent(snapshot, node->self);
	char share[16] = "";
	char text[2 * CANVAS_MAX_WIDTH] = ".";

	if (is_above_threshold(screen, node->self))
		snprintf(share, sizeof(share), "(%.1f%%)", percent);
	if (*share || !screen->skips_links)
		snprintf(text, sizeof(text), "%s%s%s%s", label->name, is_new_image ? "@" : "",
			 is_new_image ? label->object : "", share);
	if ((int)text_columns(text) >= canvas_columns_left(canvas) &&
	    canvas->column > SHARE_COLUMNS) {
		canvas_end_line(canvas);
		canvas_skip_to(canvas, SHARE_COLUMNS);
	}
	canvas_format(canvas, attr_of_share(percent), " %s", text);
}

static struct error *draw_branch(const struct screen *screen, const struct tree_branch *branch,
				 struct canvas *canvas)
{
	const struct tree *tree = screen->snapshot->tree;
	double percent = percent_of(branch->samples, screen->snapshot->rows.whole.samples);
	AUTO_ARRAY ARRAY(uint32_t) path = { 0 };

	for (uint32_t id = branch->last; id != TREE_ROOT; id = tree_node(tree, id)->parent)
		TRY(ARRAY_PUSH(&path, id));
	canvas_format(canvas, attr_of_share(percent), "%*.1f", SHARE_COLUMNS, percent);
	while (path.count && canvas_rows_left(canvas) > 0)
		draw_step(screen, tree_node(tree, path.items[--path.count]), canvas);
	canvas_end_line(canvas);
	return NULL;
}

/* A line for each path that goes as deep as the threshold lets it. */
static struct error *draw_call_tree(const struct screen *screen, struct canvas *canvas)
{
	const struct tree *tree = screen->snapshot->tree;
	AUTO_ARRAY ARRAY(struct tree_branch) branches = { 0 };

	for (uint32_t id = tree_next(tree, TREE_ROOT); id; id = tree_next(tree, id)) {
		const struct tree_node *node = tree_node(tree, id);
		uint64_t samples = 0;

		if (!is_above_threshold(screen, node->total) ||
		    (node->first_child &&
		     is_above_threshold(screen, tree_node(tree, node->first_child)->total)))
			continue;
		for (uint32_t up = id; up != TREE_ROOT; up = tree_node(tree, up)->parent)
			samples += tree_node(tree, up)->self.samples;
		TRY(ARRAY_PUSH(&branches, (struct tree_branch){ ~samples, samples, id }));
	}
	TRY(array_sort_by_key(branches.items, branches.count, sizeof(*branches.items)));
	canvas_text(canvas, ATTR_PLAIN, "%SAMP CALLTREE");
	canvas_end_line(canvas);
	for (size_t i = 0; i < branches.count && canvas_rows_left(canvas) > 0; i++)
		TRY(draw_branch(screen, &branches.items[i], canvas));
	return NULL;
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	if (!screen->snapshot) {
		screen_explain_emptiness(screen, canvas);
		return NULL;
	}
	draw_summary(screen, canvas);
	canvas_end_line(canvas);
	canvas_text(canvas, ATTR_PLAIN,
		    screen->status_line
			    ?: screen->is_paused ? "paused; space goes on"
						 : "");
	canvas_end_line(canvas);
	if (screen->state.shows_tree)
		return screen->snapshot->tree ? draw_call_tree(screen, canvas) : NULL;
	draw_call_graph(screen, canvas);
	return NULL;
}

static const char *toggle(bool *setting, const char *on, const char *off)
{
	*setting = !*setting;
	return *setting ? on : off;
}

static const char *set_mode(struct screen *screen, bool accumulates)
{
	screen->state.shows_recent = !accumulates;
	return accumulates ? "accumulating" : "showing deltas";
}

/* Without merging, p steps through each CPU of each event, as FreeBSD does through its PMCs. */
static const char *next_counter(struct screen *screen)
{
	struct view_state *state = &screen->state;

	if (!state->splits_cpus || !screen->snapshot ||
	    ++state->cpu_index >= screen->snapshot->cpu_count) {
		state->cpu_index = 0;
		screen_next_event(screen);
	}
	return NULL;
}

static const char *apply_key(struct screen *screen, int key)
{
	struct view_state *state = &screen->state;

	if (screen->status_line == asks_for_mode && (key == 'a' || key == 'd'))
		return set_mode(screen, key == 'a');
	switch (key) {
	case 'A':
		return toggle(&state->shows_addresses, "addresses on", "addresses off");
	case 'I':
		return toggle(&state->shows_offsets, "offsets on", "offsets off");
	case CONTROL('a'):
	case CONTROL('d'):
		return set_mode(screen, key == CONTROL('a'));
	case 'c':
		return asks_for_mode;
	case 'f':
		return toggle(&screen->skips_links, "dots for light links in the call tree",
			      "names for light links in the call tree");
	case 'm':
		return toggle(&state->splits_cpus, "merging off", "merging on");
	case 'n':
		return toggle(&state->shows_tree, "view: calltree", "view: callgraph");
	case 'p':
		return next_counter(screen);
	case ' ':
		return toggle(&screen->is_paused, NULL, NULL);
	case 'q':
		return toggle(&screen->must_quit, NULL, NULL);
	default:
		return "A addresses, I offsets, ^A ^D mode, f links, m merge, n view, p event, q quit";
	}
}

static void handle_key(struct screen *screen, int key)
{
	screen->status_line = apply_key(screen, key);
}

const struct screen_layout pmcstat_layout = { start,	    draw,	  handle_key,
					      .width = 256, .height = 24, .separator = "---" };
