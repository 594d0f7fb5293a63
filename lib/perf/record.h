/* Decodes the kernel's records, whether they come from a ring or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/object_id.h"

#define PERF_NO_ID UINT32_MAX /* for a pid, tid or cpu that a record does not give */

/* The kernel's PERF_CONTEXT_USER_DEFERRED, which older headers lack. A cookie follows it. */
#define CALLCHAIN_USER_DEFERRED ((uint64_t)-640)

enum perf_record_kind {
	PERF_KIND_OTHER,
	PERF_KIND_SAMPLE,
	PERF_KIND_MAP,
	PERF_KIND_NAME,
	PERF_KIND_FORK,
	PERF_KIND_EXIT,
	PERF_KIND_LOST,
	PERF_KIND_THROTTLE,
	PERF_KIND_SWITCH,
	PERF_KIND_DEFERRED_CHAIN,
	PERF_KIND_KSYMBOL,
};

struct perf_sample {
	uint64_t ip;
	uint64_t period;	 /* the attribute's, if the record has none */
	struct cursor counters;	 /* see perf_next_counter */
	struct cursor callchain; /* addresses and PERF_CONTEXT_ marks, eight bytes each */
	struct cursor raw;
	struct cursor branches; /* see perf_next_branch */
	uint64_t address;	/* of the data; like the next two, 0 if the record has none */
	uint64_t weight;	/* the latency, in cycles */
	uint64_t data_source;	/* a perf_mem_data_src */
	uint64_t register_abi;
	struct cursor registers; /* eight bytes for each bit of sample_regs_user */
	struct cursor stack;	 /* what could be copied, from the stack pointer up */
};

struct perf_map {
	uint64_t start;
	uint64_t size;
	uint64_t offset;
	uint64_t device; /* with the inode, 0 if unknown */
	uint64_t inode;
	uint64_t generation;
	struct object_id id; /* where the record has a build id in their place */
	bool is_data;
	bool is_shared;
	const char *path;
};

/* Its pointers lead into the bytes that it was decoded from. */
struct perf_record {
	enum perf_record_kind kind;
	uint16_t misc;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time_ns; /* 0 if it has none */
	uint64_t id;	  /* of the event; 0 if it has none */
	union {
		struct perf_sample sample;
		struct perf_map map;
		const char *name;
		struct {
			uint32_t pid;
			uint32_t tid;
		} parent;
		struct {
			uint64_t cookie;
			struct cursor callchain; /* user addresses, with no PERF_CONTEXT_ mark */
		} deferred;
		struct {
			uint64_t address;
			uint32_t size;
			bool is_removed;
			const char *name;
		} ksymbol;
		uint64_t lost;
	};
};

/* bytes begin with the record's header; attr is its event's. False if it is malformed. */
bool perf_record_decode(const void *bytes, size_t size, const struct perf_event_attr *attr,
			struct perf_record *out);

/*
 * Fills only time_ns, id, pid, tid, cpu and misc, to order a record and to find its event. The id
 * lies at the same place for all events of a recording, so any attr will do for that. The first
 * PERF_RECORD_LEAD_BYTES of a sample are enough.
 */
enum {
	PERF_RECORD_LEAD_BYTES = 64
};
bool perf_record_peek(const void *bytes, size_t size, const struct perf_event_attr *attr,
		      struct perf_record *out);

/* Decodes all of a sample that comes before its stack copy, and tells where that begins, or 0. */
size_t perf_sample_decode_lead(const void *bytes, size_t size, const struct perf_event_attr *attr,
			       struct perf_record *out);

/* The size of the weight and the data source, which follow the stack copy. */
size_t perf_sample_tail_bytes(const struct perf_event_attr *attr);

struct perf_branch {
	uint64_t from;
	uint64_t to;
	bool is_mispredicted;
	bool is_predicted;
};

/* Steps through a sample's branch records, the newest first. False after the last. */
static inline bool perf_next_branch(struct cursor *branches, struct perf_branch *out)
{
	uint64_t words[3] = { 0 }; /* from, to and flags */
	const uint8_t *bytes = cursor_bytes(branches, sizeof(words));

	if (bytes)
		memcpy(words, bytes, sizeof(words));
	*out = (struct perf_branch){ words[0], words[1], .is_mispredicted = words[2] & 1,
				     .is_predicted = words[2] & 2 };
	return bytes;
}

struct perf_counter {
	uint64_t value;
	uint64_t id; /* 0 without PERF_FORMAT_ID */
};

/* Steps through a sample's counters, the leader first. False after the last. */
bool perf_next_counter(struct cursor *counters, uint64_t read_format, struct perf_counter *out);
