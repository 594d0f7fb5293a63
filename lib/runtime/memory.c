#include "runtime/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

static size_t read_process(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = { bytes, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };
	ssize_t count = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);

	memory->is_denied = count < 0 && errno == EPERM;
	return count < 0 ? 0 : count;
}

struct target_memory memory_of_process(uint32_t pid)
{
	return (struct target_memory){ read_process, .pid = pid };
}

static size_t read_some(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (!address || !size || size > MEMORY_LARGEST_READ || address + size < address)
		return 0;
	return memory->read(memory, address, bytes, size);
}

bool memory_read(struct target_memory *memory, uint64_t address, void *bytes, size_t size)
{
	size_t count = read_some(memory, address, bytes, size);

	if (count < size)
		memset((char *)bytes + count, 0, size - count);
	return count == size;
}

uint64_t memory_u64(struct target_memory *memory, uint64_t address)
{
	uint64_t value;

	return memory_read(memory, address, &value, sizeof(value)) ? value : 0;
}

uint32_t memory_u32(struct target_memory *memory, uint64_t address)
{
	uint32_t value;

	return memory_read(memory, address, &value, sizeof(value)) ? value : 0;
}

bool memory_string(struct target_memory *memory, uint64_t address, char *text, size_t size)
{
	if (memchr(text, 0, read_some(memory, address, text, size)))
		return true;
	*text = 0;
	return false;
}
