/*
 * Runs at each sample, and walks the user stack by the rules that the recorder has taught it. If it
 * gets to the end, it writes the frames to the ring, in place of the sample. If not, it lets the
 * ordinary sample through, with its copy of the stack. It takes the same steps as unwind/step.c.
 *
 * Functions that are not static are BPF global functions: the verifier checks each once, not once
 * for every path to it. It requires them to check their pointers and to return a scalar.
 */
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "inkernel/payloads.bpf.h"

/* Some BPF helpers are only for programs with a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual BSD/GPL";

const volatile struct walk_settings settings;

enum {
	DROP_SAMPLE,
	KEEP_SAMPLE,
};

enum {
	PAGE_BYTES = 4096,
	WINDOW_BYTES = 2048,
	CACHE_LINE_BYTES = 64,
	FRAMES_BETWEEN_CLOCKS = 128,
	COPY_BYTES = 64 << 10,
	NEAR_STACK_BYTES = COPY_BYTES / 2, /* what a copy holds even if the rings are small */
	LOST_FP = 1, /* no rule leads anywhere from it, and it is not the 0 of a first frame */
};

/* What the program's context really points to: struct bpf_perf_event_data_kern. */
struct kernel_context {
	void *registers;
	void *data;
	void *event;
};

/* The start of the kernel's pt_regs. */
struct saved_registers {
#if defined(PROBE_ARCH_x86_64)
	__u64 r12_to_r15[4], fp, bx, r8_to_r11[4], result, call, dx_si_di[3], call_number;
	__u64 pc, cs, flags, sp;
#elif defined(PROBE_ARCH_aarch64)
	__u64 result, x1_to_x7[7], call, x9_to_x28[20], fp, link, sp, pc, state;
#endif
};

#if defined(PROBE_ARCH_x86_64)
#define LINK_OF(registers) 0
#define IS_IN_KERNEL(registers) (((registers)->cs & 3) == 0)
#define IS_64_BIT_USER(registers) ((__u16)(registers)->cs == 0x33)

static __always_inline bool may_be_clone_child(__u64 pc, __u64 result, __u64 call)
{
	return !result && pc - call < 32;
}
#elif defined(PROBE_ARCH_aarch64)
#define LINK_OF(registers) (registers)->link
#define IS_IN_KERNEL(registers) (((registers)->state & 0xf) != 0)
#define IS_64_BIT_USER(registers) (((registers)->state & 0x1f) == 0)

static __always_inline bool may_be_clone_child(__u64 pc, __u64 result, __u64 call)
{
	return !result && (call == 220 || call == 435);
}
#endif

/* The kernel gives the program its context in this form. */
struct bpf_perf_event_data {
#if defined(PROBE_ARCH_x86_64)
	__u64 registers[21];
#elif defined(PROBE_ARCH_aarch64)
	__u64 registers[34];
#endif
	__u64 sample_period;
};

/* One for each CPU. The kernel never runs two of these programs on a CPU at once. */
struct walk {
	__u64 pc, sp, fp, link;
	__u64 first_sp, last_sp;
	__u32 is_return;
	__u32 needs_site; /* the rows cannot tell whether this is a new thread's first frame */
	__u32 word_count;
	__u32 frame_count;
	__u64 deadline_ns;
	__u32 is_in_kernel;
	__u32 send_error; /* of a piece */

	struct walk_mapping mapping; /* of the last frame */
	__u64 checked_marks[2];	     /* a bit for each mapping */

	__u64 word; /* the result of read_word */
	__u64 window_start;
	__u64 window_bytes;
	__u8 window[WINDOW_BYTES];

	struct saved_registers registers;
	struct walk_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk_tables);
} rule_tables SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WALK_PROCESSES);
	__type(key, struct walk_process_key);
	__type(value, struct walk_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} outputs SEC(".maps");

#define FRESH(value) (*(const volatile typeof(value) *)&(value))
#define ARENA(tables, position) FRESH((tables)->arena[(position) & (WALK_ARENA_WORDS - 1)])

/*
 * Frames that only an interpreter knows are read by a program that runs before this one. They come
 * to runtimes_expand along with the sample's stack, also if that goes by the copy.
 */
