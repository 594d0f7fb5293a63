/*
 * The BPF programs behind the uprobes. Each thread has a shadow stack of the traced calls that it
 * is in, told apart by their stack pointers. At each probe, the time and events since the previous
 * one are charged to those calls. Nothing here writes to the traced program.
 *
 * Functions that are not static are BPF global functions: the verifier checks each once, not once
 * for every path to it, which keeps loading quick. It requires them to check their pointers and to
 * return a scalar.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "probe/shared.h"

/* Some BPF helpers are only for programs with a GPL-compatible licence. */
char program_license[] SEC("license") = "Dual BSD/GPL";

/* The kernel's pt_regs, with the first three arguments of a call named as such. */
struct uprobe_registers {
#if defined(PROBE_ARCH_x86_64)
	__u64 unused[12], third, second, first, call_number, ip, cs, flags, sp;
#elif defined(PROBE_ARCH_aarch64)
	__u64 first, second, third, unused[27], link, sp, ip;
#endif
};

#if defined(PROBE_ARCH_x86_64)
static __always_inline __u64 return_address(const struct uprobe_registers *registers)
{
	__u64 address;

	bpf_probe_read_user(&address, sizeof(address), (void *)registers->sp);
	return address;
}
#elif defined(PROBE_ARCH_aarch64)
static __always_inline __u64 return_address(const struct uprobe_registers *registers)
{
	return registers->link;
}
#endif

struct shadow_frame {
	__u64 sp; /* at the entry, and so again at the return */
	__u32 row;
	__u16 function;
	bool is_outermost; /* of its function: only that one adds to the total */
	bool makes_tail_calls;
};

/* The probe that a thread is at. */
struct probe_hit {
	__u64 sp;
	__u64 elapsed[PROBE_AMOUNTS]; /* since the previous probe */
	union probe_cookie cookie;
	bool has_events;
	bool is_recursive;
};

struct traced_allocation {
	__u64 sp; /* 0: none */
	__u64 allocator;
	__u64 return_address;
	bool has_left; /* by a jump, to another allocator or to something like memset */
};

struct traced_thread {
	struct probe_hit hit;
	__u64 last[PROBE_AMOUNTS];
	struct traced_allocation allocation; /* the outermost in progress */
	__u32 depth;
	__u32 counter_slot; /* plus one; 0: none */
	bool has_asked_for_counters;
	bool has_reading; /* the events in `last` are valid */
	bool is_unwinding;
	struct shadow_frame frames[PROBE_DEEPEST];
};

struct thread_row_key {
	__u32 tid;
	__u32 function;
};

struct jump_key {
	__u64 task;
	__u64 buffer;
};

/* User space sets max_entries where it is 1 here. */
#define MAP(name, kind, entries, flags, key_type, value_type)                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

MAP(controls, ARRAY, 1, BPF_F_MMAPABLE, __u32, struct probe_control);
MAP(rows, ARRAY, 1, BPF_F_MMAPABLE, __u32, struct probe_row);
MAP(threads, TASK_STORAGE, 0, BPF_F_NO_PREALLOC, int, struct traced_thread);
MAP(thread_rows, HASH, 1, 0, struct thread_row_key, __u32);
MAP(chosen_threads, HASH, 1, 0, __u32, __u32);
MAP(jump_buffers, LRU_HASH, 4096, 0, struct jump_key, __u64);
MAP(counters, PERF_EVENT_ARRAY, 1, 0, __u32, __u32);
MAP(counter_slots, HASH, 1, 0, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} counter_requests SEC(".maps");

#define ADD(sum, amount) ((void)__sync_fetch_and_add(&(sum), amount))

static __always_inline struct probe_control *the_control(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&controls, &zero);
}

