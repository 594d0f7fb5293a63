/*
 * Prints pmcprof's layout as their_layout.c does: own_layout VERSION < START_OF_PYRUNTIME
 */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/python/layouts.h"

#define SHOW(name) printf("%s %u\n", #name, layout.name)

int main(int count, char **arguments)
{
	uint64_t debug_offsets[PYTHON_DEBUG_WORDS] = { 0 };
	struct python_layout layout;

	if (count != 2 ||
	    (!fread(debug_offsets, sizeof(debug_offsets), 1, stdin) && ferror(stdin)) ||
	    !python_find_layout(strtoul(arguments[1], NULL, 0), debug_offsets, &layout))
		return 1;
	SHOW(runtime_interpreters);
	SHOW(interpreter_next);
	SHOW(thread_next);
	SHOW(thread_id);
	SHOW(code_file);
	SHOW(code_first_line);
	SHOW(bytes_size);
	SHOW(bytes_data);
	SHOW(string_length);
	SHOW(string_state);
	SHOW(string_kind_shift);
	SHOW(string_ascii_data);
	SHOW(string_wide_data);
	SHOW(code_lines);
	SHOW(interpreter_threads);
	SHOW(thread_frame);
	SHOW(frame_previous);
	SHOW(frame_code);
	SHOW(frame_position);
	SHOW(code_name);
	SHOW(code_instructions);
	SHOW(cframe_frame);
	SHOW(cframe_previous);
	SHOW(frame_entry);
	SHOW(frame_copy_index);
	SHOW(code_copies);
	return 0;
}
