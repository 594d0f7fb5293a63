/* A row for each runtime. */
#include "runtime/hotspot/hotspot.h"
#include "runtime/python/python.h"
#include "runtime/runtime.h"
#include "runtime/v8/v8.h"

const struct runtime *const runtime_table[] = {
	&runtime_hotspot,
	&runtime_python,
	&runtime_v8,
	NULL,
};
