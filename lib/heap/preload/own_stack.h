/* Copies the calling thread's stack without ever faulting, also on a coroutine's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct own_stack {
	uintptr_t sp;
	size_t size_bytes; /* at most HEAP_LARGEST_STACK_BYTES */
	bool is_readable;  /* all of that is known to be */
};

struct own_stack own_stack_measure(uintptr_t sp);
/* Returns how many bytes could be read. */
size_t own_stack_copy(const struct own_stack *stack, void *out);
