/* A row for each runtime. */
#include "runtime/runtime.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtime_table[] = {
	&runtime_v8,
	NULL,
};
