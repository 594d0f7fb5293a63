#include "elf/bytes.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

bool elf_bytes_read(const struct elf_bytes *source, uint64_t offset, void *bytes, size_t size)
{
	if (source->image) {
		if (offset > source->image_size || size > source->image_size - offset)
			return false;
		memcpy(bytes, source->image + offset, size);
		return true;
	}
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(source->fd, (char *)bytes + done,
						       size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}