static __always_inline __u32 add_runtime_frames(struct walk *walk)
{
	const struct walk_payload *payload = bpf_map_lookup_elem(&payloads, &(__u32){ 0 });
	__u64 count = payload ? payload->count : 0;

	if (!count || count > WALK_RUNTIME_WORDS)
		return 0;
	bpf_probe_read_kernel(walk->record.words, count * sizeof(__u64), payload->words);
	return count;
}

/* A read fails as a whole if any page is absent, so the window ends with the address's page. */
__noinline int move_window(struct walk *walk, __u64 address)
{
	__u64 start = address & ~(__u64)(CACHE_LINE_BYTES - 1);
	__u64 size = PAGE_BYTES - (start & (PAGE_BYTES - 1));

	if (!walk)
		return false;
	if (size > WINDOW_BYTES)
		size = WINDOW_BYTES;
	walk->window_start = start;
	walk->window_bytes = bpf_probe_read_user(walk->window, size, (void *)start) ? 0 : size;
	return walk->window_bytes != 0;
}

static __always_inline bool read_word(struct walk *walk, __u64 address)
{
	if (address % sizeof(__u64) ||
	    (address - walk->window_start >= walk->window_bytes && !move_window(walk, address)))
		return false;
	walk->word = *(__u64 *)&walk->window[(address - walk->window_start) & (WINDOW_BYTES - 8)];
	return true;
}

/* A page that is absent proves nothing. The recorder checks each frame's mapping in any case. */
static __always_inline bool has_other_mark(struct walk *walk, __u32 index)
{
	__u64 *checked = &walk->checked_marks[index / 64 & 1];
	__u64 bit = 1ULL << index % 64;
	__u64 mark;

	if (!walk->mapping.mark_address || *checked & bit)
		return false;
	*checked |= bit;
	return !bpf_probe_read_user(&mark, sizeof(mark), (void *)walk->mapping.mark_address) &&
	       mark != walk->mapping.mark;
}

/* The mappings are sorted. */
__noinline int find_mapping(struct walk *walk, const struct walk_process *process, __u64 address)
{
	__u64 index = 0;

	if (!walk || !process)
		return false;
	for (__u64 step = 64; step; step /= 2) {
		__u64 next = index + step;

		barrier_var(next);
		if (next < WALK_MAPPINGS && next < process->count &&
		    process->mappings[next].start <= address)
			index = next;
		/* Through memory, so that the verifier does not follow each value. */
		walk->word = index;
		index = FRESH(walk->word);
	}
	if (index >= WALK_MAPPINGS || !process->count)
		return false;
	walk->mapping = process->mappings[index];
	return address >= walk->mapping.start && address < walk->mapping.end &&
	       !has_other_mark(walk, index);
}

__noinline int find_row(const struct walk_tables *tables, __u32 directory, __u32 offset)
{
	if (!tables)
		return WALK_RULE_UNKNOWN;

	__u32 chunk = ARENA(tables, directory + (offset >> WALK_CHUNK_BITS));
	__u32 stretch = chunk + (offset >> WALK_STRETCH_BITS & (WALK_STRETCHES - 1));
	__u32 wanted = offset << 16 | 0xffff;

	if (!chunk)
		return WALK_RULE_UNKNOWN;

	__u32 row = ARENA(tables, stretch);
	__u32 count = ARENA(tables, stretch + 1) - row + 1;

	for (int i = 0; i <= WALK_STRETCH_BITS && count > 1; i++) {
		__u32 half = count / 2;
		__u32 is_before = ((__u64)wanted - ARENA(tables, row + half)) >> 63;

		barrier_var(is_before);
		row += half & (is_before - 1);
		count -= half;
	}
	return ARENA(tables, row) & (WALK_RULES - 1);
}

__noinline int find_site(const struct walk_tables *tables, __u64 key)
{
	if (!tables)
		return WALK_RULE_UNKNOWN;
	for (int way = 0; way < WALK_SITE_WAYS; way++) {
		__u64 site = FRESH(tables->sites[walk_site_set(key)][way]) ^ key;

		if (site < WALK_RULES)
			return site;
	}
	return WALK_RULE_UNKNOWN;
}

