/*
 * A hash table whose rows lie side by side and are numbered from 0 in order of arrival, so it
 * serves as a map and as an interning table. A row is a struct that begins with its key.
 * Keys are compared as bytes: their size is a multiple of four, and they have no padding.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct table {
	size_t key_size;
	size_t row_size;
	void *rows; /* moves when a row is added */
	size_t count;
	size_t capacity;
	uint32_t *slots; /* 0 if empty */
	size_t slot_count;
};

#define TABLE_OF(key_type, row_type)                                                               \
	((struct table){ .key_size = sizeof(key_type), .row_size = sizeof(row_type) })

void table_release(struct table *table);
/* Forgets the rows and keeps the memory. */
void table_clear(struct table *table);

/* Finds the row for key, or adds one that is zero after its key. is_new may be NULL. */
MUST_CHECK struct error *table_intern(struct table *table, const void *key, uint32_t *id,
				      bool *is_new);
/* The row for key, or NULL. */
void *table_find(const struct table *table, const void *key);
/* Starts to fetch the memory that a look-up of key will need. */
void table_prefetch(const struct table *table, const void *key);
/* Removes the row for key, if any. The last row takes its place and its number. */
void table_remove(struct table *table, const void *key);

static inline void *table_row(const struct table *table, size_t id)
{
	return (char *)table->rows + id * table->row_size;
}
