#include "profile/labels.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/wait_frames.h"

#define HIDDEN_NAME "[hidden]"

const char *const grouping_names[GROUPINGS + 1] = { "function", "object",  "line",
						    "thread",	"process", "cpu",
						    "command",	"address", NULL };

static const char *const stack_end_marks[LOG_STACK_ENDS] = {
	[LOG_STACK_CUT] = "[stack cut]",
	[LOG_STACK_NO_RULE] = "[no unwind rule]",
	[LOG_STACK_FRAME_POINTER] = "[end of frame pointers]",
	[LOG_STACK_NOT_WALKED] = "[stack not walked]",
};

/*
 * Names are interned, so their addresses stand for them. `path` is that of the label's file or
 * object, and `owner` whatever else keeps equal names apart: an object, a PID or a TID.
 */
struct label_key {
	WITHOUT_PADDING(const char *name; const char *path; uint32_t kind; uint32_t owner;
			uint32_t recording; uint32_t is_guess;)
};

struct label_row {
	struct label_key key;
	struct label label;
};

/* All zeroes: not named yet. */
struct named_frame {
	uint32_t first; /* in `chains` */
	uint8_t count;
	bool is_unresolved;
	uint8_t wait_role;   /* enum wait_role; 0 until a wait needs it */
	uint8_t wait_level;  /* in its chain, of the function that has that role */
	uint32_t generation; /* the symbolizer's, when it was named */
};

struct labels {
	const struct catalog *catalog;
	struct label_options options;
	TABLE(struct label_row) rows;
	ARRAY(struct named_frame) frames;
	ARRAY(struct frame_place *) places; /* by frame, after those of the roots */
	ARRAY(const char *) paths; /* by object, interned: builds of one path share their labels */
	struct id_map chains;
	uint32_t stack_epoch;
	struct names names;
	struct arena arena;
};

unsigned grouping_keys(enum grouping by)
{
	return by == BY_CPU ? PROFILE_CPU : grouping_is_of_samples(by) ? PROFILE_THREAD : 0;
}

struct error *labels_create(const struct catalog *catalog, struct label_options options,
			    struct labels **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct labels){ .catalog = catalog, .options = options };
	return NULL;
}

void labels_destroy(struct labels *labels)
{
	TABLE_RELEASE(&labels->rows);
	free(labels->frames.items);
	free(labels->places.items);
	free(labels->paths.items);
	free(labels->chains.items);
	names_release(&labels->names);
	arena_release(&labels->arena);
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
	return &labels->rows.items[id].label;
}

bool labels_match(const struct labels *labels, uint32_t id, const char *pattern)
{
	const struct label *label = labels_get(labels, id);

	return label->object_id != LABEL_NO_OBJECT &&
	       pattern_matches(pattern, label->function ?: label->unmarked_name,
			       symbolizer_object(labels->catalog->symbolizer, label->object_id));
}

bool labels_is_system(const struct labels *labels, uint32_t id)
{
	uint32_t object = labels_get(labels, id)->object_id;

	return object != LABEL_NO_OBJECT &&
	       wait_role_of(NULL, symbolizer_object(labels->catalog->symbolizer, object)) <=
		       WAIT_LIBRARY;
}

/* Takes the label's name without a mark. */
static struct error *add_label(struct labels *labels, struct label label, uint32_t owner,
			       uint32_t recording, uint32_t *id)
{
	struct label_key key = { .name = label.name,
				 .kind = label.kind,
				 .is_guess = label.is_guess };
	AUTO_FREE char *marked = NULL;
	struct label_row *row;
	bool is_new;

	if (!labels->options.merges_equal_names) {
		key.path = label.file ?: label.path;
		key.owner = owner;
		key.recording = recording;
	}
	label.unmarked_name = label.name;
	if (label.is_guess) {
		TRY_ALLOC(marked = text_format("%s" LABEL_GUESS_MARK, label.name));
		TRY(names_keep(&labels->names, marked, &label.name));
	}
	TRY(TABLE_INTERN(&labels->rows, key, &row, &is_new));
	if (is_new)
		row->label = label;
	else if (row->label.function != label.function)
		row->label.function = NULL;
	if (label.mangled_name)
		row->label.mangled_name = label.mangled_name;
	*id = row - labels->rows.items;
	return NULL;
}

