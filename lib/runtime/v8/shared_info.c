#include "runtime/v8/shared_info.h"

#include <inttypes.h>

#include "runtime/v8/strings.h"

enum {
	LONGEST_NAME_BYTES = 512
};

/* What a ScopeInfo holds after its local variables. */
struct v8_scope_tail {
	uint64_t name;
	uint64_t name_slot;
	uint64_t inferred_name; /* only a function has one; in a script the start is here */
	uint64_t start;
};

/* The scavenger moves a closure by overwriting only its map, so the type is not checked. */
uint64_t v8_closure_shared(struct v8_heap *heap, uint64_t closure)
{
	return v8_read_word(heap, closure, heap->layout.function_shared);
}

static int32_t scope_offset(int32_t index)
{
	return (1 + index) * V8_WORD_BYTES;
}

static bool read_scope(struct v8_heap *heap, uint64_t pointer, struct v8_scope_tail *out)
{
	const struct v8_layout *layout = &heap->layout;
	struct v8_object scope;

	if (v8_read(heap, pointer, &scope) != layout->type_scope_info)
		return false;

	uint64_t locals =
		(uint32_t)v8_smi(v8_word(&scope, scope_offset(layout->scope_local_count_index)));
	uint64_t names = locals < (uint64_t)layout->scope_most_inline_names ? locals : 1;

	/* The object may end sooner, and its page too. */
	memory_read(&heap->process->memory,
		    pointer - V8_POINTER_TAG + scope_offset(layout->scope_locals_index) +
			    (names + locals) * V8_WORD_BYTES,
		    out, sizeof(*out));
	if (layout->scope_start_index)
		out->start = v8_word(&scope, scope_offset(layout->scope_start_index));
	else if (v8_is_smi(out->inferred_name))
		out->start = out->inferred_name;
	return true;
}

bool v8_function_read(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t shared,
		      struct v8_function *out)
{
	const struct v8_layout *layout = &heap->layout;
	char name[LONGEST_NAME_BYTES];
	struct v8_scope_tail scope;
	struct v8_object object;

	if (v8_read(heap, shared, &object) != layout->type_shared)
		return false;
	*out = (struct v8_function){ .shared = shared,
				     .name_field = v8_word(&object, layout->shared_name),
				     .script_field = v8_word(&object, layout->shared_script) };
	if (!read_scope(heap, out->name_field, &scope) ||
	    !(out->script = v8_script_find(heap, scripts, out->script_field)) ||
	    !v8_string_text(heap, scope.name, name, sizeof(name)) ||
	    (!*name && !v8_string_text(heap, scope.inferred_name, name, sizeof(name))))
		return false;
	/* The wrapper of a CommonJS module begins before its source does. */
	out->first_line = v8_script_line(out->script, MAX(v8_smi(scope.start), 0));
	if (!*name)
		snprintf(name, sizeof(name), "(anonymous:%" PRIu32 ")", out->first_line);
	return v8_function_is_in_place(heap, out, &object) &&
	       v8_succeeds(heap,
			   runtime_function(heap->process, name, out->script->file, &out->managed));
}

bool v8_function_is_in_place(struct v8_heap *heap, const struct v8_function *function,
			     struct v8_object *out)
{
	const struct v8_layout *layout = &heap->layout;

	return v8_read(heap, function->shared, out) == layout->type_shared &&
	       v8_word(out, layout->shared_name) == function->name_field &&
	       v8_word(out, layout->shared_script) == function->script_field &&
	       v8_script_is_in_place(heap, function->script);
}

bool v8_function_equal(const struct v8_function *a, const struct v8_function *b)
{
	return a->managed.file == b->managed.file && a->managed.index == b->managed.index &&
	       a->first_line == b->first_line;
}

bool v8_builtin_read(struct v8_heap *heap, uint64_t closure, struct managed_function *out)
{
	const struct v8_layout *layout = &heap->layout;
	char name[LONGEST_NAME_BYTES];
	struct v8_object shared;

	return v8_read(heap, v8_closure_shared(heap, closure), &shared) == layout->type_shared &&
	       v8_is_smi(v8_word(&shared, layout->shared_data)) &&
	       v8_string_text(heap, v8_word(&shared, layout->shared_name), name, sizeof(name)) &&
	       v8_succeeds(heap,
			   runtime_function(heap->process, *name ? name : "(builtin)", "", out));
}