__noinline int find_rule(struct walk *walk, const struct walk_process *process,
			 const struct walk_tables *tables)
{
	if (!walk || !tables)
		return WALK_RULE_COPY;

	struct walk_mapping *mapping = &walk->mapping;
	__u64 address = walk->pc - walk->is_return;

	if (address - mapping->start >= mapping->end - mapping->start &&
	    !find_mapping(walk, process, address))
		return WALK_RULE_UNKNOWN;
	if (!mapping->directory)
		return WALK_RULE_COPY;

	__u32 offset = address - mapping->start + mapping->offset;
	__u32 rule = find_row(tables, mapping->directory, offset) & (WALK_RULES - 1);

	if (rule != WALK_RULE_UNKNOWN && !walk->needs_site &&
	    !(tables->rules[rule].doubts_return & walk->is_return))
		return rule;
	return find_site(tables, walk_site_key(mapping->directory, offset, walk->is_return));
}

__noinline int add_frame(struct walk *walk, __u32 follows_call)
{
	if (!walk)
		return false;

	__u64 count = walk->word_count;
	__u64 rise = walk->sp - walk->last_sp;

	if (count > WALK_RECORD_WORDS - 2 || walk->pc >> WALK_ADDRESS_BITS)
		return false;

	__u64 *words = &walk->record.words[count];

	walk->last_sp = walk->sp;
	walk->frame_count++;
	if (follows_call && rise % sizeof(__u64) == 0 && rise / sizeof(__u64) < WALK_LONG_FRAME) {
		words[0] = walk->pc | rise / sizeof(__u64) << WALK_ADDRESS_BITS;
		walk->word_count = count + 1;
		return true;
	}
	words[0] = walk->pc | WALK_LONG_FRAME << WALK_ADDRESS_BITS;
	words[1] = walk->sp | (follows_call ? 0 : WALK_NAMES_ITSELF);
	walk->word_count = count + 2;
	return true;
}

__noinline int read_saved(struct walk *walk, __u64 offset, __u64 *out)
{
	if (!walk || !out || !read_word(walk, walk->sp + offset))
		return false;
	*out = walk->word;
	return true;
}

__noinline int leave_signal_frame(struct walk *walk)
{
	__u64 result = 0, call = 0;

	if (!walk || !read_saved(walk, settings.signal_result, &result) ||
	    !read_saved(walk, settings.signal_call, &call) ||
	    !read_saved(walk, settings.signal_fp, &walk->fp) ||
	    !read_saved(walk, settings.signal_link, &walk->link) ||
	    !read_saved(walk, settings.signal_pc, &walk->pc) ||
	    !read_saved(walk, settings.signal_sp, &walk->sp))
		return WALK_FALLS_BACK;
	walk->is_return = false;
	walk->needs_site = may_be_clone_child(walk->pc, result, call);
	return WALK_GOES_ON;
}

__noinline int leave_frame(struct walk *walk, const struct walk_rule *rule)
{
	if (!walk || !rule)
		return WALK_FALLS_BACK;

	__u64 sp = walk->sp;
	__u64 cfa = (rule->kind == WALK_FROM_SP ? sp : walk->fp) + rule->cfa_offset;
	__u64 fp_place = cfa + rule->fp_offset;
	__u64 return_slot = cfa + rule->return_offset;

	if (cfa < sp + walk->is_return || (rule->kind == WALK_FROM_FP && walk->fp == LOST_FP))
		return WALK_FALLS_BACK;
	/* Compilers leave a rule in place after the epilogue has popped its value. */
	if (rule->fp_kind == WALK_FP_AT_CFA && fp_place >= sp && fp_place < cfa) {
		if (!read_word(walk, fp_place))
			return WALK_FALLS_BACK;
		walk->fp = walk->word;
	} else if (rule->fp_kind >= WALK_FP_IS_CFA) {
		walk->fp = rule->fp_kind == WALK_FP_IS_CFA ? fp_place : LOST_FP;
	}
	walk->word = walk->link;
	if (rule->return_offset ? return_slot < sp || !read_word(walk, return_slot)
				: walk->is_return)
		return WALK_FALLS_BACK;
	if (!walk->word)
		return walk->fp ? WALK_FALLS_BACK : WALK_WHOLE;
	walk->pc = walk->word & settings.address_mask;
	walk->sp = cfa;
	walk->is_return = true;
	walk->needs_site = false;
	return WALK_GOES_ON;
}

