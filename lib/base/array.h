/* Growable arrays. All zeroes is an empty one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#include "base/error.h"

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

/* The members of an array, for a named type: `struct numbers { ARRAY_MEMBERS(int); };`. */
#define ARRAY_MEMBERS(type)                                                                        \
	type *items;                                                                               \
	size_t count;                                                                              \
	size_t capacity

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		ARRAY_MEMBERS(type);                                                               \
	}

/* `AUTO_ARRAY ARRAY(int) numbers = { 0 };` frees the items at the end of the scope. */
#define AUTO_ARRAY AUTO_FREE

/* Makes room for `wanted` items in all. Growing moves the items. */
#define ARRAY_RESERVE(array, wanted)                                                               \
	({                                                                                         \
		size_t wanted_ = (wanted);                                                         \
		(array)->items &&wanted_ <= (array)->capacity                                      \
			? NULL                                                                     \
			: array_grow(&(array)->items, &(array)->capacity, wanted_,                 \
				     sizeof(*(array)->items));                                     \
	})

#define ARRAY_PUSH(array, ...)                                                                     \
	({                                                                                         \
		__typeof__(*(array)->items) pushed_ = (__VA_ARGS__);                               \
		struct error *push_error_ = ARRAY_RESERVE(array, (array)->count + 1);              \
		if (!push_error_)                                                                  \
			(array)->items[(array)->count++] = pushed_;                                \
		push_error_;                                                                       \
	})

/* Sets the count. New items are zeroed. */
#define ARRAY_RESIZE(array, wanted)                                                                \
	array_resize(&(array)->items, &(array)->count, &(array)->capacity, wanted,                 \
		     sizeof(*(array)->items))

#define ARRAY_SORT(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
			: (void)0)

/* `ARRAY_EACH(item, &array)` declares item, a pointer to each in turn. */
#define ARRAY_EACH(item, array)                                                                    \
	for (__typeof__(*(array)->items) *item = (array)->items;                                   \
	     (array)->count && item < (array)->items + (array)->count; item++)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

MUST_CHECK struct error *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
MUST_CHECK struct error *array_resize(void *items, size_t *count, size_t *capacity, size_t wanted,
				      size_t item_size);

/* Sorts items that begin with a uint64_t key by that key: stable, in linear time. */
MUST_CHECK struct error *array_sort_by_key(void *items, size_t count, size_t item_size);

/* In items sorted by a leading uint64_t key, how many have a key that is at most `key`. */
size_t array_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key);
