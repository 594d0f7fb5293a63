#include "sampler/stack_writer.h"

#include "object/jit_names.h"

enum {
	GRAIN_BYTES = 32,
	STRETCH_BYTES = 64 * GRAIN_BYTES,
};

struct stretch_key {
	WITHOUT_PADDING(uint64_t start; uint64_t log_object;)
};

/* Most new frames lie in a function that the segment has already, and need no look-up. */
struct named_stretch {
	struct stretch_key key;
	uint64_t grains; /* a bit for each that lies wholly in one such function */
};

struct stack_writer {
	struct log_writer *log;
	struct kernel_space *kernel;
	bool embeds_names;
	struct jit_names *jit;
	ARRAY(struct log_frame) frames; /* of the stack in hand, root first */
	TABLE(struct named_stretch) named;
	uint32_t named_segment;
};

struct error *stack_writer_create(struct log_writer *log, struct kernel_space *kernel,
				  bool embeds_names, struct stack_writer **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct stack_writer){ log, kernel, embeds_names };
	return jit_names_create(log, kernel_space_objects(kernel), &(*out)->jit);
}

void stack_writer_destroy(struct stack_writer *writer)
{
	if (!writer)
		return;
	jit_names_destroy(writer->jit);
	free(writer->frames.items);
	TABLE_RELEASE(&writer->named);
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

/* The grains of a stretch that lie wholly in a range of offsets. */
static uint64_t grains_within(uint64_t stretch_start, struct address_range range)
{
	uint64_t first = howmany(MAX(range.start, stretch_start) - stretch_start, GRAIN_BYTES);
	uint64_t end = MIN(range.end - stretch_start, STRETCH_BYTES) / GRAIN_BYTES;

	return first < end ? UINT64_MAX >> (64 - (end - first)) << first : 0;
}

/* Leaves *out alone where the segment has the function. */
static struct error *find_new_function(struct stack_writer *writer, struct object *object,
				       uint64_t offset, struct elf_symbol *out)
{
	struct stretch_key key = { offset - offset % STRETCH_BYTES, object->log_id };
	struct named_stretch *stretch;

	if (writer->named_segment != object->log_segment)
		TABLE_CLEAR(&writer->named);
	writer->named_segment = object->log_segment;
	TRY(TABLE_INTERN(&writer->named, key, &stretch, NULL));
	if (stretch->grains >> offset % STRETCH_BYTES / GRAIN_BYTES & 1)
		return NULL;
	TRY(object_find_function(object, offset, out));
	if (out->name)
		stretch->grains |= grains_within(key.start, object_alike(object, offset, out));
	return NULL;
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
	else if (writer->embeds_names && object->file)
		TRY(find_new_function(writer, object, frame_lookup(frame, frame->offset), &symbol));
	if (!symbol.name)
		return NULL;
	return log_writer_symbol(writer->log, &(struct log_symbol){ object->log_id, symbol.address,
								    symbol.size, symbol.name });
}

static inline struct error *find_log_object(struct stack_writer *writer, const struct frame *frame,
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

struct error *stack_writer_add(struct stack_writer *writer, const struct stack *stack,
			       uint64_t time_ns, uint32_t *id)
{
	uint32_t segment = log_writer_segment(writer->log);
	size_t depth;

	TRY(ARRAY_RESERVE(&writer->frames, stack->count));

	struct log_frame *places = writer->frames.items;

	for (depth = 0; depth < stack->count; depth++) {
		const struct frame *frame = &stack->items[stack->count - 1 - depth];

		places[depth] = (struct log_frame){ frame->offset, .flags = frame->flags };
		TRY(find_log_object(writer, frame, segment, time_ns, &places[depth].object));
	}
	*id = stack->end;
	TRY(log_writer_find_stack(writer->log, places, stack->count, id, &depth));
	for (; depth < stack->count; depth++) {
		struct log_node node = { .parent = *id };
		bool is_new;

		TRY(log_writer_frame(writer->log, &places[depth], &node.frame, &is_new));
		if (is_new)
			TRY(embed_name(writer, &stack->items[stack->count - 1 - depth]));
		TRY(log_writer_node(writer->log, node, id));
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
