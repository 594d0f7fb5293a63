#include "sampler/deferred.h"

#include "sampler/call_chain.h"
#include "sampler/sample_stack.h"

enum {
	/* In all threads together. They must fit in one block of the log. */
	MOST_HELD_SAMPLES = 32768
};

static struct error *add_user_part(struct sampler *sampler, struct thread *thread,
				   struct cursor chain, uint32_t event, struct stack *stack)
{
	const struct perf_event_attr *attr = sampler->options.events[event].attr;
	struct call_chain user = { .user = chain, .length = chain.left / sizeof(uint64_t) };

	return sample_stack_add_chain(sampler, thread->process, &user, attr, stack);
}

/* `chain` is empty if the samples stay without their user frames. */
static struct error *write_held(struct sampler *sampler, struct thread *thread, struct cursor chain)
{
	struct deferred_samples *held = &thread->state->deferred;
	AUTO_ARRAY struct stack stack = { 0 };

	ARRAY_EACH(deferred, held) {
		struct walked_sample sample = deferred->sample;

		TRY(ARRAY_RESIZE(&stack, deferred->frame_count));
		memcpy(stack.items, held->frames.items + deferred->first_frame,
		       stack.count * sizeof(*stack.items));
		stack.end = LOG_STACK_CUT;
		if (chain.left)
			TRY(add_user_part(sampler, thread, chain, sample.event, &stack));
		sample.stack = &stack;
		if (sample.attributes.branches.left)
			sample.attributes.branches.at =
				held->branches.bytes + deferred->first_branch_byte;
		TRY(sampler_add_walked(sampler, &sample));
	}
	sampler->deferred_count -= held->count;
	held->count = held->frames.count = held->branches.size = 0;
	return NULL;
}

struct error *deferred_give_up(struct sampler *sampler, struct thread *thread)
{
	return thread && thread->state ? write_held(sampler, thread, (struct cursor){ 0 }) : NULL;
}

struct error *deferred_hold(struct sampler *sampler, struct thread *thread,
			    const struct walked_sample *sample, uint64_t cookie)
{
	struct deferred_samples *held = &thread->state->deferred;
	struct cursor branches = sample->attributes.branches;

	if (held->cookie != cookie || sampler->deferred_count >= MOST_HELD_SAMPLES)
		TRY(deferred_give_up(sampler, thread));
	if (sampler->deferred_count >= MOST_HELD_SAMPLES)
		return sampler_add_walked(sampler, sample);
	held->cookie = cookie;

	struct deferred_sample kept = { *sample, held->frames.count, sample->stack->count,
					held->branches.size };

	ARRAY_EACH(frame, sample->stack)
		TRY(ARRAY_PUSH(&held->frames, *frame));
	buffer_append(&held->branches, branches.at, branches.left);
	TRY(buffer_check(&held->branches));
	TRY(ARRAY_PUSH(held, kept));
	sampler->deferred_count++;
	return NULL;
}

struct error *deferred_complete(struct sampler *sampler, struct thread *thread,
				const struct perf_record *record)
{
	if (record->deferred.cookie != thread->state->deferred.cookie)
		return NULL;
	return write_held(sampler, thread, record->deferred.callchain);
}
