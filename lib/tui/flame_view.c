/* The call tree as boxes, callers above callees, each as wide as its share. */
#include <math.h>

#include "tui/screen.h"

enum {
	TRUNK_PERCENT = 90
};

struct flame_box {
	uint32_t node;
	double left; /* in columns */
};

/* A line of boxes. Each has a column or more, so there are no more than columns. */
struct flame_row {
	struct flame_box boxes[CANVAS_MAX_WIDTH];
	size_t count;
};

struct flame_drawing {
	const struct screen *screen;
	const struct tree *tree;
	uint32_t selected;
	double columns_per_amount;
	int width;
};

/* The node at this depth of the path, which is first cut to what the tree has. */
static uint32_t follow(const struct tree *tree, struct flame_path *path, size_t depth)
{
	uint32_t node = TREE_ROOT;

	for (size_t i = 0; i < MIN(depth, path->depth); i++) {
		uint32_t child = tree_child(tree, node, path->labels[i]);

		if (child == TREE_ROOT)
			path->depth = i;
		else
			node = child;
	}
	path->zoomed_depth = MIN(path->zoomed_depth, path->depth);
	return node;
}

static const struct label *label_of(const struct top_snapshot *snapshot, uint32_t node)
{
	static const struct label all = {
		.name = "all", .object = "", .path = "", .kind = GROUPINGS
	};

	return node == TREE_ROOT
		       ? &all
		       : &snapshot->functions.items[tree_node(snapshot->tree, node)->label];
}

static enum text_attr attr_of_node(const struct flame_drawing *flame, uint32_t id)
{
	const struct tree_node *node = tree_node(flame->tree, id);
	const struct label *label = label_of(flame->screen->snapshot, id);

	if (id == flame->selected)
		return ATTR_SELECTED;
	if (*flame->screen->search && id != TREE_ROOT &&
	    screen_matches_search(flame->screen, label))
		return ATTR_FLAME_FOUND;
	if (label->kind != BY_FUNCTION || label->is_unresolved || label->is_guess)
		return ATTR_FLAME_OTHER;
	if (attr_of_object(label) == ATTR_KERNEL)
		return ATTR_FLAME_KERNEL;
	return node->flags & TREE_INLINED ? ATTR_FLAME_INLINED
					  : ATTR_FLAME + node->label % FLAME_ATTRS;
}

static double columns_of(const struct flame_drawing *flame, uint32_t node)
{
	return fmin((double)tree_node(flame->tree, node)->total.amount * flame->columns_per_amount,
		    flame->width);
}

static void draw_level(const struct flame_drawing *flame, const struct flame_row *level,
		       struct canvas *canvas)
{
	for (const struct flame_box *box = level->boxes; box < level->boxes + level->count; box++) {
		int right = (int)lround(box->left + columns_of(flame, box->node));
		const struct label *label = label_of(flame->screen->snapshot, box->node);

		canvas_skip_to(canvas, (int)lround(box->left));

		/* An empty column separates it from the next box. */
		int columns = MAX(right - canvas->column - 1, 1);

		if (columns < 3)
			canvas_cut(canvas, attr_of_node(flame, box->node), "", columns);
		else
			draw_name(label, attr_of_node(flame, box->node), columns, canvas);
	}
	canvas_end_line(canvas);
}

static void descend(const struct flame_drawing *flame, struct flame_row *level)
{
	struct flame_row below;

	below.count = 0;
	for (const struct flame_box *box = level->boxes; box < level->boxes + level->count; box++) {
		double left = box->left;

		for (uint32_t child = tree_node(flame->tree, box->node)->first_child;
		     child && columns_of(flame, child) >= 1 && below.count < CANVAS_MAX_WIDTH;
		     child = tree_node(flame->tree, child)->next_sibling) {
			below.boxes[below.count++] = (struct flame_box){ child, left };
			left += columns_of(flame, child);
		}
	}
	*level = below;
}

static void draw_selected(const struct top_snapshot *snapshot, uint32_t id, struct canvas *canvas)
{
	const struct tree_node *node = tree_node(snapshot->tree, id);

	canvas_format(canvas, ATTR_PLAIN, " total %.2f%%  self %.2f%%  ",
		      snapshot_percent(snapshot, node->total),
		      snapshot_percent(snapshot, node->self));
	draw_function(label_of(snapshot, id), canvas);
	canvas_text(canvas, ATTR_FAINT, node->flags & TREE_INLINED ? "  inlined" : "");
	canvas_text(canvas, ATTR_FAINT, node->flags & TREE_RECURSIVE ? "  recursive" : "");
	canvas_end_line(canvas);
}

