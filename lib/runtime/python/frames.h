/*
 * Walks a thread's CPython frames, and defines the code objects that they run. It is compiled both
 * as BPF (frames.bpf.c) and for the recorder (blocked.c). Each defines PYTHON_FUNCTION first, and
 * the functions that are only declared here.
 */
#pragma once

#include <stdbool.h>

#include "inkernel/shared.h"
#include "runtime/python/shared.h"

enum {
	PYTHON_MOST_THREADS = 2048,
	/*
	 * pthread_self() is the thread pointer on x86-64, and a struct pthread below it on arm64.
	 */
	PYTHON_THREAD_REACH = 4096,
	PYTHON_STACKREF_TAGS = 3,
	/* To bound the time in the interrupt. The rest are defined at a later sample. */
	PYTHON_MOST_DEFINITIONS = 256,
};

struct python_reader {
	struct python_space space;
	__u64 thread_pointer;
	__u64 interpreter, thread; /* the next to look at */
	__u64 frame, cframe;
	__u64 code, id; /* of the last frame */
	__u64 value;	/* the result of python_read_word */
	__u32 count;
	__u32 first_count;    /* where this thread state's frames start */
	__u32 anchored_count; /* and where the last anchor ends */
	__u32 outcome;
	__u32 definition_count;
	__u32 has_many_interpreters;
	__u64 found_thread; /* the last state that had the thread's id */

	__u64 object[PYTHON_STRUCT_BYTES / 8];
	__u64 code_object[PYTHON_STRUCT_BYTES / 8];
	__u64 header[PYTHON_STRUCT_BYTES / 8];
	struct python_definition definition;
	__u8 text[PYTHON_TEXT_BYTES];
};

struct python_loop {
	struct python_reader *reader;
	struct walk_payload *out;
};

/* False, and zeroes, unless all of it can be read. */
static bool python_read_user(struct python_reader *reader, void *bytes, __u64 size, __u64 address);
/* Passes on reader->definition, with this much of reader->text. */
static bool python_send_definition(struct python_reader *reader, __u64 size);
/* Whether the code with reader->id has been defined, and a note that it has. */
static bool python_is_known(struct python_reader *reader);
static void python_note_known(struct python_reader *reader);
/* Calls `step` until it returns 1, at most `count` times. */
static void python_repeat(__u32 count, long (*step)(__u32, struct python_loop *),
			  struct python_loop *loop);

#define PYTHON_FIELD(type, copy, offset)                                                           \
	(*(type *)((__u8 *)(copy) + ((offset) & (PYTHON_STRUCT_BYTES - sizeof(type)))))

static inline bool python_copy(struct python_reader *reader, __u64 *copy, __u32 size, __u64 address)
{
	return python_read_user(reader, copy, size & (PYTHON_STRUCT_BYTES - 1), address);
}

/* 0 if it cannot be read. */
static inline __u64 python_read_word(struct python_reader *reader, __u64 address)
{
	python_read_user(reader, &reader->value, sizeof(reader->value), address);
	return reader->value;
}

static inline __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* If the object's page is absent, only its address is sent, and the recorder reads it. */
PYTHON_FUNCTION int python_define_part(struct python_reader *reader, __u32 part, __u32 offset)
{
	if (!reader)
		return false;

	const struct python_layout *layout = &reader->space.layout;
	__u64 address = PYTHON_FIELD(__u64, reader->code_object, offset);
	__u64 size;

	if (part == PYTHON_LINES) {
		size = layout->bytes_data + python_read_word(reader, address + layout->bytes_size);
	} else {
		python_copy(reader, reader->header, layout->string_ascii_data, address);

		__u64 length = PYTHON_FIELD(__u64, reader->header, layout->string_length);
		__u32 state = PYTHON_FIELD(__u32, reader->header, layout->string_state) >>
			      (layout->string_kind_shift & 31);

		size = state & 16 ? layout->string_ascii_data + length
				  : layout->string_wide_data + length * (state & 7);
	}
	if (size > PYTHON_TEXT_BYTES)
		size = PYTHON_TEXT_BYTES;
	if (!python_read_user(reader, reader->text, size, address))
		size = 0;
	reader->definition.address = address;
	reader->definition.part = part;
	return python_send_definition(reader, size);
}

