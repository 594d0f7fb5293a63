#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	FIRST_CHUNK_BYTES = 1024,
	LARGEST_CHUNK_BYTES = 256 * 1024
};

struct arena_chunk {
	struct arena_chunk *older;
	size_t size;
	uint64_t words[];
};

void arena_release(struct arena *arena)
{
	while (arena->newest) {
		struct arena_chunk *chunk = arena->newest;

		arena->newest = chunk->older;
		free(chunk);
	}
	arena->used = 0;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = arena->newest;

	if (size > SIZE_MAX / 2)
		return NULL;
	size = roundup(size, sizeof(uint64_t));
	if (!chunk || size > chunk->size - arena->used) {
		size_t usual =
			chunk ? MIN(chunk->size * 2, LARGEST_CHUNK_BYTES) : FIRST_CHUNK_BYTES;

		chunk = malloc(sizeof(*chunk) + MAX(size, usual));
		if (!chunk)
			return NULL;
		chunk->older = arena->newest;
		chunk->size = MAX(size, usual);
		*arena = (struct arena){ .newest = chunk };
	}
	arena->used += size;
	return memset((char *)chunk->words + arena->used - size, 0, size);
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);

	return copy ? memcpy(copy, text, length) : NULL;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_text(arena, text, strlen(text));
}
