#include "tui/snapshot.h"

#include <string.h>

#include "profile/columns.h"
#include "tui/related.h"

void label_cache_release(struct label_cache *label_cache)
{
	for (size_t by = 0; by < GROUPINGS; by++)
		labels_cleanup(&label_cache->labels[by]);
}

struct error *label_cache_get(struct label_cache *label_cache, enum grouping by,
			      struct labels **out)
{
	if (!label_cache->labels[by])
		TRY(labels_create(label_cache->catalog, (struct label_options){ .by = by },
				  &label_cache->labels[by]));
	*out = label_cache->labels[by];
	return NULL;
}

static bool find_wall_time(const struct catalog *catalog, struct selection *out)
{
	return error_absent(selection_find(catalog, SELECTION_WALL, WEIGH_EVENTS, out));
}

struct selection view_state_selection(const struct view_state *state, const struct profile *whole)
{
	const struct catalog *catalog = whole->catalog;
	struct selection selection;

	if (state->event < catalog->events.count)
		return selection_of(catalog, state->event, WEIGH_EVENTS);
	if (state->event == catalog->events.count && find_wall_time(catalog, &selection))
		return selection;
	if (error_absent(selection_choose(whole, NULL, WEIGH_EVENTS, &selection)))
		return selection;
	return selection_of(catalog, 0, WEIGH_EVENTS);
}

static void resolve_event(struct top_snapshot *snapshot, const struct profile *profile)
{
	const struct selection *selection = &snapshot->selection;
	uint32_t events = profile->catalog->events.count;
	struct selection wall;

	snapshot->event_count = events + find_wall_time(profile->catalog, &wall);
	snapshot->state.event =
		selection->event == selection->added_event ? selection->event : events;
	for (size_t event = 0; event < events; event++)
		snapshot->samples_of_all += profile->by_event[event].samples;
	snapshot->unfocused = selection_total(selection, profile);
}

static struct error *keep_drill_down(struct top_snapshot *snapshot, struct label_cache *label_cache,
				     const struct profile *profile, struct profile *kept)
{
	struct drill_down drill_down = snapshot->state.drill_down;
	struct labels *labels;
	uint32_t label;

	TRY(label_cache_get(label_cache, drill_down.by, &labels));
	snapshot->drill_down_name = labels_get(labels, drill_down.label)->name;
	for (size_t id = 0; id < profile->entries.count; id++) {
		TRY(labels_of_self(labels, profile_entry(profile, id), &label));
		if (label == drill_down.label)
			TRY(profile_add_entry(kept, profile_entry(profile, id)));
	}
	return NULL;
}

static struct error *keep_one_cpu(struct top_snapshot *snapshot, const struct profile *profile,
				  struct profile *kept)
{
	SCOPED(table) cpus = TABLE_OF(uint32_t, uint32_t);
	AUTO_ARRAY ARRAY(uint64_t) sorted = { 0 };
	uint32_t index;
	bool is_new;

	for (size_t id = 0; id < profile->entries.count; id++) {
		TRY(table_intern(&cpus, &profile_entry(profile, id)->cpu, &index, &is_new));
		if (is_new)
			TRY(ARRAY_PUSH(&sorted, profile_entry(profile, id)->cpu));
	}
	if (!sorted.count)
		return NULL;
	TRY(array_sort_by_key(sorted.items, sorted.count, sizeof(*sorted.items)));
	snapshot->cpu_count = sorted.count;
	snapshot->state.cpu_index %= sorted.count;
	snapshot->cpu = sorted.items[snapshot->state.cpu_index];
	for (size_t id = 0; id < profile->entries.count; id++)
		if (profile_entry(profile, id)->cpu == snapshot->cpu)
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

static struct error *order_by_total(struct top_snapshot *snapshot)
{
	TRY(ARRAY_RESIZE(&snapshot->by_total, snapshot->rows.count));
	for (size_t index = 0; index < snapshot->rows.count; index++)
		snapshot->by_total.items[index] = index;
	if (snapshot->rows.count)
		qsort_r(snapshot->by_total.items, snapshot->rows.count, sizeof(uint32_t),
			compare_totals, &snapshot->rows);
	return NULL;
}

static struct error *add_columns(struct top_snapshot *snapshot, const struct profile *profile,
				 struct labels *labels)
{
	AUTO(columns) *columns = NULL;
	const char *text;

