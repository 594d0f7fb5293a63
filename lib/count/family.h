/* A thread that was there before us, and the reports that its descendants make as they exit. */
#pragma once

#include "count/feed.h"
#include "count/meter.h"

struct family {
	uint32_t tid;
	struct taps taps;   /* for its lineage */
	struct banks banks; /* inherited, and so one for each CPU, or they could have no rings */
	/* One for each slot: the kernel serialises a counter's reports, but not those of several.
	 */
	struct feeds feeds;
	ARRAY(size_t) feed_columns;
	size_t living_descendants;
	struct reading reported[]; /* by those that have exited */
};

/* What one slot counted in one thread. A thread that exits makes one for each feed. */
struct exit_report {
	struct family *family;
	size_t column;
	struct target_thread thread; /* without a name */
	struct slot_values values;
};

struct exit_reports {
	ARRAY_MEMBERS(struct exit_report);
};

/* Many kernels, 6.1 among them, accept the request for reports and then never make one. */
bool family_reports_work(const struct target *target);
/* The size that each ring can have within the memory that may be locked. */
size_t family_ring_bytes(const struct meter *meter, size_t family_count);

MUST_CHECK struct error *family_create(const struct meter *meter, uint32_t tid,
				       struct family **out);
void family_destroy(struct family *family);
MUST_CHECK struct error *family_ask_for_reports(struct family *family, struct meter *meter,
						const struct feed_options *rings);
/* Adds the reports that are waiting. */
MUST_CHECK struct error *family_collect(struct family *family, struct exit_reports *reports,
					uint64_t *lost);