/* The cursor starts below the callers that nearly all stacks share. */
static void skip_trunk(const struct top_snapshot *snapshot, struct flame_path *path)
{
	const struct tree_node *node = tree_node(snapshot->tree, TREE_ROOT);

	while (node->first_child && path->depth < FLAME_DEEPEST_CURSOR) {
		node = tree_node(snapshot->tree, node->first_child);
		if (snapshot_percent(snapshot, node->total) < TRUNK_PERCENT)
			break;
		path->labels[path->depth++] = node->label;
	}
}

static struct error *draw(struct screen *screen, struct canvas *canvas)
{
	struct view_page *page = screen_page(screen);
	struct flame_path *path = &screen->flame;

	page->selected = LABEL_NONE;
	if (screen_explain_emptiness(screen, canvas))
		return NULL;
	if (!screen->snapshot->tree) {
		canvas_text(canvas, ATTR_FAINT, " building the tree");
		return NULL;
	}
	if (!page->rows && !path->depth)
		skip_trunk(screen->snapshot, path);

	const struct tree *tree = screen->snapshot->tree;
	struct flame_drawing flame = { screen, tree, follow(tree, path, SIZE_MAX), 0,
				       canvas->extent.width };
	uint64_t whole = tree_node(tree, follow(tree, path, path->zoomed_depth))->total.amount;
	struct flame_row level = { .count = 1 };

	flame.columns_per_amount = flame.width / fmax((double)whole, 1);
	if (flame.selected != TREE_ROOT)
		page->selected = tree_node(tree, flame.selected)->label;
	draw_selected(screen->snapshot, flame.selected, canvas);
	/* The cursor stays in the upper part, for what is of interest lies below it. */
	page->rows = canvas_rows_left(canvas);
	page->first_shown = MAX((long)path->depth - page->rows / 3, 0);
	for (size_t depth = 0; level.count && canvas_rows_left(canvas) > 0; depth++) {
		if ((long)depth >= page->first_shown)
			draw_level(&flame, &level, canvas);
		if (depth < path->zoomed_depth)
			level.boxes[0].node = follow(tree, path, depth + 1);
		else
			descend(&flame, &level);
	}
	return NULL;
}

static void step_down(const struct tree *tree, struct flame_path *path, long steps)
{
	uint32_t node = follow(tree, path, SIZE_MAX);

	while (steps-- > 0 && path->depth < FLAME_DEEPEST_CURSOR &&
	       (node = tree_node(tree, node)->first_child))
		path->labels[path->depth++] = tree_node(tree, node)->label;
}

static void step_up(struct flame_path *path, long steps)
{
	path->depth -= MIN(path->depth, (size_t)steps);
	path->zoomed_depth = MIN(path->zoomed_depth, path->depth);
}

static void step_aside(const struct tree *tree, struct flame_path *path, bool is_left)
{
	uint32_t node = follow(tree, path, SIZE_MAX);
	uint32_t target = tree_node(tree, node)->next_sibling;

	if (node == TREE_ROOT)
		return;
	if (is_left) {
		target = TREE_ROOT;
		for (uint32_t sibling = tree_node(tree, tree_node(tree, node)->parent)->first_child;
		     sibling != node; sibling = tree_node(tree, sibling)->next_sibling)
			target = sibling;
	}
	if (target != TREE_ROOT)
		path->labels[path->depth - 1] = tree_node(tree, target)->label;
}

static bool handle_key(struct screen *screen, int key)
{
	struct flame_path *path = &screen->flame;
	long page_rows = MAX(screen_page(screen)->rows / 2, 1);

	if (!screen->snapshot || !screen->snapshot->tree)
		return false;
	if (key == KEYCODE_DOWN || key == KEYCODE_PAGE_DOWN || key == KEYCODE_END)
		step_down(screen->snapshot->tree, path,
			  key == KEYCODE_DOWN  ? 1
			  : key == KEYCODE_END ? FLAME_DEEPEST_CURSOR
					       : page_rows);
	else if (key == KEYCODE_UP || key == KEYCODE_PAGE_UP || key == KEYCODE_HOME)
		step_up(path, key == KEYCODE_UP	    ? 1
			      : key == KEYCODE_HOME ? FLAME_DEEPEST_CURSOR
						    : page_rows);
	else if (key == KEYCODE_LEFT || key == KEYCODE_RIGHT)
		step_aside(screen->snapshot->tree, path, key == KEYCODE_LEFT);
	else if (key == KEYCODE_ENTER)
		path->zoomed_depth = path->depth;
	else if ((key == KEYCODE_ESCAPE || key == KEYCODE_BACKSPACE) && path->zoomed_depth)
		path->zoomed_depth = 0;
	else
		return false;
	return true;
}

const struct view flame_view = {
	draw, handle_key,
	"Esc back\tArrows move\tEnter zoom\tc calls\ta annotate\t/ search\tg group\t"
};
