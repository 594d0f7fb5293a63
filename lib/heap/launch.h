/* Gets the heap library into a command, or says why that cannot be done. */
#pragma once

#include "elf/file.h"
#include "heap/channel.h"
#include "target/target.h"

/* All zeroes is one that does nothing. */
struct heap_launch {
	struct heap_channel *channel;
	char *preload; /* the value of LD_PRELOAD */
};

void heap_launch_release(struct heap_launch *launch);

/* Call it before target_create with these options. The interval is as for heap_channel_create. */
MUST_CHECK struct error *heap_launch_prepare(struct heap_launch *launch, uint32_t interval_bytes,
					     struct target_options *target);
/* Refuses a program whose allocations the library would not see. */
MUST_CHECK struct error *heap_launch_check(const char *program);

/* Go allocates without malloc, even in a program that has the C library. */
bool heap_file_is_go(const struct elf_file *file);
