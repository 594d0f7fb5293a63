#include "tui/snapshot_builder.h"

#include <string.h>

#include "base/clock.h"
#include "base/saturating.h"
#include "profile/columns.h"
#include "tui/call_pairs.h"
#include "tui/event_choices.h"
#include "tui/related.h"

enum {
	/* A tree of so few nodes is always built, so that the flame view opens at once. */
	SMALL_TREE_NODES = 20000,
	/* In a larger one, a node that has less than this fraction of the whole is a leaf. */
	LIGHTEST_NODE_FRACTION = 16384,
};

struct error *snapshot_builder_init(struct snapshot_builder *builder,
				    const struct accumulator *accumulator,
				    const struct top_options *options)
{
	*builder = (struct snapshot_builder){ accumulator, options,
					      .rows_with_callers = CALL_PAIRS_ALL_ROWS };
	return stack_filter_create(&options->filter, accumulator->catalog, &builder->stacks);
}

void snapshot_builder_release(struct snapshot_builder *builder)
{
	for (size_t by = 0; by < GROUPINGS; by++)
		labels_cleanup(&builder->labels[by]);
	stack_filter_cleanup(&builder->stacks);
}

static struct error *get_labels(struct snapshot_builder *builder, enum grouping by,
				struct labels **out)
{
	if (!builder->labels[by])
		TRY(labels_create(builder->accumulator->catalog, (struct label_options){ .by = by },
				  &builder->labels[by]));
	*out = builder->labels[by];
	return NULL;
}

/* What is live now, of all that was allocated in the chosen time. */
static struct error *sum_live_heap(const struct accumulator *accumulator,
				   const struct view_state *state, uint64_t now_ns,
				   struct profile *summed)
{
	struct time_range range = { 0, UINT64_MAX };

	if (accumulator->is_frozen)
		now_ns = accumulator->frozen_ns;
	if (state->range.until_ns)
		range = state->range;
	else if (state->shows_recent)
		range.from_ns = saturating_sub(now_ns, RECENT_SECONDS * NS_PER_S);
	ARRAY_EACH(sample, &accumulator->live_heap)
		if (sample->time_ns >= range.from_ns && sample->time_ns < range.until_ns)
			TRY(profile_add(summed, sample, 1));
	return NULL;
}

/* The samples of the chosen time. *out is one of the accumulator's profiles, or `summed`. */
static struct error *choose_time(const struct snapshot_builder *builder,
				 struct top_snapshot *snapshot, uint64_t now_ns,
				 struct profile *summed, const struct profile **out)
{
	const struct accumulator *accumulator = builder->accumulator;
	const struct view_state *state = &snapshot->state;
	const struct stack_counts *counts =
		state->shows_recent ? &accumulator->last_delta : &accumulator->accumulated;
	bool is_live_heap =
		catalog_event_is_heap(accumulator->catalog, snapshot->selection.event, HEAP_LIVE);

	*out = stack_counts_profile(counts, state->by,
				    state->splits_cpus ? BY_CPU : state->drill_down.by);
	if (!is_live_heap && !state->range.until_ns &&
	    (!state->shows_recent || accumulator->is_for_pmcstat))
		return NULL;
	summed->keys = (*out)->keys;
	*out = summed;
	if (is_live_heap)
		return sum_live_heap(accumulator, state, now_ns, summed);
	if (!state->range.until_ns)
		return accumulator_sum_recent(accumulator, now_ns, summed, &snapshot->recent_ns);
	snapshot->range_scale = reservoir_scale(&accumulator->reservoir);
	return reservoir_sum(&accumulator->reservoir, state->range, summed);
}

static struct error *choose_cpu(struct top_snapshot *snapshot, const struct profile *profile)
{
	AUTO_ARRAY struct id_list cpus = { 0 };

	ARRAY_EACH(entry, &profile->entries)
		TRY(id_list_add(&cpus, entry->cpu));
	if (!cpus.count)
		return NULL;
	snapshot->cpu_count = cpus.count;
	snapshot->state.cpu_index %= cpus.count;
	snapshot->cpu = cpus.items[snapshot->state.cpu_index];
	return NULL;
}