static struct label label_without_object(enum grouping kind, const char *name)
{
	static const char none[] = "";

	return (struct label){ .name = name,
			       .object = none,
			       .path = none,
			       .object_id = LABEL_NO_OBJECT,
			       .kind = kind };
}

/* A label of this frame that has no name yet. */
static struct error *start_label(struct labels *labels, struct log_frame frame, struct label *out)
{
	const struct symbolizer *symbolizer = labels->catalog->symbolizer;

	if (frame.object >= labels->paths.count)
		TRY(ARRAY_RESIZE(&labels->paths, symbolizer_object_count(symbolizer)));

	const char **path = &labels->paths.items[frame.object];

	if (!*path)
		TRY(names_keep(&labels->names, symbolizer_object(symbolizer, frame.object)->path,
			       path));
	*out = (struct label){ .object = symbolizer_object_name(symbolizer, frame.object),
			       .path = *path,
			       .object_id = frame.object,
			       .is_guess = frame.flags & LOG_FRAME_GUESS };
	return NULL;
}

static struct error *extend_chain(struct labels *labels, struct label label, uint32_t owner)
{
	uint32_t id;

	TRY(add_label(labels, label, owner, 0, &id));
	return ARRAY_PUSH(&labels->chains, id);
}

static struct error *label_object(struct labels *labels, struct label label)
{
	const struct log_object *object =
		symbolizer_object(labels->catalog->symbolizer, label.object_id);
	const struct name_patterns *hidden =
		labels->options.keeps_hidden ? NULL : labels->catalog->hidden;
	bool is_hidden = hidden && patterns_match(hidden, "", object);

	label.kind = BY_OBJECT;
	label.is_unresolved = object->kind == LOG_OBJECT_UNKNOWN;
	TRY(names_keep(&labels->names, is_hidden ? HIDDEN_NAME : label.object, &label.name));
	return extend_chain(labels, label, 0);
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

static struct error *name_address(struct labels *labels, struct log_frame frame,
				  const struct symbol_place *place, struct label *label)
{
	AUTO_FREE char *name = NULL;

	label->kind = BY_ADDRESS;
	label->function = label->name;
	label->address = place->address;
	TRY_ALLOC(name = text_format("%s+0x%" PRIx64, label->object, frame.offset));
	return names_keep(&labels->names, name, &label->name);
}

/* The levels of a frame that --hide leaves. */
struct shown_levels {
	struct symbol_place place;
	struct symbol_level items[SYMBOL_MOST_LEVELS];
	size_t count;
	bool has_outermost;
};

static struct error *resolve(struct labels *labels, struct log_frame frame,
			     enum symbol_detail detail, struct shown_levels *out)
{
	const struct catalog *catalog = labels->catalog;
	const struct log_object *object = symbolizer_object(catalog->symbolizer, frame.object);
	const struct name_patterns *hidden = labels->options.keeps_hidden ? NULL : catalog->hidden;

