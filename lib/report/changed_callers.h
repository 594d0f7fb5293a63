/*
 * New work is often spread thinly over kernel and library functions, so that no row of self shows
 * it. These few callers of the program's own say what changed.
 */
#pragma once

#include "report/diff.h"

/* Replaces `out` with copies of at most `most` of the diff's rows, the most telling first. */
MUST_CHECK struct error *changed_callers_choose(const struct diff *diff, size_t most,
						struct diff_rows *out);
