#include "report/report.h"

#include <math.h>

#include "report/format.h"

const char *const report_format_names[] = { "flat", "callgraph", "folded", NULL };

static const struct report_writer {
	struct error *(*write)(const struct report *report);
	unsigned keys;
	bool merges_equal_names;
} writers[] = {
	[REPORT_FLAT] = { report_flat },
	[REPORT_CALLGRAPH] = { report_callgraph },
	[REPORT_FOLDED] = { report_folded, PROFILE_THREAD_NAME, true },
	[REPORT_NEIGHBORS] = { report_neighbors },
	[REPORT_BRANCHES] = { report_branches },
	[REPORT_DATA] = { report_data },
	[REPORT_LEVELS] = { report_data },
	[REPORT_TIME] = { report_time },
	[REPORT_WAITS] = { report_waits },
};

static uint64_t least_amount(double threshold, uint64_t whole)
{
	double least = ceil((double)whole * threshold / 100);

	return least < (double)whole ? (uint64_t)least : whole;
}

/* Without --event, a list of waits is of off-cpu, whatever the log's first event is. */
static struct error *select_waits(struct analysis *analysis, const struct profile_options *options)
{
	const struct catalog *catalog = analysis->catalog;
	struct selection waits;

	if (!error_absent(selection_find(catalog, LOG_OFF_CPU_EVENT, options->weighing, &waits)))
		return error_hint(error_create("the log has no waits"),
				  "record with --off-cpu; --by time finds a stall without it");
	if (!options->event) {
		analysis->selection = waits;
		return NULL;
	}
	for (uint32_t event = 0; event < catalog->events.count; event++)
		if (selection_has(&analysis->selection, event) &&
		    catalog_event_is_wait(catalog, event))
			return NULL;
	return error_usage("--waits takes the events " LOG_OFF_CPU_EVENT ", " LOG_RUN_QUEUE_EVENT
			   " and " SELECTION_WALL " only");
}

struct error *report_run(const struct report_options *options, FILE *out)
{
	const struct report_writer *writer = &writers[options->format];
	struct label_options labelling = { .by = options->by,
					   .merges_equal_names = writer->merges_equal_names };
	unsigned keys = writer->keys | grouping_keys(options->by) |
			(report_names_frames(options) ? 0 : PROFILE_NO_FRAMES);
	SCOPED(slices) slices = { .length_ns = options->slice_ns };
	SCOPED(single_waits) waits = { 0 };
	SCOPED(attribute_sums)
	attributes = attribute_sums_empty(options->format == REPORT_BRANCHES ? LOG_ATTRIBUTE_BRANCH
									     : LOG_ATTRIBUTE_DATA,
					  &options->profile);
	const struct analysis_observer by_attribute = { attribute_sums_see, &attributes };
	const struct analysis_observer by_time = { slices_see, &slices };
	const struct analysis_observer by_wait = { single_waits_see, &waits };
	AUTO(analysis) *analysis = NULL;
	AUTO(labels) *labels = NULL;

	TRY(analysis_create_observed(&options->profile, keys,
				     options->format == REPORT_TIME	? &by_time
				     : options->format == REPORT_WAITS	? &by_wait
				     : report_is_of_attributes(options) ? &by_attribute
									: NULL,
				     &analysis));
	TRY(attribute_sums_finish(&attributes, analysis, &options->profile));
	TRY(slices_finish(&slices));
	TRY(single_waits_finish(&waits));
	if (options->format == REPORT_WAITS)
		TRY(select_waits(analysis, &options->profile));
	TRY(labels_create(analysis->catalog, labelling, &labels));

	struct report report = {
		.options = options,
		.analysis = analysis,
		.labels = labels,
		.whole = selection_total(&analysis->selection, &analysis->profile),
		.slices = &slices,
		.waits = &waits,
		.attributes = &attributes,
		.out = out,
	};

	report.least = least_amount(options->threshold, report.whole.amount);
	if (report_names_functions(options)) {
		TRY(unresolved_count(&analysis->selection, &analysis->profile, &report.unresolved));
		unresolved_warn(&report.unresolved, analysis->catalog,
				load_warning_stream(&options->profile));
	}
	return writer->write(&report);
}
