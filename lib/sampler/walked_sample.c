/* The one way into the log for a sample, and the sums of how the stacks ended. */
#include "base/saturating.h"
#include "sampler/attributes.h"
#include "sampler/threads.h"

struct error *sampler_add_walked(struct sampler *sampler, const struct walked_sample *sample)
{
	struct stack_end_sums *sums = &sampler->stack_end_sums[sample->event];
	struct log_sample written = {
		.time_ns = saturating_sub(sample->time_ns, sampler->options.start_ns),
		.period = sample->period,
		.event = sample->event,
		.cpu = sample->cpu,
	};
	struct thread *thread;

	if (sampler->is_paused)
		return NULL;
	if (sampler->is_dropping) {
		log_writer_totals(sampler->options.log)->dropped++;
		return NULL;
	}
	TRY(threads_get(sampler, sample->pid, sample->tid, &thread));
	TRY(threads_define(sampler, thread, sample->time_ns));
	TRY(stack_writer_add(sampler->stack_writer, sample->stack, sample->time_ns,
			     &written.stack));
	if (sampler->attributes)
		TRY(attribute_writer_add(sampler->attributes, thread, sample));
	if (sample->heap_change)
		TRY(log_writer_heap_change(sampler->options.log, sample->heap_change));
	written.thread = thread->state->log_id;
	log_writer_totals(sampler->options.log)->walked_in_kernel +=
		sample->stack->was_walked_in_kernel;
	TRY(missing_rules_add(&sampler->missing_rules, sample->stack));
	sums->samples++;
	sums->periods[sample->stack->end] += (double)MAX(sample->period, 1);
	return log_writer_sample(sampler->options.log, &written);
}

void sampler_stack_shares(const struct sampler *sampler, double percent[LOG_STACK_ENDS])
{
	uint64_t samples = 0;

	memset(percent, 0, LOG_STACK_ENDS * sizeof(*percent));
	for (size_t event = 0; event < LOG_MOST_EVENTS; event++)
		samples += sampler->stack_end_sums[event].samples;

	/* The periods of two events have different units, so events weigh by their samples. */
	for (size_t event = 0; event < LOG_MOST_EVENTS; event++) {
		const struct stack_end_sums *sums = &sampler->stack_end_sums[event];
		double total = 0;

		for (size_t end = 0; end < LOG_STACK_ENDS; end++)
			total += sums->periods[end];
		for (size_t end = 0; sums->samples && end < LOG_STACK_ENDS; end++)
			percent[end] += 100 * (sums->periods[end] / total) *
					((double)sums->samples / (double)samples);
	}
}
