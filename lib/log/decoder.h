/* Turns the payloads of one segment after another into records. Private to this folder. */
#pragma once

#include "log/format.h"
#include "log/reader.h"

struct decoder;

MUST_CHECK struct error *decoder_create(struct decoder **out);
void decoder_destroy(struct decoder *decoder);

/*
 * Fills the header and the arrays of block, whose starts_segment is set, from what follows the
 * totals in a body. After a payload that is not valid, only the start of a segment may follow.
 */
MUST_CHECK struct error *decoder_decode(struct decoder *decoder, struct cursor body,
					struct log_block *block, bool *is_valid);

/* The error for input that is past one of the format's limits. */
NEW_ERROR struct error *error_past_limit(const char *what, uint64_t limit);
