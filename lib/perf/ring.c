#include "perf/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

int ring_map(struct ring *ring, int fd, size_t size_bytes)
{
	uint8_t *pages =
		mmap(NULL, getpagesize() + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return errno;
	*ring = (struct ring){ (void *)pages, pages + getpagesize(), size_bytes };
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size_bytes);
	*ring = (struct ring){ 0 };
}

uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	size_t start = position & (ring->size_bytes - 1);
	size_t before_wrap = MIN(size, ring->size_bytes - start);

	memcpy(mempcpy(out, ring->data + start, before_wrap), ring->data, size - before_wrap);
}

void ring_consume(struct ring *ring, size_t size)
{
	ring->tail += size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
