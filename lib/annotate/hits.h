/* The hits that lie in one function, by the symbol whose code they are in. */
#pragma once

#include "annotate/annotation.h"

struct offset_weight {
	uint64_t offset;
	struct weight weight;
};

struct sampled_symbol {
	struct sampled_symbol_key {
		WITHOUT_PADDING(uint64_t offset; uint64_t object;)
	} key;
	uint64_t size; /* 0 for an address that is in no known function */
	const char *name;
	struct weight weight;
	ARRAY(struct offset_weight) hits; /* by offset */
};

struct sampled_symbols {
	TABLE_MEMBERS(struct sampled_symbol); /* the heaviest first; not for lookups */
};

void sampled_symbols_release(struct sampled_symbols *symbols);

MUST_CHECK struct error *sampled_symbols_find(struct symbolizer *symbolizer,
					      const struct annotate_hits *hits,
					      const char *function, struct sampled_symbols *out);

/* Finds the innermost level that is this function, by its name or its mangled name. */
bool place_find_level(const struct symbol_place *place, const char *function, size_t *level);
/* Whether the place is in that function, or in code inlined into it. NULL matches every place. */
bool place_is_in(const struct symbol_place *place, const char *function);
