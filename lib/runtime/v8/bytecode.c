#include "runtime/v8/bytecode.h"

/* Once a function has baseline code, or its own copy of the interpreter, that has the bytecode. */
static bool leads_to(struct v8_heap *heap, uint64_t data, uint64_t bytecode)
{
	const struct v8_layout *layout = &heap->layout;
	struct v8_object object;

	if (data == bytecode)
		return true;
	if (v8_read(heap, data, &object) == layout->type_code)
		v8_read(heap, v8_word(&object, layout->code_data), &object);
	if (object.type == layout->type_interpreter_data)
		return v8_word(&object, layout->interpreter_data_bytecode) == bytecode;
	return object.pointer == bytecode;
}

bool v8_closure_has_bytecode(struct v8_heap *heap, uint64_t closure, uint64_t pointer)
{
	uint64_t shared = v8_closure_shared(heap, closure);

	return shared &&
	       leads_to(heap, v8_read_word(heap, shared, heap->layout.shared_data), pointer);
}

static void copy_links(const struct v8_heap *heap, const struct v8_object *array, uint64_t *out)
{
	for (int32_t i = 0; i < V8_BYTECODE_LINKS; i++)
		out[i] = v8_word(array, heap->layout.array_data + i * V8_WORD_BYTES);
}

/* NULL unless the closure's function owns the bytecode. */
static struct v8_bytecode *read_bytecode(struct v8_heap *heap, struct v8_scripts *scripts,
					 uint64_t pointer, uint64_t closure)
{
	const struct v8_layout *layout = &heap->layout;
	struct v8_bytecode bytecode = { .residence = { heap->process->context->time_ns,
						       clock_perf_ns(), .closure = closure } };
	struct v8_object shared, array;

	if (v8_read(heap, v8_closure_shared(heap, closure), &shared) != layout->type_shared)
		return NULL;
	if (!leads_to(heap, v8_word(&shared, layout->shared_data), pointer) ||
	    v8_read(heap, pointer, &array) != layout->type_bytecode ||
	    !v8_function_read(heap, scripts, shared.pointer, &bytecode.function))
		return NULL;
	copy_links(heap, &array, bytecode.links);
	bytecode.size = v8_smi(v8_word(&array, layout->array_length));
	bytecode.lines = v8_positions_read(heap, v8_word(&array, layout->bytecode_positions));
	ARRAY_EACH(position, &bytecode.lines)
		position->value =
			(int32_t)v8_script_line(bytecode.function.script, position->value);
	return v8_keep(heap, &bytecode, sizeof(bytecode));
}

/*
 * A dead function looks alive until its page is swept, and its bytecode's page may be swept sooner.
 * So the bytecode must be unchanged too, and the closure's function must not claim it.
 */
static bool is_in_place(struct v8_heap *heap, const struct v8_bytecode *bytecode, uint64_t pointer,
			uint64_t closure)
{
	uint64_t links[V8_BYTECODE_LINKS];
	struct v8_object shared, array;

	if (!v8_function_is_in_place(heap, &bytecode->function, &shared) ||
	    !leads_to(heap, v8_word(&shared, heap->layout.shared_data), pointer) ||
	    v8_read(heap, pointer, &array) != heap->layout.type_bytecode)
		return false;
	copy_links(heap, &array, links);
	return !memcmp(links, bytecode->links, sizeof(links)) &&
	       (v8_closure_shared(heap, closure) == shared.pointer ||
		!v8_closure_has_bytecode(heap, closure, pointer));
}

const struct v8_bytecode *v8_bytecode_find(struct v8_heap *heap, struct v8_bytecodes *bytecodes,
					   uint64_t pointer, uint64_t closure, bool is_certain)
{
	uint64_t time_ns = heap->process->context->time_ns;
	struct v8_bytecode_row *row = TABLE_FIND(&bytecodes->table, pointer);
	struct v8_bytecode *known = row ? row->bytecode : NULL;

	if (known && v8_residence_needs_check(&known->residence, time_ns, closure)) {
		uint64_t started_ns = clock_perf_ns();

		v8_residence_note(&known->residence, is_in_place(heap, known, pointer, closure),
				  started_ns);
	}
	if (known && (v8_residence_covers(&known->residence, time_ns, closure) ||
		      v8_residence_outlasts(&known->residence, time_ns, v8_has_exited(heap)))) {
		if (!is_certain && closure != known->residence.closure &&
		    v8_closure_shared(heap, closure) != known->function.shared)
			return NULL;
		v8_residence_use(&known->residence, time_ns, closure);
		return known;
	}

	struct v8_bytecode *fresh = read_bytecode(heap, &bytecodes->scripts, pointer, closure);

	if (fresh && known && v8_residence_competes(&known->residence, time_ns, closure) &&
	    !v8_function_equal(&fresh->function, &known->function))
		return NULL;
	if (!fresh || !v8_succeeds(heap, TABLE_INTERN(&bytecodes->table, pointer, &row, NULL)))
		return NULL;
	return row->bytecode = fresh;
}

struct managed_place v8_bytecode_place(const struct v8_bytecode *bytecode, int64_t offset)
{
	const struct v8_position *position = v8_positions_find(&bytecode->lines, offset);

	return (struct managed_place){ bytecode->function.managed,
				       position	    ? (uint32_t)position->value
				       : offset < 0 ? bytecode->function.first_line
						    : 0 };
}

void v8_bytecodes_forget(struct v8_bytecodes *bytecodes)
{
	TABLE_RELEASE(&bytecodes->scripts);
	TABLE_RELEASE(&bytecodes->table);
}
