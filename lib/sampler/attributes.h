/* Writes what a sample has besides its stack: its branch records, and its data address. */
#pragma once

#include "sampler/sampler_state.h"

/* *out stays NULL if no event has either. */
MUST_CHECK struct error *attribute_writer_create(struct sampler *sampler,
						 struct attribute_writer **out);
/* Accepts NULL. */
void attribute_writer_destroy(struct attribute_writer *writer);

/* Takes each record before the sampler does. A sample's must last until the next call. */
MUST_CHECK struct error *attribute_writer_see(struct attribute_writer *writer,
					      const struct perf_record *record, uint32_t event);
/* The sampler is done with that record. */
void attribute_writer_forget(struct attribute_writer *writer);

/* Call it just before a sample is written. It does nothing unless that is the record's. */
MUST_CHECK struct error *attribute_writer_add(struct attribute_writer *writer,
					      struct thread *thread,
					      const struct walked_sample *sample);