PYTHON_FUNCTION int python_define(struct python_reader *reader)
{
	if (!reader)
		return 0;

	const struct python_layout *layout = &reader->space.layout;

	if (python_is_known(reader) || reader->definition_count++ >= PYTHON_MOST_DEFINITIONS)
		return 0;
	reader->definition.serial = reader->space.serial;
	reader->definition.id = reader->id;
	reader->definition.first_line =
		PYTHON_FIELD(__u32, reader->code_object, layout->code_first_line);
	if (python_define_part(reader, PYTHON_NAME, layout->code_name) &&
	    python_define_part(reader, PYTHON_FILE, layout->code_file) &&
	    python_define_part(reader, PYTHON_LINES, layout->code_lines))
		python_note_known(reader);
	return 0;
}

/*
 * Sets reader->id. A code object that is freed leaves its address to another, and so may its
 * strings. So the id also covers the name's length and hash, and the size of the code.
 */
PYTHON_FUNCTION int python_identify(struct python_reader *reader, __u64 code)
{
	if (!reader)
		return false;
	if (code == reader->code)
		return code != 0;

	const struct python_layout *layout = &reader->space.layout;
	__u64 *copy = reader->code_object;

	reader->code = 0;
	if (!python_copy(reader, copy, layout->code_bytes, code))
		return false;

	__u64 name = PYTHON_FIELD(__u64, copy, layout->code_name);
	__u64 id = python_mix(reader->space.serial, code);

	python_copy(reader, reader->header, 2 * sizeof(__u64), name + layout->string_length);
	id = python_mix(python_mix(id, name), reader->header[0]);
	id = python_mix(id, reader->header[1]);
	id = python_mix(id, PYTHON_FIELD(__u64, copy, layout->code_file));
	id = python_mix(id, PYTHON_FIELD(__u64, copy, layout->code_lines));
	id = python_mix(id, PYTHON_FIELD(__u64, copy, layout->bytes_size));
	id = python_mix(id, PYTHON_FIELD(__u32, copy, layout->code_first_line));
	reader->id = id >> PYTHON_POSITION_BITS;
	reader->code = code;
	python_define(reader);
	return true;
}

/* Of the frame in reader->object, whose code has been identified. */
PYTHON_FUNCTION int python_position(struct python_reader *reader)
{
	if (!reader)
		return 0;

	const struct python_layout *layout = &reader->space.layout;
	__u64 start = reader->code + layout->code_instructions;
	__u32 copy_index = PYTHON_FIELD(__u32, reader->object, layout->frame_copy_index);
	__s64 index;

	if (layout->frame_copy_index && copy_index)
		start = python_read_word(
			reader, PYTHON_FIELD(__u64, reader->code_object, layout->code_copies) +
					sizeof(__u64) * (1ULL + copy_index));
	if (layout->code_instructions)
		index = (__s64)(PYTHON_FIELD(__u64, reader->object, layout->frame_position) -
				start) >>
			1;
	else
		index = PYTHON_FIELD(__s32, reader->object, layout->frame_position) >>
			(layout->position_shift & 1);
	return (__u64)(index + 1) < PYTHON_NO_POSITION ? (__u64)(index + 1) : PYTHON_NO_POSITION;
}

static inline void python_add_word(struct python_reader *reader, struct walk_payload *out,
				   __u64 word)
{
	out->words[reader->count++ & (WALK_RUNTIME_WORDS - 1)] = word;
}

static inline void python_enter_cframe(struct python_reader *reader, __u64 cframe)
{
	reader->cframe = cframe;
	reader->frame = python_read_word(reader, cframe + reader->space.layout.cframe_frame);
}

static inline void python_leave_cframe(struct python_reader *reader)
{
	python_enter_cframe(
		reader,
		python_read_word(reader, reader->cframe + reader->space.layout.cframe_previous));
}

