/*
 * Puts the names of generated code in a log. A log has one name for an object and an offset, but a
 * runtime may put one function after another at an address. So a process's code is written as a
 * series of objects, its generations, in each of which no address has two names.
 */
#pragma once

#include "log/writer.h"
#include "object/objects.h"

struct jit_names;

MUST_CHECK struct error *jit_names_create(struct log_writer *log, struct objects *objects,
					  struct jit_names **out);
void jit_names_destroy(struct jit_names *names);

/* Gives the log's object for a frame at time_ns. frame->object->jit must be set. */
MUST_CHECK struct error *jit_names_place(struct jit_names *names, const struct frame *frame,
					 uint64_t time_ns, uint32_t *log_object);
/* Writes the name and line of a frame that has just been placed, if they are known by now. */
MUST_CHECK struct error *jit_names_embed(struct jit_names *names, const struct frame *frame);

/* Writes the names that have come since. Unless is_last, it leaves part of a huge map for later. */
MUST_CHECK struct error *jit_names_refresh(struct jit_names *names, bool is_last);
