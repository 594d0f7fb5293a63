#include "profile/catalog.h"

#include <fnmatch.h>

#include "base/text.h"
#include "log/coverage.h"

void catalog_forget_stacks(struct catalog *catalog)
{
	TABLE_CLEAR(&catalog->frames);
	TABLE_CLEAR(&catalog->attributes);
	TABLE_CLEAR(&catalog->siblings);
	TABLE_CLEAR(&catalog->guessed_copies);
	catalog->folded.count = 0;
	catalog->nodes.count = LOG_FIRST_NODE;
	for (uint32_t end = 0; end < LOG_FIRST_NODE; end++)
		catalog->nodes.items[end] = (struct catalog_node){ .parent = end, .end = end };
	catalog->stack_epoch++;
}

struct error *catalog_create(const struct symbolizer_options *options, struct catalog **out)
{
	AUTO(catalog) *catalog = NULL;

	TRY_ALLOC(catalog = malloc(sizeof(*catalog)));
	*catalog = (struct catalog){ .keeps_runtime_frames = options->keeps_runtime_frames };
	TRY(symbolizer_create(options, &catalog->symbolizer));
	TRY(ARRAY_RESERVE(&catalog->nodes, LOG_FIRST_NODE));
	catalog_forget_stacks(catalog);
	*out = TAKE(catalog);
	return NULL;
}

void catalog_destroy(struct catalog *catalog)
{
	if (catalog->symbolizer)
		symbolizer_destroy(catalog->symbolizer);
	free(catalog->events.items);
	TABLE_RELEASE(&catalog->recordings);
	TABLE_RELEASE(&catalog->threads);
	TABLE_RELEASE(&catalog->frames);
	free(catalog->nodes.items);
	free(catalog->folded.items);
	TABLE_RELEASE(&catalog->attributes);
	TABLE_RELEASE(&catalog->siblings);
	TABLE_RELEASE(&catalog->thread_names);
	TABLE_RELEASE(&catalog->guessed_copies);
	names_release(&catalog->names);
	arena_release(&catalog->arena);
	free(catalog);
}

void catalog_input_release(struct catalog_input *input)
{
	free(input->samples.items);
	free(input->heap_ends.items);
	free(input->events.items);
	free(input->objects.items);
	free(input->threads.items);
	free(input->frames.items);
	free(input->nodes.items);
	free(input->attributes.items);
	free(input->attribute_refs.items);
	*input = (struct catalog_input){ 0 };
}

static struct error *keep_in_place(struct catalog *catalog, const char **text)
{
	return names_keep(&catalog->names, *text, text);
}

static struct error *copy_header(struct catalog *catalog, const struct log_header *header,
				 struct log_header *out)
{
	struct log_header copy = *header;
	struct log_event *events;

	TRY_ALLOC(events = arena_alloc(&catalog->arena, (copy.event_count + 1) * sizeof(*events)));
	for (size_t i = 0; i < copy.event_count; i++) {
		events[i] = header->events[i];
		TRY(keep_in_place(catalog, &events[i].name));
	}
	copy.events = events;
	TRY(keep_in_place(catalog, &copy.host));
	TRY(keep_in_place(catalog, &copy.kernel));
	TRY(keep_in_place(catalog, &copy.arch));
	TRY(keep_in_place(catalog, &copy.command));
	TRY(keep_in_place(catalog, &copy.unwind));
	copy.walker = copy.walker ?: "";
	TRY(keep_in_place(catalog, &copy.walker));
	*out = copy;
	return NULL;
}

/* An event that was opened twice saw everything twice, so the two must not be summed. */
static struct error *name_event(struct catalog *catalog, const struct log_header *header,
				size_t index, const char **out)
{
	const char *name = header->events[index].name;
	AUTO_FREE char *numbered = NULL;
	unsigned uses = 1;

	for (size_t i = 0; i < index; i++)
		uses += strcmp(header->events[i].name, name) == 0;
	if (uses > 1)
		TRY_ALLOC(name = numbered = text_format("%s#%u", name, uses));
	return names_keep(&catalog->names, name, out);
}

