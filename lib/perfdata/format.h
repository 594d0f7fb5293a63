/* Facts of the format that perf documents in perf.data-file-format.txt. Private to this folder. */
#pragma once

#include "base/cursor.h"

#define PERFDATA_MAGIC "PERFILE2"
#define PERFDATA_SWAPPED_MAGIC "2ELIFREP"
#define PERFDATA_OLD_MAGIC "PERFFILE"

/* The records that perf adds to the kernel's. */
enum {
	PERFDATA_FIRST_OWN_RECORD = 64,
	PERFDATA_ATTR = 64,
	PERFDATA_EVENT_TYPE = 65,
	PERFDATA_TRACING_DATA = 66,
	PERFDATA_BUILD_ID = 67,
	PERFDATA_FINISHED_ROUND = 68,
	PERFDATA_AUXTRACE = 71,
	PERFDATA_EVENT_UPDATE = 78,
	PERFDATA_FEATURE = 80,
	PERFDATA_COMPRESSED = 81,
	PERFDATA_COMPRESSED_WITH_SIZE = 83,
};

enum {
	PERFDATA_MAGIC_BYTES = 8,
	RECORD_HEAD_BYTES = 8,
};

struct record_head {
	uint32_t type;
	uint16_t misc;
	uint16_t size; /* the head included; not always a multiple of 8 */
};

static inline struct record_head record_head_read(struct cursor *record)
{
	struct record_head head;

	head.type = cursor_u32(record);
	head.misc = cursor_u16(record);
	head.size = cursor_u16(record);
	return head;
}
