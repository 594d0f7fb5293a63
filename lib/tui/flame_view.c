/* The call tree as boxes, callers above callees, each as wide as its share. */
#include <math.h>

#include "tui/screen.h"

enum {
	TRUNK_PERCENT = 90
};

struct box {
	uint32_t node;
	double left; /* in columns */
};

/* A line of boxes. Each has a column or more, so there are no more than columns. */
struct level {
	struct box boxes[PEN_WIDEST];
	size_t count;
};

struct flame {
	const struct screen *screen;
	const struct tree *tree;
	uint32_t picked;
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

static const struct label *label_of(const struct picture *picture, uint32_t node)
{
	static const struct label all = {
		.name = "all", .object = "", .path = "", .kind = GROUPINGS
	};

	return node == TREE_ROOT ? &all
				 : &picture->functions.items[tree_node(picture->tree, node)->label];
}

static enum ink ink_of_node(const struct flame *flame, uint32_t id)
{
	const struct tree_node *node = tree_node(flame->tree, id);
	const struct label *label = label_of(flame->screen->picture, id);

	if (id == flame->picked)
		return INK_SELECTED;
	if (*flame->screen->search && id != TREE_ROOT && screen_finds(flame->screen, label))
		return INK_FLAME_FOUND;
	if (label->kind != BY_FUNCTION || label->is_unresolved)
		return INK_FLAME_OTHER;
	if (ink_of_object(label) == INK_KERNEL)
		return INK_FLAME_KERNEL;
	return node->flags & TREE_INLINED ? INK_FLAME_INLINED
					  : INK_FLAME + node->label % FLAME_INKS;
}

static double columns_of(const struct flame *flame, uint32_t node)
{
	return fmin((double)tree_node(flame->tree, node)->total.amount * flame->columns_per_amount,
		    flame->width);
}

static void draw_level(const struct flame *flame, const struct level *level, struct pen *pen)
{
	for (const struct box *box = level->boxes; box < level->boxes + level->count; box++) {
		int right = (int)lround(box->left + columns_of(flame, box->node));
		const char *name = label_of(flame->screen->picture, box->node)->name;

		pen_skip_to(pen, (int)lround(box->left));

		/* A column of ground keeps it apart from its neighbour. */
		int columns = MAX(right - pen->column - 1, 1);

		if (columns < 3)
			pen_cut(pen, ink_of_node(flame, box->node), "", columns);
		else
			pen_cell(pen, ink_of_node(flame, box->node), name, columns);
	}
	pen_end_line(pen);
}

static void descend(const struct flame *flame, struct level *level)
{
	struct level below;

	below.count = 0;
	for (const struct box *box = level->boxes; box < level->boxes + level->count; box++) {
		double left = box->left;

		for (uint32_t child = tree_node(flame->tree, box->node)->first_child;
		     child && columns_of(flame, child) >= 1 && below.count < PEN_WIDEST;
		     child = tree_node(flame->tree, child)->next_sibling) {
			below.boxes[below.count++] = (struct box){ child, left };
			left += columns_of(flame, child);
		}
	}
	*level = below;
}

static void draw_picked(const struct picture *picture, uint32_t id, struct pen *pen)
{
	const struct tree_node *node = tree_node(picture->tree, id);

	pen_format(pen, INK_PLAIN, " total %.2f%%  self %.2f%%  ",
		   picture_percent(picture, node->total), picture_percent(picture, node->self));
	draw_function(label_of(picture, id), pen);
	pen_text(pen, INK_FAINT, node->flags & TREE_INLINED ? "  inlined" : "");
	pen_text(pen, INK_FAINT, node->flags & TREE_RECURSIVE ? "  recursive" : "");
	pen_text(pen, INK_WARM, node->flags & TREE_GUESSED ? "  guessed" : "");
	pen_end_line(pen);
}

/* The trunk that nearly all stacks share says little, so the cursor starts where it forks. */
static void skip_trunk(const struct picture *picture, struct flame_path *path)
{
	const struct tree_node *node = tree_node(picture->tree, TREE_ROOT);

	while (node->first_child && path->depth < FLAME_DEEPEST_CURSOR) {
		node = tree_node(picture->tree, node->first_child);
		if (picture_percent(picture, node->total) < TRUNK_PERCENT)
			break;
		path->labels[path->depth++] = node->label;
	}
}

static struct error *draw(struct screen *screen, struct pen *pen)
{
	struct page *page = screen_page(screen);
	struct flame_path *path = &screen->flame;

	page->picked = LABEL_NONE;
	if (screen_explain_emptiness(screen, pen))
		return NULL;
	if (!page->rows && !path->depth)
		skip_trunk(screen->picture, path);

	const struct tree *tree = screen->picture->tree;
	struct flame flame = { screen, tree, follow(tree, path, SIZE_MAX), 0, pen->extent.width };
	uint64_t whole = tree_node(tree, follow(tree, path, path->zoomed_depth))->total.amount;
	struct level level = { .count = 1 };

	flame.columns_per_amount = flame.width / fmax((double)whole, 1);
	if (flame.picked != TREE_ROOT)
		page->picked = tree_node(tree, flame.picked)->label;
	draw_picked(screen->picture, flame.picked, pen);
	/* The cursor stays in the upper part, for what is of interest lies below it. */
	page->rows = pen_rows_left(pen);
	page->first_shown = MAX((long)path->depth - page->rows / 3, 0);
	for (size_t depth = 0; level.count && pen_rows_left(pen) > 0; depth++) {
		if ((long)depth >= page->first_shown)
			draw_level(&flame, &level, pen);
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

static bool press(struct screen *screen, int key)
{
	struct flame_path *path = &screen->flame;
	long page_rows = MAX(screen_page(screen)->rows / 2, 1);

	if (!screen->picture)
		return false;
	if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN || key == PRESS_END)
		step_down(screen->picture->tree, path,
			  key == PRESS_DOWN  ? 1
			  : key == PRESS_END ? FLAME_DEEPEST_CURSOR
					     : page_rows);
	else if (key == PRESS_UP || key == PRESS_PAGE_UP || key == PRESS_HOME)
		step_up(path, key == PRESS_UP	  ? 1
			      : key == PRESS_HOME ? FLAME_DEEPEST_CURSOR
						  : page_rows);
	else if (key == PRESS_LEFT || key == PRESS_RIGHT)
		step_aside(screen->picture->tree, path, key == PRESS_LEFT);
	else if (key == PRESS_ENTER)
		path->zoomed_depth = path->depth;
	else if ((key == PRESS_ESCAPE || key == PRESS_BACKSPACE) && path->zoomed_depth)
		path->zoomed_depth = 0;
	else
		return false;
	return true;
}

const struct view flame_view = {
	draw, press, "Esc back\tArrows move\tEnter zoom\tc calls\ta annotate\t/ search\tg group\t"
};