/* Copies the entries that pass the stack filter, and belong to the chosen CPU or opened row. */
static struct error *narrow(struct snapshot_builder *builder, struct top_snapshot *snapshot,
			    const struct profile *profile, struct profile *kept)
{
	struct drill_down opened = snapshot->state.drill_down;
	struct labels *labels = NULL;

	if (snapshot->state.splits_cpus)
		TRY(choose_cpu(snapshot, profile));
	if (opened.by != BY_FUNCTION) {
		TRY(get_labels(builder, opened.by, &labels));
		snapshot->drill_down_name = labels_get(labels, opened.label)->name;
	}
	ARRAY_EACH(each, &profile->entries) {
		struct profile_entry entry = *each;
		uint32_t label = opened.label;
		bool passes = true;

		if (snapshot->state.splits_cpus && entry.cpu != snapshot->cpu)
			continue;
		/* A stack that was not kept cannot be judged, so it stays in sight. */
		if (!stack_counts_is_unkept(&builder->accumulator->accumulated, entry.stack))
			TRY(stack_filter_apply(builder->stacks, &entry.stack, &passes));
		if (passes && labels)
			TRY(labels_of_self(labels, &entry, &label));
		if (passes && label == opened.label)
			TRY(profile_add_entry(kept, &entry));
	}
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

static struct error *add_bytes_column(struct top_snapshot *snapshot)
{
	const char *text;

	snapshot->column_count = 1;
	TRY(ARRAY_PUSH(&snapshot->titles, "SELF BYTES"));
	ARRAY_EACH(row, &snapshot->rows) {
		TRY_ALLOC(text = arena_strdup(&snapshot->text, text_size(row->self.amount).text));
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
		.function = labels_get(functions, snapshot->state.annotated)->unmarked_name,
		.sysroot = options->symbols.sysroot,
		.source_maps = options->source_maps,
		.source_map_count = options->source_map_count,
	};

	TRY(annotate_hits_gather(profile, &snapshot->selection, &hits));
	return annotation_create(profile->catalog->symbolizer, &hits, &wanted,
				 &snapshot->annotation);
}

static uint32_t find_subject(struct snapshot_builder *builder, const struct top_snapshot *snapshot,
			     const struct labels *functions)
{
	if (snapshot->state.subject != SUBJECT_NAMED)
		return snapshot->state.subject;
	ARRAY_EACH(index, &snapshot->by_total) {
		uint32_t label = snapshot->rows.items[*index].label;

		if (labels_match(functions, label, builder->options->function)) {
			builder->has_found_function = true;
			return label;
		}
	}
	return LABEL_NONE;
}

static struct error *add_tree(struct top_snapshot *snapshot, const struct profile *profile,
			      struct labels *functions)
{
	struct tree_options shape = { .top = snapshot->state.by, .folds_recursion = true };

	if (profile->catalog->nodes.count > SMALL_TREE_NODES) {
		if (!snapshot->state.shows_tree)
			return NULL;
		shape.least = snapshot->rows.whole.amount / LIGHTEST_NODE_FRACTION;
	}
	return tree_create(profile, &snapshot->selection, functions, shape, &snapshot->tree);
}

static struct error *fill_native(struct snapshot_builder *builder, struct top_snapshot *snapshot,
				 const struct profile *profile, struct labels *functions)
{
	struct labels *groups;

	TRY(get_labels(builder, snapshot->state.by, &groups));
	TRY(flat_of_profile(&snapshot->rows, profile, &snapshot->selection, groups));
	TRY(order_by_total(snapshot));
	if (snapshot->state.by == BY_FUNCTION) {
		snapshot->subject = find_subject(builder, snapshot, functions);
		TRY(call_pairs_sum(snapshot, profile, functions, &builder->rows_with_callers));
	} else {
		TRY(related_of_groups(snapshot, profile, groups, functions));
		TRY(copy_labels(&snapshot->groups, groups));
	}
	TRY(snapshot->selection.unit == LOG_UNIT_BYTES ? add_bytes_column(snapshot)
						       : add_columns(snapshot, profile, groups));
	if (snapshot->state.annotated == LABEL_NONE)
		return NULL;
	return add_annotation(snapshot, builder->options, profile, functions);
}

struct error *snapshot_build(struct snapshot_builder *builder, const struct view_state *state,
			     uint64_t now_ns, struct top_snapshot **out)
{
	const struct accumulator *accumulator = builder->accumulator;
	SCOPED(profile) summed = profile_empty(accumulator->catalog, 0);
	SCOPED(profile) kept = profile_empty(accumulator->catalog, 0);
	AUTO(top_snapshot) *snapshot = calloc(1, sizeof(*snapshot));
	const struct profile *profile;
	struct labels *functions;

	TRY_ALLOC(snapshot);
	snapshot->state = *state;
	snapshot->subject = LABEL_NONE;
	snapshot->selection = event_choices_get(&accumulator->totals, builder->options->event,
						&snapshot->state.event);
	snapshot->event_count = event_choices_count(accumulator->catalog);
	TRY(choose_time(builder, snapshot, now_ns, &summed, &profile));
	for (size_t event = 0; event < accumulator->catalog->events.count; event++)
		snapshot->samples_of_all += profile->by_event[event].samples;
	if (state->splits_cpus || state->drill_down.by != BY_FUNCTION || builder->stacks) {
		kept.keys = profile->keys;
		TRY(narrow(builder, snapshot, profile, &kept));
		profile = &kept;
	}

	TRY(get_labels(builder, BY_FUNCTION, &functions));
	if (accumulator->is_for_pmcstat) {
		snapshot->selection.weighing = WEIGH_SAMPLES;
		TRY(related_of_sampled_code(snapshot, profile, functions));
	} else {
		TRY(fill_native(builder, snapshot, profile, functions));
	}
	TRY(add_tree(snapshot, profile, functions));
	TRY(copy_labels(&snapshot->functions, functions));
	TRY(related_chain(snapshot));
	*out = TAKE(snapshot);
	return NULL;
}

static void print_as_notice(struct error *error, FILE *messages)
{
	if (error)
		notice(messages, "%s; %s", error->message, error->hint ?: "");
	error_destroy(error);
}

struct error *snapshot_builder_warn(struct snapshot_builder *builder, FILE *messages)
{
	const struct top_options *options = builder->options;
	const struct catalog *catalog = builder->accumulator->catalog;
	const struct labels *functions = builder->labels[BY_FUNCTION];
	struct selection selection;

	if (options->event && catalog->events.count)
		print_as_notice(selection_find(catalog, options->event, WEIGH_EVENTS, &selection),
				messages);
	if (options->function && !builder->has_found_function && functions &&
	    labels_count(functions))
		print_as_notice(stack_filter_no_match(functions, "--function", options->function),
				messages);
	return stack_filter_warn(builder->stacks, messages);
}
