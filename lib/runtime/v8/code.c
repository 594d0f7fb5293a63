#include "runtime/v8/code.h"

enum {
	PAGE_BYTES = 4096,
	LARGEST_CODE_BYTES = 1 << 20,
	MOST_BARREN_PAGES = 1 << 14,
	MOST_INLININGS = 1024,
	INLINING_BYTES = 16, /* a SourcePosition, and the index of a function */
	WEAK_TAG = 2,
};

/* False unless `header` holds instructions, and its Code says the same. */
static bool read_code_object(struct v8_heap *heap, uint64_t header, struct v8_object *object,
			     struct v8_code *out)
{
	const struct v8_layout *layout = &heap->layout;
	uint64_t start = header - V8_POINTER_TAG + layout->code_start;

	if (v8_read(heap, header, object) != layout->type_instructions)
		return false;
	if (layout->instructions_code) {
		if (v8_read(heap, v8_word(object, layout->instructions_code), object) !=
		    layout->type_code)
			return false;
		start = v8_word(object, layout->code_start);
	}
	*out = (struct v8_code){ .start = start,
				 .size = v8_u32(object, layout->code_size),
				 .header = header,
				 .data_field = v8_word(object, layout->code_data),
				 .position_field = v8_word(object, layout->code_positions) };
	return start - header < PAGE_BYTES && out->size <= LARGEST_CODE_BYTES;
}

/* Searches backwards for the nearest header. It is false if that code ends before the address. */
static bool search(struct v8_heap *heap, uint64_t address, struct v8_object *object,
		   struct v8_code *out)
{
	uint64_t words[PAGE_BYTES / V8_WORD_BYTES];

	for (uint64_t end = address & -(uint64_t)V8_WORD_BYTES, page;
	     address - end < LARGEST_CODE_BYTES; end = page) {
		page = (end - 1) & -(uint64_t)PAGE_BYTES;
		if (!memory_read(&heap->process->memory, page, words, end - page))
			return false;
		for (size_t i = (end - page) / V8_WORD_BYTES; i-- > 0;)
			if (v8_is_pointer(words[i]) &&
			    v8_map_type(heap, words[i]) == heap->layout.type_instructions &&
			    read_code_object(heap, page + i * V8_WORD_BYTES + V8_POINTER_TAG,
					     object, out))
				return address - out->start < out->size;
	}
	return false;
}

/* The longer a page has had no code, the more rarely it is searched. */
static bool search_unless_barren(struct v8_heap *heap, struct v8_codes *codes, uint64_t address,
				 struct v8_object *object, struct v8_code *out)
{
	uint64_t key = address / PAGE_BYTES;
	struct v8_barren_page *page = TABLE_FIND(&codes->barren, key);
	uint64_t now_ns = clock_perf_ns();

	if (page && heap->process->context->time_ns < page->retry_ns)
		return false;
	if (search(heap, address, object, out)) {
		TABLE_REMOVE(&codes->barren, key);
		return true;
	}
	if (codes->barren.count >= MOST_BARREN_PAGES)
		TABLE_CLEAR(&codes->barren);
	if (v8_succeeds(heap, TABLE_INTERN(&codes->barren, key, &page, NULL))) {
		page->retry_ns =
			page->first_ns ? now_ns + MIN((now_ns - page->first_ns) / 2, NS_PER_S) : 0;
		page->first_ns = page->first_ns ?: now_ns;
	}
	return false;
}

static bool is_inlining(const struct v8_code *code, int32_t inlining)
{
	return inlining >= 0 && (size_t)inlining < code->inlining_count;
}

static void turn_into_line(const struct v8_code *code, struct v8_position *position)
{
	const struct v8_script *script =
		is_inlining(code, position->inlining)
			? code->inlinings[position->inlining].function.script
			: code->function.script;

	position->value = script ? (int32_t)v8_script_line(script, position->value) : 0;
}

static bool read_inlinings(struct v8_heap *heap, struct v8_scripts *scripts,
			   const struct v8_object *data, struct v8_code *code)
{
	const struct v8_layout *layout = &heap->layout;
	struct cursor in =
		v8_read_bytes(heap, v8_read_item(heap, data, layout->deopt_inlinings_index),
			      layout->array_data, &heap->scratch);
	struct v8_object literals;

	code->inlining_count = in.left / INLINING_BYTES;
	if (in.failed || code->inlining_count > MOST_INLININGS ||
	    !(code->inlinings =
		      v8_keep(heap, NULL, code->inlining_count * sizeof(*code->inlinings))))
		return false;
	v8_read(heap, v8_read_item(heap, data, layout->deopt_literals_index), &literals);
	for (size_t i = 0; i < code->inlining_count; i++) {
		struct v8_inlining *inlining = &code->inlinings[i];
		struct cursor entry = cursor_part(&in, INLINING_BYTES);

		inlining->call = v8_position_unpack(cursor_u64(&entry));

		int32_t index = (int32_t)cursor_u32(&entry);

		if (index < 0)
			inlining->function = code->function;
		else if (!v8_function_read(heap, scripts,
					   v8_read_item(heap, &literals, index) &
						   ~(uint64_t)WEAK_TAG,
					   &inlining->function))
			inlining->function = (struct v8_function){ 0 };
	}
	for (size_t i = 0; i < code->inlining_count; i++)
		turn_into_line(code, &code->inlinings[i].call);
	return true;
}

