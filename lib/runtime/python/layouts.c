/* tests/e2e/test_python.py checks each of these against the headers of its version. */
#include "runtime/python/layouts.h"

#include <string.h>

#include "base/array.h"

#define DEBUG_COOKIE "xdebugpy"

enum {
	FINAL_RELEASE = 0xf,
	OWNED_BY_INTERPRETER = 3, /* of enum _frameowner; FRAME_OWNED_BY_CSTACK before 3.14 */
};

#define WITH_FRAME_OBJECTS                                                                         \
	.runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,  \
	.thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_name = 112,              \
	.code_file = 104, .code_lines = 120, .code_first_line = 40

#define WITH_CFRAMES                                                                               \
	.runtime_interpreters = 40, .thread_next = 8, .thread_frame = 56, .frame_position = 56,    \
	.code_name = 128, .code_file = 112, .code_lines = 136

#define WITH_STRINGS(ascii_data, wide_data)                                                        \
	.bytes_size = 16, .bytes_data = 32, .string_length = 16, .string_state = 32,               \
	.string_kind_shift = 2, .string_ascii_data = (ascii_data), .string_wide_data = (wide_data)

static const struct {
	uint8_t minor;
	struct python_layout layout;
} fixed_layouts[] = {
	{ 9,
	  { WITH_FRAME_OBJECTS, WITH_STRINGS(48, 72), .frame_position = 104,
	    .position_shift = 1 } },
	{ 10, { WITH_FRAME_OBJECTS, WITH_STRINGS(48, 72), .frame_position = 96 } },
	{ 11,
	  { WITH_CFRAMES, WITH_STRINGS(48, 72), .interpreter_threads = 16, .thread_id = 152,
	    .cframe_frame = 8, .cframe_previous = 16, .frame_previous = 48, .frame_code = 32,
	    .frame_entry = 68, .entry_value = 1, .code_first_line = 72,
	    .code_instructions = 184 } },
	{ 12,
	  { WITH_CFRAMES, WITH_STRINGS(40, 56), .interpreter_threads = 72, .thread_id = 136,
	    .cframe_previous = 8, .frame_previous = 8, .frame_entry = 70,
	    .entry_value = OWNED_BY_INTERPRETER, .entry_is_shim = true, .code_first_line = 68,
	    .code_instructions = 192 } },
};

/* The word of _Py_DebugOffsets at which each part starts, with the size of its struct. */
struct python_debug_parts {
	uint8_t minor;
	uint8_t thread, frame, code, bytes, string;
	uint8_t thread_id;		  /* within its part */
	uint8_t free_threaded_kind_shift; /* `interned` takes a whole byte there, from 3.14 */
	bool has_copies;
};

static const struct python_debug_parts debug_parts[] = {
	{ 13, 19, 28, 34, 64, 67, 5, 2, false },
	{ 14, 22, 31, 39, 74, 77, 5, 8, true },
	{ 15, 22, 39, 47, 86, 89, 8, 8, true },
};

/* The words that no version has moved. */
enum {
	DEBUG_VERSION = 1,
	DEBUG_FREE_THREADED = 2,
	DEBUG_RUNTIME = 3,
	DEBUG_INTERPRETER = 6,
};

/* The offset of a part's nth field. It must lie within the struct. */
static uint32_t field(const uint64_t *part, unsigned index, bool *is_sound)
{
	*is_sound &= part[index] < part[0] && part[0] <= UINT32_MAX;
	return part[index];
}

static bool read_debug_offsets(const struct python_debug_parts *parts, const uint64_t *words,
			       struct python_layout *out)
{
	const uint64_t *thread = words + parts->thread, *frame = words + parts->frame;
	const uint64_t *code = words + parts->code, *bytes = words + parts->bytes;
	const uint64_t *string = words + parts->string;
	bool is_free_threaded = words[DEBUG_FREE_THREADED];
	bool is_sound = true;

	*out = (struct python_layout){ .entry_value = OWNED_BY_INTERPRETER, .entry_is_shim = true };
	out->runtime_interpreters = field(words + DEBUG_RUNTIME, 2, &is_sound);
	out->interpreter_next = field(words + DEBUG_INTERPRETER, 2, &is_sound);
	out->interpreter_threads = field(words + DEBUG_INTERPRETER, 3, &is_sound);
	out->thread_next = field(thread, 2, &is_sound);
	out->thread_frame = field(thread, 4, &is_sound);
	out->thread_id = field(thread, parts->thread_id, &is_sound);
	out->frame_previous = field(frame, 1, &is_sound);
	out->frame_code = field(frame, 2, &is_sound);
	out->frame_position = field(frame, 3, &is_sound);
	out->frame_entry = field(frame, 5, &is_sound);
	out->code_file = field(code, 1, &is_sound);
	out->code_name = field(code, 3, &is_sound);
	out->code_lines = field(code, 4, &is_sound);
	out->code_first_line = field(code, 5, &is_sound);
	out->code_instructions = field(code, 9, &is_sound);
	out->bytes_size = field(bytes, 1, &is_sound);
	out->bytes_data = field(bytes, 2, &is_sound);
	out->string_state = field(string, 1, &is_sound);
	out->string_length = field(string, 2, &is_sound);
	out->string_ascii_data = field(string, 3, &is_sound);
	/* PyCompactUnicodeObject adds the length and the address of a copy in UTF-8. */
	out->string_wide_data = out->string_ascii_data + 2 * sizeof(uint64_t);
	out->string_kind_shift = is_free_threaded ? parts->free_threaded_kind_shift : 2;
	if (is_free_threaded && parts->has_copies) {
		out->frame_copy_index = field(frame, 7, &is_sound);
		out->code_copies = field(code, 10, &is_sound);
	}
	return is_sound;
}

/* False if BPF cannot hold what is needed of a struct. */
static bool set_sizes(struct python_layout *layout)
{
	uint32_t thread = MAX(MAX(layout->thread_next, layout->thread_id), layout->thread_frame);
	uint32_t frame = MAX(MAX(layout->frame_previous, layout->frame_code),
			     MAX(layout->frame_position, layout->frame_entry));
	uint32_t code = MAX(MAX(layout->code_name, layout->code_file),
			    MAX(layout->code_lines, layout->code_first_line));

	frame = MAX(frame, layout->frame_copy_index);
	code = MAX(code, layout->code_copies);
	layout->thread_bytes = (thread | 7) + 1;
	layout->frame_bytes = (frame | 7) + 1;
	layout->code_bytes = (code | 7) + 1;
	return MAX(MAX(thread, frame), MAX(code, layout->string_ascii_data)) <
	       PYTHON_STRUCT_BYTES - sizeof(uint64_t);
}

bool python_find_layout(uint32_t version, const uint64_t debug_offsets[PYTHON_DEBUG_WORDS],
			struct python_layout *out)
{
	unsigned minor = version >> 16 & 0xff;

	if (version >> 24 != 3 || (version >> 4 & 0xf) != FINAL_RELEASE)
		return false;
	for (size_t i = 0; i < COUNT_OF(fixed_layouts); i++)
		if (fixed_layouts[i].minor == minor) {
			*out = fixed_layouts[i].layout;
			return set_sizes(out);
		}
	if (memcmp(debug_offsets, DEBUG_COOKIE, sizeof(*debug_offsets)) != 0 ||
	    debug_offsets[DEBUG_VERSION] != version)
		return false;
	for (size_t i = 0; i < COUNT_OF(debug_parts); i++)
		if (debug_parts[i].minor == minor)
			return read_debug_offsets(&debug_parts[i], debug_offsets, out) &&
			       set_sizes(out);
	return false;
}
