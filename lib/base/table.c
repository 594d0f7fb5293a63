#include "base/table.h"

#include <string.h>

#include "base/array.h"

static uint32_t word_at(const void *key, size_t offset)
{
	uint32_t word;

	memcpy(&word, (const char *)key + offset, sizeof(word));
	return word;
}

static size_t home_slot(const struct table *table, const void *key)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < table->key_size; at += sizeof(uint32_t)) {
		hash = (hash + word_at(key, at)) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash & (table->slot_count - 1);
}

static bool keys_equal(const struct table *table, const void *a, const void *b)
{
	for (size_t at = 0; at < table->key_size; at += sizeof(uint32_t))
		if (word_at(a, at) != word_at(b, at))
			return false;
	return true;
}

static size_t next_slot(const struct table *table, size_t slot)
{
	return (slot + 1) & (table->slot_count - 1);
}

/* The slot that holds key, or the empty one where it belongs. */
static size_t find_slot(const struct table *table, const void *key)
{
	size_t slot = home_slot(table, key);

	while (table->slots[slot] &&
	       !keys_equal(table, table_row(table, table->slots[slot] - 1), key))
		slot = next_slot(table, slot);
	return slot;
}

static struct error *grow_slots(struct table *table)
{
	size_t slot_count = MAX(table->slot_count * 2, 16);
	uint32_t *slots;

	TRY_ALLOC(table->count < UINT32_MAX / 2);
	TRY_ALLOC(slots = calloc(slot_count, sizeof(*slots)));
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (size_t id = 0; id < table->count; id++) {
		size_t slot = home_slot(table, table_row(table, id));

		while (slots[slot])
			slot = next_slot(table, slot);
		slots[slot] = id + 1;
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

	size_t slot = find_slot(table, key);

	if (is_new)
		*is_new = !table->slots[slot];
	if (!table->slots[slot]) {
		if (table->count == table->capacity)
			TRY(array_grow(&table->rows, &table->capacity, table->count + 1,
				       table->row_size));

		void *row = table_row(table, table->count);

		memset(row, 0, table->row_size);
		memcpy(row, key, table->key_size);
		table->slots[slot] = ++table->count;
	}
	*id = table->slots[slot] - 1;
	return NULL;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t held = table->count ? table->slots[find_slot(table, key)] : 0;

	return held ? table_row(table, held - 1) : NULL;
}

/* Pulls later entries back over an emptied slot, so that no probe stops short of them. */
static void close_hole(struct table *table, size_t hole)
{
	size_t mask = table->slot_count - 1;

	for (size_t slot = next_slot(table, hole); table->slots[slot];
	     slot = next_slot(table, slot)) {
		size_t home = home_slot(table, table_row(table, table->slots[slot] - 1));

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			table->slots[hole] = table->slots[slot];
			hole = slot;
		}
	}
	table->slots[hole] = 0;
}

void table_remove(struct table *table, const void *key)
{
	if (!table->count)
		return;

	size_t slot = find_slot(table, key);
	uint32_t held = table->slots[slot];

	if (!held)
		return;
	close_hole(table, slot);
	if (held != table->count) {
		const void *last = table_row(table, table->count - 1);

		table->slots[find_slot(table, last)] = held;
		memcpy(table_row(table, held - 1), last, table->row_size);
	}
	table->count--;
}
