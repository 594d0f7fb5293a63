/* Says why an event has no count although the target ran. */
#pragma once

#include "count/raw_count.h"

/* What one event has added up to, over all rows and reads. */
struct event_progress {
	uint64_t waiting_ns; /* enabled while the target ran */
	bool has_run;
	bool is_in_error;
	bool was_explained;
};

void event_progress_add(struct event_progress *progress, const struct raw_count *count);

/* `progress` has one item for each event. Each group is explained once, as soon as that is sure. */
void uncounted_explain(struct evlist *evlist, struct event_progress *progress);
