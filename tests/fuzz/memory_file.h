/* For fuzz targets whose parser takes a descriptor. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"

static inline int memory_file(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (file_write_all(fd, bytes, size) != 0 || lseek(fd, 0, SEEK_SET) != 0)
		abort();
	return fd;
}
