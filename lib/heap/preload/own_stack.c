#include "heap/preload/own_stack.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "heap/shared.h"

enum {
	SMALLEST_PAGE_BYTES = 4096,
	/* The start of the arguments, by which a root without unwind rules is recognized. */
	PAST_MAIN_STACK_BYTES = 64,
	USUAL_STACK_LIMIT_BYTES = 8 << 20,
	OTHER_STACK_BYTES = (64 << 10) - sizeof(struct heap_message),
};

extern void *__libc_stack_end;

/* The kernel reads the mask before it rejects the `how`, and every sandbox allows this call. */
static bool can_read(uintptr_t address)
{
	return syscall(SYS_rt_sigprocmask, -1, address, NULL, _NSIG / 8) != 0 && errno == EINVAL;
}

/* glibc keeps a thread's descriptor at the top of its stack, but for the main thread's. */
struct own_stack own_stack_measure(uintptr_t sp)
{
	uintptr_t main_top = (uintptr_t)__libc_stack_end + PAST_MAIN_STACK_BYTES;
	size_t used_bytes = MIN(main_top - sp, (uintptr_t)pthread_self() - sp);
	struct own_stack stack = { sp, MIN(used_bytes, HEAP_LARGEST_STACK_BYTES), true };

	if (used_bytes > USUAL_STACK_LIMIT_BYTES)
		return (struct own_stack){ sp, OTHER_STACK_BYTES };
	/* A coroutine's stack may lie a little below its thread's, with a guard page in between. */
	for (uintptr_t page = roundup(sp + 1, SMALLEST_PAGE_BYTES); page < sp + stack.size_bytes;
	     page += SMALLEST_PAGE_BYTES)
		if (!can_read(page))
			stack.size_bytes = page - sp;
	/* Past the thread's own frames, the memory may be unmapped at any time. */
	stack.is_readable =
		stack.size_bytes == used_bytes || main_top - sp < USUAL_STACK_LIMIT_BYTES;
	return stack;
}

size_t own_stack_copy(const struct own_stack *stack, void *out)
{
	if (!stack->is_readable) {
		struct iovec to = { out, stack->size_bytes };
		struct iovec from = { (void *)stack->sp, stack->size_bytes };
		long copied =
			syscall(SYS_process_vm_readv, syscall(SYS_gettid), &to, 1, &from, 1, 0);

		return MAX(copied, 0);
	}

	/* Not memcpy, which a sanitizer in the program would check. */
	const volatile uintptr_t *from = (void *)stack->sp;
	size_t count = stack->size_bytes / sizeof(*from);

	for (size_t i = 0; i < count; i++)
		((uintptr_t *)out)[i] = from[i];
	return count * sizeof(*from);
}
