/* Many small allocations that never move and are freed together. All zeroes is an empty arena. */
#pragma once

#include <stddef.h>

struct arena {
	struct arena_chunk *newest;
	size_t used;
};

/* Frees everything. The arena can be used again. */
void arena_release(struct arena *arena);

/* Zeroed and aligned to eight bytes; NULL if memory runs out. */
void *arena_alloc(struct arena *arena, size_t size);
/* A terminated copy of `length` bytes; NULL if memory runs out. */
char *arena_text(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
