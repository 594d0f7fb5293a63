#include "base/table.h"

#include <string.h>

#include "base/array.h"

static inline void *table_row(const struct table *table, size_t id)
{
	return (char *)table->rows + id * table->row_size;
}

static uint32_t word_at(const void *key, size_t offset)
{
	uint32_t word;

	memcpy(&word, (const char *)key + offset, sizeof(word));
	return word;
}

static uint32_t hash_key(const struct table *table, const void *key)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < table->key_size; at += sizeof(uint32_t)) {
		hash = (hash + word_at(key, at)) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash;
}

static bool keys_equal(const struct table *table, const void *a, const void *b)
{
	for (size_t at = 0; at < table->key_size; at += sizeof(uint32_t))
		if (word_at(a, at) != word_at(b, at))
			return false;
	return true;
}

/*
 * A slot holds its row's id plus one in its low bits, and the rest of the key's hash above them. A
 * probe compares those first, which spares it a cache miss on nearly every row that does not match.
 */
static uint32_t slot_mask(const struct table *table)
{
	return table->slot_count - 1;
}

static uint32_t slot_value(const struct table *table, uint32_t hash, size_t id)
{
	return (hash & ~slot_mask(table)) | (id + 1);
}

static uint32_t id_in(const struct table *table, size_t slot)
{
	return (table->slots[slot] & slot_mask(table)) - 1;
}

static size_t next_slot(const struct table *table, size_t slot)
{
	return (slot + 1) & slot_mask(table);
}

/* The slot that holds key, or the empty one where it belongs. */
static inline size_t find_slot(const struct table *table, const void *key, uint32_t hash)
{
	size_t slot = hash & slot_mask(table);

	while (table->slots[slot] &&
	       ((table->slots[slot] ^ hash) > slot_mask(table) ||
		!keys_equal(table, table_row(table, id_in(table, slot)), key)))
		slot = next_slot(table, slot);
	return slot;
}

static struct error *grow_slots(struct table *table)
{
	size_t slot_count = MAX(table->slot_count * 2, 16);
	uint32_t *slots;

	TRY_ALLOC(table->count < UINT32_MAX / 4);
	TRY_ALLOC(slots = calloc(slot_count, sizeof(*slots)));
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (size_t id = 0; id < table->count; id++) {
		uint32_t hash = hash_key(table, table_row(table, id));
		size_t slot = hash & slot_mask(table);

		while (slots[slot])
			slot = next_slot(table, slot);
		slots[slot] = slot_value(table, hash, id);
	}
	return NULL;
}

void table_release(struct table *table)
{
	free(table->rows);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .row_size = table->row_size };
}

void table_clear(struct table *table)
{
	if (table->count)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	table->count = 0;
}

struct error *table_intern(struct table *table, const void *key, uint32_t *id, bool *is_new)
{
	if (table->count * 2 >= table->slot_count)
		TRY(grow_slots(table));

	uint32_t hash = hash_key(table, key);
	size_t slot = find_slot(table, key, hash);

	if (is_new)
		*is_new = !table->slots[slot];
	if (!table->slots[slot]) {
		if (table->count == table->capacity)
			TRY(array_grow(&table->rows, &table->capacity, table->count + 1,
				       table->row_size));

		void *row = table_row(table, table->count);

		memset(row, 0, table->row_size);
		memcpy(row, key, table->key_size);
		table->slots[slot] = slot_value(table, hash, table->count++);
	}
	*id = id_in(table, slot);
	return NULL;
}

void *table_find(const struct table *table, const void *key)
{
	if (!table->count)
		return NULL;

	size_t slot = find_slot(table, key, hash_key(table, key));

	return table->slots[slot] ? table_row(table, id_in(table, slot)) : NULL;
}

void table_prefetch(const struct table *table, const void *key)
{
	if (table->count)
		__builtin_prefetch(&table->slots[hash_key(table, key) & slot_mask(table)]);
}

/* Pulls later entries back over an emptied slot, so that no probe stops short of them. */
static void close_hole(struct table *table, size_t hole)
{
	size_t mask = slot_mask(table);

	for (size_t slot = next_slot(table, hole); table->slots[slot];
	     slot = next_slot(table, slot)) {
		size_t home = hash_key(table, table_row(table, id_in(table, slot))) & mask;

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			table->slots[hole] = table->slots[slot];
			hole = slot;
		}
	}
	table->slots[hole] = 0;
}

void table_remove(struct table *table, const void *key)
{
	if (!table_find(table, key))
		return;

	size_t slot = find_slot(table, key, hash_key(table, key));
	uint32_t id = id_in(table, slot);

	close_hole(table, slot);
	if (id != table->count - 1) {
		const void *last = table_row(table, table->count - 1);
		uint32_t hash = hash_key(table, last);

		table->slots[find_slot(table, last, hash)] = slot_value(table, hash, id);
		memcpy(table_row(table, id), last, table->row_size);
	}
	table->count--;
}
