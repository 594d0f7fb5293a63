/* How much this machine can spare. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	/* How many times less often a small machine is sampled by default. */
	SMALL_MACHINE_SLOWDOWN = 10
};

/* It has under 200 MiB of memory. Such a device has a slow processor too, and often only one. */
bool machine_is_small(void);

/* A limit on memory that suits 512 MiB or more, scaled down in proportion on a smaller machine. */
uint64_t machine_share_bytes(uint64_t usual_bytes);