static __always_inline struct traced_thread *this_thread(void)
{
	return bpf_task_storage_get(&threads, bpf_get_current_task_btf(), 0,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline __u32 this_tid(const struct probe_control *control)
{
	struct bpf_pidns_info ids = { 0 };

	if (!control->namespace_inode)
		return (__u32)bpf_get_current_pid_tgid();
	bpf_get_ns_current_pid_tgid(control->namespace_device, control->namespace_inode, &ids,
				    sizeof(ids));
	return ids.pid;
}

static __always_inline bool is_main_thread(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return ids >> 32 == (__u32)ids;
}

static __always_inline bool is_chosen(const struct probe_control *control)
{
	if (!control->has_chosen_threads)
		return true;

	__u32 tid = this_tid(control);

	return bpf_map_lookup_elem(&chosen_threads, &tid);
}

static __always_inline struct probe_row *row_at(__u32 index)
{
	return bpf_map_lookup_elem(&rows, &index);
}

static __always_inline struct shadow_frame *frame_at(struct traced_thread *thread, __u64 index)
{
	/* The verifier must see the check made on this very register, and before its use. */
	asm volatile("" : "+r"(index));
	if (index >= PROBE_DEEPEST)
		return NULL;
	asm volatile("" : "+r"(index));
	return &thread->frames[index];
}

static __always_inline struct shadow_frame *top_frame(struct traced_thread *thread)
{
	return frame_at(thread, (__u64)thread->depth - 1);
}

__noinline __u32 choose_row(struct probe_control *control, __u32 function)
{
	if (!control)
		return 0;

	__u32 shared = bpf_get_smp_processor_id() % control->shard_count * control->function_count +
		       function;

	if (!control->per_thread)
		return shared;

	struct thread_row_key key = { this_tid(control), function };
	const __u32 *known = bpf_map_lookup_elem(&thread_rows, &key);

	if (known)
		return *known;
	if (!key.tid || control->thread_rows_taken >= PROBE_THREAD_ROWS)
		return shared;

	__u32 index = control->shard_count * control->function_count +
		      __sync_fetch_and_add(&control->thread_rows_taken, 1);
	struct probe_row *row = row_at(index);

	if (!row)
		return shared;
	bpf_get_current_comm(row->thread_name, sizeof(row->thread_name));
	row->function = function;
	(void)__sync_lock_test_and_set(&row->tid, key.tid);
	bpf_map_update_elem(&thread_rows, &key, &index, BPF_ANY);
	return index;
}

__noinline int measure(struct traced_thread *thread, struct probe_control *control)
{
	if (!thread || !control)
		return 0;

	__u64 *elapsed = thread->hit.elapsed;
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 from_ns = thread->last[PROBE_TIME];
	__u64 since_ns = control->since_ns;
	bool had_reading = thread->has_reading;

	if (from_ns < since_ns)
		from_ns = since_ns;
	elapsed[PROBE_TIME] = now_ns > from_ns ? now_ns - from_ns : 0;
	thread->last[PROBE_TIME] = now_ns;
	thread->has_reading = true;

#pragma unroll
	for (__u32 i = 0; i < PROBE_MOST_EVENTS; i++) {
		struct bpf_perf_event_value value;
		__u32 index = (thread->counter_slot - 1) * PROBE_MOST_EVENTS + i;
		__u64 *last = &thread->last[PROBE_FIRST_EVENT + i];

		if (i >= control->event_count)
			break;
		if (!thread->counter_slot ||
		    bpf_perf_event_read_value(&counters, index, &value, sizeof(value))) {
			thread->has_reading = false;
			break;
		}
		if (had_reading)
			elapsed[PROBE_FIRST_EVENT + i] = value.counter - *last;
		*last = value.counter;
	}
	return 0;
}

static __always_inline void add_amounts(__u64 *sums, const struct probe_hit *hit)
{
	ADD(sums[PROBE_TIME], hit->elapsed[PROBE_TIME]);
	if (!hit->has_events)
		return;
#pragma unroll
	for (int i = PROBE_FIRST_EVENT; i < PROBE_AMOUNTS; i++)
		ADD(sums[i], hit->elapsed[i]);
}

/* A callback of bpf_loop returns 1 to end the loop. */
static long charge_step(__u32 index, struct traced_thread **context)
{
	struct traced_thread *thread = *context;
	const struct shadow_frame *frame = frame_at(thread, index);
	struct probe_row *row = frame ? row_at(frame->row) : NULL;

	if (!row)
		return 1;
	if (frame->is_outermost)
		add_amounts(row->sums.total, &thread->hit);
	if (index + 1 == thread->depth)
		add_amounts(row->sums.own, &thread->hit);
	if (frame->function == thread->hit.cookie.function)
		thread->hit.is_recursive = true;
	return 0;
}

static __always_inline void cut_top(struct traced_thread *thread, const struct shadow_frame *top)
{
	struct probe_row *row = row_at(top->row);

	if (row && !thread->is_unwinding)
		ADD(row->sums.cut, 1);
	thread->depth--;
}

/* A call that began at this very stack pointer is still in progress if it jumped here. */
static __always_inline bool may_have_jumped(const struct shadow_frame *top,
					    union probe_cookie cookie)
{
	return top->makes_tail_calls ||
	       (top->function == cookie.function && (cookie.actions & PROBE_LOOPS));
}

/* Drops a call that must have ended unseen, as the stack is now shallower than it was then. */
static long drop_step(__u32 index, struct traced_thread **context)
{
	struct traced_thread *thread = *context;
	const struct probe_hit *hit = &thread->hit;
	const struct shadow_frame *top = top_frame(thread);

	if (!top || top->sp > hit->sp)
		return 1;
	if (top->sp == hit->sp &&
	    (!(hit->cookie.actions & PROBE_ENTER) || may_have_jumped(top, hit->cookie)))
		return 1;
	cut_top(thread, top);
	return 0;
}

__noinline int charge(struct traced_thread *thread)
{
	if (!thread || !thread->depth)
		return 0;

	struct traced_thread *context = thread;

	if (!(thread->hit.cookie.actions & PROBE_CATCH))
		bpf_loop(thread->depth, drop_step, &context, 0);
	bpf_loop(thread->depth, charge_step, &context, 0);
	return 0;
}

static __always_inline void count_call(__u32 index)
{
	struct probe_row *row = row_at(index);

	if (row)
		ADD(row->sums.calls, 1);
}

__noinline int enter(struct traced_thread *thread, struct probe_control *control)
{
	if (!thread || !control)
		return 0;

	const struct probe_hit *hit = &thread->hit;
	const struct shadow_frame *top = top_frame(thread);
	union probe_cookie cookie = hit->cookie;
	bool is_same_function = top && top->function == cookie.function;
	bool is_same_depth = top && top->sp == hit->sp;
	bool repeats_tail_call = is_same_depth && !top->is_outermost;

	if (is_same_function && is_same_depth && (cookie.actions & PROBE_LOOPS))
		return 0;

	__u32 row = choose_row(control, cookie.function);

	count_call(row);
	if (!thread->has_reading)
		ADD(control->uncounted_calls, 1);
	/* Direct recursion changes nothing that is charged, so it needs no frame. */
	if (is_same_function && !(cookie.actions & PROBE_LOOPS))
		return 0;
	/* A cycle of tail calls reuses its frame likewise. */
	if (repeats_tail_call)
		thread->depth--;

	struct shadow_frame *frame = frame_at(thread, thread->depth);

	if (!frame) {
		ADD(control->untimed_calls, 1);
		return 0;
	}
	*frame = (struct shadow_frame){ hit->sp, row, cookie.function, !hit->is_recursive,
					(cookie.actions & PROBE_TAIL_CALLS) != 0 };
	thread->depth++;
	return 0;
}

/* One allocator may call another, as realloc does malloc. Only the outermost counts. */
__noinline int begins_allocation(struct traced_thread *thread, __u64 allocator,
				 __u64 return_address)
{
	if (!thread)
		return false;

	struct traced_allocation *outer = &thread->allocation;
	__u64 sp = thread->hit.sp;
	bool has_jumped_here = sp == outer->sp && return_address == outer->return_address &&
			       allocator != outer->allocator;

	if (outer->has_left ? has_jumped_here : sp <= outer->sp) {
		outer->has_left = false;
		return false;
	}
	*outer = (struct traced_allocation){ sp, allocator, return_address };
	return true;
}

__noinline int charge_bytes(struct traced_thread *thread, __u64 first, __u64 second, __u64 third)
{
	if (!thread)
		return 0;

	__u32 actions = thread->hit.cookie.actions;
	const struct shadow_frame *top = top_frame(thread);
	struct probe_row *row = top ? row_at(top->row) : NULL;

	if (row)
		ADD(row->sums.bytes, (actions & PROBE_SIZE_FIRST ? first : 1) *
					     (actions & PROBE_SIZE_SECOND ? second : 1) *
					     (actions & PROBE_SIZE_THIRD ? third : 1));
	return 0;
}

static long end_step(__u32 index, struct traced_thread **context)
{
	struct traced_thread *thread = *context;
	const struct shadow_frame *top = top_frame(thread);

	if (!top || top->sp > thread->hit.sp)
		return 1;
	if (thread->hit.cookie.actions & PROBE_LEAVE)
		cut_top(thread, top);
	else
		thread->depth--;
	return 0;
}

__noinline int end_calls(struct traced_thread *thread)
{
	if (!thread)
		return 0;

	struct traced_thread *context = thread;

	bpf_loop(thread->depth, end_step, &context, 0);
	if (thread->hit.sp < thread->allocation.sp)
		return 0;
	if (thread->hit.cookie.actions & PROBE_LEAVE)
		thread->allocation.has_left = true;
	else
		thread->allocation.sp = 0;
	return 0;
}

/* libc mangles the stack pointer in a jmp_buf, so remember it at setjmp. */
static __always_inline void follow_jumps(struct traced_thread *thread, __u64 buffer)
{
	struct jump_key key = { bpf_get_current_pid_tgid(), buffer };

	if (thread->hit.cookie.actions & PROBE_SET_JUMP) {
		bpf_map_update_elem(&jump_buffers, &key, &thread->hit.sp, BPF_ANY);
		return;
	}

	const __u64 *set_at = bpf_map_lookup_elem(&jump_buffers, &key);

	/* A jmp_buf that was set before the attach is older than every traced call. */
	thread->hit.sp = set_at ? *set_at : ~0ULL;
	end_calls(thread);
}

/* Updates the flags of the whole process, and returns whether this thread is being counted. */
__noinline int should_count(struct probe_control *control, __u32 actions)
{
	if (!control)
		return false;
	if (actions & PROBE_START)
		control->is_running = true;
	if ((actions & PROBE_THREAD_EXIT) && is_main_thread())
		control->has_lost_main_thread = true;
	if (!control->is_running || !is_chosen(control))
		return false;
	if (actions & PROBE_FORK)
		control->has_forked = true;
	return true;
}

SEC("uprobe")
int on_probe(struct uprobe_registers *registers)
{
	union probe_cookie cookie = { .bits = bpf_get_attach_cookie(registers) };
	struct probe_control *control = the_control();
	__u32 actions = cookie.actions;

	if (!control || !should_count(control, actions))
		return 0;

	struct traced_thread *thread = this_thread();

	if (!thread) {
		if (actions & PROBE_ENTER) {
			count_call(choose_row(control, cookie.function));
			ADD(control->untimed_calls, 1);
		}
		return 0;
	}
	thread->hit = (struct probe_hit){ .sp = registers->sp - (actions & PROBE_RETURNED ? 8 : 0),
					  .cookie = cookie,
					  .has_events = control->event_count };
	if (actions & PROBE_START)
		thread->allocation.sp = thread->depth = 0;
	measure(thread, control);
	charge(thread);

	if (actions & PROBE_ENTER)
		enter(thread, control);
	if ((actions & PROBE_ALLOCATE) &&
	    begins_allocation(thread, registers->ip, return_address(registers)))
		charge_bytes(thread, registers->first, registers->second, registers->third);
	if (actions & (PROBE_THROW | PROBE_CATCH))
		thread->is_unwinding = actions & PROBE_THROW;
	if (actions & (PROBE_EXIT | PROBE_LEAVE | PROBE_CATCH))
		end_calls(thread);
	else if (actions & (PROBE_SET_JUMP | PROBE_LONG_JUMP))
		follow_jumps(thread, registers->first);
	return 0;
}

struct counter_wait {
	__u64 until_ns;
	__u64 sp;
	__u32 tid;
};

static long wait_step(__u32 index, struct counter_wait *wait)
{
	char byte;

	if (bpf_map_lookup_elem(&counter_slots, &wait->tid) || bpf_ktime_get_ns() > wait->until_ns)
		return 1;
	/* BPF has no sleep, but this helper may reschedule, which lets user space answer. */
	bpf_copy_from_user_task(&byte, 1, (void *)wait->sp, bpf_get_current_task_btf(), 0);
	return 0;
}

/*
 * BPF cannot read an inherited counter, so each thread needs its own. At its first traced call
 * a thread asks user space to open them, and waits for at most longest_wait_ns.
 */
SEC("uprobe.s")
int await_counters(struct uprobe_registers *registers)
{
	const __u64 longest_wait_ns = 500000000;
	const __u32 most_steps = 1 << 23;
	const struct probe_control *control = the_control();

	if (!control || !control->is_running || !is_chosen(control))
		return 0;

	struct traced_thread *thread = this_thread();

	if (!thread || thread->counter_slot)
		return 0;

	struct counter_wait wait = { bpf_ktime_get_ns() + longest_wait_ns, registers->sp,
				     this_tid(control) };
	__u32 tid = wait.tid;

	if (!thread->has_asked_for_counters) {
		/* An earlier thread may have had the same TID. */
		bpf_map_delete_elem(&counter_slots, &tid);
		if (bpf_ringbuf_output(&counter_requests, &tid, sizeof(tid), BPF_RB_FORCE_WAKEUP))
			return 0;
		thread->has_asked_for_counters = true;
		bpf_loop(most_steps, wait_step, &wait, 0);
	}

	const __u32 *slot = bpf_map_lookup_elem(&counter_slots, &tid);

	if (slot)
		thread->counter_slot = *slot;
	return 0;
}