/* Takes one frame, and moves to its caller. Returns whether to go on. */
PYTHON_FUNCTION int python_step(struct python_reader *reader, struct walk_payload *out)
{
	if (!reader || !out)
		return false;

	const struct python_layout *layout = &reader->space.layout;
	__u64 frame = reader->frame;

	if (reader->count > WALK_RUNTIME_WORDS - 2) {
		reader->outcome = PYTHON_CUT;
		return false;
	}
	reader->outcome = PYTHON_UNREADABLE;
	if (!python_copy(reader, reader->object, layout->frame_bytes, frame))
		return false;

	__u64 previous = PYTHON_FIELD(__u64, reader->object, layout->frame_previous);
	__u64 code = PYTHON_FIELD(__u64, reader->object, layout->frame_code);
	bool is_entry =
		PYTHON_FIELD(__u8, reader->object, layout->frame_entry) >= layout->entry_value;

	if (!is_entry || !layout->entry_is_shim) {
		if (!python_identify(reader, code & ~(__u64)PYTHON_STACKREF_TAGS))
			return false;

		__u64 position = python_position(reader) & PYTHON_ANCHOR;

		python_add_word(reader, out, reader->id << PYTHON_POSITION_BITS | position);
	}
	reader->frame = previous;
	if (!is_entry)
		return previous != 0;

	__u64 anchor = layout->entry_is_shim ? frame : reader->cframe;

	if (layout->cframe_previous) {
		python_leave_cframe(reader);
		if (reader->frame != previous)
			return false;
	}
	if (reader->count != reader->anchored_count)
		python_add_word(reader, out,
				anchor >> PYTHON_ANCHOR_SHIFT << PYTHON_POSITION_BITS |
					PYTHON_ANCHOR);
	reader->anchored_count = reader->count;
	reader->outcome = PYTHON_WHOLE;
	return previous != 0;
}

static long python_take_step(__u32 index, struct python_loop *loop)
{
	return !python_step(loop->reader, loop->out);
}

/*
 * Adds the frames of reader->thread if that is the sampled thread's state, and moves to the next.
 */
PYTHON_FUNCTION int python_read_thread(struct python_reader *reader, struct walk_payload *out)
{
	if (!reader || !out)
		return false;

	const struct python_layout *layout = &reader->space.layout;
	__u64 thread = reader->thread;

	python_copy(reader, reader->object, layout->thread_bytes, thread);
	reader->thread = PYTHON_FIELD(__u64, reader->object, layout->thread_next);
	if (reader->thread_pointer - PYTHON_FIELD(__u64, reader->object, layout->thread_id) >=
	    PYTHON_THREAD_REACH)
		return false;
	reader->frame = PYTHON_FIELD(__u64, reader->object, layout->thread_frame);
	reader->cframe = 0;
	if (layout->cframe_previous)
		python_enter_cframe(reader, reader->frame);
	reader->first_count = reader->anchored_count = reader->count;
	if (reader->frame)
		python_repeat(2 * WALK_RUNTIME_WORDS, python_take_step,
			      &(struct python_loop){ reader, out });
	reader->found_thread = thread;
	/*
	 * A state that has been made for a new thread has its maker's id at first, and no frames.
	 */
	return reader->count != reader->first_count || reader->outcome != PYTHON_WHOLE;
}

/*
 * A thread that runs a subinterpreter has a state in that, and another in the one that called it.
 */
static long python_search(__u32 index, struct python_loop *loop)
{
	struct python_reader *reader = loop->reader;
	const struct python_layout *layout = &reader->space.layout;

	if (reader->thread)
		return python_read_thread(reader, loop->out) &&
		       (!reader->has_many_interpreters || reader->outcome != PYTHON_WHOLE);
	if (!reader->interpreter)
		return 1;
	reader->thread =
		python_read_word(reader, reader->interpreter + layout->interpreter_threads);
	reader->interpreter =
		python_read_word(reader, reader->interpreter + layout->interpreter_next);
	return 0;
}

/*
 * Returns the number of words. The reader's space and thread pointer must be set. `hint` is a
 * thread state that was the thread's before, or 0; reader->found_thread is the next hint.
 */
PYTHON_FUNCTION int python_read(struct python_reader *reader, struct walk_payload *out, __u64 hint)
{
	if (!reader || !out)
		return 0;

	const struct python_layout *layout = &reader->space.layout;

	reader->count = 1;
	reader->outcome = PYTHON_WHOLE;
	reader->code = reader->definition_count = 0;
	reader->interpreter =
		python_read_word(reader, reader->space.runtime + layout->runtime_interpreters);
	reader->has_many_interpreters =
		python_read_word(reader, reader->interpreter + layout->interpreter_next) != 0;
	reader->thread = hint;
	if (reader->has_many_interpreters || !hint || !python_read_thread(reader, out)) {
		reader->thread = reader->found_thread = 0;
		python_repeat(PYTHON_MOST_THREADS, python_search,
			      &(struct python_loop){ reader, out });
		if (reader->thread && reader->count == 1 && !reader->found_thread)
			reader->outcome = PYTHON_UNREADABLE;
	}
	out->words[0] = reader->outcome;
	return reader->count;
}
