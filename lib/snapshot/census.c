#include "snapshot/census.h"

struct census census_empty(void)
{
	return (struct census){
		.frames = TABLE_OF(struct census_frame, struct census_frame),
		.nodes = TABLE_OF(struct census_node, struct census_node),
		.sightings = TABLE_OF(struct sighting_key, struct sighting),
		.thread_names = names_empty(),
	};
}

void census_release(struct census *census)
{
	table_release(&census->frames);
	table_release(&census->nodes);
	table_release(&census->sightings);
	names_release(&census->thread_names);
}

struct error *census_add(struct census *census, uint32_t tid, const char *thread_name,
			 const struct capture *capture, size_t depth)
{
	const struct stack *stack = capture->stack;
	struct sighting_key key = { stack->end, tid, .state = capture->status.state };
	uint32_t id;

	for (size_t i = MIN(stack->count, depth + 1); i-- > 0;) {
		const struct frame *frame = &stack->items[i];
		struct census_frame kept = { frame->object, frame->offset, frame->flags };
		struct census_node node = { .caller = key.stack };

		TRY(table_intern(&census->frames, &kept, &node.frame, NULL));
		TRY(table_intern(&census->nodes, &node, &id, NULL));
		key.stack = id + LOG_FIRST_NODE;
	}
	TRY(names_intern(&census->thread_names, thread_name, &key.thread_name));
	TRY(table_intern(&census->sightings, &key, &id, NULL));
	((struct sighting *)table_row(&census->sightings, id))->count++;
	census->total++;
	return NULL;
}
