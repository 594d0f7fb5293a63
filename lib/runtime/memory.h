/*
 * Reads a running process without stopping it. What it holds is untrusted, and may have changed
 * since the sample: check each pointer, length and count.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	MEMORY_LARGEST_READ = 16 << 20
};

/* A test or a fuzz target sets `read` and `source` itself. */
struct target_memory {
	/* The bytes that were read, from the start of the range. */
	size_t (*read)(struct target_memory *memory, uint64_t address, void *bytes, size_t size);
	const void *source;
	uint32_t pid;
	bool is_denied; /* the last read failed for lack of privilege */
};

struct target_memory memory_of_process(uint32_t pid);

/* False unless all of it was read; the rest is then zeroes. One system call. */
bool memory_read(struct target_memory *memory, uint64_t address, void *bytes, size_t size);
/* Each gives 0 if it cannot be read. */
uint64_t memory_u64(struct target_memory *memory, uint64_t address);
uint32_t memory_u32(struct target_memory *memory, uint64_t address);
/* A string that ends with a zero byte. False, and "", unless it fits in `size` bytes. */
bool memory_string(struct target_memory *memory, uint64_t address, char *text, size_t size);
