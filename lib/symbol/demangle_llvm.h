/* LLVM's C++ demangler, which follows clang: constraints (Tk, Q) and template parameters (Tn). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Writes the name without its parameters. False if it is not sound, or does not fit. */
bool demangle_with_llvm(const char *name, char *out, size_t size);

#ifdef __cplusplus
}
#endif