/*
 * perf opens an event once for each kind of core, as PMU/NAME/MODIFIERS. Gives NAME:MODIFIERS, or
 * NULL for any other event.
 */
static struct error *find_hybrid_name(struct catalog *catalog, const char *name, const char **out)
{
	AUTO_FREE char *common = NULL;

	*out = NULL;
	if (fnmatch("cpu_?*/?*/*", name, FNM_PATHNAME) != 0 &&
	    fnmatch("armv?*/?*/*", name, FNM_PATHNAME) != 0 &&
	    fnmatch("apple_?*/?*/*", name, FNM_PATHNAME) != 0)
		return NULL;

	const char *inner = strchr(name, '/') + 1;
	const char *modifiers = strchr(inner, '/') + 1;

	TRY_ALLOC(common = text_format("%.*s%s%s", (int)(modifiers - 1 - inner), inner,
				       *modifiers && *modifiers != ':' ? ":" : "", modifiers));
	return names_keep(&catalog->names, common, out);
}

/* The event's name is interned. A new event leads itself if its leader is UINT32_MAX. */
static struct error *intern_event(struct catalog *catalog, struct log_event event, uint32_t *id)
{
	for (*id = 0; *id < catalog->events.count; ++*id)
		if (catalog->events.items[*id].name == event.name)
			return NULL;
	if (*id == LOG_MOST_EVENTS)
		return error_hint(error_create("the logs have more than %d different events",
					       LOG_MOST_EVENTS),
				  "read fewer of them at once");
	event.leader = MIN(event.leader, *id);
	TRY(find_hybrid_name(catalog, event.name, &catalog->hybrid_names[*id]));
	return ARRAY_PUSH(&catalog->events, event);
}

static struct error *derive_heap_events(struct catalog *catalog, uint32_t allocated)
{
	static const char *const names[HEAP_EVENTS] = { LOG_HEAP_EVENT, LOG_LIVE_HEAP_EVENT,
							"alloc_objects", "inuse_objects" };
	struct log_event event = catalog->events.items[allocated];

	event.leader = UINT32_MAX;
	for (size_t i = 0; i < (catalog->counts_heap_objects ? HEAP_EVENTS : HEAP_LIVE + 1); i++) {
		TRY(names_keep(&catalog->names, names[i], &event.name));
		TRY(intern_event(catalog, event, &catalog->heap_events[i]));
	}
	catalog->has_heap = true;
	return NULL;
}

static struct error *add_event(struct catalog *catalog, struct catalog_input *input,
			       const struct log_header *header, size_t index)
{
	struct log_event event = header->events[index];
	uint32_t id = 0;

	TRY(name_event(catalog, header, index, &event.name));
	event.leader = event.leader < index ? input->events.items[event.leader] : UINT32_MAX;
	TRY(intern_event(catalog, event, &id));
	if (!catalog->has_heap && strcmp(event.name, LOG_HEAP_EVENT) == 0)
		TRY(derive_heap_events(catalog, id));
	catalog->events.items[id].is_kernel_denied |= event.is_kernel_denied;
	return ARRAY_PUSH(&input->events, id);
}

static struct error *start_segment(struct catalog *catalog, struct catalog_input *input,
				   const struct log_block *block)
{
	struct catalog_recording_row *row = TABLE_FIND(&catalog->recordings, block->recording);

	if (!row) {
		struct catalog_recording recording = { .id = block->recording };

		TRY(copy_header(catalog, block->header, &recording.header));
		TRY(TABLE_INTERN(&catalog->recordings, block->recording, &row, NULL));
		row->recording = recording;
	}
	input->recording = row - catalog->recordings.items;
	input->events.count = input->objects.count = input->threads.count = 0;
	input->frames.count = input->nodes.count = input->attributes.count = 0;
	for (size_t i = 0; i < block->header->event_count; i++)
		TRY(add_event(catalog, input, block->header, i));
	for (uint32_t end = 0; end < LOG_FIRST_NODE; end++)
		TRY(ARRAY_PUSH(&input->nodes, end));
	return NULL;
}

