/* Writes stacks to a log, with the objects and names that they are the first to use. */
#pragma once

#include "log/writer.h"
#include "object/kernel_space.h"

struct stack_writer;

/* Without embeds_names, the names in files are left for the log's reader to look up. */
MUST_CHECK struct error *stack_writer_create(struct log_writer *log, struct kernel_space *kernel,
					     bool embeds_names, struct stack_writer **out);
void stack_writer_destroy(struct stack_writer *writer);

/* JIT code is named as of time_ns, which is on the clock of the records. */
MUST_CHECK struct error *stack_writer_add(struct stack_writer *writer, const struct stack *stack,
					  uint64_t time_ns, uint32_t *id);

/* A frame outside any stack. Only one that is_code gets its function's name embedded. */
MUST_CHECK struct error *stack_writer_add_frame(struct stack_writer *writer,
						const struct frame *frame, uint64_t time_ns,
						bool is_code, uint32_t *id);

/* Embeds the names that JIT maps have gained. Call it often, and before a segment ends. */
MUST_CHECK struct error *stack_writer_refresh(struct stack_writer *writer);
/* The same before the log ends: it reads every map to its end, however long that takes. */
MUST_CHECK struct error *stack_writer_finish(struct stack_writer *writer);

/*
 * Prints an indented line for each reason why names are missing, with the cure. stream may be NULL.
 */
void stack_writer_warn(const struct stack_writer *writer, FILE *stream);
