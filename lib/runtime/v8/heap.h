/* Reads the objects of a running V8. Any pointer may be stale, so every read checks a type. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "runtime/runtime.h"
#include "runtime/v8/layout.h"

enum {
	V8_WORD_BYTES = 8,
	V8_POINTER_TAG = 1,
	V8_NO_TYPE = -1,
};

struct v8_heap {
	struct runtime_process *process;
	struct v8_layout layout;
	struct v8_known_map {
		uint64_t map;
		int32_t type;
	} maps[512];
	uint64_t meta_map;  /* the map of all maps, once one has been seen */
	struct arena arena; /* all that has been read */
	size_t arena_bytes;
	struct buffer scratch;
	struct error *error; /* the first that is ours, not the target's; taken after each step */
};

/* The first bytes of an object. */
struct v8_object {
	uint64_t pointer; /* with its tag */
	int32_t type;
	uint8_t bytes[80];
};

static inline bool v8_is_pointer(uint64_t word)
{
	return word % V8_WORD_BYTES == V8_POINTER_TAG;
}

static inline bool v8_is_smi(uint64_t word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* The collector overwrites the map of what it moves, and corrects the pointers to it only later. */
static inline bool v8_has_moved(const struct v8_object *object)
{
	return v8_is_pointer(object->pointer) && object->type == V8_NO_TYPE;
}

/* A field among the bytes that were read; else 0. */
uint64_t v8_word(const struct v8_object *object, int32_t offset);
uint32_t v8_u32(const struct v8_object *object, int32_t offset);

/* The instance type that a map describes, or V8_NO_TYPE if the word is no map. */
int32_t v8_map_type(struct v8_heap *heap, uint64_t map);
/* Gives its type, or V8_NO_TYPE. */
int32_t v8_read(struct v8_heap *heap, uint64_t pointer, struct v8_object *out);
/* One word of an object, without a look at its type; 0 if it cannot be read. */
uint64_t v8_read_word(struct v8_heap *heap, uint64_t pointer, int64_t offset);
/* An item of an array of words; 0 if there is none. */
uint64_t v8_read_item(struct v8_heap *heap, const struct v8_object *array, int32_t index);
/*
 * The bytes of an array, which begin at its offset `data`. They last until `into` is used again.
 * The cursor has failed if they cannot be read.
 */
struct cursor v8_read_bytes(struct v8_heap *heap, uint64_t array, int32_t data,
			    struct buffer *into);

bool v8_has_exited(struct v8_heap *heap);

/* Keeps an error for the end of the step, and tells whether there was none. */
bool v8_succeeds(struct v8_heap *heap, struct error *error);

/* A copy that lasts until v8_heap_forget; zeroes for NULL. NULL when too much is held already. */
void *v8_keep(struct v8_heap *heap, const void *bytes, size_t size);
bool v8_heap_is_full(const struct v8_heap *heap);
void v8_heap_forget(struct v8_heap *heap);
