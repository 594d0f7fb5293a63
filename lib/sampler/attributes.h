/* Writes what a sample has besides its stack: its branch records, and its data address. */
#pragma once

#include "sampler/sampler_state.h"

/* *out stays NULL if no event has either. */
MUST_CHECK struct error *attribute_writer_create(struct sampler *sampler,
						 struct attribute_writer **out);
/* Accepts NULL. */
void attribute_writer_destroy(struct attribute_writer *writer);

/* Learns what a process had mapped before the recording, while it is still there to ask. */
MUST_CHECK struct error *attribute_writer_read_maps(struct attribute_writer *writer,
						    const struct thread *thread);
/* Takes each record after the sampler has, so that the samples which it releases come first. */
MUST_CHECK struct error *attribute_writer_see(struct attribute_writer *writer,
					      const struct perf_record *record);

/* Call it just before a sample is written. */
MUST_CHECK struct error *attribute_writer_add(struct attribute_writer *writer,
					      struct thread *thread,
					      const struct walked_sample *sample);