static struct error *add_thread(struct catalog *catalog, struct catalog_input *input,
				const struct log_thread *logged)
{
	struct catalog_thread_key key = { .pid = logged->pid,
					  .tid = logged->tid,
					  .recording = input->recording };
	struct catalog_thread_name *name;
	struct catalog_thread_row *row;
	const char *command_line;
	bool is_new, is_first;

	TRY(names_keep(&catalog->names, logged->name, &key.name));
	TRY(names_keep(&catalog->names, logged->process_name, &key.process_name));
	TRY(names_keep(&catalog->names, logged->command_line ?: "", &command_line));
	TRY(TABLE_INTERN(&catalog->thread_names, key.name, &name, &is_first));
	TRY(TABLE_INTERN(&catalog->threads, key, &row, &is_new));

	uint32_t id = row - catalog->threads.items;

	if (is_first)
		name->first_thread = id;
	if (is_new)
		row->thread = (struct catalog_thread){ .name = key.name,
						       .process_name = key.process_name,
						       .pid = key.pid,
						       .tid = key.tid,
						       .recording = input->recording,
						       .first_of_name = name->first_thread };
	if (is_new || *command_line)
		row->thread.command_line = command_line;
	return ARRAY_PUSH(&input->threads, id);
}

static struct error *add_objects(struct catalog *catalog, struct catalog_input *input,
				 const struct log_block *block)
{
	ARRAY_EACH(object, &block->objects) {
		uint32_t id;

		TRY(symbolizer_add_scoped_object(catalog->symbolizer, object, input->recording,
						 &id));
		TRY(ARRAY_PUSH(&input->objects, id));
		catalog->folds |=
			object->kind == LOG_OBJECT_MANAGED && !catalog->keeps_runtime_frames;
	}
	ARRAY_EACH(logged, &block->symbols) {
		struct log_symbol symbol = *logged;

		symbol.object = input->objects.items[symbol.object];
		TRY(symbolizer_add_symbol(catalog->symbolizer, &symbol));
	}
	ARRAY_EACH(logged, &block->lines) {
		struct log_line line = *logged;

		line.object = input->objects.items[line.object];
		TRY(symbolizer_add_line(catalog->symbolizer, &line));
	}
	return NULL;
}

static struct error *add_frame(struct catalog *catalog, struct log_frame frame, uint32_t *id)
{
	struct catalog_frame_row *row;

	TRY(TABLE_INTERN(&catalog->frames, frame, &row, NULL));
	*id = row - catalog->frames.items;
	return NULL;
}

static struct error *add_frames(struct catalog *catalog, struct catalog_input *input,
				const struct log_block *block)
{
	struct id_map *map = &input->frames;

	TRY(ARRAY_RESERVE(map, map->count + block->frames.count));
	ARRAY_EACH(logged, &block->frames) {
		struct log_frame frame = *logged;

		frame.object = input->objects.items[frame.object];
		TRY(add_frame(catalog, frame, &map->items[map->count++]));
	}
	return NULL;
}

/* A new stack's nodes follow one another, so only the first of them needs a row in a hash table. */
struct error *catalog_add_node(struct catalog *catalog, uint32_t parent, uint32_t frame,
			       uint32_t *id)
{
	struct catalog_node caller = *catalog_node(catalog, parent);
	uint32_t fresh = catalog->nodes.count;
	uint32_t next = parent + 1;

	TRY_ALLOC(fresh < UINT32_MAX);
	if (next == fresh || (catalog_node(catalog, next)->parent == parent &&
			      catalog_node(catalog, next)->frame == frame))
		*id = next;
	else
		TRY(siblings_intern(&catalog->siblings, parent, frame, fresh, id));
	if (*id != fresh)
		return NULL;
	return ARRAY_PUSH(&catalog->nodes,
			  (struct catalog_node){ parent, frame, caller.depth + 1, caller.end });
}

