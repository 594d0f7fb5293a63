#include "sampler/group_read.h"

struct error *group_read_expand(struct sampler *sampler, struct thread *thread,
				struct cursor counters, struct walked_sample sample,
				struct walked_samples *out)
{
	const struct sampler_event *events = sampler->options.events;
	const struct sampler_event *leader = &events[sample.event];
	struct last_values *values =
		leader->counts_by_thread ? &thread->state->counters : &sampler->counters;

	for (; sample.event < sampler->options.event_count; sample.event++) {
		bool is_leader = &events[sample.event] == leader;
		struct perf_counter counter;
		struct last_value *last;

		if (!is_leader && &events[events[sample.event].leader] != leader)
			continue;
		if (!perf_next_counter(&counters, leader->attr->read_format, &counter))
			break;
		TRY(TABLE_INTERN(values, counter.id ?: (uint64_t)sample.cpu << 32 | sample.event,
				 &last, NULL));
		sample.period = counter.value - (counter.value >= last->value ? last->value : 0);
		last->value = counter.value;
		if (sample.period || is_leader)
			TRY(ARRAY_PUSH(out, sample));
		sample.attributes = (struct sample_attributes){ 0 }; /* they are the leader's */
	}
	return NULL;
}
