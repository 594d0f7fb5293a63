/*
 * Some programs copy their code to anonymous huge pages at the same address. It is still the
 * file's code. But the kernel reports no munmap, so an anonymous mapping where a library was
 * may as well be JIT code that came after dlclose.
 */
#pragma once

#include "elf/file.h"
#include "perf/record.h"

/* Whether this is an executable, which unlike a library stays for as long as its process. */
bool is_never_unmapped(const struct elf_file *file);

/* Whether two mappings are near enough to be parts of one file. */
bool are_neighbours(const struct perf_map *a, const struct perf_map *b);

/*
 * Given a present mapping of file, tells whether `anonymous` lies where the file's code belongs.
 * *out is then the part of it that does, with its offset in the file.
 */
bool find_moved_text(const struct elf_file *file, const struct perf_map *of_file,
		     const struct perf_map *anonymous, struct perf_map *out);
