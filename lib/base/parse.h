/* Values as users type them, in any letter case and with spaces. Errors are usage errors. */
#pragma once

#include "base/array.h"

/* Process, thread or CPU numbers: ascending, each once. */
struct id_list {
	ARRAY_MEMBERS(uint32_t);
};

/* A whole number, decimal or 0x, with an optional k, M or G (powers of 1000). */
MUST_CHECK struct error *parse_count(const char *text, uint64_t least, uint64_t most,
				     uint64_t *out);
/* Bytes, above zero, with an optional K, M, G or T (powers of 1024). */
MUST_CHECK struct error *parse_size(const char *text, uint64_t *out_bytes);
/* A number that is not negative, with an optional % after it. */
MUST_CHECK struct error *parse_decimal(const char *text, double *out);
/* Seconds, or a number with a unit: ns, us, ms, s, m, h, d, w. Zero is accepted. */
MUST_CHECK struct error *parse_duration(const char *text, uint64_t *out_ns);
/* Adds numbers and ranges, as in "0,2-5", to list. */
MUST_CHECK struct error *parse_id_list(const char *text, struct id_list *list);
/* The place of text among `choices`, which end with NULL. */
MUST_CHECK struct error *parse_choice(const char *text, const char *const *choices, unsigned *out);

/* Adds id in its place, unless it is there. */
MUST_CHECK struct error *id_list_add(struct id_list *list, uint32_t id);
bool id_list_contains(const struct id_list *list, uint32_t id);
