#include "profile/catalog.h"

#include "base/text.h"
#include "profile/siblings.h"

struct namesake {
	const char *name;
	uint32_t thread;
};

void catalog_forget_stacks(struct catalog *catalog)
{
	table_clear(&catalog->frames);
	table_clear(&catalog->siblings);
	catalog->nodes.count = LOG_FIRST_NODE;
	for (uint32_t end = 0; end < LOG_FIRST_NODE; end++)
		catalog->nodes.items[end] = (struct catalog_node){ .parent = end, .end = end };
	catalog->stack_epoch++;
}

struct error *catalog_create(const struct symbolizer_options *options, struct catalog **out)
{
	AUTO(catalog) *catalog = NULL;

	TRY_ALLOC(catalog = malloc(sizeof(*catalog)));
	*catalog = (struct catalog){
		.recordings = TABLE_OF(uint64_t, struct catalog_recording),
		.threads = { .key_size = offsetof(struct catalog_thread, namesake),
			     .row_size = sizeof(struct catalog_thread) },
		.frames = TABLE_OF(struct log_frame, struct log_frame),
		.siblings = siblings_empty(),
		.namesakes = TABLE_OF(const char *, struct namesake),
		.names = names_empty(),
	};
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
	table_release(&catalog->recordings);
	table_release(&catalog->threads);
	table_release(&catalog->frames);
	free(catalog->nodes.items);
	table_release(&catalog->siblings);
	table_release(&catalog->namesakes);
	names_release(&catalog->names);
	arena_release(&catalog->arena);
	free(catalog);
}

void catalog_input_release(struct catalog_input *input)
{
	free(input->samples.items);
	free(input->events.items);
	free(input->objects.items);
	free(input->threads.items);
	free(input->frames.items);
	free(input->nodes.items);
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

static struct error *add_event(struct catalog *catalog, struct catalog_input *input,
			       const struct log_header *header, size_t index)
{
	struct log_event event = header->events[index];
	uint32_t id = 0;

	TRY(name_event(catalog, header, index, &event.name));
	while (id < catalog->events.count && catalog->events.items[id].name != event.name)
		id++;
	if (id == LOG_MOST_EVENTS)
		return error_hint(error_create("the logs have more than %d different events",
					       LOG_MOST_EVENTS),
				  "read fewer of them at once");
	event.leader = event.leader < index ? input->events.items[event.leader] : id;
	if (id == catalog->events.count)
		TRY(ARRAY_PUSH(&catalog->events, event));
	return ARRAY_PUSH(&input->events, id);
}

static struct error *start_segment(struct catalog *catalog, struct catalog_input *input,
				   const struct log_block *block)
{
	const struct catalog_recording *known = table_find(&catalog->recordings, &block->recording);
	struct catalog_recording recording = { .id = block->recording };

	if (!known)
		TRY(copy_header(catalog, block->header, &recording.header));
	TRY(table_intern(&catalog->recordings, &block->recording, &input->recording, NULL));
	if (!known)
		*(struct catalog_recording *)table_row(&catalog->recordings, input->recording) =
			recording;

	input->events.count = input->objects.count = input->threads.count = 0;
	input->frames.count = input->nodes.count = 0;
	for (size_t i = 0; i < block->header->event_count; i++)
		TRY(add_event(catalog, input, block->header, i));
	for (uint32_t end = 0; end < LOG_FIRST_NODE; end++)
		TRY(ARRAY_PUSH(&input->nodes, end));
	return NULL;
}

static struct error *add_thread(struct catalog *catalog, struct catalog_input *input,
				const struct log_thread *logged)
{
	struct catalog_thread thread = { .pid = logged->pid,
					 .tid = logged->tid,
					 .recording = input->recording };
	uint32_t id, name_id;
	bool is_first;

	TRY(names_keep(&catalog->names, logged->name, &thread.name));
	TRY(names_keep(&catalog->names, logged->process_name, &thread.process_name));
	TRY(table_intern(&catalog->threads, &thread, &id, NULL));
	TRY(table_intern(&catalog->namesakes, &thread.name, &name_id, &is_first));

	struct namesake *namesake = table_row(&catalog->namesakes, name_id);

	if (is_first)
		namesake->thread = id;
	((struct catalog_thread *)table_row(&catalog->threads, id))->namesake = namesake->thread;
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
	}
	ARRAY_EACH(logged, &block->symbols) {
		struct log_symbol symbol = *logged;

		symbol.object = input->objects.items[symbol.object];
		TRY(symbolizer_add_symbol(catalog->symbolizer, &symbol));
	}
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
		TRY(table_intern(&catalog->frames, &frame, &map->items[map->count++], NULL));
	}
	return NULL;
}

static struct error *add_node(struct catalog *catalog, uint32_t parent, uint32_t frame,
			      uint32_t *id)
{
	struct catalog_node *caller = &catalog->nodes.items[parent];
	uint32_t fresh = catalog->nodes.count;

	TRY_ALLOC(fresh < UINT32_MAX);
	if (!caller->first_child)
		*id = caller->first_child = fresh;
	else if (catalog_node(catalog, caller->first_child)->frame == frame)
		*id = caller->first_child;
	else
		TRY(siblings_intern(&catalog->siblings, parent, frame, fresh, id));
	if (*id == fresh)
		catalog->nodes.items[catalog->nodes.count++] =
			(struct catalog_node){ .parent = parent,
					       .frame = frame,
					       .depth = caller->depth + 1,
					       .end = caller->end };
	return NULL;
}

static struct error *add_nodes(struct catalog *catalog, struct catalog_input *input,
			       const struct log_block *block)
{
	struct id_map *map = &input->nodes;

	TRY(ARRAY_RESERVE(map, map->count + block->nodes.count));
	TRY(ARRAY_RESERVE(&catalog->nodes, catalog->nodes.count + block->nodes.count));
	ARRAY_EACH(logged, &block->nodes)
		TRY(add_node(catalog, map->items[logged->parent],
			     input->frames.items[logged->frame], &map->items[map->count++]));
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
	((struct catalog_recording *)table_row(&catalog->recordings, input->recording))->totals =
		block->totals;
	ARRAY_EACH(thread, &block->threads)
		TRY(add_thread(catalog, input, thread));
	TRY(add_objects(catalog, input, block));
	TRY(add_frames(catalog, input, block));
	TRY(add_nodes(catalog, input, block));
	return translate_samples(input, block);
}
