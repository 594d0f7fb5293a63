#include "tui/picture.h"

#include <string.h>

#include "profile/columns.h"
#include "tui/links.h"

void studio_release(struct studio *studio)
{
	for (size_t by = 0; by < GROUPINGS; by++)
		labels_cleanup(&studio->labels[by]);
}

struct error *studio_labels(struct studio *studio, enum grouping by, struct labels **out)
{
	if (!studio->labels[by])
		TRY(labels_create(studio->catalog, (struct label_options){ .by = by },
				  &studio->labels[by]));
	*out = studio->labels[by];
	return NULL;
}

static bool find_wall_time(const struct catalog *catalog, struct selection *out)
{
	return error_absent(selection_find(catalog, SELECTION_WALL, WEIGH_EVENTS, out));
}

struct selection wishes_selection(const struct wishes *wishes, const struct profile *whole)
{
	const struct catalog *catalog = whole->catalog;
	struct selection selection;

	if (wishes->event < catalog->events.count)
		return selection_of(catalog, wishes->event, WEIGH_EVENTS);
	if (wishes->event == catalog->events.count && find_wall_time(catalog, &selection))
		return selection;
	if (error_absent(selection_choose(whole, NULL, WEIGH_EVENTS, &selection)))
		return selection;
	return selection_of(catalog, 0, WEIGH_EVENTS);
}

static void settle_event(struct picture *picture, const struct profile *profile)
{
	const struct selection *selection = &picture->selection;
	uint32_t events = profile->catalog->events.count;
	struct selection wall;

	picture->event_choices = events + find_wall_time(profile->catalog, &wall);
	picture->wishes.event =
		selection->event == selection->added_event ? selection->event : events;
	for (size_t event = 0; event < events; event++)
		picture->samples_of_all += profile->by_event[event].samples;
	picture->unfocused = selection_total(selection, profile);
}

static struct error *keep_focus(struct picture *picture, struct studio *studio,
				const struct profile *profile, struct profile *kept)
{
	struct focus focus = picture->wishes.focus;
	struct labels *labels;
	uint32_t label;

	TRY(studio_labels(studio, focus.by, &labels));
	picture->focus_name = labels_get(labels, focus.label)->name;
	for (size_t id = 0; id < profile->entries.count; id++) {
		TRY(labels_of_self(labels, profile_entry(profile, id), &label));
		if (label == focus.label)
			TRY(profile_add_entry(kept, profile_entry(profile, id)));
	}
	return NULL;
}

static struct error *keep_one_cpu(struct picture *picture, const struct profile *profile,
				  struct profile *kept)
{
	SCOPED(table) cpus = TABLE_OF(uint32_t, uint32_t);
	AUTO_ARRAY ARRAY(uint64_t) sorted = { 0 };
	uint32_t place;
	bool is_new;

	for (size_t id = 0; id < profile->entries.count; id++) {
		TRY(table_intern(&cpus, &profile_entry(profile, id)->cpu, &place, &is_new));
		if (is_new)
			TRY(ARRAY_PUSH(&sorted, profile_entry(profile, id)->cpu));
	}
	if (!sorted.count)
		return NULL;
	TRY(array_sort_by_key(sorted.items, sorted.count, sizeof(*sorted.items)));
	picture->cpu_choices = sorted.count;
	picture->wishes.cpu_turn %= sorted.count;
	picture->cpu = sorted.items[picture->wishes.cpu_turn];
	for (size_t id = 0; id < profile->entries.count; id++)
		if (profile_entry(profile, id)->cpu == picture->cpu)
			TRY(profile_add_entry(kept, profile_entry(profile, id)));
	return NULL;
}

static struct error *copy_labels(struct label_array *copy, const struct labels *labels)
{
	TRY(ARRAY_RESIZE(copy, labels_count(labels)));
	for (size_t id = 0; id < copy->count; id++)
		copy->items[id] = *labels_get(labels, id);
	return NULL;
}

static int compare_totals(const void *left, const void *right, void *flat)
{
	const struct flat_row *rows = ((const struct flat *)flat)->items;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;

	return COMPARE(rows[b].total.amount, rows[a].total.amount) ?: COMPARE(a, b);
}

static struct error *order_by_total(struct picture *picture)
{
	TRY(ARRAY_RESIZE(&picture->by_total, picture->rows.count));
	for (size_t place = 0; place < picture->rows.count; place++)
		picture->by_total.items[place] = place;
	if (picture->rows.count)
		qsort_r(picture->by_total.items, picture->rows.count, sizeof(uint32_t),
			compare_totals, &picture->rows);
	return NULL;
}

