/* Samples summed by their attributes. Memory follows the distinct ones, not the samples. */
#pragma once

#include "profile/load.h"

#define ATTRIBUTE_NONE UINT32_MAX

struct attribute_sum {
	struct attribute_key {
		/* `earlier` is the preceding branch record, if kept, or ATTRIBUTE_NONE. */
		WITHOUT_PADDING(uint32_t attribute; uint32_t earlier; uint32_t event;
				uint32_t stack;)
	} key;
	struct weight weight;	/* a sample counts once for each of its branch records */
	uint64_t latency;	/* in cycles, summed */
	uint64_t timed_samples; /* those that had one */
};

/* Samples that have no attribute of the kind are under ATTRIBUTE_NONE. */
struct attribute_sums {
	TABLE_MEMBERS(struct attribute_sum);
	enum log_attribute_kind kind;
	struct id_map latest; /* by attribute, the row that it last added to: most often the next */
	bool keeps_stacks;
	bool keeps_earlier;
	bool has_any; /* after attribute_sums_finish */
};

struct attribute_sums attribute_sums_empty(enum log_attribute_kind kind,
					   const struct profile_options *options);
void attribute_sums_release(struct attribute_sums *sums);

/* For an analysis_observer. */
MUST_CHECK struct error *attribute_sums_see(void *sums, const struct catalog *catalog,
					    const struct catalog_input *input);

/*
 * Keeps the selected samples that pass the stack filters; event and stack become 0. If the options
 * name no event and the selected one has no such attributes, it selects the first that has.
 */
MUST_CHECK struct error *attribute_sums_finish(struct attribute_sums *sums,
					       struct analysis *analysis,
					       const struct profile_options *options);

/* analysis_create, and all of the above for branches, each with the one before it. */
MUST_CHECK struct error *analysis_create_with_branches(const struct profile_options *options,
						       struct attribute_sums *sums,
						       struct analysis **out);
