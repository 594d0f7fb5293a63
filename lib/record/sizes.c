#include "record/sizes.h"

#include "base/clock.h"
#include "perf/period.h"

enum {
	PLAIN_SAMPLE_BYTES = 1200,   /* with a full call chain and no stack copy */
	LARGEST_COPY_BYTES = 65528,  /* a record's size has sixteen bits */
	USUAL_COPY_BYTES = 36 << 10, /* holds 99% of a compiler's stacks */
	SMALLEST_COPY_BYTES = 8192,

	LEAST_RING_BYTES = 512 << 10,
	MOST_RING_BYTES = 32 << 20,
	/* How long a ring should last without being drained, and how few samples it may hold. */
	WANTED_RING_MS = 50,
	SAFE_RING_MS = 15,
	LEAST_RING_MS = 6,
	LEAST_RING_SAMPLES = 12,
	TIGHT_RING_SAMPLES = 7,

	/* For the rings of a command or some processes: so much, or as much as this many want. */
	THREADS_TOTAL_BYTES = 60 << 20,
	THREADS_FULL_RINGS = 9,
};

static uint64_t rate_hz(const struct sampled_event *sampled)
{
	if (sampled->frequency_hz)
		return MIN(sampled->frequency_hz, NS_PER_S);
	return event_sample_rate_hz(sampled->event, sampled->period);
}

/* Samples a second on one busy CPU: of the events that copy the stack, or of the others. */
static uint64_t total_rate_hz(const struct sampled_events *events, bool copies_stack)
{
	uint64_t total = 0;

	ARRAY_EACH(sampled, events)
		if (sampled_event_is_leader(events, sampled) && !sampled->is_heap &&
		    (sampling_unwind_mode(sampled->sampling) == UNWIND_AUTO) == copies_stack)
			total += rate_hz(sampled);
	return total;
}

static uint64_t wanted_ring_bytes(const struct sampled_events *events,
				  const struct record_options *options)
{
	uint64_t copy_bytes = options->stack_bytes ?: LARGEST_COPY_BYTES;
	uint64_t copies = total_rate_hz(events, true) * WANTED_RING_MS / 1000;
	uint64_t others = total_rate_hz(events, false) * WANTED_RING_MS / 1000;

	if (options->ring_bytes)
		return options->ring_bytes;
	if (total_rate_hz(events, true))
		copies = MAX(copies, 2 * LEAST_RING_SAMPLES);
	return MIN(MAX(copies * copy_bytes + others * PLAIN_SAMPLE_BYTES, LEAST_RING_BYTES),
		   MOST_RING_BYTES);
}

struct ring_plan plan_rings(const struct sampled_events *events,
			    const struct record_options *options)
{
	struct ring_plan plan = { wanted_ring_bytes(events, options), UINT64_MAX };
	bool is_per_thread = true;

	ARRAY_EACH(sampled, events)
		is_per_thread &= sampling_is_per_thread(sampled->sampling);
	if (is_per_thread && !options->ring_bytes)
		plan.total_bytes = MAX(THREADS_TOTAL_BYTES, THREADS_FULL_RINGS * plan.wanted_bytes);
	return plan;
}

/* The largest copy with which a ring takes this long, and this many samples, to fill. */
static uint64_t copy_lasting(const struct sampled_events *events, uint64_t ring_bytes,
			     uint64_t ring_ms, uint64_t least_samples)
{
	uint64_t samples = MAX(total_rate_hz(events, true) * ring_ms / 1000, least_samples);

	return ring_bytes / MAX(samples, 1);
}

/*
 * Every sample takes the full size of the copy in the ring, however shallow its stack. As rings get
 * smaller, first the copy shrinks, down to USUAL_COPY_BYTES. Then the ring is allowed to fill
 * sooner, down to LEAST_RING_MS. Then the copy shrinks again: a cut stack beats a lost sample.
 */
uint32_t stack_copy_bytes(const struct sampled_events *events, const struct record_options *options,
			  uint64_t ring_bytes)
{
	uint64_t tight_bytes =
		MIN(copy_lasting(events, ring_bytes, LEAST_RING_MS, TIGHT_RING_SAMPLES),
		    USUAL_COPY_BYTES);
	uint64_t bytes = MAX(MAX(copy_lasting(events, ring_bytes, SAFE_RING_MS, LEAST_RING_SAMPLES),
				 tight_bytes),
			     SMALLEST_COPY_BYTES);

	return MIN(MIN(options->stack_bytes ?: bytes, ring_bytes / 2), LARGEST_COPY_BYTES) &
	       ~UINT32_C(7);
}