/* The clock is first read only once the stack has proved deep. */
static __always_inline bool is_out_of_time(struct walk *walk)
{
	if (walk->frame_count % FRAMES_BETWEEN_CLOCKS)
		return false;

	__u64 now_ns = bpf_ktime_get_ns();

	if (walk->frame_count == FRAMES_BETWEEN_CLOCKS)
		walk->deadline_ns = now_ns + settings.longest_walk_ns;
	return now_ns > walk->deadline_ns;
}

/* Adds the current frame and moves to its caller. Returns a walk_outcome. */
__noinline int step(struct walk *walk, const struct walk_process *process,
		    const struct walk_tables *tables)
{
	if (!walk || !tables)
		return WALK_FALLS_BACK;

	const struct walk_rule *rule =
		&tables->rules[find_rule(walk, process, tables) & (WALK_RULES - 1)];
	__u32 kind = rule->kind;

	if (kind == WALK_UNKNOWN)
		return walk->sp - walk->first_sp < NEAR_STACK_BYTES ? WALK_ASKS
								    : WALK_ASKS_URGENTLY;
	if (kind == WALK_COPY || !add_frame(walk, kind < WALK_COROUTINE_ROOT && walk->is_return))
		return WALK_FALLS_BACK;
	if (kind == WALK_ROOT || kind == WALK_COROUTINE_ROOT)
		return WALK_WHOLE;
	if (walk->frame_count == WALK_PIECES * WALK_PIECE_FRAMES)
		return WALK_CUT;
	if (is_out_of_time(walk))
		return walk->sp - walk->first_sp < COPY_BYTES ? WALK_FALLS_BACK : WALK_CUT;
	return kind == WALK_SIGNAL_RETURN ? leave_signal_frame(walk) : leave_frame(walk, rule);
}

static __always_inline long send(void *context, struct walk *walk, __u64 word_count,
				 enum walk_output_kind kind)
{
	__u64 output = bpf_get_smp_processor_id() * WALK_OUTPUT_KINDS + kind;

	barrier_var(word_count);
	if (word_count > WALK_RECORD_WORDS)
		return -EINVAL;
	return bpf_perf_event_output(context, &outputs, output, &walk->record.padding,
				     sizeof(walk->record.padding) + sizeof(walk->record.header) +
					     word_count * sizeof(__u64));
}

struct walk_loop {
	void *context;
	struct walk *walk;
	const struct walk_process *process;
	const struct walk_tables *tables;
};

static long take_step(__u32 index, struct walk_loop *loop)
{
	struct walk *walk = loop->walk;
	struct walk_header *header = &walk->record.header;

	header->outcome = step(walk, loop->process, loop->tables);
	if (header->outcome != WALK_GOES_ON)
		return 1;
	if (walk->frame_count % WALK_PIECE_FRAMES)
		return 0;
	walk->send_error = -send(loop->context, walk, walk->word_count, WALK_OUTPUT_PLAIN);
	header->earlier_frame_words += walk->word_count - header->runtime_words;
	walk->word_count = header->runtime_words;
	return walk->send_error != 0;
}

