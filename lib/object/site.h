/* What the unwinder needs to know of the addresses in an object. */
#pragma once

#include "object/object.h"

/* Fills in the rule and the kind of a site whose object and offset are those of `address`. */
MUST_CHECK struct error *site_describe(struct code_source *code, uint64_t address, bool is_return,
				       struct code_site *site);

/* The function around `address`, which lies at `offset` in object. */
MUST_CHECK struct error *site_find_function(const struct arch *arch, struct object *object,
					    uint64_t offset, uint64_t address,
					    struct code_extent *out);
