/*
 * Reads a thread's CPython frames at the moment of its sample. It also copies
 * the name, file and line table of each code object that is new, since the process may have freed
 * them, or exited, by the time that the recorder gets to the sample.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "inkernel/shared.h"
#include "runtime/python/shared.h"

/* Some BPF helpers are only for programs with a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct python_settings settings;

enum {
	PYTHON_KNOWN_SETS = 1 << 14,
	PYTHON_CACHED_THREADS = 1 << 10,
	PYTHON_MOST_THREADS = 2048,
	/* pthread_self() is the thread pointer on x86-64, and a struct pthread below it on arm64.
	 */
	PYTHON_THREAD_REACH = 4096,
	PYTHON_STACKREF_TAGS = 3,
	/* To bound the time in the interrupt. The rest are defined at a later sample. */
	PYTHON_MOST_DEFINITIONS = 256,
};

/* One for each CPU. */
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
	__u64 cached_key, cached_thread;

	__u64 object[PYTHON_STRUCT_BYTES / 8];
	__u64 code_object[PYTHON_STRUCT_BYTES / 8];
	__u64 header[PYTHON_STRUCT_BYTES / 8];
	struct python_definition definition;
	__u8 text[PYTHON_TEXT_BYTES];
};

struct python_caches {
	__u64 known[PYTHON_KNOWN_SETS][2]; /* the ids of code that has been defined */
	struct python_cached_thread {
		__u64 key;
		__u64 thread;
	} threads[PYTHON_CACHED_THREADS];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, PYTHON_SPACES);
	__type(key, struct python_space_key);
	__type(value, struct python_space);
} python_spaces SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PYTHON_DEFINITIONS_BYTES);
} python_codes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_reader);
} python_readers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_caches);
} python_cache SEC(".maps");

/* These two are the walker's: see struct walk_reader. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_payload);
} payloads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} next_program SEC(".maps");

#define PYTHON_FIELD(type, copy, offset)                                                           \
	(*(type *)((__u8 *)(copy) + ((offset) & (PYTHON_STRUCT_BYTES - sizeof(type)))))

static __always_inline bool python_copy(__u64 *copy, __u32 size, __u64 address)
{
	return !bpf_probe_read_user(copy, size & (PYTHON_STRUCT_BYTES - 1), (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 python_read_word(struct python_reader *reader, __u64 address)
{
	bpf_probe_read_user(&reader->value, sizeof(reader->value), (void *)address);
	return reader->value;
}

static __always_inline __u64 python_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* If the object's page is absent, only its address is sent, and the recorder reads it. */
__noinline int python_define_part(struct python_reader *reader, __u32 part, __u32 offset)
{
	if (!reader)
		return false;

	const struct python_layout *layout = &reader->space.layout;
	__u64 address = PYTHON_FIELD(__u64, reader->code_object, offset);
	__u64 size;

	if (part == PYTHON_LINES) {
		size = layout->bytes_data + python_read_word(reader, address + layout->bytes_size);
	} else {
		python_copy(reader->header, layout->string_ascii_data, address);

		__u64 length = PYTHON_FIELD(__u64, reader->header, layout->string_length);
		__u32 state = PYTHON_FIELD(__u32, reader->header, layout->string_state) >>
			      (layout->string_kind_shift & 31);

		size = state & 16 ? layout->string_ascii_data + length
				  : layout->string_wide_data + length * (state & 7);
	}
	if (size > PYTHON_TEXT_BYTES)
		size = PYTHON_TEXT_BYTES;
	if (bpf_probe_read_user(reader->text, size, (void *)address))
		size = 0;
	reader->definition.address = address;
	reader->definition.part = part;
	return !bpf_ringbuf_output(&python_codes, &reader->definition,
				   sizeof(reader->definition) + size, BPF_RB_NO_WAKEUP);
}

__noinline int python_define(struct python_reader *reader)
{
	struct python_caches *caches = bpf_map_lookup_elem(&python_cache, &(__u32){ 0 });

	if (!reader || !caches)
		return 0;

	const struct python_layout *layout = &reader->space.layout;
	__u64 id = reader->id;
	__u64 *known = caches->known[id & (PYTHON_KNOWN_SETS - 1)];

	if (known[0] == id || known[1] == id ||
	    reader->definition_count++ >= PYTHON_MOST_DEFINITIONS)
		return 0;
	reader->definition.serial = reader->space.serial;
	reader->definition.id = id;
	reader->definition.first_line =
		PYTHON_FIELD(__u32, reader->code_object, layout->code_first_line);
	if (python_define_part(reader, PYTHON_NAME, layout->code_name) &&
	    python_define_part(reader, PYTHON_FILE, layout->code_file) &&
	    python_define_part(reader, PYTHON_LINES, layout->code_lines)) {
		known[1] = known[0];
		known[0] = id;
	}
	return 0;
}

/*
 * Sets reader->id. A code object that is freed leaves its address to another, and so may its
 * strings. So the id also covers the name's length and hash, and the size of the code.
 */