static __always_inline void walk_stack(void *context, struct walk *walk)
{
	const struct saved_registers *registers = &walk->registers;
	struct walk_header *header = &walk->record.header;
	const struct walk_tables *tables = bpf_map_lookup_elem(&rule_tables, &(__u32){ 0 });
	const struct walk_process *process = bpf_map_lookup_elem(&processes, &header->process);

	walk->pc = registers->pc;
	walk->is_return = false;
	header->outcome = WALK_ASKS;
	if (!tables || !process)
		return;

	__u64 epoch = FRESH(process->epoch);

	header->serial = FRESH(process->serial);
	if (epoch != FRESH(tables->epoch))
		return;
	walk->first_sp = walk->sp = registers->sp;
	walk->fp = registers->fp;
	walk->link = LINK_OF(registers);
	walk->needs_site = may_be_clone_child(registers->pc, registers->result, registers->call);
	walk->word_count = header->runtime_words;
	walk->frame_count = 0;
	walk->mapping.start = walk->mapping.end = 0;
	walk->checked_marks[0] = walk->checked_marks[1] = 0;
	walk->window_bytes = 0;
	bpf_loop(WALK_PIECES * WALK_PIECE_FRAMES, take_step,
		 &(struct walk_loop){ context, walk, process, tables }, 0);
	/* The memory of a table that is replaced may be used again at once. */
	if (header->outcome == WALK_GOES_ON || epoch != FRESH(tables->epoch) ||
	    header->serial != FRESH(process->serial))
		header->outcome = WALK_FALLS_BACK;
}

static __always_inline __u64 kernel_word(const void *structure, __u32 offset)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), structure + offset);
	return word;
}

/* False if the thread is not in a 64-bit program. */
static __always_inline bool read_thread(const struct kernel_context *context, struct walk *walk)
{
	const void *task = (void *)bpf_get_current_task();
	struct saved_registers *registers = &walk->registers;

	if (!kernel_word(task, settings.task_mm) ||
	    bpf_probe_read_kernel(registers, sizeof(*registers), context->registers))
		return false;
	walk->is_in_kernel = IS_IN_KERNEL(registers);
	if (walk->is_in_kernel)
		bpf_probe_read_kernel(registers, sizeof(*registers),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	walk->record.header.process = (struct walk_process_key){
		kernel_word((void *)kernel_word(task, settings.task_group_leader),
			    settings.task_start_time),
		bpf_get_current_pid_tgid() >> 32,
		kernel_word(task, settings.task_self_exec_id),
	};
	return IS_64_BIT_USER(registers) && registers->pc;
}

/* Its samples hold nothing but what a walked one can give too. */
static __always_inline bool is_plain(const void *event)
{
	union {
		struct perf_event_attr attr;
		__u8 start[PERF_ATTR_SIZE_VER0];
	} known;

	return !bpf_probe_read_kernel(&known, sizeof(known.start), event + settings.event_attr) &&
	       !known.attr.precise_ip && !(known.attr.sample_type & ~settings.plain_sample_type);
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *sample)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){ 0 });
	struct kernel_context context;

	if (!walk || bpf_probe_read_kernel(&context, sizeof(context), sample))
		return KEEP_SAMPLE;

	struct walk_header *header = &walk->record.header;
	const void *event =
		(void *)kernel_word(context.event, settings.event_parent) ?: context.event;

	/* An event without a ring only counts. */
	if (!kernel_word(event, settings.event_rb) || !read_thread(&context, walk))
		return KEEP_SAMPLE;
	header->event_id = kernel_word(event, settings.event_id);
	header->period = sample->sample_period;
	header->earlier_frame_words = 0;
	header->runtime_words = add_runtime_frames(walk);
	header->outcome = WALK_FALLS_BACK;
	walk->send_error = 0;
	if (is_plain(event))
		walk_stack(sample, walk);

	/* The kernel counts a record that finds the ring full as a lost sample: once is enough. */
	if (walk->send_error)
		return walk->send_error == ENOSPC ? DROP_SAMPLE : KEEP_SAMPLE;
	if (header->outcome == WALK_FALLS_BACK && !header->runtime_words)
		return KEEP_SAMPLE;
	header->asked_address = walk->pc;
	header->asked_is_return = walk->is_return;

	bool is_walked = header->outcome < WALK_FALLS_BACK;
	long result = send(sample, walk, is_walked ? walk->word_count : header->runtime_words,
			   is_walked && walk->is_in_kernel ? WALK_OUTPUT_KERNEL_CHAIN
							   : WALK_OUTPUT_PLAIN);

	return result == -ENOSPC || (is_walked && !result) ? DROP_SAMPLE : KEEP_SAMPLE;
}
