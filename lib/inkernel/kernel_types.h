/*
 * Where members lie in the running kernel's structures, from its BTF. libbpf could tell, but it
 * loads and indexes all types first, which costs as much as a thousand samples.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct kernel_member {
	const char *structure; /* a large one: those of a few members are not looked at */
	const char *name;
	uint32_t *offset_bytes;
};

/* Sets the offset of each. It reads only as far as the last of their structures. */
MUST_CHECK struct error *kernel_types_find(const char *path, const struct kernel_member *members,
					   size_t count);
/* The same, but slower, for structures of 8 members or more. An anonymous one is called "". */
MUST_CHECK struct error *kernel_types_find_small(const char *path,
						 const struct kernel_member *members, size_t count);
