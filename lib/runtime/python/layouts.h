/* The versions of CPython that are known, and where each keeps things. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/python/shared.h"

enum {
	PYTHON_DEBUG_WORDS = 96 /* of _Py_DebugOffsets, as far as any version's are needed */
};

/*
 * `version` is as in PY_VERSION_HEX. From 3.13 the layout comes from debug_offsets, the start of
 * _PyRuntime. False for a version that is not known, and for offsets that make no sense.
 */
bool python_find_layout(uint32_t version, const uint64_t debug_offsets[PYTHON_DEBUG_WORDS],
			struct python_layout *out);