static bool is_guess(const struct catalog *catalog, uint32_t frame)
{
	return catalog_frame(catalog, frame)->flags & LOG_FRAME_GUESS;
}

/* Replaces a stack with one in which every frame is marked as a guess. */
static struct error *mark_as_guessed(struct catalog *catalog, uint32_t *stack)
{
	AUTO_ARRAY struct id_map unmarked = { 0 };
	struct catalog_guessed_copy *row;

	while (*stack >= LOG_FIRST_NODE &&
	       !is_guess(catalog, catalog_node(catalog, *stack)->frame)) {
		if ((row = TABLE_FIND(&catalog->guessed_copies, *stack))) {
			*stack = row->copy;
			break;
		}
		TRY(ARRAY_PUSH(&unmarked, *stack));
		*stack = catalog_node(catalog, *stack)->parent;
	}
	while (unmarked.count) {
		uint32_t node = unmarked.items[--unmarked.count];
		struct log_frame frame =
			*catalog_frame(catalog, catalog_node(catalog, node)->frame);
		uint32_t marked;

		frame.flags |= LOG_FRAME_GUESS;
		TRY(add_frame(catalog, frame, &marked));
		TRY(catalog_add_node(catalog, *stack, marked, stack));
		TRY(TABLE_INTERN(&catalog->guessed_copies, node, &row, NULL));
		row->copy = *stack;
	}
	return NULL;
}

static struct error *add_nodes(struct catalog *catalog, struct catalog_input *input,
			       const struct log_block *block)
{
	struct id_map *map = &input->nodes;

	TRY(ARRAY_RESERVE(map, map->count + block->nodes.count));
	ARRAY_EACH(logged, &block->nodes) {
		uint32_t parent = map->items[logged->parent];
		uint32_t frame = input->frames.items[logged->frame];

		if (is_guess(catalog, frame))
			TRY(mark_as_guessed(catalog, &parent));
		TRY(catalog_add_node(catalog, parent, frame, &map->items[map->count++]));
	}
	return NULL;
}

static struct error *add_attributes(struct catalog *catalog, struct catalog_input *input,
				    const struct log_block *block)
{
	ARRAY_EACH(logged, &block->attributes) {
		struct log_attribute attribute = *logged;
		struct catalog_attribute_row *row;

		if (attribute.kind == LOG_ATTRIBUTE_BRANCH)
			attribute.to = input->frames.items[attribute.to];
		if (attribute.kind == LOG_ATTRIBUTE_BRANCH || attribute.flags & LOG_DATA_IN_OBJECT)
			attribute.from = input->frames.items[attribute.from];
		if (attribute.kind == LOG_ATTRIBUTE_DATA) {
			TRY(keep_in_place(catalog, &attribute.mapping));
			TRY(keep_in_place(catalog, &attribute.variable));
		}
		TRY(TABLE_INTERN(&catalog->attributes, attribute, &row, NULL));
		TRY(ARRAY_PUSH(&input->attributes, row - catalog->attributes.items));
	}
	TRY(ARRAY_RESIZE(&input->attribute_refs, block->attribute_refs.count));

	struct log_attribute_ref *out = input->attribute_refs.items;

	ARRAY_EACH(ref, &block->attribute_refs)
		*out++ = (struct log_attribute_ref){ input->attributes.items[ref->id],
						     ref->latency };
	return NULL;
}

void catalog_span(const struct catalog *catalog, uint64_t *first_unix_ns, uint64_t *last_unix_ns)
{
	*first_unix_ns = *last_unix_ns = 0;
	ARRAY_EACH(row, &catalog->recordings) {
		uint64_t start_ns = row->recording.header.start_unix_ns;

		if (!start_ns)
			continue;
		*first_unix_ns = *first_unix_ns ? MIN(*first_unix_ns, start_ns) : start_ns;
		*last_unix_ns = MAX(*last_unix_ns, start_ns + row->recording.totals.time_ns);
	}
}

