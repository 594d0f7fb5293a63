/* V8's strings, in each of their representations. */
#pragma once

#include "runtime/v8/heap.h"

/* The number of UTF-16 units; 0 for anything but a string. */
uint32_t v8_string_length(struct v8_heap *heap, uint64_t string);
/* False unless all `count` units from `start` on were read. */
bool v8_string_units(struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		     uint16_t *out);
/* As UTF-8, cut to fit `size` bytes. Other values give "". False if it has moved or is gone. */
bool v8_string_text(struct v8_heap *heap, uint64_t string, char *text, size_t size);
