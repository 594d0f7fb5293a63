#include "heap/preload/operators.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "heap/preload/allocator.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/*
 * Every form is declared with three words, and passes on those that it does not have too. For
 * operator new: a name, the mangled one, and whether the second word is an alignment.
 */
#define EACH_NEW(X)                                                                                \
	X(new_one, "_Znw" SIZE, false)                                                             \
	X(new_array, "_Zna" SIZE, false)                                                           \
	X(new_one_nothrow, "_Znw" SIZE NOTHROW, false)                                             \
	X(new_array_nothrow, "_Zna" SIZE NOTHROW, false)                                           \
	X(new_one_aligned, "_Znw" SIZE ALIGNED, true)                                              \
	X(new_array_aligned, "_Zna" SIZE ALIGNED, true)                                            \
	X(new_one_aligned_nothrow, "_Znw" SIZE ALIGNED NOTHROW, true)                              \
	X(new_array_aligned_nothrow, "_Zna" SIZE ALIGNED NOTHROW, true)

#define EACH_DELETE(X)                                                                             \
	X(delete_one, "_ZdlPv")                                                                    \
	X(delete_array, "_ZdaPv")                                                                  \
	X(delete_one_sized, "_ZdlPv" SIZE)                                                         \
	X(delete_array_sized, "_ZdaPv" SIZE)                                                       \
	X(delete_one_nothrow, "_ZdlPv" NOTHROW)                                                    \
	X(delete_array_nothrow, "_ZdaPv" NOTHROW)                                                  \
	X(delete_one_aligned, "_ZdlPv" ALIGNED)                                                    \
	X(delete_array_aligned, "_ZdaPv" ALIGNED)                                                  \
	X(delete_one_sized_aligned, "_ZdlPv" SIZE ALIGNED)                                         \
	X(delete_array_sized_aligned, "_ZdaPv" SIZE ALIGNED)                                       \
	X(delete_one_aligned_nothrow, "_ZdlPv" ALIGNED NOTHROW)                                    \
	X(delete_array_aligned_nothrow, "_ZdaPv" ALIGNED NOTHROW)

typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *address, size_t second, size_t third);

/* The definition among the caller's own libraries. One form may jump to another from our call. */
static new_operator *find_local(const char *mangled, const void *caller)
{
	static _Atomic(void *) last_scope;
	Dl_info object, ours;

	if (dladdr(caller, &object) && dladdr(&last_scope, &ours) &&
	    object.dli_fbase != ours.dli_fbase)
		last_scope = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);

	void *scope = last_scope;

	return scope ? dlsym(scope, mangled) : NULL;
}

/*
 * A C program that loads C++ code with dlopen has no operator for ours to hide, so we do as the
 * C++ library would. Only that library can call the new-handler and throw, so it gets the failures.
 */
static void *new_by_malloc(const char *mangled, bool is_aligned, const void *caller, size_t size,
			   size_t second, size_t third)
{
	void *address = is_aligned ? aligned_alloc(second, size ?: 1) : malloc(size ?: 1);

	if (address)
		return address;

	new_operator *local = find_local(mangled, caller);

	if (!local)
		abort();
	return local(size, second, third);
}

#define DEFINE_NEW(name, mangled, is_aligned)                                                      \
	static new_operator *next_##name;                                                          \
	EXPORTED new_operator name __asm__(mangled);                                               \
	void *name(size_t size, size_t second, size_t third)                                       \
	{                                                                                          \
		if (__builtin_expect(!next_##name, 0) && (operators_find_next(), !next_##name))    \
			return new_by_malloc(mangled, is_aligned, __builtin_return_address(0),     \
					     size, second, third);                                 \
		return ALLOCATE(next_##name(size, second, third), size);                           \
	}

#define DEFINE_DELETE(name, mangled)                                                               \
	static delete_operator *next_##name;                                                       \
	EXPORTED delete_operator name __asm__(mangled);                                            \
	void name(void *address, size_t second, size_t third)                                      \
	{                                                                                          \
		allocator_note_free(address);                                                      \
		if (__builtin_expect(next_##name != NULL, 1))                                      \
			next_##name(address, second, third);                                       \
		else                                                                               \
			free(address);                                                             \
	}

#define FIND_NEXT(name, mangled, ...) next_##name = dlsym(RTLD_NEXT, mangled);

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

void operators_find_next(void)
{
	static bool has_begun;

	if (has_begun)
		return;
	has_begun = true;
	EACH_NEW(FIND_NEXT)
	EACH_DELETE(FIND_NEXT)
}
