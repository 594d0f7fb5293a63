#include "runtime/v8/scripts.h"

#include <ctype.h>
#include <limits.h>

#include "base/clock.h"
#include "base/text.h"
#include "runtime/v8/strings.h"

enum {
	LONGEST_SOURCE_UNITS = 64 << 20,
	MOST_LINES = 2 << 20,
	CHUNK_UNITS = 16384,
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
};

#define FILE_URL "file://"

/* An ES module is named by a URL, which may have a query. */
static void turn_url_into_path(char *name)
{
	char *out = name;

	if (!text_starts_with(name, FILE_URL "/"))
		return;
	for (const char *in = name + strlen(FILE_URL); *in && *in != '?' && *in != '#'; in++) {
		bool is_escape = *in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
		long byte = is_escape ? strtol((char[]){ in[1], in[2], 0 }, NULL, 16) : 0;

		*out++ = (char)(byte ?: *in);
		in += byte ? 2 : 0;
	}
	*out = 0;
}

/* V8 works out its own table of lines only when it needs one, so the source is read instead. */
static void read_lines(struct v8_heap *heap, uint64_t source, struct v8_script *script)
{
	AUTO_ARRAY ARRAY(uint32_t) starts = { 0 };
	uint32_t length = v8_string_length(heap, source);
	uint16_t units[CHUNK_UNITS];
	uint16_t previous = 0;

	if (!length || length > LONGEST_SOURCE_UNITS || !v8_succeeds(heap, ARRAY_PUSH(&starts, 0)))
		return;
	for (uint32_t at = 0; at < length; at += CHUNK_UNITS) {
		uint32_t count = MIN(length - at, CHUNK_UNITS);

		if (starts.count > MOST_LINES || !v8_string_units(heap, source, at, count, units) ||
		    !v8_succeeds(heap, ARRAY_RESERVE(&starts, starts.count + count)))
			return;
		for (uint32_t i = 0; i < count; previous = units[i++]) {
			if (units[i] > '\r' && units[i] < LINE_SEPARATOR)
				continue;
			if (units[i] == '\n' && previous == '\r')
				starts.items[starts.count - 1]++;
			else if (units[i] == '\n' || units[i] == '\r' ||
				 units[i] == LINE_SEPARATOR || units[i] == PARAGRAPH_SEPARATOR)
				starts.items[starts.count++] = at + i + 1;
		}
	}
	script->line_starts = v8_keep(heap, starts.items, starts.count * sizeof(*starts.items));
	script->line_count = script->line_starts ? starts.count : 0;
}

/* A new script's name and source are young, so the first collections move them. */
static bool is_string_in_place(struct v8_heap *heap, const struct v8_object *script, int32_t field)
{
	struct v8_object string;

	v8_read(heap, v8_word(script, field), &string);
	return !v8_has_moved(&string) &&
	       v8_read_word(heap, script->pointer, field) == string.pointer;
}

static struct v8_script *read_script(struct v8_heap *heap, const struct v8_object *object)
{
	const struct v8_layout *layout = &heap->layout;
	struct v8_script script = {
		.pointer = object->pointer,
		.id = v8_word(object, layout->script_id),
		.first_line = v8_smi(v8_word(object, layout->script_line_offset)),
	};
	char file[PATH_MAX];

	if (!v8_string_text(heap, v8_word(object, layout->script_name), file, sizeof(file)))
		return NULL;
	turn_url_into_path(file);
	script.file = v8_keep(heap, file, strlen(file) + 1);
	read_lines(heap, v8_word(object, layout->script_source), &script);
	/* A collection during these reads may have left us with something else's bytes. */
	if (!script.file || !is_string_in_place(heap, object, layout->script_name) ||
	    !is_string_in_place(heap, object, layout->script_source) ||
	    !v8_script_is_in_place(heap, &script))
		return NULL;
	return v8_keep(heap, &script, sizeof(script));
}

struct v8_script *v8_script_find(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t pointer)
{
	const struct v8_layout *layout = &heap->layout;
	struct v8_script_row *row;
	struct v8_object object;

	if (v8_read(heap, pointer, &object) == layout->type_debug_info && layout->debug_info_script)
		v8_read(heap, v8_word(&object, layout->debug_info_script), &object);
	if (object.type != layout->type_script)
		return NULL;
	row = TABLE_FIND(scripts, object.pointer);
	if (row && row->script->id == v8_word(&object, layout->script_id))
		return row->script;

	struct v8_script *script = read_script(heap, &object);

	if (!script || !v8_succeeds(heap, TABLE_INTERN(scripts, object.pointer, &row, NULL)))
		return NULL;
	return row->script = script;
}

bool v8_script_is_in_place(struct v8_heap *heap, struct v8_script *script)
{
	if (script->checked_ns > heap->process->context->time_ns)
		return true;

	uint64_t now_ns = clock_perf_ns();
	struct v8_object object;

	if (v8_read(heap, script->pointer, &object) != heap->layout.type_script ||
	    v8_word(&object, heap->layout.script_id) != script->id)
		return false;
	script->checked_ns = now_ns;
	return true;
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
	size_t low = 0, high = script->line_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (script->line_starts[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? MAX((int64_t)low + script->first_line, 0) : 0;
}
