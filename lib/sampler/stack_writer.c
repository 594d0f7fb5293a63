#include "sampler/stack_writer.h"

#include <xxhash.h>

/* Generated code is often sampled before its runtime has written its name. */
struct jit_frame {
	uint64_t offset;
	uint64_t name_hash; /* 0 until it has a name */
};

struct jit_frames {
	struct object *object;
	ARRAY(struct jit_frame) frames;
};

struct stack_writer {
	struct log_writer *log;
	struct kernel_space *kernel;
	bool embeds_names;
	struct table jit; /* of the current segment */
};

struct error *stack_writer_create(struct log_writer *log, struct kernel_space *kernel,
				  bool embeds_names, struct stack_writer **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct stack_writer){ log, kernel, embeds_names,
				       TABLE_OF(void *, struct jit_frames) };
	return NULL;
}

void stack_writer_destroy(struct stack_writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < writer->jit.count; i++)
		free(((struct jit_frames *)table_row(&writer->jit, i))->frames.items);
	table_release(&writer->jit);
	free(writer);
}

static struct error *write_symbol(struct stack_writer *writer, const struct object *object,
				  const struct elf_symbol *symbol)
{
	if (!symbol->name)
		return NULL;
	return log_writer_symbol(writer->log, &(struct log_symbol){ object->log_id, symbol->address,
								    symbol->size, symbol->name });
}

static struct error *await_jit_name(struct stack_writer *writer, const struct frame *frame)
{
	uint32_t id;

	TRY(table_intern(&writer->jit, &frame->object, &id, NULL));
	return ARRAY_PUSH(&((struct jit_frames *)table_row(&writer->jit, id))->frames,
			  (struct jit_frame){ frame_lookup(frame, frame->offset) });
}

static struct error *embed_name(struct stack_writer *writer, const struct frame *frame)
{
	struct elf_symbol symbol;

	switch (frame->object->described.kind) {
	case LOG_OBJECT_JIT:
		return await_jit_name(writer, frame);
	case LOG_OBJECT_KERNEL:
	case LOG_OBJECT_MODULE:
		TRY(kernel_space_find_symbol(writer->kernel, frame, &symbol));
		break;
	default:
		TRY(object_find_function(frame->object, frame_lookup(frame, frame->offset),
					 &symbol));
	}
	return write_symbol(writer, frame->object, &symbol);
}

static struct error *define_object(struct stack_writer *writer, struct object *object)
{
	struct jit_frames *jit = table_find(&writer->jit, &object);

	if (jit)
		jit->frames.count = 0;
	object->log_segment = log_writer_segment(writer->log);
	return log_writer_object(writer->log, &object->described, &object->log_id);
}

static struct error *write_node(struct stack_writer *writer, const struct frame *frame,
				uint32_t parent, struct written_frame *written)
{
	struct log_node node = { .parent = parent };
	bool is_new;

	TRY(log_writer_frame(writer->log, &written->frame, &node.frame, &is_new));
	if (is_new && writer->embeds_names)
		TRY(embed_name(writer, frame));
	return log_writer_node(writer->log, node, &written->node);
}

/* Puts the frames in last, root first, and tells how many of them were there already. */
static struct error *place_frames(struct stack_writer *writer, const struct stack *stack,
				  struct written_stack *last, size_t *shared)
{
	uint32_t segment = log_writer_segment(writer->log);

	*shared = last->segment == segment && last->end == stack->end
			  ? MIN(last->count, stack->count)
			  : 0;
	TRY(ARRAY_RESERVE(last, stack->count));
	for (size_t depth = 0; depth < stack->count; depth++) {
		const struct frame *frame = &stack->items[stack->count - 1 - depth];

		if (frame->object->log_segment != segment)
			TRY(define_object(writer, frame->object));

		struct log_frame place = { frame->offset, frame->object->log_id, frame->flags };

		if (depth < *shared &&
		    memcmp(&place, &last->items[depth].frame, sizeof(place)) == 0)
			continue;
		*shared = MIN(*shared, depth);
		last->items[depth].frame = place;
		log_writer_expect_frame(writer->log, &place);
	}
	last->count = stack->count;
	last->segment = segment;
	last->end = stack->end;
	return NULL;
}

struct error *stack_writer_write(struct stack_writer *writer, const struct stack *stack,
				 struct written_stack *last, uint32_t *id)
{
	size_t depth;

	TRY(place_frames(writer, stack, last, &depth));
	for (*id = depth ? last->items[depth - 1].node : stack->end; depth < stack->count;
	     depth++) {
		TRY(write_node(writer, &stack->items[stack->count - 1 - depth], *id,
			       &last->items[depth]));
		*id = last->items[depth].node;
	}
	return NULL;
}

/* A runtime has put another function where a named one was, so what follows is another object. */
static void renew_jit_object(struct object *object)
{
	uint8_t *generation = object->described.id.bytes + 4;

	for (size_t i = 0; i < 4 && !++generation[i]; i++)
		;
	object->log_segment = 0;
}

static struct error *name_jit_frames(struct stack_writer *writer, struct jit_frames *jit)
{
	bool was_reused = false;
	struct elf_symbol symbol;

	TRY(object_refresh_jit(jit->object));
	ARRAY_EACH(frame, &jit->frames) {
		TRY(object_find_symbol(jit->object, frame->offset, &symbol));

		uint64_t hash = symbol.name ? XXH3_64bits(symbol.name, strlen(symbol.name)) | 1 : 0;

		if (!frame->name_hash) {
			frame->name_hash = hash;
			TRY(write_symbol(writer, jit->object, &symbol));
		}
		was_reused |= hash != frame->name_hash;
	}
	if (was_reused)
		renew_jit_object(jit->object);
	return NULL;
}

static void forget_jit(struct stack_writer *writer, struct jit_frames *jit)
{
	struct object *object = jit->object;

	free(jit->frames.items);
	table_remove(&writer->jit, &object);
}

struct error *stack_writer_refresh(struct stack_writer *writer)
{
	for (size_t i = writer->jit.count; i-- > 0;) {
		struct jit_frames *jit = table_row(&writer->jit, i);

		if (jit->object->log_segment == log_writer_segment(writer->log))
			TRY(name_jit_frames(writer, jit));
		else
			forget_jit(writer, jit);
	}
	return NULL;
}

void stack_writer_want_objects(struct stack_writer *writer)
{
	for (size_t i = 0; i < writer->jit.count; i++)
		((struct jit_frames *)table_row(&writer->jit, i))->object->is_wanted = true;
}
