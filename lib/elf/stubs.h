/* Code that no symbol table names, but whose purpose its instructions prove. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "elf/symbols.h"

struct elf_stubs {
	ARRAY_MEMBERS(struct elf_symbol);
};

/* Adds each PLT stub as NAME@plt, with its name in `names`. x86-64 and arm64. */
MUST_CHECK struct error *elf_find_plt_stubs(struct elf_file *file, const struct elf_symbols *known,
					    struct arena *names, struct elf_stubs *stubs);

/* Where a function of the vdso is one jump to a nameless body, adds that body under its name. */
MUST_CHECK struct error *elf_find_vdso_bodies(struct elf_file *file,
					      const struct elf_symbols *known,
					      struct elf_stubs *stubs);

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define ARM64_BTI_C UINT32_C(0xd503245f)
