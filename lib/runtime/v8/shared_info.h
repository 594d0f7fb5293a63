/* A function as its source has it, which V8 calls a SharedFunctionInfo. All closures share one. */
#pragma once

#include "runtime/v8/scripts.h"

struct v8_function {
	struct managed_function managed;
	struct v8_script *script;
	uint32_t first_line;
	/* Its pointer and two of its fields, to know it again. */
	uint64_t shared, name_field, script_field;
};

/* The SharedFunctionInfo of a closure (a JSFunction), unchecked. */
uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure);
/* False unless `shared` is a compiled function of a script. */
bool v8_function_read(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t shared,
		      struct v8_function *out);
/* Whether it is still where it was read. Gives the object that is there. */
bool v8_function_is_in_place(struct v8_heap *heap, const struct v8_function *function,
			     struct v8_object *out);
bool v8_function_equal(const struct v8_function *a, const struct v8_function *b);
/* False unless the closure is one of the builtins of V8, such as forEach. */
bool v8_builtin_read(struct v8_heap *heap, uint64_t closure, struct managed_function *out);