	TRY(symbolizer_resolve(catalog->symbolizer, frame, detail, &out->place));
	out->count = 0;
	out->has_outermost = false;
	for (size_t i = 0; i < out->place.level_count; i++) {
		struct symbol_level level = out->place.levels[i];

		out->has_outermost = !hidden || !patterns_match(hidden, level.name, object);
		if (out->has_outermost)
			out->items[out->count++] = level;
	}
	/* A stack filter leaves such a frame only where its stack has no other. */
	if (!out->count)
		out->items[out->count++] = (struct symbol_level){ HIDDEN_NAME };
	return NULL;
}

static enum symbol_detail detail_of(const struct label_options *options)
{
	if (options->by == BY_LINE || options->with_lines)
		return SYMBOL_LINES;
	return options->skips_inlines ? SYMBOL_FUNCTION : SYMBOL_INLINES;
}

static struct error *label_levels(struct labels *labels, struct log_frame frame,
				  const struct shown_levels *levels, const struct label *start)
{
	const struct label_options *options = &labels->options;
	const struct symbol_place *place = &levels->place;
	/* An offset means nothing in another build. */
	bool is_of_one_build =
		place->is_unresolved || options->keeps_places || options->by == BY_ADDRESS;

	for (size_t i = 0; i < (options->by == BY_ADDRESS ? 1 : levels->count); i++) {
		struct label label = *start;

		label.name = levels->items[i].name;
		label.is_unresolved = place->is_unresolved;
		if (i + 1 == levels->count && levels->has_outermost)
			label.mangled_name = place->mangled_name;
		if (options->by == BY_LINE)
			TRY(name_line(labels, &levels->items[i], &label));
		else if (options->by == BY_ADDRESS)
			TRY(name_address(labels, frame, place, &label));
		else if (options->with_lines)
			label.file = levels->items[i].file;
		TRY(extend_chain(labels, label, is_of_one_build ? frame.object + 1 : 0));
	}
	return NULL;
}

/* A place keeps its address when it is resolved again. */
static struct error *start_place(struct labels *labels, uint32_t id, size_t level_count,
				 struct place_level **levels, struct frame_place **out)
{
	if (id >= labels->places.count)
		TRY(ARRAY_RESIZE(&labels->places, labels_place_count(labels)));

	struct frame_place **place = &labels->places.items[id];

	TRY_ALLOC(*levels = arena_alloc(&labels->arena, MAX(level_count, 1) * sizeof(**levels)));
	TRY_ALLOC(*place = *place ?: arena_alloc(&labels->arena, sizeof(**place)));
	**place = (struct frame_place){ *levels, level_count, id, LABEL_NO_OBJECT };
	*out = *place;
	return NULL;
}

static struct error *keep_place(struct labels *labels, uint32_t id,
				const struct shown_levels *shown, const uint32_t *chain)
{
	struct log_frame frame = *catalog_frame(labels->catalog, id);
	struct place_level *levels;
	struct frame_place *place;

	TRY(start_place(labels, LOG_FIRST_NODE + id, shown->count, &levels, &place));
	for (size_t i = 0; i < shown->count; i++)
		levels[i] = (struct place_level){ chain[i], shown->items[i].line };
	place->object = frame.object;
	place->is_unresolved = shown->place.is_unresolved;
	place->is_return = frame.flags & LOG_FRAME_RETURN;
	place->is_guess = frame.flags & LOG_FRAME_GUESS;
	place->offset = frame.offset;
	place->address = shown->place.address;
	place->function_address = place->address - frame.offset + shown->place.function_offset;
	place->function_size = shown->place.function_size;
	return NULL;
}

static struct error *name_frame(struct labels *labels, uint32_t id, struct named_frame *named)
{
	struct log_frame frame = *catalog_frame(labels->catalog, id);
	struct id_map *chains = &labels->chains;
	size_t first = chains->count;
	enum grouping by = labels->options.by;
	struct shown_levels levels;
	struct label start;

	TRY(start_label(labels, frame, &start));
	if (by == BY_OBJECT) {
		TRY(label_object(labels, start));
	} else {
		TRY(resolve(labels, frame, detail_of(&labels->options), &levels));
		TRY(label_levels(labels, frame, &levels, &start));
	}

	bool is_unresolved = by != BY_OBJECT && levels.place.is_unresolved;

	if (named->count && is_unresolved && chains->items[first] == chains->items[named->first]) {
		chains->count = first;
	} else {
		if (labels->options.keeps_places && by == BY_FUNCTION)
			TRY(keep_place(labels, id, &levels, chains->items + first));
		*named = (struct named_frame){ first, chains->count - first, is_unresolved };
	}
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

size_t labels_place_count(const struct labels *labels)
{
	return LOG_FIRST_NODE + labels->catalog->frames.count;
}

static struct error *place_root(struct labels *labels, enum log_stack_end end)
{
	struct place_level *levels;
	struct frame_place *place;
	uint32_t mark;

