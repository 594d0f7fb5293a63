#include "sampler/stack_writer.h"

#include "object/jit_names.h"

enum {
	RECENT_NODE_BITS = 12
};

/* One look-up here spares those of the frame and of the node in the log's much larger tables. */
struct recent_node {
	struct log_frame frame;
	uint32_t parent;
	uint32_t node; /* 0 in an empty slot */
};

struct stack_writer {
	struct log_writer *log;
	struct kernel_space *kernel;
	bool embeds_names;
	struct jit_names *jit;
	uint32_t recent_segment;
	struct recent_node *recent; /* by a hash of the parent and the frame */
};

struct error *stack_writer_create(struct log_writer *log, struct kernel_space *kernel,
				  bool embeds_names, struct stack_writer **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct stack_writer){ log, kernel, embeds_names };
	TRY_ALLOC((*out)->recent = calloc(1 << RECENT_NODE_BITS, sizeof(struct recent_node)));
	return jit_names_create(log, kernel_space_objects(kernel), &(*out)->jit);
}

void stack_writer_destroy(struct stack_writer *writer)
{
	if (!writer)
		return;
	jit_names_destroy(writer->jit);
	free(writer->recent);
	free(writer);
}

static struct error *embed_managed(struct stack_writer *writer, const struct frame *frame)
{
	const struct object *object = frame->object;
	uint64_t function = frame->offset / MANAGED_FUNCTION_BYTES;
	uint32_t line = frame->offset % MANAGED_FUNCTION_BYTES / MANAGED_LINE_BYTES;

	TRY(log_writer_symbol(writer->log,
			      &(struct log_symbol){ object->log_id,
						    function * MANAGED_FUNCTION_BYTES,
						    MANAGED_FUNCTION_BYTES,
						    object->managed_names.items[function] }));
	if (!line)
		return NULL;
	return log_writer_line(writer->log, &(struct log_line){ object->log_id, frame->offset - 1,
								MANAGED_LINE_BYTES,
								object->described.path, line });
}

static struct error *embed_name(struct stack_writer *writer, const struct frame *frame)
{
	struct object *object = frame->object;
	enum log_object_kind kind = object->described.kind;
	struct elf_symbol symbol = { 0 };

	if (kind == LOG_OBJECT_MANAGED)
		return embed_managed(writer, frame);
	if (object->jit)
		return jit_names_embed(writer->jit, frame);
	if (kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE)
		TRY(kernel_space_find_symbol(writer->kernel, frame, &symbol));
	else if (writer->embeds_names)
		TRY(object_find_function(object, frame_lookup(frame, frame->offset), &symbol));
	if (!symbol.name)
		return NULL;
	return log_writer_symbol(writer->log, &(struct log_symbol){ object->log_id, symbol.address,
								    symbol.size, symbol.name });
}

static struct error *find_log_object(struct stack_writer *writer, const struct frame *frame,
				     uint32_t segment, uint64_t time_ns, uint32_t *id)
{
	struct object *object = frame->object;

	if (object->jit)
		return jit_names_place(writer->jit, frame, time_ns, id);
	if (object->log_segment != segment) {
		struct log_object described = object->described;

		/* The process of this JIT code has ended, so nothing is to name it. */
		described.pid = 0;
		object->log_segment = segment;
		TRY(log_writer_object(writer->log, &described, &object->log_id));
	}
	*id = object->log_id;
	return NULL;
}

static struct error *write_node(struct stack_writer *writer, const struct frame *frame,
				uint32_t parent, struct written_frame *written)
{
	struct log_node node = { .parent = parent };
	bool is_new;

	TRY(log_writer_frame(writer->log, &written->frame, &node.frame, &is_new));
	if (is_new)
		TRY(embed_name(writer, frame));
	return log_writer_node(writer->log, node, &written->node);
}

