#include "profile/labels.h"

#include "base/text.h"

const char *const grouping_names[GROUPINGS + 1] = { "function", "object", "line", "thread",
						    "process",	"cpu",	  NULL };

static const char *const stack_end_marks[LOG_STACK_ENDS] = {
	[LOG_STACK_CUT] = "[stack cut]",
	[LOG_STACK_NO_RULE] = "[no unwind rule]",
	[LOG_STACK_FRAME_POINTER] = "[end of frame pointers]",
	[LOG_STACK_NOT_WALKED] = "[stack not walked]",
};

/* Names are interned, so their addresses stand for them. */
struct label_key {
	const char *name;
	const char *place; /* the path of its file or object */
	uint32_t kind;
	uint32_t owner; /* what else keeps namesakes apart: an object, a PID or a TID */
};

struct label_row {
	struct label_key key;
	uint32_t recording; /* part of the key, for a thread or a process */
	struct label label;
};

/* All zeroes: not named yet. */
struct named_frame {
	uint32_t first; /* in `chains` */
	uint16_t count;
	uint16_t is_unresolved;
	uint32_t generation; /* the symbolizer's, when it was named */
};

struct labels {
	const struct catalog *catalog;
	struct label_options options;
	struct table rows;
	ARRAY(struct named_frame) frames;
	ARRAY(const char *) paths; /* by object, interned: builds of one path share their labels */
	struct id_map chains;
	uint32_t stack_epoch;
	struct names names;
};

unsigned grouping_keys(enum grouping by)
{
	return by == BY_CPU ? PROFILE_CPU : grouping_is_of_samples(by) ? PROFILE_THREAD : 0;
}

struct error *labels_create(const struct catalog *catalog, struct label_options options,
			    struct labels **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct labels){
		.catalog = catalog,
		.options = options,
		.rows = { .key_size = sizeof(struct label_key) + sizeof(uint32_t),
			  .row_size = sizeof(struct label_row) },
		.names = names_empty(),
	};
	return NULL;
}

void labels_destroy(struct labels *labels)
{
	table_release(&labels->rows);
	free(labels->frames.items);
	free(labels->paths.items);
	free(labels->chains.items);
	names_release(&labels->names);
	free(labels);
}

enum grouping labels_grouping(const struct labels *labels)
{
	return labels->options.by;
}

size_t labels_count(const struct labels *labels)
{
	return labels->rows.count;
}

const struct label *labels_get(const struct labels *labels, uint32_t id)
{
	return &((const struct label_row *)labels->rows.rows)[id].label;
}

static struct error *add_label(struct labels *labels, const struct label *label, uint32_t owner,
			       uint32_t recording, uint32_t *id)
{
	struct label_row row = { .key = { .name = label->name, .kind = label->kind } };
	bool is_new;

	if (!labels->options.merges_namesakes) {
		row.key.place = label->file ? label->file : label->path;
		row.key.owner = owner;
		row.recording = recording;
	}
	TRY(table_intern(&labels->rows, &row, id, &is_new));

	struct label *kept = &((struct label_row *)labels->rows.rows)[*id].label;

	if (is_new)
		*kept = *label;
	else if (kept->function != label->function)
		kept->function = NULL;
	return NULL;
}

/* A label of this object that has no name yet. */
static struct error *start_label(struct labels *labels, uint32_t object, struct label *out)
{
	const struct symbolizer *symbolizer = labels->catalog->symbolizer;

	if (object >= labels->paths.count)
		TRY(ARRAY_RESIZE(&labels->paths, symbolizer_object_count(symbolizer)));

	const char **path = &labels->paths.items[object];

	if (!*path)
		TRY(names_keep(&labels->names, symbolizer_object(symbolizer, object)->path, path));
	*out = (struct label){ .object = symbolizer_object_name(symbolizer, object),
			       .path = *path };
	return NULL;
}

static struct error *label_object(struct labels *labels, uint32_t object, struct label *label)
{
	uint32_t id;

	label->kind = BY_OBJECT;
	label->is_unresolved =
		symbolizer_object(labels->catalog->symbolizer, object)->kind == LOG_OBJECT_UNKNOWN;
	TRY(names_keep(&labels->names, label->object, &label->name));
	TRY(add_label(labels, label, 0, 0, &id));
	return ARRAY_PUSH(&labels->chains, id);
}

/* Code whose line is unknown stays under the name of its function. */
static struct error *name_line(struct labels *labels, const struct symbol_level *level,
			       struct label *label)
{
	AUTO_FREE char *name = NULL;

