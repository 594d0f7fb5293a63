/* Takes batches of records through the sampler, and sends the log's blocks to a sink in time. */
#pragma once

#include "log/sink.h"
#include "record/batches.h"
#include "record/plan.h"

struct encoder;

/* Sends the log's header at once. plan, whose events are open, and sink must outlive it. */
MUST_CHECK struct error *encoder_create(const struct record_plan *plan,
					const struct record_options *options, struct sink *sink,
					struct encoder **out);
void encoder_destroy(struct encoder *encoder);

/* For introducing threads, before encoder_run. */
struct sampler *encoder_sampler(const struct encoder *encoder);

/* Works until the batches end, and then ends the log. */
MUST_CHECK struct error *encoder_run(struct encoder *encoder, struct batches *batches);

/* Safe from any thread. */
MUST_CHECK struct error *encoder_add_count(struct encoder *encoder, const struct log_count *count);

/* Fills in the totals and the stack ends, once encoder_run has returned. */
void encoder_summarize(struct encoder *encoder, struct record_summary *summary);
