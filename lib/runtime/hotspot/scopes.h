/* The methods, inlined into one another, that an address in an nmethod stands for. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

bool hotspot_has_scope(const struct hotspot_layout *layout, const struct hotspot_blob *blob,
		       uint64_t address);

/* Adds them to the blob's places, and sets the site's places, has_scope and is_described. */
MUST_CHECK struct error *hotspot_scopes_describe(struct hotspot_methods *methods,
						 struct code_source *code,
						 struct hotspot_blob *blob, uint64_t address,
						 bool is_return, struct hotspot_site *site);
