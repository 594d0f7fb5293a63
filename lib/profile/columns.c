#include "profile/columns.h"

#include <math.h>

#include "perf/ratio.h"
#include "profile/topdown_columns.h"

struct event_column {
	const char *title;
	const struct ratio *ratio; /* NULL for an event */
	uint32_t event;		   /* of a ratio, the numerator */
	uint32_t denominator;
	bool is_time;
	enum topdown_node node; /* if the columns are of top-down groups */
};

struct column_cell {
	struct column_cell_key {
		WITHOUT_PADDING(uint32_t label; uint32_t event;)
	} key;
	uint64_t amount;
};

struct columns {
	ARRAY_MEMBERS(struct event_column);
	TABLE(struct column_cell) cells;
	struct topdown_sampled_groups topdown;
};

/* The leader of the event with this interned name, or -1 if the recording does not have it. */
static int64_t leader_in(const struct log_header *header, const char *name)
{
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].name == name)
			return header->events[i].leader;
	return -1;
}

/* A ratio would mislead if one of the merged logs had sampled either event without the other. */
static bool always_ran_together(const struct catalog *catalog, const char *a, const char *b)
{
	for (size_t id = 0; id < catalog->recordings.count; id++) {
		const struct log_header *header = &catalog_recording(catalog, id)->header;

		if (leader_in(header, a) != leader_in(header, b))
			return false;
	}
	return true;
}

static struct error *add_ratio(struct columns *columns, const struct catalog *catalog,
			       const struct ratio *ratio, size_t event_count)
{
	for (size_t pair = 0; pair < event_count * event_count; pair++) {
		struct event_column above = columns->items[pair / event_count];
		struct event_column below = columns->items[pair % event_count];

		if (ratio_applies(ratio, above.title, below.title) &&
		    always_ran_together(catalog, above.title, below.title))
			return ARRAY_PUSH(columns,
					  (struct event_column){ ratio->heading, ratio, above.event,
								 below.event });
	}
	return NULL;
}

static struct error *add_cells(struct columns *columns, const struct profile *profile,
			       struct labels *labels, uint32_t leader)
{
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = profile_entry(profile, i);
		struct column_cell_key key = { .event = entry->event };
		struct column_cell *cell;

		if (profile->catalog->events.items[entry->event].leader != leader)
			continue;
		TRY(labels_of_self(labels, entry, &key.label));
		TRY(TABLE_INTERN(&columns->cells, key, &cell, NULL));
		cell->amount += entry->weight.amount;
	}
	return NULL;
}

static struct error *add_group(struct columns *columns, const struct profile *profile,
			       struct labels *labels, uint32_t member)
{
	const struct catalog *catalog = profile->catalog;
	uint32_t leader = catalog->events.items[member].leader;

	for (uint32_t id = 0; id < catalog->events.count; id++) {
		const struct log_event *event = &catalog->events.items[id];
		struct event_column column = { .title = event->name,
					       .event = id,
					       .is_time = event->unit == LOG_UNIT_NANOSECONDS };

		if (event->leader == leader)
			TRY(ARRAY_PUSH(columns, column));
	}

	size_t event_count = columns->count;

	if (event_count < 2) {
		columns->count = 0;
		return NULL;
	}
	for (const struct ratio *ratio = ratios; ratio->key; ratio++)
		TRY(add_ratio(columns, catalog, ratio, event_count));
	return add_cells(columns, profile, labels, leader);
}

static struct error *add_topdown(struct columns *columns, const struct profile *profile,
				 struct labels *labels)
{
	for (size_t node = 0; node < TOPDOWN_SMT; node++)
		if (topdown_is_first_level(node) && columns->topdown.items->model->formulas[node])
			TRY(ARRAY_PUSH(columns, (struct event_column){ topdown_nodes[node].heading,
								       .node = node }));
	ARRAY_EACH(group, &columns->topdown)
		TRY(add_cells(columns, profile, labels, group->leader));
	return NULL;
}

struct error *columns_create(const struct profile *profile, const struct selection *selection,
			     struct labels *labels, struct columns **out)
{
	AUTO(columns) *columns = NULL;

	TRY_ALLOC(columns = calloc(1, sizeof(*columns)));
	TRY(topdown_groups_find(profile->catalog, selection, &columns->topdown));
	if (columns->topdown.count)
		TRY(add_topdown(columns, profile, labels));
	else if (profile->catalog->events.count && !selection->is_sum)
		TRY(add_group(columns, profile, labels, selection->event));
	*out = TAKE(columns);
	return NULL;
}

void columns_destroy(struct columns *columns)
{
	TABLE_RELEASE(&columns->cells);
	free(columns->topdown.items);
	free(columns->items);
	free(columns);
}

size_t columns_count(const struct columns *columns)
{
	return columns->count;
}

bool columns_is_ratio(const struct columns *columns, size_t column)
{
	return columns->topdown.count || columns->items[column].ratio;
}

const char *columns_title(const struct columns *columns, size_t column)
{
	return columns->items[column].title;
}

const char *columns_key(const struct columns *columns, size_t column)
{
	const struct event_column *chosen = &columns->items[column];

	if (columns->topdown.count)
		return topdown_nodes[chosen->node].key;
	return chosen->ratio ? chosen->ratio->key : chosen->title;
}

static uint64_t amount_of(const struct columns *columns, uint32_t event, uint32_t label)
{
	const struct column_cell *cell =
		TABLE_FIND(&columns->cells, ((struct column_cell_key){ label, event }));

	return cell ? cell->amount : 0;
}

uint64_t columns_amount(const struct columns *columns, size_t column, uint32_t label)
{
	return amount_of(columns, columns->items[column].event, label);
}

static double topdown_value(const struct columns *columns, enum topdown_node node, uint32_t label)
{
	uint64_t amounts[LOG_MOST_EVENTS];

	ARRAY_EACH(group, &columns->topdown)
		for (size_t i = 0; i < TOPDOWN_MOST_EVENTS; i++)
			if (group->events[i])
				amounts[group->events[i] - 1] =
					amount_of(columns, group->events[i] - 1, label);
	return topdown_groups_percent(&columns->topdown, node, amounts);
}

double columns_value(const struct columns *columns, size_t column, uint32_t label)
{
	const struct event_column *chosen = &columns->items[column];
	double value = (double)columns_amount(columns, column, label);

	if (columns->topdown.count)
		return topdown_value(columns, chosen->node, label);
	if (chosen->ratio &&
	    !ratio_compute(chosen->ratio, value,
			   (double)amount_of(columns, chosen->denominator, label), &value))
		return NAN;
	return value;
}

struct phrase columns_text(const struct columns *columns, size_t column, uint32_t label)
{
	static const struct ratio share = { .is_percentage = true };
	const struct ratio *ratio = columns->topdown.count ? &share : columns->items[column].ratio;
	double value = columns_value(columns, column, label);

	if (columns->items[column].is_time)
		return text_duration(columns_amount(columns, column, label));
	if (!ratio)
		return text_count(columns_amount(columns, column, label));
	return isnan(value) ? (struct phrase){ "-" } : ratio_text(ratio, value);
}
