/* Which of a runtime's own native frames are left out of a stack that has managed frames. */
#pragma once

#include "symbol/symbolizer.h"

/* What is known of a stack, from its root up to some frame. */
struct folded_stack {
	uint32_t as_leaf;   /* what is left of it if no managed frame follows */
	uint32_t as_caller; /* and if one does */
	bool has_managed;
	bool is_known;
};

enum frame_fate {
	FRAME_STAYS,
	FRAME_IS_MANAGED,
	FRAME_GOES,
	FRAME_GOES_BEFORE_MANAGED, /* it stays unless a managed frame follows */
};

/* `caller` describes the frames outside this one; it is NULL for a stack's outermost frame. */
static inline struct error *folding_judge(struct symbolizer *symbolizer, struct log_frame frame,
					  const struct folded_stack *caller, enum frame_fate *out)
{
	const struct log_object *object = symbolizer_object(symbolizer, frame.object);
	struct symbol_place place;

	*out = object->kind == LOG_OBJECT_MANAGED ? FRAME_IS_MANAGED : FRAME_STAYS;
	if (*out == FRAME_IS_MANAGED || object->folding == LOG_FOLD_NONE || !caller)
		return NULL;
	if (caller->has_managed) {
		*out = object->folding == LOG_FOLD_CALLEES ? FRAME_GOES : FRAME_GOES_BEFORE_MANAGED;
	} else if (object->folding == LOG_FOLD_CALLEES) {
		TRY(symbolizer_resolve(symbolizer, frame, SYMBOL_FUNCTION, &place));
		*out = place.is_unresolved ? FRAME_GOES_BEFORE_MANAGED : FRAME_STAYS;
	}
	return NULL;
}
