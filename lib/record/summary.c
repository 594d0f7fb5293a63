#include <string.h>

#include "base/saturating.h"
#include "base/text.h"
#include "record/recorder.h"

static void print_stacks(const struct record_summary *summary, FILE *stream)
{
	static const char *const words[LOG_STACK_ENDS] = {
		[LOG_STACK_WHOLE] = "whole",
		[LOG_STACK_GUESSED] = "completed by guesses",
		[LOG_STACK_CUT] = "cut",
		[LOG_STACK_NO_RULE] = "ended at code without unwind rules",
		[LOG_STACK_FRAME_POINTER] = "as far as frame pointers led",
		[LOG_STACK_NOT_WALKED] = "not walked",
	};

	fputs("  stacks: ", stream);
	for (size_t end = 0; end < LOG_STACK_ENDS; end++) {
		double percent = summary->stack_percent[end];

		if (end == LOG_STACK_WHOLE || percent > 0)
			fprintf(stream, "%s%.2f%% %s", end == LOG_STACK_WHOLE ? "" : ", ", percent,
				words[end]);
		if (end == LOG_STACK_WHOLE && summary->totals.joined)
			fprintf(stream, " (%s joined)", text_count(summary->totals.joined).text);
	}
	fputc('\n', stream);
}

static void print_trouble(uint64_t count, const char *what, FILE *stream)
{
	if (count)
		fprintf(stream, "  %s %s\n", text_count(count).text, what);
}

void record_summary_print_gaps(const struct record_summary *summary, FILE *stream)
{
	for (size_t i = 0; i < summary->gap_count; i++) {
		const struct record_gap *gap = &summary->gaps[i];
		bool is_first = i == 0 || gap[-1].cause != gap->cause;
		bool is_last = i + 1 == summary->gap_count || gap[1].cause != gap->cause;

		fputs(is_first ? "  " : ", ", stream);
		text_write(stream, gap->event, "");
		fprintf(stream, " %s%.0f%%", is_first ? "covers " : "", gap->coverage);
		if (is_last)
			fprintf(stream, ": %s\n", coverage_gap_advice(gap->cause));
	}
	fputs(summary->missing_names, stream);
}

static const char *why_no_samples(const struct record_summary *summary)
{
	if (summary->was_never_resumed)
		return "it ended while still paused: shorten --delay, or send resume to --control";
	if (summary->has_unsampled_descendants)
		return "the target has child processes that were running already: add --tree to "
		       "sample them";
	if (summary->has_only_heap)
		return "too little was allocated with malloc to be sampled: lower --heap-interval";
	return "the target ran too little to be sampled: record for longer, or raise -F";
}

void record_summary_print(const struct record_summary *summary, const char *sink, FILE *stream)
{
	const struct log_totals *totals = &summary->totals;

	if (!stream)
		return;
	notice(stream, "%s samples, %s lost, %s to %s",
	       text_count(saturating_sub(totals->samples, summary->unsent_samples)).text,
	       text_count(totals->lost + totals->dropped + summary->unsent_samples).text,
	       text_size(summary->size_bytes).text, strcmp(sink, "-") == 0 ? "stdout" : sink);
	if (totals->samples)
		print_stacks(summary, stream);
	else if (!totals->lost && !totals->dropped && !summary->gap_count && !totals->unseen_heaps)
		fprintf(stream, "  %s\n", why_no_samples(summary));
	record_summary_print_gaps(summary, stream);
	print_trouble(summary->withheld_samples,
		      "samples were lost within the kernel, with room in the rings: lower -F",
		      stream);
	print_trouble(
		saturating_sub(totals->lost, summary->withheld_samples),
		summary->has_only_heap
			? "samples were lost while the recorder stood still, or came from another PID namespace"
			: "samples came faster than they could be taken: lower -F or --stack-size, or "
			  "raise --ring-size",
		stream);
	print_trouble(totals->lost_frees,
		      "frees were lost, so heap-live may show as many samples that are no leaks",
		      stream);
	print_trouble(totals->dropped,
		      "samples were dropped while the sink was too slow or out of reach", stream);
	print_trouble(summary->unsent_samples,
		      "samples are missing because they could not be delivered", stream);
	print_trouble(totals->throttled,
		      "times the kernel throttled sampling: lower -F, or raise "
		      "kernel.perf_event_max_sample_rate",
		      stream);
	print_trouble(totals->lost_records,
		      "records of mappings and threads were lost, so some names may be missing",
		      stream);
}
