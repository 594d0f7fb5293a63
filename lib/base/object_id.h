/* What tells one build of an object from another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/padding.h"

enum {
	OBJECT_ID_LONGEST = 32
};

enum object_id_kind {
	OBJECT_ID_NONE,	     /* the file was never seen */
	OBJECT_ID_BUILD,     /* the GNU build id */
	OBJECT_ID_CODE_HASH, /* for a file without one: a hash that stripping leaves alone */
};

/* Unused bytes are zero, so an id can be part of a table's key. */
struct object_id {
	WITHOUT_PADDING(uint16_t kind; uint16_t size; uint8_t bytes[OBJECT_ID_LONGEST];)
};

struct object_id_text {
	char text[2 * OBJECT_ID_LONGEST + 1];
};

static inline bool object_id_equal(const struct object_id *a, const struct object_id *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline struct object_id_text object_id_hex(const struct object_id *id)
{
	struct object_id_text hex = { 0 };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}