	label->kind = BY_LINE;
	label->function = level->name;
	if (!level->file || !level->line)
		return NULL;
	label->file = level->file;
	label->line = level->line;
	TRY_ALLOC(name = text_format("%s:%u", basename(level->file), level->line));
	return names_keep(&labels->names, name, &label->name);
}

static struct error *label_levels(struct labels *labels, struct log_frame frame,
				  const struct label *start)
{
	bool wants_lines = labels->options.by == BY_LINE;
	enum symbol_detail detail = wants_lines			    ? SYMBOL_LINES
				    : labels->options.skips_inlines ? SYMBOL_FUNCTION
								    : SYMBOL_INLINES;
	struct symbol_place place;

	TRY(symbolizer_resolve(labels->catalog->symbolizer, frame, detail, &place));
	for (size_t i = 0; i < place.level_count; i++) {
		struct label label = *start;
		uint32_t id;

		label.name = place.levels[i].name;
		label.is_unresolved = place.is_unresolved;
		if (wants_lines)
			TRY(name_line(labels, &place.levels[i], &label));
		/* An offset means nothing in another build. */
		TRY(add_label(labels, &label, place.is_unresolved ? frame.object + 1 : 0, 0, &id));
		TRY(ARRAY_PUSH(&labels->chains, id));
	}
	return NULL;
}

static struct error *name_frame(struct labels *labels, uint32_t id, struct named_frame *named)
{
	struct log_frame frame = *catalog_frame(labels->catalog, id);
	struct id_map *chains = &labels->chains;
	size_t first = chains->count;
	struct label start;

	TRY(start_label(labels, frame.object, &start));
	if (labels->options.by == BY_OBJECT)
		TRY(label_object(labels, frame.object, &start));
	else
		TRY(label_levels(labels, frame, &start));

	bool is_unresolved = labels_get(labels, chains->items[first])->is_unresolved;

	if (named->count && is_unresolved)
		chains->count = first;
	else
		*named = (struct named_frame){ first, chains->count - first, is_unresolved };
	named->generation = symbolizer_generation(labels->catalog->symbolizer);
	return NULL;
}

struct error *labels_of_frame(struct labels *labels, uint32_t frame, struct label_chain *out)
{
	const struct catalog *catalog = labels->catalog;

	if (labels->stack_epoch != catalog->stack_epoch) {
		labels->stack_epoch = catalog->stack_epoch;
		labels->frames.count = labels->chains.count = 0;
	}
	if (frame >= labels->frames.count)
		TRY(ARRAY_RESIZE(&labels->frames, catalog->frames.count));

	struct named_frame *named = &labels->frames.items[frame];

	if (!named->count ||
	    (named->is_unresolved &&
	     named->generation != (uint32_t)symbolizer_generation(catalog->symbolizer)))
		TRY(name_frame(labels, frame, named));
	*out = (struct label_chain){ labels->chains.items + named->first, named->count };
	return NULL;
}

static struct label label_without_object(enum grouping kind, const char *name)
{
	static const char none[] = "";

	return (struct label){ .name = name, .object = none, .path = none, .kind = kind };
}

static struct error *label_cpu(struct labels *labels, uint32_t cpu, uint32_t *id)
{
	struct label label = label_without_object(BY_CPU, NULL);
	char number[16];

	snprintf(number, sizeof(number), "%u", cpu);
	TRY(names_keep(&labels->names, cpu == LOG_NO_CPU ? "unknown" : number, &label.name));
	return add_label(labels, &label, 0, 0, id);
}

struct error *labels_of_sample(struct labels *labels, enum grouping by,
			       const struct profile_entry *entry, uint32_t *id)
{
	if (by == BY_CPU)
		return label_cpu(labels, entry->cpu, id);

	const struct catalog_thread *thread = catalog_thread(labels->catalog, entry->thread);
	struct label label =
		label_without_object(by, by == BY_THREAD ? thread->name : thread->process_name);

	label.thread = entry->thread;
	return add_label(labels, &label, by == BY_THREAD ? thread->tid : thread->pid,
			 thread->recording, id);
}

struct error *labels_of_self(struct labels *labels, const struct profile_entry *entry, uint32_t *id)
{
	struct label_chain chain;

	if (grouping_is_of_samples(labels->options.by))
		return labels_of_sample(labels, labels->options.by, entry, id);
	TRY(labels_of_frame(labels, catalog_node(labels->catalog, entry->stack)->frame, &chain));
	*id = chain.ids[0];
	return NULL;
}

struct error *labels_of_stack_end(struct labels *labels, enum log_stack_end end, uint32_t *id)
{
	struct label label = label_without_object(GROUPINGS, stack_end_marks[end]);

	*id = LABEL_NONE;
	return label.name ? add_label(labels, &label, 0, 0, id) : NULL;
}
