#include "report/report.h"

#include <math.h>

#include "report/format.h"

const char *const report_format_names[] = { "flat", "callgraph", "folded", NULL };

static const struct format {
	struct error *(*write)(const struct report *report);
	unsigned keys;
	bool merges_namesakes;
} formats[] = {
	[REPORT_FLAT] = { report_flat },
	[REPORT_CALLGRAPH] = { report_callgraph },
	[REPORT_FOLDED] = { report_folded, PROFILE_THREAD_NAME, true },
};

static uint64_t least_amount(double threshold, uint64_t whole)
{
	double least = ceil((double)whole * threshold / 100);

	return least < (double)whole ? (uint64_t)least : whole;
}

struct error *report_run(const struct report_options *options, FILE *out)
{
	const struct format *format = &formats[options->format];
	struct label_options labelling = { .by = options->by,
					   .merges_equal_names = format->merges_namesakes };
	unsigned keys = format->keys | grouping_keys(options->by) |
			(report_names_frames(options) ? 0 : PROFILE_NO_FRAMES);
	AUTO(analysis) *analysis = NULL;
	AUTO(labels) *labels = NULL;

	TRY(analysis_create(&options->profile, keys, &analysis));
	TRY(labels_create(analysis->catalog, labelling, &labels));

	struct report report = {
		.options = options,
		.analysis = analysis,
		.labels = labels,
		.whole = selection_total(&analysis->selection, &analysis->profile),
		.out = out,
	};

	report.least = least_amount(options->threshold, report.whole.amount);
	return format->write(&report);
}
