/* Stands in for malloc and its relatives, and passes each call on to the program's allocator. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "heap/preload/allocator.h"
#include "heap/preload/operators.h"
#include "heap/preload/sender.h"

/* C23's and jemalloc's other ways to free what malloc gave. */
void free_sized(void *address, size_t size);
void free_aligned_sized(void *address, size_t alignment, size_t size);
void dallocx(void *address, int flags);
void sdallocx(void *address, size_t size, int flags);

static void first_free(void *address);

static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	void (*dallocx)(void *, int);
	void (*sdallocx)(void *, size_t, int);
} next = { .free = first_free };

#define FIND_NEXT(name) (next.name = dlsym(RTLD_NEXT, #name))

/* Before glibc 2.34, dlsym itself calls calloc, and copes with a failure. */
#define HAS_NEXT(name) (__builtin_expect(next.name != NULL, 1) || (set_up(), next.name))

/* The first call comes before the program has threads: the loader allocates for each. */
static void set_up(void)
{
	static bool has_begun;

	if (has_begun)
		return;
	has_begun = true;

	int code = errno;

	FIND_NEXT(malloc);
	FIND_NEXT(free);
	FIND_NEXT(calloc);
	FIND_NEXT(realloc);
	FIND_NEXT(memalign);
	FIND_NEXT(aligned_alloc);
	FIND_NEXT(posix_memalign);
	FIND_NEXT(valloc);
	FIND_NEXT(pvalloc);
	FIND_NEXT(dallocx);
	FIND_NEXT(sdallocx);
	operators_find_next();
	/* A look-up that succeeds leaves nothing for the program's dlerror. */
	FIND_NEXT(malloc);
	sender_connect();
	countdown_restart();
	errno = code;
}

static __attribute__((constructor)) void start(void)
{
	void *(*volatile program_malloc)(size_t) = malloc;
	void (*volatile program_free)(void *) = free;
	int code = errno;

	set_up();
	/* The first allocation may have come before the C library knew its environment. */
	sender_connect();
	pthread_atfork(NULL, NULL, countdown_restart);

	/* A malloc in the program's own file comes before any preloaded one. */
	countdown.left_bytes = SIZE_MAX;
	program_free(program_malloc(1));
	sender_start(countdown.left_bytes != SIZE_MAX);
	countdown_restart();
	errno = code;
}

/* AddressSanitizer would end the program because we are loaded before it. We only pass calls on. */
const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

static __attribute__((noinline)) void *malloc_at_expiry(size_t size)
{
	return HAS_NEXT(malloc) ? ALLOCATE(next.malloc(size), size) : NULL;
}

EXPORTED void *malloc(size_t size)
{
	return countdown_pass(size) ? next.malloc(size) : malloc_at_expiry(size);
}

static void first_free(void *address)
{
	set_up();
	if (next.free != first_free)
		next.free(address);
}

static __attribute__((noinline)) void free_if_sampled(void *address)
{
	countdown_free(blocks_take(address));
	next.free(address);
}

/* Either way it is a jump, so the usual way needs no frame. */
EXPORTED void free(void *address)
{
	if (__builtin_expect(blocks_may_have(address), 0))
		free_if_sampled(address);
	else
		next.free(address);
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return HAS_NEXT(calloc) ? ALLOCATE(next.calloc(count, size), count * size) : NULL;
}

/* A free of the old block and an allocation of the new one, even if it stays in its place. */
EXPORTED void *realloc(void *old, size_t size)
{
	if (!HAS_NEXT(realloc))
		return NULL;

	uint64_t block = blocks_may_have(old) ? blocks_take(old) : 0;

	return ALLOCATE(({
				void *moved = next.realloc(old, size);

				if (block && !moved && size)
					countdown_keep(old, block);
				else if (block)
					countdown_free(block);
				moved;
			}),
			size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return HAS_NEXT(memalign) ? ALLOCATE(next.memalign(alignment, size), size) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return HAS_NEXT(aligned_alloc) ? ALLOCATE(next.aligned_alloc(alignment, size), size) : NULL;
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
	int code = ENOMEM;

	if (HAS_NEXT(posix_memalign))
		(void)ALLOCATE((code = next.posix_memalign(out, alignment, size)) ? NULL : *out,
			       size);
	return code;
}

EXPORTED void *valloc(size_t size)
{
	return HAS_NEXT(valloc) ? ALLOCATE(next.valloc(size), size) : NULL;
}

EXPORTED void *pvalloc(size_t size)
{
	return HAS_NEXT(pvalloc) ? ALLOCATE(next.pvalloc(size), size) : NULL;
}

/* A program may call these only because it finds them here, so they work with any allocator. */

EXPORTED void free_sized(void *address, size_t size)
{
	free(address);
}

EXPORTED void free_aligned_sized(void *address, size_t alignment, size_t size)
{
	free(address);
}

EXPORTED void dallocx(void *address, int flags)
{
	allocator_note_free(address);
	if (next.dallocx)
		next.dallocx(address, flags);
	else
		free(address);
}

EXPORTED void sdallocx(void *address, size_t size, int flags)
{
	allocator_note_free(address);
	if (next.sdallocx)
		next.sdallocx(address, size, flags);
	else
		free(address);
}