__noinline int python_identify(struct python_reader *reader, __u64 code)
{
	if (!reader)
		return false;
	if (code == reader->code)
		return code != 0;

	const struct python_layout *layout = &reader->space.layout;
	__u64 *copy = reader->code_object;

	reader->code = 0;
	if (!python_copy(copy, layout->code_bytes, code))
		return false;

	__u64 name = PYTHON_FIELD(__u64, copy, layout->code_name);
	__u64 id = python_mix(reader->space.serial, code);

	python_copy(reader->header, 2 * sizeof(__u64), name + layout->string_length);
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
__noinline int python_position(struct python_reader *reader)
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
	return (__u64)(index + 1) < PYTHON_NO_POSITION ? index + 1 : PYTHON_NO_POSITION;
}

static __always_inline void python_add_word(struct python_reader *reader, struct walk_payload *out,
					    __u64 word)
{
	out->words[reader->count++ & (WALK_RUNTIME_WORDS - 1)] = word;
}

static __always_inline void python_enter_cframe(struct python_reader *reader, __u64 cframe)
{
	reader->cframe = cframe;
	reader->frame = python_read_word(reader, cframe + reader->space.layout.cframe_frame);
}

static __always_inline void python_leave_cframe(struct python_reader *reader)
{
	python_enter_cframe(
		reader,
		python_read_word(reader, reader->cframe + reader->space.layout.cframe_previous));
}

/* Takes one frame, and moves to its caller. Returns whether to go on. */
__noinline int python_step(struct python_reader *reader, struct walk_payload *out)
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
	if (!python_copy(reader->object, layout->frame_bytes, frame))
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

struct python_loop {
	struct python_reader *reader;
	struct walk_payload *out;
};

static long python_take_step(__u32 index, struct python_loop *loop)
{
	return !python_step(loop->reader, loop->out);
}

/* Adds the frames of reader->thread if that is the sampled thread's state, and moves to the next.
 */
__noinline int python_read_thread(struct python_reader *reader, struct walk_payload *out)
{
	if (!reader || !out)
		return false;

	const struct python_layout *layout = &reader->space.layout;
	__u64 thread = reader->thread;

	python_copy(reader->object, layout->thread_bytes, thread);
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
		bpf_loop(2 * WALK_RUNTIME_WORDS, python_take_step,
			 &(struct python_loop){ reader, out }, 0);
	reader->cached_thread = thread;
	/* A state that has been made for a new thread has its maker's id at first, and no frames.
	 */
	return reader->count != reader->first_count || reader->outcome != PYTHON_WHOLE;
}

/* A thread that runs a subinterpreter has a state in that, and another in the one that called it.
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

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Returns the number of words, which is 0 unless the recorder has listed the process. */
__noinline int python_read(struct walk_payload *out)
{
	__u64 task = bpf_get_current_task();
	__u64 mm = kernel_word(task + settings.task_mm);

	if (!mm)
		return 0;

	struct python_space_key key = { kernel_word(mm + settings.mm_start_code),
					kernel_word(mm + settings.mm_start_stack) };
	const struct python_space *space = bpf_map_lookup_elem(&python_spaces, &key);

	if (!space || !out)
		return 0;

	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &(__u32){ 0 });
	struct python_caches *caches = bpf_map_lookup_elem(&python_cache, &(__u32){ 0 });

	if (!reader || !caches)
		return 0;

	const struct python_layout *layout = &reader->space.layout;
	__u32 tid = bpf_get_current_pid_tgid();
	struct python_cached_thread *cached = &caches->threads[tid & (PYTHON_CACHED_THREADS - 1)];

	reader->space = *space;
	reader->thread_pointer = kernel_word(task + settings.task_thread + settings.thread_pointer);
	reader->count = 1;
	reader->outcome = PYTHON_WHOLE;
	reader->code = reader->definition_count = 0;
	reader->cached_key = python_mix(reader->space.serial, tid);
	reader->interpreter =
		python_read_word(reader, reader->space.runtime + layout->runtime_interpreters);
	reader->has_many_interpreters =
		python_read_word(reader, reader->interpreter + layout->interpreter_next) != 0;
	reader->thread = cached->thread;
	if (reader->has_many_interpreters || cached->key != reader->cached_key ||
	    !python_read_thread(reader, out)) {
		reader->thread = reader->cached_thread = 0;
		bpf_loop(PYTHON_MOST_THREADS, python_search, &(struct python_loop){ reader, out },
			 0);
		if (reader->thread && reader->count == 1 && !reader->cached_thread)
			reader->outcome = PYTHON_UNREADABLE;
		*cached =
			(struct python_cached_thread){ reader->cached_key, reader->cached_thread };
	}
	out->words[0] = reader->outcome;
	return reader->count;
}

SEC("perf_event")
int on_sample(void *sample)
{
	struct walk_payload *payload = bpf_map_lookup_elem(&payloads, &(__u32){ 0 });

	if (payload)
		payload->count = python_read(payload);
	bpf_tail_call(sample, &next_program, 0);
	return 1;
}
