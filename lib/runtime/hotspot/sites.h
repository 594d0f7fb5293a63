/*
 * What runs at an address in the code cache, and how to leave its frame. Worked out once for each.
 */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/stubs.h"

/* All that is kept about a running VM. */
struct hotspot_vm {
	struct runtime_process *process;
	struct hotspot_tables tables;
	struct hotspot_layout layout;
	uint64_t call_stub_return; /* 0 until the VM has started */
	uint64_t return_barrier;   /* where the VM keeps that stub's address, or 0 */
	struct hotspot_epochs epochs;
	struct hotspot_blobs blobs;
	struct hotspot_methods methods;
	struct hotspot_stubs stubs;
};

/* Both results are valid until the next call, and NULL if the code is not known. */
MUST_CHECK struct error *hotspot_site_at(struct hotspot_vm *vm, uint64_t address, bool is_return,
					 struct hotspot_blob **blob,
					 const struct hotspot_site **site);
