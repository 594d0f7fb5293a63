/* The routines within the VM's large blobs: its stubs, and the entries of its interpreter. */
#pragma once

#include "runtime/hotspot/layout.h"

struct hotspot_routine {
	uint64_t start, end;
	uint64_t name; /* its address */
};

struct hotspot_routines {
	ARRAY_MEMBERS(struct hotspot_routine);
};

struct hotspot_stubs {
	struct target_memory *memory;
	const struct hotspot_layout *layout;
	uint64_t list_address; /* of StubCodeDesc::_list; 0 in a VM without a symbol table */
	uint64_t newest;       /* on that list, when it was read */
	struct hotspot_routines stubs, entries;
	bool has_read_entries;
};

void hotspot_stubs_release(struct hotspot_stubs *stubs);

/* Each gives a routine of all zeroes if none holds the address. */
MUST_CHECK struct error *hotspot_stub_at(struct hotspot_stubs *stubs, uint64_t address,
					 struct hotspot_routine *out);
MUST_CHECK struct error *hotspot_entry_at(struct hotspot_stubs *stubs, uint64_t address,
					  struct hotspot_routine *out);
