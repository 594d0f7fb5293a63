/* Reads SOURCEs to their end, and warns of all that is missing from them. */
#pragma once

#include "profile/flat.h"
#include "profile/stack_filter.h"
#include "profile/warnings.h"

/* What the commands that analyse logs have in common. All zeroes is the default. */
struct profile_options {
	char *const *sources; /* none: LOG_DEFAULT_PATH */
	size_t source_count;
	const char *event;
	enum weighing weighing;
	enum flat_order order; /* for the commands that print a table */
	struct filter filter;
	struct symbolizer_options symbols;
	bool counts_heap_objects; /* see enum heap_event */
	bool is_one_side;	  /* of a comparison: every warning names its source */
	/* About what the result lacks; NULL: the stream for messages in `symbols`. */
	FILE *warnings;
};

static inline FILE *load_warning_stream(const struct profile_options *options)
{
	return options->warnings ?: options->symbols.messages;
}

/* Summed over the sources. */
struct load_summary {
	struct log_status status; /* its time is the longest; has_ended holds for all */
	uint64_t samples;	  /* read, before any filter */
	struct filter filter;	  /* the options', with days for its clock times; it owns nothing */
};

/* Samples that were taken but cannot be read. */
static inline uint64_t load_lost_samples(const struct log_status *status)
{
	return status->totals.lost + status->totals.dropped + status->missing;
}

/*
 * Gets each block, with those of its samples that pass the filters in input->samples. Under
 * --focus, --ignore or --hide the samples come at the end of their segment instead, with an empty
 * block: a function's name may follow its samples in the log. The samples of heap-live come
 * last of all, likewise.
 */
typedef struct error *load_visitor(void *context, const struct catalog_input *input,
				   const struct log_block *block);

/*
 * Keeps no sample. If options name an event, only its samples are passed on, and it is
 * an error that no source has it. summary may be NULL.
 */
MUST_CHECK struct error *load_samples(struct catalog *catalog,
				      const struct profile_options *options, load_visitor *visit,
				      void *context, struct load_summary *summary);

/*
 * The same, but memory holds one segment at a time. `finish` is called after each, and the catalog
 * then forgets its frames and stacks, unless heap-live still needs them.
 */
MUST_CHECK struct error *load_segments(struct catalog *catalog,
				       const struct profile_options *options, load_visitor *visit,
				       struct error *(*finish)(void *context), void *context,
				       struct load_summary *summary);

/* Logs, summed. */
struct analysis {
	struct catalog *catalog;
	struct profile profile; /* of every event */
	struct selection selection;
	struct load_summary summary;
	struct stack_filter *stacks; /* NULL without --focus, --ignore and --hide */
	struct profile unfocused;    /* only its sums by event, from before those were applied */
};

/* keys are enum profile_keys. Warns if no sample is selected. */
MUST_CHECK struct error *analysis_create(const struct profile_options *options, unsigned keys,
					 struct analysis **out);
/* Sees each block's samples, which have passed all filters but those of analysis->stacks. */
struct analysis_observer {
	struct error *(*see)(void *context, const struct catalog *catalog,
			     const struct catalog_input *input);
	void *context;
};

/* The same, for a view that needs the times of samples too. */
MUST_CHECK struct error *analysis_create_observed(const struct profile_options *options,
						  unsigned keys,
						  const struct analysis_observer *observer,
						  struct analysis **out);
void analysis_destroy(struct analysis *analysis);
DEFINE_AUTO(analysis)
