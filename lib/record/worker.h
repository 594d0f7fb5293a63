/* The unwinding thread: takes batches through the sampler, and sends the log's blocks to a sink. */
#pragma once

#include "log/sink.h"
#include "record/batches.h"
#include "record/events.h"

struct record_worker;

struct record_worker_options {
	const struct record_options *record;
	const struct sampled_events *events; /* open already */
	struct sink *sink;
	int request_fd; /* the drain's pipe, for struct drain_request */
};

/* Sends the log's header at once. What the options point to must outlive it. */
MUST_CHECK struct error *record_worker_create(const struct record_worker_options *options,
					      struct record_worker **out);
void record_worker_destroy(struct record_worker *worker);

/* For introducing threads, before record_worker_run. */
struct sampler *record_worker_sampler(const struct record_worker *worker);

/* Works until the batches end, and then ends the log. */
MUST_CHECK struct error *record_worker_run(struct record_worker *worker, struct batches *batches);

/* Safe from any thread. */
MUST_CHECK struct error *record_worker_add_count(struct record_worker *worker,
						 const struct log_count *count);

/* Fills in what it knows, once record_worker_run has returned. */
void record_worker_summarize(struct record_worker *worker, struct record_summary *summary);
