/*
 * A hash table whose rows lie side by side, in order of arrival, so it serves as a map and as an
 * interning table: a row's id is its index in `items`. All zeroes is an empty table.
 *
 * A row is a struct whose first member is called `key`. Keys are hashed and compared as bytes, so
 * the compiler accepts only a number, a pointer, or a struct that is declared WITHOUT_PADDING.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/padding.h"

/* What the macros below work on. */
struct table {
	void *rows;
	size_t count;
	size_t capacity;
	size_t key_size;
	size_t row_size;
	uint32_t *slots; /* 0 if empty */
	size_t slot_count;
};

/* The members of a table, for a named type. `items` moves when a row is added; ARRAY_EACH works. */
#define TABLE_MEMBERS(row_type)                                                                    \
	union {                                                                                    \
		struct table untyped;                                                              \
		struct {                                                                           \
			row_type *items;                                                           \
			size_t count;                                                              \
		};                                                                                 \
	}

#define TABLE(row_type)                                                                            \
	struct {                                                                                   \
		TABLE_MEMBERS(row_type);                                                           \
	}

/* `AUTO_TABLE TABLE(struct row) rows = { 0 };` releases the table at the end of the scope. */
#define AUTO_TABLE __attribute__((cleanup(cleanup_table)))

/* Sets *row to the row for a key, which is added, zero after its key, if need be. */
#define TABLE_INTERN(table, wanted, row, is_new)                                                   \
	({                                                                                         \
		TABLE_DECLARE_KEY(table, intern_key_, wanted);                                     \
		__typeof__((table)->items) *interned_ = (row);                                     \
		uint32_t interned_id_;                                                             \
                                                                                                   \
		(table)->untyped.key_size = sizeof((table)->items->key);                           \
		(table)->untyped.row_size = sizeof(*(table)->items);                               \
                                                                                                   \
		struct error *intern_error_ =                                                      \
			table_intern(&(table)->untyped, &intern_key_, &interned_id_, is_new);      \
		if (!intern_error_)                                                                \
			*interned_ = &(table)->items[interned_id_];                                \
		intern_error_;                                                                     \
	})

/* The row for a key, or NULL. */
#define TABLE_FIND(table, wanted)                                                                  \
	((__typeof__((table)->items))TABLE_CALL(table_find, table, wanted))
/* Starts to fetch the memory that a look-up of a key will need. */
#define TABLE_PREFETCH(table, wanted) TABLE_CALL(table_prefetch, table, wanted)
/* Removes the row for a key, if any. The last row takes its place and its id. */
#define TABLE_REMOVE(table, wanted) TABLE_CALL(table_remove, table, wanted)
/* Forgets the rows and keeps the memory. */
#define TABLE_CLEAR(table) table_clear(&(table)->untyped)
#define TABLE_RELEASE(table) table_release(&(table)->untyped)

/* The rest serves those macros. */

#define TABLE_DECLARE_KEY(table, name, value)                                                      \
	__typeof__((table)->items->key) name = (value);                                            \
	ASSERT_NO_PADDING(name);                                                                   \
	_Static_assert(offsetof(__typeof__(*(table)->items), key) == 0, "the key comes first");    \
	_Static_assert(sizeof(name) % 4 == 0, "keys are read in words of four bytes")

#define TABLE_CALL(function, table, wanted)                                                        \
	({                                                                                         \
		TABLE_DECLARE_KEY(table, wanted_key_, wanted);                                     \
		function(&(table)->untyped, &wanted_key_);                                         \
	})

MUST_CHECK struct error *table_intern(struct table *table, const void *key, uint32_t *id,
				      bool *is_new);
void *table_find(const struct table *table, const void *key);
void table_prefetch(const struct table *table, const void *key);
void table_remove(struct table *table, const void *key);
void table_clear(struct table *table);
void table_release(struct table *table);

static inline void cleanup_table(void *table)
{
	table_release(table);
}