	TRY(labels_of_stack_end(labels, end, &mark));
	TRY(start_place(labels, end, mark != LABEL_NONE, &levels, &place));
	levels->label = mark;
	return NULL;
}

struct error *labels_place_of_node(struct labels *labels, uint32_t node,
				   const struct frame_place **out)
{
	struct label_chain chain;
	uint32_t id = node;

	if (node >= LOG_FIRST_NODE) {
		id = LOG_FIRST_NODE + catalog_node(labels->catalog, node)->frame;
		TRY(labels_of_frame(labels, id - LOG_FIRST_NODE, &chain));
	} else if (id >= labels->places.count || !labels->places.items[id]) {
		TRY(place_root(labels, node));
	}
	*out = labels->places.items[id];
	return NULL;
}

static struct error *label_cpu(struct labels *labels, uint32_t cpu, uint32_t *id)
{
	struct label label = label_without_object(BY_CPU, NULL);
	char number[16];

	snprintf(number, sizeof(number), "%u", cpu);
	TRY(names_keep(&labels->names, cpu == LOG_NO_CPU ? "unknown" : number, &label.name));
	return add_label(labels, label, 0, 0, id);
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
	if (by == BY_COMMAND)
		return add_label(labels, label, 0, 0, id);
	return add_label(labels, label, by == BY_THREAD ? thread->tid : thread->pid,
			 thread->recording, id);
}

/* A frame's role in a wait is that of its most telling function. */
static struct error *find_wait_role(struct labels *labels, uint32_t id, enum wait_role *role,
				    uint32_t *label)
{
	struct log_frame frame = *catalog_frame(labels->catalog, id);
	struct shown_levels levels;
	struct label_chain chain;

	TRY(labels_of_frame(labels, id, &chain));

	struct named_frame *named = &labels->frames.items[id];

	if (!named->wait_role) {
		const struct log_object *object =
			symbolizer_object(labels->catalog->symbolizer, frame.object);

		TRY(resolve(labels, frame, detail_of(&labels->options), &levels));
		for (size_t i = 0; i < levels.count; i++) {
			enum wait_role found = wait_role_of(
				levels.place.is_unresolved ? NULL : levels.items[i].name, object);

			/* Of a library, the function that the program called says the most. */
			if (found > named->wait_role ||
			    (found == WAIT_LIBRARY && named->wait_role == found)) {
				named->wait_role = found;
				named->wait_level = MIN(i, chain.count - 1);
			}
		}
	}
	*role = named->wait_role;
	*label = chain.ids[named->wait_level];
	return NULL;
}

static struct error *search_wait(struct labels *labels, uint32_t stack, struct wait_search *search)
{
	const struct catalog *catalog = labels->catalog;

	*search = wait_search_start(LABEL_NONE);
	for (; stack >= LOG_FIRST_NODE; stack = catalog_node(catalog, stack)->parent) {
		enum wait_role role;
		uint32_t label;

		TRY(find_wait_role(labels, catalog_node(catalog, stack)->frame, &role, &label));
		if (wait_search_step(search, role, label))
			break;
	}
	return NULL;
}

struct error *labels_of_wait_call(struct labels *labels, uint32_t stack, uint32_t *id)
{
	struct wait_search search;

	TRY(search_wait(labels, stack, &search));
	*id = search.call == search.charged ? LABEL_NONE : search.call;
	return NULL;
}

struct error *labels_of_self(struct labels *labels, const struct profile_entry *entry, uint32_t *id)
{
	struct wait_search search;
	struct label_chain chain;

	if (grouping_is_of_samples(labels->options.by))
		return labels_of_sample(labels, labels->options.by, entry, id);
	if (catalog_event_is_wait(labels->catalog, entry->event)) {
		TRY(search_wait(labels, entry->stack, &search));
		*id = search.charged;
		return NULL;
	}
	TRY(labels_of_frame(labels, catalog_node(labels->catalog, entry->stack)->frame, &chain));
	*id = chain.ids[0];
	return NULL;
}

struct error *labels_of_stack_end(struct labels *labels, enum log_stack_end end, uint32_t *id)
{
	struct label label = label_without_object(GROUPINGS, stack_end_marks[end]);

	*id = LABEL_NONE;
	return label.name ? add_label(labels, label, 0, 0, id) : NULL;
}
