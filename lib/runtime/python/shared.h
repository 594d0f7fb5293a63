/* What the BPF program and the recorder both read and write. */
#pragma once

#include <linux/types.h>

enum {
	PYTHON_SPACES = 4096,
	PYTHON_STRUCT_BYTES = 256, /* the fields that are read lie within this many */
	PYTHON_TEXT_BYTES = 16 << 10,
	PYTHON_DEFINITIONS_BYTES = 2 << 20,
};

/* Where one build of CPython keeps things, in bytes. It is the same on x86-64 and arm64. */
struct python_layout {
	__u32 runtime_interpreters;
	__u32 interpreter_next;
	__u32 interpreter_threads;
	__u32 thread_next;
	__u32 thread_id;
	__u32 thread_frame; /* or the thread's cframe, if cframe_previous is not 0 */
	__u32 cframe_frame;
	__u32 cframe_previous;

	__u32 frame_previous;
	__u32 frame_code;
	__u32 frame_position;
	/*
	 * One call of the interpreter runs the frames up to one whose byte at frame_entry is at
	 * least entry_value. If that is 0, each frame has a call of its own.
	 */
	__u32 frame_entry;
	__u32 entry_value;
	__u32 entry_is_shim;	/* that frame is no Python function's */
	__u32 frame_copy_index; /* without the GIL, a thread may run its own copy of the bytecode */

	__u32 code_name;
	__u32 code_file;
	__u32 code_lines;
	__u32 code_first_line;
	/* If it is 0, a frame's position is a number, which position_shift turns into words. */
	__u32 code_instructions;
	__u32 position_shift;
	__u32 code_copies;

	__u32 bytes_size;
	__u32 bytes_data;
	__u32 string_length;
	__u32 string_state;
	__u32 string_kind_shift; /* in the state: 3 bits of kind, then `compact`, then `ascii` */
	__u32 string_ascii_data;
	__u32 string_wide_data;

	/* How much of each struct holds the fields above. */
	__u32 thread_bytes;
	__u32 frame_bytes;
	__u32 code_bytes;
};

/* Where the kernel's structures have these members. */
struct python_settings {
	__u32 task_mm;
	__u32 task_thread;
	__u32 thread_pointer;
	__u32 mm_start_code;
	__u32 mm_start_stack;
};

/* One run of one program. A forked child has its parent's, so it is read from its first sample. */
struct python_space_key {
	__u64 start_code;
	__u64 start_stack;
};

struct python_space {
	__u64 runtime; /* the address of _PyRuntime */
	__u64 serial;  /* goes into the ids of its code objects */
	struct python_layout layout;
};

enum python_outcome {
	PYTHON_WHOLE,
	PYTHON_CUT,	   /* there was no room for the outer frames */
	PYTHON_UNREADABLE, /* a frame was half linked, or its page was absent */
};

/*
 * A sample's words are a python_outcome and then its frames, innermost first. A frame is the id of
 * its code, above its position: 1 more than the index of its instruction, or 0 before the first.
 * After the frames of each call of the interpreter comes an anchor: an address in that call's
 * native frame, or 0 if none is known.
 */
#define PYTHON_POSITION_BITS 20
#define PYTHON_ANCHOR ((1ULL << PYTHON_POSITION_BITS) - 1) /* in the place of a position */
#define PYTHON_NO_POSITION (PYTHON_ANCHOR - 1)
#define PYTHON_ANCHOR_SHIFT 4

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_PARTS,
};

/* Sent for each part of a code object, when that is first seen. The object's start follows it. */
struct python_definition {
	__u64 serial;
	__u64 id;
	__u64 address; /* of the string or the bytes object */
	__u32 first_line;
	__u32 part;
};
