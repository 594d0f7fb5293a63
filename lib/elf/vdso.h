/* The vdso that this kernel gives to programs of our own word size. */
#pragma once

#include "elf/file.h"

/* A copy of its image, or NULL. */
struct elf_file *vdso_open(void);
