/* Writes stacks to a log, and with them the objects and the names that they are the first to use.
 */
#pragma once

#include "log/writer.h"
#include "object/kernel_space.h"

struct written_frame {
	struct log_frame frame;
	uint32_t node;
};

/* The last stack written for a thread, root first. The next shares most of it. */
struct written_stack {
	ARRAY_MEMBERS(struct written_frame);
	uint32_t segment;
	enum log_stack_end end;
};

struct stack_writer;

/* Names are embedded only for running processes: a recording's are looked up by its reader. */
MUST_CHECK struct error *stack_writer_create(struct log_writer *log, struct kernel_space *kernel,
					     bool embeds_names, struct stack_writer **out);
void stack_writer_destroy(struct stack_writer *writer);

MUST_CHECK struct error *stack_writer_write(struct stack_writer *writer, const struct stack *stack,
					    struct written_stack *last, uint32_t *id);

/* Embeds the names that JIT maps have gained. Call it often, and before a segment ends. */
MUST_CHECK struct error *stack_writer_refresh(struct stack_writer *writer);
/* Marks the objects that it still needs, before a sweep. */
void stack_writer_want_objects(struct stack_writer *writer);
