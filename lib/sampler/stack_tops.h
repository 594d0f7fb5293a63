/*
 * The address of each thread's root frame. The kernel's stack copy goes on past it, into the
 * environment or the next thread's memory. Those bytes are most of the copy, and can stay in the
 * ring.
 *
 * The unwinding thread writes and the draining thread reads. These are only hints, so neither
 * locks.
 */
#pragma once

#include <stdatomic.h>

#include "unwind/unwind.h"

enum {
	STACK_TOPS = 1024
};

/* All zeroes to begin with. */
struct stack_tops {
	struct stack_top {
		_Atomic uint64_t end;
		_Atomic uint64_t slot; /* where the return address into the root frame lies */
		_Atomic uint64_t address;
		uint32_t distrusted_tid; /* a stack of this thread went on past `end` */
	} by_tid[STACK_TOPS];
	_Atomic uint64_t prompt_until_ns;
};

/* Learns from a stack that was walked in `copy`. */
void stack_tops_note(struct stack_tops *tops, uint32_t tid, const struct stack *stack,
		     const struct stack_copy *copy);

/*
 * Says that a sample's walk read the memory of a runtime, which soon changes and may be gone. For a
 * while, samples are then handed over more often.
 */
void stack_tops_ask_promptness(struct stack_tops *tops, uint64_t time_ns);
/* How long samples may wait to be walked: usual_ns, or less. */
uint64_t stack_tops_longest_wait_ns(const struct stack_tops *tops, uint64_t now_ns,
				    uint64_t usual_ns);

/* How much of a copy of size_bytes from sp is likely to be needed. */
size_t stack_tops_guess(const struct stack_tops *tops, uint32_t tid, uint64_t sp,
			size_t size_bytes);
/* Whether a copy of that length still has the root's return address in the same place. */
bool stack_tops_confirm(const struct stack_tops *tops, uint32_t tid, const struct stack_copy *copy);
