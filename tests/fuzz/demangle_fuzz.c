/* The input as a mangled name of any language. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "symbol/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *name = strndup((const char *)bytes, size);
	struct demangled out;

	if (name && (demangle(name, &out) || demangle_ada(name, &out)) &&
	    strlen(out.text) > LOG_LONGEST_NAME)
		abort();
	return 0;
}
