/* Finds the very file that a running process has mapped, wherever it is by now. */
#pragma once

#include <sys/stat.h>

#include "elf/file.h"
#include "perf/record.h"

/*
 * A descriptor, also for a file that is deleted or in another mount namespace. Returns -1 if it is
 * out of reach, with errno EMFILE if that is why, or if it has been rewritten since `mapped_ns`.
 * A time of UINT64_MAX accepts a rewritten file.
 */
int live_file_open(uint32_t tid, const struct perf_map *map, uint64_t mapped_ns);

/* The length of path without the " (deleted)" that the kernel may have added. */
size_t live_path_length(const char *path);

/* A file's mtime or ctime on the clock of perf records; 0 if it is before the boot. */
uint64_t perf_time_of(struct timespec file_time);
