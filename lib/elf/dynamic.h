/* The exported symbols as the loader finds them, by PT_DYNAMIC: for a file without sections. */
#pragma once

#include "elf/file.h"

struct dynamic_symbols {
	const Elf_Data *table; /* NULL if the file has none */
	const Elf_Data *names;
};

/* Both last as long as file. */
struct dynamic_symbols elf_dynamic_symbols(struct elf_file *file);
