/* The hits that lie in one function, by the symbol whose code they are in. */
#pragma once

#include "annotate/annotation.h"

struct offset_weight {
	uint64_t offset;
	struct weight weight;
};

struct sampled_symbol {
	struct symbol_key {
		uint64_t offset;
		uint64_t object;
	} key;
	uint64_t size; /* 0 for an address that has no name */
	const char *name;
	struct weight weight;
	ARRAY(struct offset_weight) hits; /* in order */
};

struct sampled_symbols {
	ARRAY_MEMBERS(struct sampled_symbol); /* the heaviest first */
};

void sampled_symbols_release(struct sampled_symbols *symbols);

MUST_CHECK struct error *sampled_symbols_find(struct symbolizer *symbolizer,
					      const struct annotate_hits *hits,
					      const char *function, struct sampled_symbols *out);

/* Whether the place is in that function, or in one that is inlined into it. NULL holds all. */
bool place_is_in(const struct symbol_place *place, const char *function);
