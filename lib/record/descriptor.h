/* One open perf_event of a recording, and what the kernel has counted with it. */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"

enum descriptor_role {
	DESCRIPTOR_SIDE_BAND,
	DESCRIPTOR_LEADER, /* of a group, or an event alone: it gives the samples */
	DESCRIPTOR_MEMBER,
	DESCRIPTOR_REFERENCE, /* see attr_for_reference */
	DESCRIPTOR_CPU_WIDE,  /* gives the samples in place of a thread's leaders, which count on */
};

/* The result of read(2) on an event, with its inherited copies. */
struct descriptor_counts {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t lost_samples; /* 0 before Linux 6.0 */
};

struct descriptor {
	int fd;
	enum descriptor_role role;
	uint32_t event; /* the index of its leader */
	int cpu;
	uint64_t id;
	uint64_t read_format;
	bool starts_at_exec;
	bool ends_with_thread;	/* it is on a thread, and nothing inherits it */
	bool adds_time_enabled; /* false if another descriptor already measures the same time */
	struct descriptor_counts last_read;
};

struct descriptor_list {
	ARRAY_MEMBERS(struct descriptor);
};

/* Brings last_read up to date. */
void descriptor_read(struct descriptor *descriptor);

/*
 * Adds the last readings of one thread's descriptors, or of the CPU-wide ones, to `sums`, which has
 * an entry for each event. A thread has a descriptor for each CPU, and all of them are enabled
 * whenever it runs anywhere, so its time enabled is their maximum and not their sum.
 */
void descriptor_list_sum(const struct descriptor_list *list, bool is_per_thread,
			 struct descriptor_counts *sums, size_t event_count);
