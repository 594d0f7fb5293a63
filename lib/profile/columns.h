/* The events of a sampled group side by side, and the ratios between them, for each label. */
#pragma once

#include "base/text.h"
#include "profile/labels.h"
#include "profile/selection.h"

/* Events come first, then ratios. There are none unless the selected event is in a group.
 * A log of `record --topdown` has only the shares of the first level, which count as ratios. */
struct columns;

MUST_CHECK struct error *columns_create(const struct profile *profile,
					const struct selection *selection, struct labels *labels,
					struct columns **out);
void columns_destroy(struct columns *columns);
DEFINE_AUTO(columns)

size_t columns_count(const struct columns *columns);
bool columns_is_ratio(const struct columns *columns, size_t column);
/* An event's name is untrusted. */
const char *columns_title(const struct columns *columns, size_t column);
/* The same for programs. */
const char *columns_key(const struct columns *columns, size_t column);

/* What an event counted in the label itself. */
uint64_t columns_amount(const struct columns *columns, size_t column, uint32_t label);
/* That, or a ratio of two such amounts: NAN if the divisor is 0. */
double columns_value(const struct columns *columns, size_t column, uint32_t label);
/* The same for people. */
struct phrase columns_text(const struct columns *columns, size_t column, uint32_t label);
