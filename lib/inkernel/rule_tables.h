/* Fills the BPF program's tables with the unwind rules of objects. */
#pragma once

#include "base/table.h"
#include "inkernel/shared.h"
#include "object/object.h"

enum {
	RECENT_RULE_BITS = 10
};

struct rule_number_key {
	WITHOUT_PADDING(uint64_t low; uint64_t high;)
};

struct rule_number {
	struct rule_number_key key; /* a struct walk_rule */
};

struct rule_tables {
	struct walk_tables *shared;
	TABLE(struct rule_number) rules;	      /* in the order of shared->rules */
	uint16_t recent_rules[1 << RECENT_RULE_BITS]; /* their numbers, by a quick hash */
	ARRAY(uint32_t) rows;			      /* of the chunk in hand */
	uint32_t used_words;
	uint32_t evicted_sites;
	bool is_full; /* something did not fit */
};

/* Forgets all that was taught, and begins an epoch. Call it first, with `shared` set. */
MUST_CHECK struct error *rule_tables_clear(struct rule_tables *tables);
void rule_tables_release(struct rule_tables *tables);

/*
 * Where an object's directory lies in this epoch, and the offset up to which it reaches. 0 if the
 * object has no code that the program can walk, or if there is no room.
 */
uint32_t rule_tables_directory(struct rule_tables *tables, struct object *object, uint64_t *reach);

/*
 * Teaches the chunk around a frame's code. If that has no rule for the frame, or with `is_asked`,
 * also teaches what the unwinder knows of that one address. `code` is that of the frame's process.
 */
MUST_CHECK struct error *rule_tables_teach(struct rule_tables *tables, struct code_source *code,
					   const struct frame *frame, bool is_asked);