/* The function that optimized code is for. Gives its DeoptimizationData too. */
static uint64_t read_owner(struct v8_heap *heap, const struct v8_code *code, struct v8_object *data)
{
	const struct v8_layout *layout = &heap->layout;

	v8_read(heap, code->data_field, data);

	uint64_t owner = v8_read_item(heap, data, layout->deopt_shared_index);

	return layout->wrapper_shared ? v8_read_word(heap, owner, layout->wrapper_shared) : owner;
}

static bool read_optimized(struct v8_heap *heap, struct v8_scripts *scripts, bool is_maglev,
			   struct v8_code *code)
{
	struct v8_object data;

	if (!v8_function_read(heap, scripts, read_owner(heap, code, &data), &code->function) ||
	    !read_inlinings(heap, scripts, &data, code))
		return false;
	code->positions = v8_positions_read(heap, code->position_field);
	ARRAY_EACH(position, &code->positions)
		turn_into_line(code, position);
	/* Without them, an inlined function's callee would seem to be called by its caller. */
	return (code->positions.count || !code->inlining_count) &&
	       v8_positions_read_exits(heap, code->start + code->size, is_maglev, &code->positions,
				       &code->exits);
}

static void read_baseline(struct v8_heap *heap, const struct v8_bytecode_sizes *sizes,
			  struct v8_code *code)
{
	struct v8_object data;

	code->bytecode =
		v8_read(heap, code->data_field, &data) == heap->layout.type_interpreter_data
			? v8_word(&data, heap->layout.interpreter_data_bytecode)
			: data.pointer;
	code->positions =
		v8_positions_read_baseline(heap, code->position_field, code->bytecode, sizes);
}

static bool is_in_place(struct v8_heap *heap, const struct v8_code *code)
{
	struct v8_object object;
	struct v8_code now;

	return read_code_object(heap, code->header, &object, &now) && now.start == code->start &&
	       now.size == code->size && now.data_field == code->data_field &&
	       now.position_field == code->position_field &&
	       (code->kind != V8_CODE_OPTIMIZED ||
		(read_owner(heap, code, &object) == code->function.shared &&
		 v8_function_is_in_place(heap, &code->function, &object)));
}

/* Reads all that its frames need, since the process may be gone by the next one. */
static struct v8_code *read_code(struct v8_heap *heap, struct v8_codes *codes,
				 const struct v8_object *object, struct v8_code *code)
{
	const struct v8_layout *layout = &heap->layout;
	int32_t kind = (int32_t)v8_u32(object, layout->code_flags) & layout->kind_mask;
	uint64_t now_ns = clock_perf_ns();

	/* Maglev and TurboFan come last, in that order. */
	code->kind = kind > layout->kind_baseline    ? V8_CODE_OPTIMIZED
		     : kind == layout->kind_baseline ? V8_CODE_BASELINE
		     : kind == layout->kind_regexp   ? V8_CODE_REGEXP
						     : V8_CODE_OTHER;
	code->residence = (struct v8_residence){ now_ns, now_ns };
	if (code->kind == V8_CODE_BASELINE)
		read_baseline(heap, &codes->sizes, code);
	if (code->kind == V8_CODE_OPTIMIZED &&
	    !read_optimized(heap, &codes->bytecodes.scripts, kind == layout->kind_baseline + 1,
			    code))
		return NULL;
	return is_in_place(heap, code) ? v8_keep(heap, code, sizeof(*code)) : NULL;
}

static size_t rows_up_to(const struct v8_codes *codes, uint64_t address)
{
	return array_count_up_to(codes->rows.items, codes->rows.count, sizeof(*codes->rows.items),
				 address);
}

static struct v8_code *find_known(const struct v8_codes *codes, uint64_t address)
{
	size_t count = rows_up_to(codes, address);
	struct v8_code *code = count ? codes->rows.items[count - 1].code : NULL;

	return code && address - code->start < code->size ? code : NULL;
}

/* It takes the place of all that it overlaps. */
static void remember(struct v8_heap *heap, struct v8_codes *codes, struct v8_code *code)
{
	size_t first = rows_up_to(codes, code->start) - !!find_known(codes, code->start);
	size_t end = rows_up_to(codes, code->start + code->size - 1);

	if (end < first || !v8_succeeds(heap, ARRAY_RESERVE(&codes->rows, codes->rows.count + 1)))
		return;
	memmove(codes->rows.items + first + 1, codes->rows.items + end,
		(codes->rows.count - end) * sizeof(*codes->rows.items));
	codes->rows.items[first] = (struct v8_code_row){ code->start, code };
	codes->rows.count = codes->rows.count + 1 - (end - first);
}

