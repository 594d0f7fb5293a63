/* What a data address points into: a variable, the heap, a stack or another mapping. */
#pragma once

#include "object/object.h"
#include "perf/record.h"
#include "space/space.h"

/* Its strings last as long as the data_space, and equal ones are the same pointer. */
struct data_place {
	const char *mapping;  /* a path, or a word in brackets */
	const char *variable; /* mangled; "" if there is none */
	struct frame frame;   /* in a stripped object, for the reader to name; else no object */
};

struct data_space;

MUST_CHECK struct error *data_space_create(bool is_live, struct data_space **out);
/* Accepts NULL. */
void data_space_destroy(struct data_space *data);

/* Adds the mappings that /proc lists for a running thread, where none is known. */
MUST_CHECK struct error *data_space_read_maps(struct data_space *data, uint32_t pid, uint32_t tid);
/* Follows the mappings of all kinds, through fork, exec and exit. */
MUST_CHECK struct error *data_space_see(struct data_space *data, const struct perf_record *record);

/* `thread` has the mappings of code, and `stack` is that of the sample with this address. */
MUST_CHECK struct error *data_space_locate(struct data_space *data, struct thread *thread,
					   const struct stack *stack, uint64_t address,
					   struct data_place *out);