	TRY(columns_create(profile, &snapshot->selection, labels, &columns));
	snapshot->column_count = columns_count(columns);
	for (size_t column = 0; column < snapshot->column_count; column++) {
		TRY_ALLOC(text = arena_strdup(&snapshot->text, columns_title(columns, column)));
		TRY(ARRAY_PUSH(&snapshot->titles, text));
	}
	ARRAY_EACH(row, &snapshot->rows)
		for (size_t column = 0; column < snapshot->column_count; column++) {
			TRY_ALLOC(text = arena_strdup(
					  &snapshot->text,
					  columns_text(columns, column, row->label).text));
			TRY(ARRAY_PUSH(&snapshot->cells, text));
		}
	return NULL;
}

static struct error *add_annotation(struct top_snapshot *snapshot,
				    const struct top_options *options,
				    const struct profile *profile, const struct labels *functions)
{
	AUTO_ARRAY struct annotate_hits hits = { 0 };
	struct annotate_options wanted = {
		.function = labels_get(functions, snapshot->state.annotated)->name,
		.sysroot = options->symbols.sysroot,
		.source_maps = options->source_maps,
		.source_map_count = options->source_map_count,
	};

	TRY(annotate_hits_gather(profile, &snapshot->selection, &hits));
	return annotation_create(profile->catalog->symbolizer, &hits, &wanted,
				 &snapshot->annotation);
}

static struct error *fill_native(struct top_snapshot *snapshot, struct label_cache *label_cache,
				 const struct profile *profile, struct labels *functions)
{
	enum grouping by = snapshot->state.by;
	struct tree_options shape = { .top = by, .folds_recursion = true };
	struct labels *groups;

	TRY(label_cache_get(label_cache, by, &groups));
	TRY(tree_create(profile, &snapshot->selection, functions, shape, &snapshot->tree));
	if (by == BY_FUNCTION) {
		TRY(flat_of_tree(&snapshot->rows, snapshot->tree, functions));
		TRY(calls_of_tree(&snapshot->calls, snapshot->tree));
		TRY(related_of_calls(snapshot));
	} else {
		TRY(flat_of_profile(&snapshot->rows, profile, &snapshot->selection, groups));
		TRY(related_of_groups(snapshot, profile, groups, functions));
		TRY(copy_labels(&snapshot->groups, groups));
	}
	TRY(add_columns(snapshot, profile, groups));
	if (snapshot->state.annotated != LABEL_NONE)
		TRY(add_annotation(snapshot, label_cache->options, profile, functions));
	return order_by_total(snapshot);
}

static struct error *fill_pmcstat(struct top_snapshot *snapshot, const struct profile *profile,
				  struct labels *functions)
{
	snapshot->selection.weighing = WEIGH_SAMPLES;
	TRY(tree_create(profile, &snapshot->selection, functions,
			(struct tree_options){ .folds_recursion = true }, &snapshot->tree));
	return related_of_sampled_code(snapshot, profile, functions);
}

struct error *top_snapshot_create(struct label_cache *label_cache, const struct profile *profile,
				  const struct view_state *state, struct selection selection,
				  struct top_snapshot **out)
{
	SCOPED(profile) kept = profile_empty(profile->catalog, profile->keys);
	AUTO(top_snapshot) *snapshot = calloc(1, sizeof(*snapshot));
	struct labels *functions;

	TRY_ALLOC(snapshot);
	snapshot->state = *state;
	snapshot->selection = selection;
	resolve_event(snapshot, profile);
	if (state->splits_cpus)
		TRY(keep_one_cpu(snapshot, profile, &kept));
	else if (state->drill_down.by != BY_FUNCTION)
		TRY(keep_drill_down(snapshot, label_cache, profile, &kept));
	if (state->splits_cpus || state->drill_down.by != BY_FUNCTION)
		profile = &kept;

	TRY(label_cache_get(label_cache, BY_FUNCTION, &functions));
	TRY(label_cache->options->layout == TOP_PMCSTAT
		    ? fill_pmcstat(snapshot, profile, functions)
		    : fill_native(snapshot, label_cache, profile, functions));
	TRY(copy_labels(&snapshot->functions, functions));
	TRY(related_chain(snapshot));
	*out = TAKE(snapshot);
	return NULL;
}

void top_snapshot_destroy(struct top_snapshot *snapshot)
{
	free(snapshot->functions.items);
	free(snapshot->groups.items);
	flat_release(&snapshot->rows);
	free(snapshot->by_total.items);
	free(snapshot->related.items);
	free(snapshot->first_related.items);
	tree_cleanup(&snapshot->tree);
	calls_release(&snapshot->calls);
	free(snapshot->titles.items);
	free(snapshot->cells.items);
	annotation_cleanup(&snapshot->annotation);
	arena_release(&snapshot->text);
	free(snapshot);
}
