/* The buffer through which the kernel hands over records. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* All zeroes is one that is not mapped. Positions count bytes since the start, and never wrap. */
struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size_bytes;
	uint64_t tail; /* the position of the oldest record that we still need */
};

/* size_bytes is a power of two, and at least a page. Returns 0 or an errno value. */
int ring_map(struct ring *ring, int fd, size_t size_bytes);
void ring_unmap(struct ring *ring);

/* The position after the newest whole record. */
uint64_t ring_head(const struct ring *ring);
void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size);
/* Gives the oldest bytes back to the kernel. */
void ring_consume(struct ring *ring, size_t size);
