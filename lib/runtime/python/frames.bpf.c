/*
 * Reads a thread's CPython frames at the moment of its sample. It also copies
 * the name, file and line table of each code object that is new, since the process may have freed
 * them, or exited, by the time that the recorder gets to the sample.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "inkernel/payloads.bpf.h"

/* The verifier checks a global function once. It requires them to check their pointers. */
#define PYTHON_FUNCTION __noinline
#include "runtime/python/frames.h"

/* Some BPF helpers are only for programs with a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct python_settings settings;

enum {
	PYTHON_KNOWN_SETS = 1 << 14,
	PYTHON_CACHED_THREADS = 1 << 10,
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

/* It holds the walker: see struct walk_reader. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} next_program SEC(".maps");

static __always_inline bool python_read_user(struct python_reader *reader, void *bytes, __u64 size,
					     __u64 address)
{
	return !bpf_probe_read_user(bytes, size, (void *)address);
}

static __always_inline bool python_send_definition(struct python_reader *reader, __u64 size)
{
	return !bpf_ringbuf_output(&python_codes, &reader->definition,
				   sizeof(reader->definition) + size, BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 *find_known_set(__u64 id)
{
	struct python_caches *caches = bpf_map_lookup_elem(&python_cache, &(__u32){ 0 });

	return caches ? caches->known[id & (PYTHON_KNOWN_SETS - 1)] : NULL;
}

static __always_inline bool python_is_known(struct python_reader *reader)
{
	const __u64 *known = find_known_set(reader->id);

	return known && (known[0] == reader->id || known[1] == reader->id);
}

static __always_inline void python_note_known(struct python_reader *reader)
{
	__u64 *known = find_known_set(reader->id);

	if (known) {
		known[1] = known[0];
		known[0] = reader->id;
	}
}

static __always_inline void python_repeat(__u32 count, long (*step)(__u32, struct python_loop *),
					  struct python_loop *loop)
{
	bpf_loop(count, step, loop, 0);
}

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* Returns the number of words, which is 0 unless the recorder has listed the process. */
static __always_inline int read_sampled_thread(struct walk_payload *out)
{
	__u64 task = bpf_get_current_task();
	__u64 mm = kernel_word(task + settings.task_mm);

	if (!mm)
		return 0;

	struct python_space_key key = { kernel_word(mm + settings.mm_start_code),
					kernel_word(mm + settings.mm_start_stack) };
	const struct python_space *space = bpf_map_lookup_elem(&python_spaces, &key);
	struct python_reader *reader = bpf_map_lookup_elem(&python_readers, &(__u32){ 0 });
	struct python_caches *caches = bpf_map_lookup_elem(&python_cache, &(__u32){ 0 });

	if (!space || !reader || !caches)
		return 0;

	__u32 tid = bpf_get_current_pid_tgid();
	struct python_cached_thread *cached = &caches->threads[tid & (PYTHON_CACHED_THREADS - 1)];
	__u64 cached_key = python_mix(space->serial, tid);

	reader->space = *space;
	reader->thread_pointer = kernel_word(task + settings.task_thread + settings.thread_pointer);

	int count = python_read(reader, out, cached->key == cached_key ? cached->thread : 0);

	*cached = (struct python_cached_thread){ cached_key, reader->found_thread };
	return count;
}

SEC("perf_event")
int on_sample(void *sample)
{
	struct walk_payload *payload = bpf_map_lookup_elem(&payloads, &(__u32){ 0 });

	if (payload)
		payload->count = read_sampled_thread(payload);
	bpf_tail_call(sample, &next_program, 0);
	return 1;
}
