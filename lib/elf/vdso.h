/* The vdso that this kernel gives to programs of our own word size. */
#pragma once

#include "elf/file.h"

/* A copy of its image, or NULL. */
struct elf_file *vdso_open(void);
/* That of a running thread, which may be of another kind than ours; NULL if it cannot be read. */
struct elf_file *vdso_read(uint32_t tid, uint64_t address, uint64_t size);
