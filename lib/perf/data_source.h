/* The kernel's perf_mem_data_src: where the data of a load or store was found. */
#pragma once

#include "base/text.h"

/* As in "L2 hit", "remote RAM hit" or "L1 miss". "" if the source does not say. */
struct phrase data_source_level(uint64_t source);
/* Another core had changed the cache line (HITM), as happens with true and false sharing. */
bool data_source_was_modified(uint64_t source);