static struct error *add_columns(struct picture *picture, const struct profile *profile,
				 struct labels *labels)
{
	AUTO(columns) *columns = NULL;
	const char *text;

	TRY(columns_create(profile, &picture->selection, labels, &columns));
	picture->column_count = columns_count(columns);
	for (size_t column = 0; column < picture->column_count; column++) {
		TRY_ALLOC(text = arena_strdup(&picture->text, columns_title(columns, column)));
		TRY(ARRAY_PUSH(&picture->titles, text));
	}
	ARRAY_EACH(row, &picture->rows)
		for (size_t column = 0; column < picture->column_count; column++) {
			TRY_ALLOC(text = arena_strdup(
					  &picture->text,
					  columns_text(columns, column, row->label).text));
			TRY(ARRAY_PUSH(&picture->cells, text));
		}
	return NULL;
}

static struct error *add_listing(struct picture *picture, const struct top_options *options,
				 const struct profile *profile, const struct labels *functions)
{
	AUTO_ARRAY struct annotate_hits hits = { 0 };
	struct annotate_options wanted = {
		.function = labels_get(functions, picture->wishes.listed)->name,
		.sysroot = options->symbols.sysroot,
		.source_maps = options->source_maps,
		.source_map_count = options->source_map_count,
	};

	TRY(annotate_hits_gather(profile, &picture->selection, &hits));
	return annotation_create(profile->catalog->symbolizer, &hits, &wanted, &picture->listing);
}

static struct error *fill_native(struct picture *picture, struct studio *studio,
				 const struct profile *profile, struct labels *functions)
{
	enum grouping by = picture->wishes.by;
	struct tree_options shape = { .top = by, .folds_recursion = true };
	struct labels *groups;

	TRY(studio_labels(studio, by, &groups));
	TRY(tree_create(profile, &picture->selection, functions, shape, &picture->tree));
	if (by == BY_FUNCTION) {
		TRY(flat_of_tree(&picture->rows, picture->tree, functions));
		TRY(calls_of_tree(&picture->calls, picture->tree));
		TRY(links_of_calls(picture));
	} else {
		TRY(flat_of_profile(&picture->rows, profile, &picture->selection, groups));
		TRY(links_of_groups(picture, profile, groups, functions));
		TRY(copy_labels(&picture->groups, groups));
	}
	TRY(add_columns(picture, profile, groups));
	if (picture->wishes.listed != LABEL_NONE)
		TRY(add_listing(picture, studio->options, profile, functions));
	return order_by_total(picture);
}

static struct error *fill_pmcstat(struct picture *picture, const struct profile *profile,
				  struct labels *functions)
{
	picture->selection.weighing = WEIGH_SAMPLES;
	TRY(tree_create(profile, &picture->selection, functions,
			(struct tree_options){ .folds_recursion = true }, &picture->tree));
	return links_of_sampled_code(picture, profile, functions);
}

struct error *picture_create(struct studio *studio, const struct profile *profile,
			     const struct wishes *wishes, struct selection selection,
			     struct picture **out)
{
	SCOPED(profile) kept = profile_empty(profile->catalog, profile->keys);
	AUTO(picture) *picture = calloc(1, sizeof(*picture));
	struct labels *functions;

	TRY_ALLOC(picture);
	picture->wishes = *wishes;
	picture->selection = selection;
	settle_event(picture, profile);
	if (wishes->splits_cpus)
		TRY(keep_one_cpu(picture, profile, &kept));
	else if (wishes->focus.by != BY_FUNCTION)
		TRY(keep_focus(picture, studio, profile, &kept));
	if (wishes->splits_cpus || wishes->focus.by != BY_FUNCTION)
		profile = &kept;

	TRY(studio_labels(studio, BY_FUNCTION, &functions));
	TRY(studio->options->layout == TOP_PMCSTAT
		    ? fill_pmcstat(picture, profile, functions)
		    : fill_native(picture, studio, profile, functions));
	TRY(copy_labels(&picture->functions, functions));
	TRY(links_chain(picture));
	*out = TAKE(picture);
	return NULL;
}

void picture_destroy(struct picture *picture)
{
	free(picture->functions.items);
	free(picture->groups.items);
	flat_release(&picture->rows);
	free(picture->by_total.items);
	free(picture->links.items);
	free(picture->first_links.items);
	tree_cleanup(&picture->tree);
	calls_release(&picture->calls);
	free(picture->titles.items);
	free(picture->cells.items);
	annotation_cleanup(&picture->listing);
	arena_release(&picture->text);
	free(picture);
}
