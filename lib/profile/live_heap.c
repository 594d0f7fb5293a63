#include "profile/live_heap.h"

void live_heap_release(struct live_heap *heap)
{
	TABLE_RELEASE(&heap->blocks);
	free(heap->freed.items);
	*heap = (struct live_heap){ 0 };
}

/* A sample of a small allocation stands for many of that size. */
static struct error *add_objects(const struct catalog *catalog, enum heap_event event,
				 const struct live_block *block, struct sample_list *out)
{
	struct log_sample objects = block->sample;

	objects.event = catalog->heap_events[event];
	objects.period = objects.period * HEAP_OBJECT_PARTS / MAX(block->size_bytes, 1);
	return catalog->counts_heap_objects ? ARRAY_PUSH(out, objects) : NULL;
}

static struct error *add_allocation(struct live_heap *heap, const struct catalog *catalog,
				    const struct filter *filter, struct catalog_input *input,
				    const struct log_heap_change *change)
{
	struct live_block added = { { input->recording, change->block },
				    input->samples.items[change->sample],
				    change->size_bytes,
				    UINT64_MAX };
	struct catalog_input alone = { { &added.sample, 1 }, .recording = input->recording };
	struct live_block *block;

	filter_apply(filter, catalog, &alone);
	if (!alone.samples.count)
		return NULL;
	added.sample.event = catalog->heap_events[HEAP_LIVE];
	added.sample.attribute_count = 0;
	TRY(TABLE_INTERN(&heap->blocks, added.key, &block, NULL));
	*block = added;
	return add_objects(catalog, HEAP_ALLOCATED_OBJECTS, block, &input->samples);
}

static struct error *add_end(struct live_heap *heap, struct catalog_input *input,
			     const struct log_heap_change *change)
{
	struct live_block_key key = { input->recording, change->block };
	struct live_block *block = TABLE_FIND(&heap->blocks, key);

	if (!block || block->end_ns != UINT64_MAX)
		return NULL;

	struct log_sample end = block->sample;

	end.time_ns = block->end_ns = MAX(change->time_ns, end.time_ns);
	block->is_freed = change->kind == LOG_HEAP_FREED;
	TRY(ARRAY_PUSH(&input->heap_ends, end));
	return block->is_freed ? ARRAY_PUSH(&heap->freed, key) : NULL;
}

struct error *live_heap_add_block(struct live_heap *heap, const struct catalog *catalog,
				  const struct filter *filter, struct catalog_input *input,
				  const struct log_block *block)
{
	ARRAY_EACH(key, &heap->freed)
		TABLE_REMOVE(&heap->blocks, *key);
	heap->freed.count = input->heap_ends.count = 0;
	if (!catalog->has_heap)
		return NULL;

	struct filter_window window = filter_window_of(
		filter, catalog_recording(catalog, input->recording)->header.start_unix_ns);

	ARRAY_EACH(change, &block->heap_changes)
		if (change->kind == LOG_HEAP_ALLOCATED)
			TRY(add_allocation(heap, catalog, filter, input, change));
		else if (change->time_ns < window.to_ns)
			TRY(add_end(heap, input, change));
	return NULL;
}

struct error *live_heap_list(const struct live_heap *heap, const struct catalog *catalog,
			     uint32_t recording, uint64_t time_ns, struct sample_list *out)
{
	ARRAY_EACH(block, &heap->blocks) {
		bool is_live = time_ns == LIVE_HEAP_AT_END ? !block->is_freed
							   : block->sample.time_ns < time_ns &&
								     block->end_ns >= time_ns;

		if (block->key.recording != recording || !is_live)
			continue;
		TRY(ARRAY_PUSH(out, block->sample));
		TRY(add_objects(catalog, HEAP_LIVE_OBJECTS, block, out));
	}
	return NULL;
}
