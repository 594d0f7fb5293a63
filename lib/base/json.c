#include "base/json.h"

#include "base/buffer.h"
#include "base/text.h"

#define DUMP_FLAGS (JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12))

json_t *json_text(const char *text)
{
	AUTO_FREE char *valid = text_valid_utf8(text);

	return valid ? json_string_nocheck(valid) : NULL;
}

json_t *json_printable(const char *text)
{
	AUTO_FREE char *escaped = text_escape(text, "");

	return escaped ? json_string_nocheck(escaped) : NULL;
}

struct error *json_append(json_t *array, json_t *item)
{
	return json_array_append_new(array, item) == 0 ? NULL : error_no_memory();
}

struct error *json_set(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) == 0 ? NULL : error_no_memory();
}

static int append_text(const char *text, size_t size, void *buffer)
{
	buffer_append(buffer, text, size);
	return 0;
}

/* Not json_dumps: in Jansson 2.14 that can lose a key without an error when memory runs out. */
static char *encode(json_t *value, size_t flags)
{
	json_auto_t *owned = value;
	SCOPED(buffer) text = { 0 };

	if (json_dump_callback(owned, append_text, &text, DUMP_FLAGS | flags) != 0)
		return NULL;
	buffer_append(&text, "", 1);
	return text.failed ? NULL : (char *)TAKE(text.bytes);
}

char *json_encode(json_t *value)
{
	return encode(value, 0);
}

struct error *json_write_line(json_t *value, FILE *stream)
{
	AUTO_FREE char *line = NULL;

	TRY_ALLOC(line = json_encode(value));
	fprintf(stream, "%s\n", line);
	return NULL;
}

static void begin_item(struct json_stream *stream, const char *key)
{
	if (stream->has_items)
		fputs_unlocked(stream->is_compact ? "," : ", ", stream->file);
	stream->has_items = true;
	if (key) {
		putc_unlocked('"', stream->file);
		fputs_unlocked(key, stream->file);
		fputs_unlocked(stream->is_compact ? "\":" : "\": ", stream->file);
	}
}

static void open_level(struct json_stream *stream, const char *key, bool is_object)
{
	begin_item(stream, key);
	putc_unlocked(is_object ? '{' : '[', stream->file);
	stream->nesting = stream->nesting << 1 | is_object;
	stream->has_items = false;
}

void json_stream_object(struct json_stream *stream, const char *key)
{
	open_level(stream, key, true);
}

void json_stream_array(struct json_stream *stream, const char *key)
{
	open_level(stream, key, false);
}

void json_stream_close(struct json_stream *stream)
{
	putc_unlocked(stream->nesting & 1 ? '}' : ']', stream->file);
	stream->nesting >>= 1;
	stream->has_items = true;
}

struct error *json_stream_finish(struct json_stream *stream)
{
	putc_unlocked('\n', stream->file);
	stream->has_items = false;
	return stream->failed ? error_no_memory() : NULL;
}

void json_stream_encoded(struct json_stream *stream, const char *key, const char *encoded)
{
	begin_item(stream, key);
	for (const char *angle; stream->is_in_html && (angle = strchr(encoded, '<'));
	     encoded = angle + 1) {
		fwrite_unlocked(encoded, 1, angle - encoded, stream->file);
		fputs_unlocked("\\u003c", stream->file);
	}
	fputs_unlocked(encoded, stream->file);
}

static void dump(struct json_stream *stream, const char *key, json_t *value, size_t flags)
{
	AUTO_FREE char *encoded = encode(value, flags | (stream->is_compact ? JSON_COMPACT : 0));

	if (encoded)
		json_stream_encoded(stream, key, encoded);
	else
		stream->failed = true;
}

void json_stream_value(struct json_stream *stream, const char *key, json_t *value)
{
	dump(stream, key, value, 0);
}

void json_stream_members(struct json_stream *stream, json_t *object)
{
	dump(stream, NULL, object, JSON_EMBED);
}

void json_stream_decimal(struct json_stream *stream, const char *key, uint64_t value,
			 unsigned decimals)
{
	char text[48], *at = text + sizeof(text) - 1;

	*at = 0;
	for (; decimals && value % 10 == 0; decimals--)
		value /= 10;
	for (unsigned digits = 0; value || digits <= decimals; digits++, value /= 10) {
		if (decimals && digits == decimals)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	begin_item(stream, key);
	fputs_unlocked(at, stream->file);
}

void json_stream_unsigned(struct json_stream *stream, const char *key, uint64_t value)
{
	json_stream_decimal(stream, key, value, 0);
}
