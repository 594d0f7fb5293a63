/* Which samples count, by where and when they were taken. */
#pragma once

#include "base/parse.h"
#include "profile/catalog.h"

/* A sample must pass each part that is set. All zeroes passes everything. */
struct filter {
	struct id_list pids;
	struct id_list tids;
	struct id_list cpus;
	struct name_patterns process_names;
	struct name_patterns thread_names;
	uint64_t from_ns; /* since the start of the sample's recording */
	uint64_t to_ns;	  /* excluded; 0: the end */
	/* These are the work of profile/stack_filter.h. */
	struct name_patterns focus;
	struct name_patterns ignore;
	struct name_patterns hide;
};

void filter_release(struct filter *filter);
/* Whether it can reject a sample. */
bool filter_is_set(const struct filter *filter);

/* Removes from input->samples those that do not pass, whatever their stacks. */
void filter_apply(const struct filter *filter, const struct catalog *catalog,
		  struct catalog_input *input);