static bool is_confirmed(struct v8_heap *heap, const struct v8_code *code,
			 const struct v8_witness *witness)
{
	switch (code->kind) {
	case V8_CODE_OPTIMIZED:
		return v8_closure_shared(heap, witness->closure) == code->function.shared ||
		       v8_closure_shared(heap, witness->closure_register) == code->function.shared;
	case V8_CODE_BASELINE:
		return witness->bytecode == code->bytecode ||
		       v8_closure_has_bytecode(heap, witness->closure_register, code->bytecode);
	case V8_CODE_REGEXP:
		/* A JavaScript function's frame has its closure there, and no other frame does. */
		return !witness->closure || witness->is_interrupted;
	default:
		return true; /* it gives no name */
	}
}

/* For code that was there after the sample. */
static const struct v8_code *if_there_before(struct v8_heap *heap, struct v8_code *code,
					     const struct v8_witness *witness)
{
	uint64_t time_ns = heap->process->context->time_ns;

	if (time_ns < code->residence.since_ns) {
		if (!is_confirmed(heap, code, witness))
			return NULL;
		code->residence.since_ns = time_ns;
	}
	v8_residence_use(&code->residence, time_ns, witness->closure);
	return code;
}

static bool is_same_code(const struct v8_code *a, const struct v8_code *b)
{
	return a->start == b->start && a->size == b->size && a->kind == b->kind &&
	       a->bytecode == b->bytecode && v8_function_equal(&a->function, &b->function);
}

const struct v8_code *v8_code_find(struct v8_heap *heap, struct v8_codes *codes, uint64_t address,
				   const struct v8_witness *witness, bool *is_found)
{
	uint64_t time_ns = heap->process->context->time_ns;
	struct v8_code *known = find_known(codes, address);
	struct v8_object object;
	struct v8_code found;

	*is_found = true;
	if (known && v8_residence_needs_check(&known->residence, time_ns, witness->closure)) {
		uint64_t started_ns = clock_perf_ns();

		v8_residence_note(&known->residence, is_in_place(heap, known), started_ns);
	}
	if (known && (v8_residence_covers(&known->residence, time_ns, witness->closure) ||
		      v8_residence_outlasts(&known->residence, time_ns, v8_has_exited(heap))))
		return if_there_before(heap, known, witness);
	*is_found = search_unless_barren(heap, codes, address, &object, &found);

	struct v8_code *fresh = *is_found ? read_code(heap, codes, &object, &found) : NULL;

	if (!fresh ||
	    (known && v8_residence_competes(&known->residence, time_ns, witness->closure) &&
	     !is_same_code(known, fresh)))
		return NULL;
	remember(heap, codes, fresh);
	return if_there_before(heap, fresh, witness);
}

static size_t baseline_place(struct v8_heap *heap, struct v8_codes *codes,
			     const struct v8_code *code, const struct v8_position *position,
			     const struct v8_witness *witness, struct managed_place *out)
{
	const struct v8_bytecode *bytecode = v8_bytecode_find(
		heap, &codes->bytecodes, code->bytecode,
		witness->bytecode == code->bytecode ? witness->closure : witness->closure_register,
		true);

	if (!bytecode)
		return 0;
	*out = v8_bytecode_place(bytecode, position ? position->value : -1);
	out->line = code->positions.count ? out->line : 0;
	return 1;
}

size_t v8_code_places(struct v8_heap *heap, struct v8_codes *codes, const struct v8_code *code,
		      uint64_t address, const struct v8_witness *witness,
		      struct managed_place *places, size_t capacity)
{
	int64_t offset = (int64_t)(address - code->start);
	const struct v8_position *position = v8_positions_find(&code->exits, offset)
						     ?: v8_positions_find(&code->positions, offset);
	size_t count = 0;

	if (code->kind == V8_CODE_BASELINE)
		return baseline_place(heap, codes, code, position, witness, places);
	while (position && position->inlining != V8_NOT_INLINED) {
		if (!is_inlining(code, position->inlining) || count + 1 == capacity)
			return 0;

		const struct v8_inlining *inlining = &code->inlinings[position->inlining];

		places[count] =
			(struct managed_place){ inlining->function.managed, position->value };
		if (!inlining->function.script &&
		    !v8_succeeds(heap,
				 runtime_unnamed_function(heap->process, &places[count].function)))
			return 0;
		count++;
		position = &inlining->call;
	}
	places[count] = (struct managed_place){ code->function.managed,
						position ? (uint32_t)position->value
							 : code->function.first_line };
	return count + 1;
}

bool v8_code_is_prologue(const struct v8_code *code, uint64_t address)
{
	return code->kind == V8_CODE_BASELINE &&
	       !v8_positions_find(&code->positions, (int64_t)(address - code->start));
}

void v8_codes_forget(struct v8_codes *codes)
{
	v8_bytecodes_forget(&codes->bytecodes);
	TABLE_RELEASE(&codes->barren);
	free(TAKE(codes->rows.items));
	codes->rows.count = codes->rows.capacity = 0;
}
