/* How much this machine can spare. */
#pragma once

#include <stdint.h>

/* A limit on memory that suits 512 MiB or more, scaled down in proportion on a smaller machine. */
uint64_t machine_share_bytes(uint64_t usual_bytes);
