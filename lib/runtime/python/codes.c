#include "runtime/python/codes.h"

#include <limits.h>

void python_codes_release(struct python_codes *codes)
{
	ARRAY_EACH(code, &codes->table) {
		free(code->name);
		free(code->lines.items);
	}
	TABLE_RELEASE(&codes->table);
	codes->size_bytes = 0;
}

static struct error *define_text(struct python_codes *codes, struct python_code *code,
				 enum python_part part, struct cursor object)
{
	char text[PATH_MAX];

	python_decode_string(&codes->layout, object, text, sizeof(text));
	if (part == PYTHON_NAME) {
		free(code->name);
		TRY_ALLOC(code->name = strdup(text));
		return NULL;
	}

	AUTO_FREE char *name = TAKE(code->name);

	if (!name)
		return NULL;
	/* From 3.13, a frame of this code lies between a call of a class and its __init__. */
	code->is_shim = strcmp(name, "__init__") == 0 && strcmp(text, name) == 0;
	return managed_functions_add(codes->functions, PYTHON_RUNTIME_NAME, name, text,
				     &code->function);
}

struct error *python_codes_define(struct python_codes *codes,
				  const struct python_definition *definition, struct cursor object)
{
	uint8_t copy[PYTHON_TEXT_BYTES];
	struct python_code *code;

	/* A page that the process has not touched is part of a file, so it is still the same. */
	if (!object.left)
		object = cursor_over(copy, codes->memory.read(&codes->memory, definition->address,
							      copy, sizeof(copy)));
	TRY(TABLE_INTERN(&codes->table, (uint64_t)definition->id, &code, NULL));
	code->first_line = definition->first_line;
	if (definition->part != PYTHON_LINES)
		return define_text(codes, code, definition->part, object);
	TRY(python_decode_lines(&codes->layout, codes->minor, object, code->first_line,
				&code->lines));
	codes->size_bytes += sizeof(*code) + code->lines.capacity * sizeof(*code->lines.items);
	return NULL;
}

struct error *python_codes_find(struct python_codes *codes, uint64_t word,
				struct managed_place *out)
{
	const struct python_code *code = TABLE_FIND(&codes->table, word >> PYTHON_POSITION_BITS);
	uint32_t position = word & PYTHON_ANCHOR;

	*out = (struct managed_place){ 0 };
	if (!code || !code->function.file)
		return managed_functions_add(codes->functions, PYTHON_RUNTIME_NAME, "", "",
					     &out->function);
	if (code->is_shim)
		return NULL;
	out->function = code->function;
	if (position != PYTHON_NO_POSITION)
		out->line =
			position ? python_find_line(&code->lines, position - 1) : code->first_line;
	return NULL;
}
