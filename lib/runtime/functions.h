/* The functions of managed code, each kept once, and the frames that stand for their lines. */
#pragma once

#include "base/names.h"
#include "object/objects.h"

struct managed_function {
	struct object *file; /* a LOG_OBJECT_MANAGED; NULL in no valid function */
	uint32_t index;	     /* in that object */
};

struct managed_place {
	struct managed_function function;
	uint32_t line; /* 0 if it is not known */
};

struct managed_functions;

MUST_CHECK struct error *managed_functions_create(struct objects *objects,
						  struct managed_functions **out);
void managed_functions_destroy(struct managed_functions *functions);

/* Past a million functions, or 256 MiB of their names, each new one is given without a name. */
MUST_CHECK struct error *managed_functions_add(struct managed_functions *functions,
					       const char *runtime, const char *name,
					       const char *file, struct managed_function *out);

/* It has the address, the stack pointer and the flags of the native frame that runs it. */
static inline struct frame managed_frame(struct managed_place place, const struct frame *native)
{
	struct frame frame = *native;

	frame.object = place.function.file;
	frame.offset = managed_offset(place.function.index, place.line);
	return frame;
}
