#include "base/json.h"

#include "base/text.h"

json_t *json_text(const char *text)
{
	AUTO_FREE char *valid = text_valid_utf8(text);

	return valid ? json_string_nocheck(valid) : NULL;
}

struct error *json_append(json_t *array, json_t *item)
{
	return json_array_append_new(array, item) == 0 ? NULL : error_no_memory();
}

struct error *json_set(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) == 0 ? NULL : error_no_memory();
}

struct error *json_write_line(json_t *value, FILE *stream)
{
	json_auto_t *owned = value;
	AUTO_FREE char *line = NULL;

	TRY_ALLOC(line = json_dumps(owned,
				    JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)));
	fprintf(stream, "%s\n", line);
	return NULL;
}
