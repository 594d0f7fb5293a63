#pragma once

#include "runtime/hotspot/sites.h"

/* Names a frame that is in the code cache, and steps to its caller. Leaves any other alone. */
MUST_CHECK struct error *hotspot_walk_step(struct hotspot_vm *vm, struct runtime_step *step);
