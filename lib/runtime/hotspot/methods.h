/* From the address of a Method to its name, its source file and its lines. */
#pragma once

#include "base/table.h"
#include "runtime/hotspot/epochs.h"

struct hotspot_method {
	uint64_t key; /* the address */
	uint64_t epoch;
	uint64_t bytecodes; /* their address */
	uint32_t bytecode_bytes;
	uint32_t line_bytes;
	uint8_t *lines; /* compressed */
	struct managed_function function;
};

struct hotspot_methods {
	struct runtime_process *process;
	const struct hotspot_epochs *epochs;
	TABLE(struct hotspot_method) known;
	size_t size_bytes;
};

void hotspot_methods_release(struct hotspot_methods *methods);

enum method_finding {
	METHOD_FOUND,
	METHOD_ABSENT,	 /* what is at the address is no method, or cannot be read */
	METHOD_IN_DOUBT, /* classes were unloaded since the sample, so it may be another by now */
};

/* Any bytecode of the method, for hotspot_method_find. */
#define ANY_BYTECODE UINT64_MAX

/*
 * The method that was at an address at the time of the sample. It must hold `bytecode`, an address;
 * in a native method that may be 0. *out is valid until the next call.
 */
MUST_CHECK struct error *hotspot_method_find(struct hotspot_methods *methods, uint64_t address,
					     uint64_t bytecode, enum method_finding *finding,
					     const struct hotspot_method **out);

static inline bool hotspot_method_holds(const struct hotspot_method *method, uint64_t bytecode)
{
	return bytecode - method->bytecodes <= method->bytecode_bytes ||
	       (!bytecode && !method->bytecode_bytes);
}

/* With the line of the bytecode at an index. */
struct managed_place hotspot_method_place(const struct hotspot_methods *methods,
					  const struct hotspot_method *method, uint32_t index);