/* Puts the frames in last, root first, and tells how many of them were there already. */
static struct error *place_frames(struct stack_writer *writer, const struct stack *stack,
				  uint64_t time_ns, struct written_stack *last, size_t *shared)
{
	uint32_t segment = log_writer_segment(writer->log);

	*shared = last->segment == segment && last->end == stack->end
			  ? MIN(last->count, stack->count)
			  : 0;
	TRY(ARRAY_RESERVE(last, stack->count));
	for (size_t depth = 0; depth < stack->count; depth++) {
		const struct frame *frame = &stack->items[stack->count - 1 - depth];
		struct log_frame place = { frame->offset, .flags = frame->flags };

		TRY(find_log_object(writer, frame, segment, time_ns, &place.object));
		if (depth < *shared &&
		    memcmp(&place, &last->items[depth].frame, sizeof(place)) == 0)
			continue;
		*shared = MIN(*shared, depth);
		last->items[depth].frame = place;
	}
	last->count = stack->count;
	last->segment = segment;
	last->end = stack->end;
	return NULL;
}

static struct recent_node *recent_slot(const struct stack_writer *writer, uint32_t parent,
				       const struct log_frame *frame)
{
	uint64_t hash = (frame->offset ^ (uint64_t)parent << 32) * 0x9e3779b97f4a7c15;

	return &writer->recent[hash >> (64 - RECENT_NODE_BITS)];
}

/* Goes from a stack's node `parent` at `depth` towards its leaf. Returns the depth reached. */
static size_t follow_recent(const struct stack_writer *writer, struct written_stack *stack,
			    size_t depth, uint32_t *parent)
{
	for (; depth < stack->count; depth++) {
		struct written_frame *written = &stack->items[depth];
		const struct recent_node *recent = recent_slot(writer, *parent, &written->frame);

		if (!recent->node || recent->parent != *parent ||
		    memcmp(&recent->frame, &written->frame, sizeof(recent->frame)) != 0)
			break;
		*parent = written->node = recent->node;
	}
	return depth;
}

struct error *stack_writer_add(struct stack_writer *writer, const struct stack *stack,
			       uint64_t time_ns, struct written_stack *last, uint32_t *id)
{
	size_t depth;

	TRY(place_frames(writer, stack, time_ns, last, &depth));
	if (writer->recent_segment && writer->recent_segment != last->segment)
		memset(writer->recent, 0, sizeof(*writer->recent) << RECENT_NODE_BITS);
	writer->recent_segment = last->segment;
	*id = depth ? last->items[depth - 1].node : stack->end;
	depth = follow_recent(writer, last, depth, id);
	for (size_t i = depth + 1; i < stack->count; i++)
		log_writer_expect_frame(writer->log, &last->items[i].frame);
	for (; depth < stack->count; depth++) {
		struct written_frame *written = &last->items[depth];

		TRY(write_node(writer, &stack->items[stack->count - 1 - depth], *id, written));
		*recent_slot(writer, *id, &written->frame) =
			(struct recent_node){ written->frame, *id, written->node };
		*id = written->node;
	}
	return NULL;
}

struct error *stack_writer_add_frame(struct stack_writer *writer, const struct frame *frame,
				     uint64_t time_ns, bool is_code, uint32_t *id)
{
	struct log_frame place = { frame->offset };
	bool is_new;

	TRY(find_log_object(writer, frame, log_writer_segment(writer->log), time_ns,
			    &place.object));
	TRY(log_writer_frame(writer->log, &place, id, &is_new));
	return is_new && is_code ? embed_name(writer, frame) : NULL;
}

struct error *stack_writer_refresh(struct stack_writer *writer)
{
	return jit_names_refresh(writer->jit, false);
}

struct error *stack_writer_finish(struct stack_writer *writer)
{
	return jit_names_refresh(writer->jit, true);
}

void stack_writer_warn(const struct stack_writer *writer, FILE *stream)
{
	if (!stream)
		return;
	kernel_space_warn(writer->kernel, stream);
	objects_warn(kernel_space_objects(writer->kernel), stream);
}
