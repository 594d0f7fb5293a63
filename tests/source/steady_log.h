/* A recording at a steady rate, cut into blocks and segments as the recorder does it. */
#pragma once

#include <string.h>

#include "base/clock.h"
#include "log/writer.h"

#define STEADY_START_UNIX_NS (UINT64_C(1767225600) * NS_PER_S) /* 2026-01-01 00:00 UTC */
#define STEADY_BLOCK_NS (500 * NS_PER_MS)

enum {
	STEADY_FUNCTIONS = 2000,
	STEADY_FUNCTION_BYTES = 256,
	STEADY_STACKS = 8192,
};

struct steady_log {
	uint64_t period_ns;
	uint64_t segment_ns;
	uint64_t time_ns; /* of the next sample */
	uint32_t segment; /* the writer's, for which `nodes` holds */
	struct log_writer *writer;
	uint32_t nodes[STEADY_STACKS]; /* 0 until it is defined */
};

static inline void steady_log_release(struct steady_log *log)
{
	log_writer_cleanup(&log->writer);
}

static inline uint32_t steady_hash(uint64_t value)
{
	value *= UINT64_C(0x9e3779b97f4a7c15);
	return (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 32;
}

/* The stacks form a tree that is some twenty frames deep. */
static inline struct error *steady_define(struct steady_log *log, uint32_t stack)
{
	uint32_t function = steady_hash(stack) % STEADY_FUNCTIONS;
	uint32_t caller = stack - 1 - steady_hash(~stack) % ((stack + 1) / 2 ?: 1);
	struct log_frame frame = { .offset = (uint64_t)function * STEADY_FUNCTION_BYTES };
	struct log_node node = { .parent = LOG_STACK_WHOLE };
	char name[32];

	if (log->nodes[stack])
		return NULL;
	if (stack) {
		TRY(steady_define(log, caller));
		node.parent = log->nodes[caller];
	}
	snprintf(name, sizeof(name), "function_%u", function);
	TRY(log_writer_symbol(
		log->writer, &(struct log_symbol){ 0, frame.offset, STEADY_FUNCTION_BYTES, name }));
	TRY(log_writer_frame(log->writer, &frame, &node.frame, NULL));
	return log_writer_node(log->writer, node, &log->nodes[stack]);
}

static inline struct error *steady_start_segment(struct steady_log *log)
{
	const struct log_object object = { .path = "/nonexistent/steady", .anchor = "" };
	uint32_t id;

	log->segment = log_writer_segment(log->writer);
	memset(log->nodes, 0, sizeof(log->nodes));
	TRY(log_writer_object(log->writer, &object, &id));
	return log_writer_thread(log->writer, &(struct log_thread){ 1, 1, "steady", "steady" },
				 &id);
}

/* Yields the next block. It is the last if it reaches end_ns. */
static inline struct error *steady_log_next(struct steady_log *log, uint64_t end_ns,
					    struct log_output *out)
{
	const struct log_event event = { "cpu-clock", LOG_UNIT_NANOSECONDS,
					 .period = log->period_ns };
	const struct log_header header = { "host",   "6.1",  "x86_64",
					   "steady", "auto", STEADY_START_UNIX_NS,
					   &event,   1 };
	uint64_t until_ns = (log->time_ns / STEADY_BLOCK_NS + 1) * STEADY_BLOCK_NS;

	if (!log->writer)
		TRY(log_writer_create(&header, &log->writer));
	if (log->segment != log_writer_segment(log->writer))
		TRY(steady_start_segment(log));
	for (; log->time_ns < until_ns; log->time_ns += log->period_ns) {
		uint32_t stack = steady_hash(log->time_ns) % STEADY_STACKS;

		TRY(steady_define(log, stack));
		TRY(log_writer_sample(log->writer,
				      &(struct log_sample){ .time_ns = log->time_ns,
							    .period = log->period_ns,
							    .stack = log->nodes[stack] }));
	}
	log_writer_totals(log->writer)->time_ns = until_ns;
	if (until_ns >= end_ns)
		return log_writer_flush(log->writer, LOG_FLUSH_END, out);
	return log_writer_flush(
		log->writer, until_ns % log->segment_ns ? LOG_FLUSH_BLOCK : LOG_FLUSH_SEGMENT, out);
}
