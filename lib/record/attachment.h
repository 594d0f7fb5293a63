/* The open events of a recording: on every thread or CPU of its targets, and sent to the rings. */
#pragma once

#include "record/plan.h"

struct attachment;

/* Opens everything, disabled. plan, options and rings must outlive it. */
MUST_CHECK struct error *attachment_create(struct record_plan *plan,
					   const struct record_options *options,
					   const struct rings *rings, struct attachment **out);
void attachment_destroy(struct attachment *attachment);

/* Enables the records of mappings and threads, or the samples. A command's begin at its exec. */
void attachment_enable(struct attachment *attachment, bool is_tracking);
void attachment_disable_samples(struct attachment *attachment);

/* The event that a record's id belongs to; SAMPLER_NO_EVENT for mappings and threads. */
uint32_t attachment_event_of(const struct attachment *attachment, uint64_t id);

/* Takes a record of a fork or an exit, for the events that are passed on by hand. */
MUST_CHECK struct error *attachment_follow(struct attachment *attachment,
					   const struct perf_record *record);

/* The kernel's count of lost samples, those that no record has reported yet included; or 0. */
uint64_t attachment_lost_samples(const struct attachment *attachment);
