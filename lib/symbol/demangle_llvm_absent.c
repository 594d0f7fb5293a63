/* For a build without LLVM 18 or later: names that only LLVM understands stay mangled. */
#include "symbol/demangle_llvm.h"

bool demangle_with_llvm(const char *name, char *out, size_t size) // NOLINT: as the real one
{
	return false;
}
