/* Finds the very file that a running process has mapped, wherever it is by now. */
#pragma once

#include <sys/stat.h>

#include "elf/file.h"
#include "perf/record.h"

/*
 * A descriptor, or -1 if the file is out of reach or has been rewritten since `mapped_ns`. It may
 * be deleted, or in another mount namespace.
 */
int live_file_open(uint32_t tid, const struct perf_map *map, uint64_t mapped_ns);

/* The length of path without the " (deleted)" that the kernel may have added. */
size_t live_path_length(const char *path);

/* Where a process keeps its perf-PID.map. */
struct jit_home {
	int folder_fd; /* its /tmp, or -1 */
	uint32_t pid;  /* as it knows itself */
	uid_t owner;
};

struct jit_home jit_home_find(uint32_t pid);
/* A descriptor, or -1 if there is no map that this process can have written since started_ns. */
int jit_home_open_map(const struct jit_home *home, uint64_t started_ns);
