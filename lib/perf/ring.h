/* The ring buffers through which the kernel hands over records, and their merging by time. */
#pragma once

#include "perf/open.h"
#include "perf/record.h"

/* Positions count bytes since the start, and never wrap. */
struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size_bytes;
	uint64_t tail; /* the position of the oldest record that we still need */
	int fd;	       /* of the dummy event that owns the ring; poll it */
	uint32_t cpu;
	uint32_t tag; /* the caller's */
};

/* A record that is still in its ring. */
struct ring_entry {
	uint64_t time_ns;
	uint64_t id;   /* of its event */
	uint32_t ring; /* the index in the set */
	uint16_t type; /* PERF_RECORD_... */
	uint16_t size_bytes;
};

/* Rings that are read together. All zeroes is an empty set. */
struct ring_set {
	ARRAY_MEMBERS(struct ring);
	ARRAY(struct ring_entry) entries; /* filled by ring_set_merge */
};

struct ring_options {
	pid_t tid; /* where the owning event is opened; 0, this thread, outlives every target */
	uint32_t cpu;
	size_t size_bytes;   /* a power of two; raised to a page */
	size_t wakeup_bytes; /* poll wakes after this many; 1: at each record; 0: when half full */
	uint32_t tag;
};

/*
 * Sets the clock, sample_id_all and the sample_type bits that every event needs which writes to a
 * ring, so that any record's time and id lie at a fixed place. An event that samples must add
 * PERF_SAMPLE_IP, and may add the fields that come after PERF_SAMPLE_CPU.
 */
void ring_apply_format(struct perf_event_attr *attr);
/* A disabled PERF_COUNT_SW_DUMMY event in that format, which every user may open. */
struct perf_event_attr ring_dummy_attr(void);

/*
 * Adds a ring, which moves the others in memory. A refusal is explained in terms of `event`.
 * If ring_error_is_too_large, a smaller ring may still fit.
 */
MUST_CHECK struct error *ring_set_add(struct ring_set *set, const struct ring_options *options,
				      const struct event *event);
/* The ring exceeds the memory that may be locked. */
bool ring_error_is_too_large(const struct error *error);
/* The first ring of that CPU whose tag has all of these bits, or NULL. */
struct ring *ring_set_find(const struct ring_set *set, uint32_t cpu, uint32_t tag_bits);
/* Unmaps the rings and leaves the set empty. */
void ring_set_release(struct ring_set *set);

/* Sends the records of the event at fd, which is on the ring's CPU, to the ring. */
MUST_CHECK struct error *ring_set_output(const struct ring *ring, int fd);

/*
 * Lists in set->entries the records up to until_ns, oldest first, without copying them. The caller
 * takes each in turn: it is at the tail of its ring, until ring_consume.
 *
 * Read the clock, then call this. An older record that is still missing cannot be one that these
 * depend on, since the kernel writes a record before the thread goes on. UINT64_MAX takes all.
 */
MUST_CHECK struct error *ring_set_merge(struct ring_set *set, uint64_t until_ns);

/* `body` is what follows the header, for the types that perf_record_decode does not know. */
typedef struct error *ring_visitor(void *context, const struct ring *ring, uint32_t type,
				   const struct perf_record *record, struct cursor body);

/*
 * Merges, decodes and consumes the records up to until_ns, and adds PERF_RECORD_LOST to *lost.
 * It is for side-band records and short samples; attr gives their layout.
 */
MUST_CHECK struct error *ring_set_drain(struct ring_set *set, uint64_t until_ns,
					const struct perf_event_attr *attr, ring_visitor *visit,
					void *context, uint64_t *lost);

/* The position after the newest whole record. */
uint64_t ring_head(const struct ring *ring);
void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size);
/* Gives the oldest bytes back to the kernel. */
void ring_consume(struct ring *ring, size_t size);
