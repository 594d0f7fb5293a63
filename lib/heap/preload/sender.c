#include "heap/preload/sender.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "heap/preload/own_stack.h"

enum {
	RETRY_NS = 100000
};

/* However alive the recorder is: stopped processes might hold all slots of a pool. */
#define LONGEST_WAIT_NS (10 * HEAP_SILENCE_NS)

struct claimed_slot {
	struct heap_message *message; /* NULL if there was none to be had */
	_Atomic uint32_t *state;
};

static struct heap_shared *shared;

void sender_connect(void)
{
	size_t size_bytes = heap_slot_offset(HEAP_POOLS, 0);
	char *text = getenv(HEAP_VARIABLE);
	struct shmid_ds status;

	if (!text || shared)
		return;

	int id = (int)strtol(text, &text, 10);

	/* The recorder may be long gone, and the id be another program's. */
	if (*text != ':' || shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != size_bytes)
		return;

	struct heap_shared *attached = shmat(id, NULL, 0);

	if (attached == (void *)-1)
		return;
	if (attached->token != strtoull(text + 1, NULL, 10)) {
		shmdt(attached);
		return;
	}
	madvise(attached, size_bytes, MADV_DONTDUMP);
	shared = attached;
}

uint32_t sender_interval_bytes(void)
{
	return shared && shared->heartbeat_ns ? shared->interval_bytes : 0;
}

uint64_t sender_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static struct claimed_slot try_to_claim(unsigned pool, uint32_t tid)
{
	while (shared->next_slot[pool] < heap_pools[pool].count) {
		uint32_t index = shared->next_slot[pool]++;
		uint32_t empty = HEAP_SLOT_EMPTY;

		if (index < heap_pools[pool].count &&
		    atomic_compare_exchange_strong(&shared->states[pool][index], &empty, tid))
			return (struct claimed_slot){ (void *)((char *)shared +
							       heap_slot_offset(pool, index)),
						      &shared->states[pool][index] };
	}
	return (struct claimed_slot){ 0 };
}

/* Copies the message into the slot, with its thread and time. */
static struct claimed_slot claim(struct heap_message message)
{
	uint64_t start_ns = message.time_ns = sender_now_ns();
	struct claimed_slot slot;
	unsigned pool = 0;

	while (heap_pools[pool].size_bytes < sizeof(message) + message.stack_bytes)
		pool++;
	message.pid = getpid();
	message.tid = syscall(SYS_gettid);
	while (!(slot = try_to_claim(pool, message.tid)).message) {
		uint64_t heartbeat_ns = shared->heartbeat_ns;

		if (!heartbeat_ns || message.time_ns > heartbeat_ns + HEAP_SILENCE_NS ||
		    message.time_ns > start_ns + LONGEST_WAIT_NS)
			return slot;
		syscall(SYS_nanosleep, (long[]){ 0, RETRY_NS }, NULL);
		message.time_ns = sender_now_ns();
	}
	*slot.message = message;
	return slot;
}

static bool send_plain(struct heap_message message)
{
	struct claimed_slot slot = claim(message);

	if (slot.message)
		*slot.state = HEAP_SLOT_READY;
	return slot.message;
}

void sender_start(bool sees_malloc)
{
	if (shared)
		send_plain((struct heap_message){
			.kind = sees_malloc ? HEAP_MESSAGE_START : HEAP_MESSAGE_START_BYPASSED });
}

/* The walk starts in the caller, whose frame stays as it is while this runs. */
static __attribute__((noinline)) void send_with_stack(struct heap_message *message)
{
	message->pc = (uintptr_t)__builtin_return_address(0);
	message->sp = message->sp ?: (uintptr_t)__builtin_dwarf_cfa();

	struct own_stack stack = own_stack_measure(message->sp);

	message->stack_bytes = stack.size_bytes;

	struct claimed_slot slot = claim(*message);

	if (!slot.message) {
		message->block = 0;
		return;
	}
	slot.message->stack_bytes = own_stack_copy(&stack, slot.message + 1);
	*slot.state = HEAP_SLOT_READY;
}

__attribute__((noinline)) uint64_t sender_allocation(size_t size_bytes, uint32_t interval_bytes)
{
	struct heap_message message = { .kind = HEAP_MESSAGE_ALLOCATION,
					.block = ++shared->last_block,
					.size_bytes = size_bytes,
					.interval_bytes = interval_bytes,
					.fp = (uintptr_t)__builtin_frame_address(0),
					.cpu = sched_getcpu() };

	/* This saves every callee-saved register in our frame, where the walk finds them. */
	__builtin_unwind_init();
#ifdef __aarch64__
	/* There, clang's __builtin_dwarf_cfa gives the frame pointer. */
	__asm__ volatile("mov %0, sp" : "=r"(message.sp));
#endif
	send_with_stack(&message);
	if (!message.block) {
		shared->lost_samples++;
		shared->lost_bytes += MAX(size_bytes, interval_bytes);
	}
	return message.block;
}

void sender_free(uint64_t block)
{
	if (!send_plain((struct heap_message){ .kind = HEAP_MESSAGE_FREE, .block = block }))
		sender_lose_free();
}

void sender_lose_free(void)
{
	shared->lost_frees++;
}
