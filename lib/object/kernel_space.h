/* Frames in the kernel: this machine's own, or the one that a recording's mappings describe. */
#pragma once

#include "object/objects.h"

struct kernel_space;

MUST_CHECK struct error *kernel_space_create(struct objects *objects, bool is_live,
					     struct kernel_space **out);
void kernel_space_destroy(struct kernel_space *kernel);

struct objects *kernel_space_objects(const struct kernel_space *kernel);

/* Notes a PERF_RECORD_KSYMBOL. */
MUST_CHECK struct error *kernel_space_ksymbol(struct kernel_space *kernel, uint64_t address,
					      uint64_t size, const char *name, bool is_removed);
/* Notes a PERF_RECORD_MMAP of the kernel or a module, from a perf.data file. */
MUST_CHECK struct error *kernel_space_map(struct kernel_space *kernel, const struct perf_map *map);

MUST_CHECK struct error *kernel_space_locate(struct kernel_space *kernel, uint64_t address,
					     uint32_t flags, struct frame *out);
/* The function that holds a frame, with an offset as its address; a NULL name if unknown. */
MUST_CHECK struct error *kernel_space_find_symbol(struct kernel_space *kernel,
						  const struct frame *frame,
						  struct elf_symbol *out);

/* Prints an indented line with the cure if kernel frames were seen and could not be named. */
void kernel_space_warn(const struct kernel_space *kernel, FILE *stream);