bool catalog_event_is_wait(const struct catalog *catalog, uint32_t event)
{
	const char *name = catalog->events.items[event].name;

	return strcmp(name, LOG_OFF_CPU_EVENT) == 0 || strcmp(name, LOG_RUN_QUEUE_EVENT) == 0;
}

/* Its parent has been folded. */
static struct error *fold_node(struct catalog *catalog, uint32_t id)
{
	struct catalog_node node = *catalog_node(catalog, id);
	bool is_outermost = node.parent < LOG_FIRST_NODE;
	struct folded_stack stack = is_outermost ? (struct folded_stack){ node.parent, node.parent }
						 : catalog->folded.items[node.parent];
	enum frame_fate fate;

	TRY(folding_judge(catalog->symbolizer, *catalog_frame(catalog, node.frame),
			  is_outermost ? NULL : &stack, &fate));
	if (fate == FRAME_IS_MANAGED) {
		stack.as_leaf = stack.as_caller;
		stack.has_managed = true;
	}
	if (fate != FRAME_GOES)
		TRY(catalog_add_node(catalog, stack.as_leaf, node.frame, &stack.as_leaf));
	if (fate == FRAME_STAYS || fate == FRAME_IS_MANAGED)
		TRY(catalog_add_node(catalog, stack.as_caller, node.frame, &stack.as_caller));
	stack.is_known = true;
	catalog->folded.items[id] = stack;
	return NULL;
}

static struct error *fold_samples(struct catalog *catalog, struct catalog_input *input)
{
	AUTO_ARRAY struct id_map pending = { 0 };

	TRY(ARRAY_RESIZE(&catalog->folded, catalog->nodes.count));
	ARRAY_EACH(sample, &input->samples) {
		for (uint32_t id = sample->stack;
		     id >= LOG_FIRST_NODE && !catalog->folded.items[id].is_known;
		     id = catalog_node(catalog, id)->parent)
			TRY(ARRAY_PUSH(&pending, id));
		while (pending.count)
			TRY(fold_node(catalog, pending.items[--pending.count]));
		if (sample->stack >= LOG_FIRST_NODE)
			sample->stack = catalog->folded.items[sample->stack].as_leaf;
	}
	return NULL;
}

static struct error *translate_samples(struct catalog_input *input, const struct log_block *block)
{
	TRY(ARRAY_RESERVE(&input->samples, block->samples.count));
	ARRAY_EACH(logged, &block->samples) {
		struct log_sample sample = *logged;

		sample.event = input->events.items[sample.event];
		sample.thread = input->threads.items[sample.thread];
		sample.stack = input->nodes.items[sample.stack];
		input->samples.items[input->samples.count++] = sample;
	}
	return NULL;
}

struct error *catalog_add_block(struct catalog *catalog, struct catalog_input *input,
				const struct log_block *block)
{
	input->samples.count = 0;
	if (block->starts_segment)
		TRY(start_segment(catalog, input, block));

	struct log_totals *totals = &catalog->recordings.items[input->recording].recording.totals;

	if (block->totals.time_ns >= totals->time_ns)
		*totals = block->totals;
	ARRAY_EACH(count, &block->event_counts)
		log_event_count_add(&catalog->event_counts[input->events.items[count->event]],
				    count);
	if (catalog->has_heap)
		catalog->event_counts[catalog->heap_events[HEAP_LIVE]] =
			catalog->event_counts[catalog->heap_events[HEAP_ALLOCATED]];
	ARRAY_EACH(thread, &block->threads)
		TRY(add_thread(catalog, input, thread));
	TRY(add_objects(catalog, input, block));
	TRY(add_frames(catalog, input, block));
	TRY(add_nodes(catalog, input, block));
	TRY(add_attributes(catalog, input, block));
	TRY(translate_samples(input, block));
	return catalog->folds ? fold_samples(catalog, input) : NULL;
}
