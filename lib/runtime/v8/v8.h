/* V8, as node has it. pmcprof-languages(7) says what it gives. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime runtime_v8;
