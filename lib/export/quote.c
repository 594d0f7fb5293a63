#include "export/quote.h"

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/text.h"

static int append_without_markup(const char *json, size_t size, void *quoted)
{
	for (const char *angle; (angle = memchr(json, '<', size)); json = angle + 1) {
		buffer_append(quoted, json, angle - json);
		buffer_append(quoted, "\\u003c", strlen("\\u003c"));
		size -= angle + 1 - json;
	}
	buffer_append(quoted, json, size);
	return 0;
}

char *quote_json(const char *text)
{
	AUTO_FREE char *escaped = text_escape(text, "");
	json_auto_t *string = escaped ? json_string_nocheck(escaped) : NULL;
	SCOPED(buffer) quoted = { 0 };

	if (json_dump_callback(string, append_without_markup, &quoted,
			       JSON_ENCODE_ANY | JSON_ENSURE_ASCII) != 0)
		return NULL;
	buffer_unsigned(&quoted, 0, 1);
	return quoted.failed ? NULL : (char *)TAKE(quoted.bytes);
}

struct error *quote_json_write(FILE *stream, const char *text)
{
	AUTO_FREE char *quoted = NULL;

	TRY_ALLOC(quoted = quote_json(text));
	fputs(quoted, stream);
	return NULL;
}

struct error *quote_json_write_list(FILE *stream, const struct names *names)
{
	fputc('[', stream);
	for (size_t i = 0; i < names->table.count; i++) {
		fputs(i ? "," : "", stream);
		TRY(quote_json_write(stream, names_text(names, i)));
	}
	fputc(']', stream);
	return NULL;
}
