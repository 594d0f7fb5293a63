/*
 * The log's records: the header, objects, threads, counts and lines. Each has its length in front,
 * so fields can be added at its end. Names that are read point into the payload. Private to this
 * folder.
 */
#pragma once

#include "log/format.h"

void header_write(struct buffer *out, const struct log_header *header);
void object_write(struct buffer *out, const struct log_object *object);
void thread_write(struct buffer *out, const struct log_thread *thread);
void count_write(struct buffer *out, const struct log_count *count);
void event_count_write(struct buffer *out, const struct log_event_count *count);
void line_write(struct buffer *out, const struct log_line *line);
void attribute_write(struct buffer *out, const struct log_attribute *attribute);

/* A record that makes no sense fails the cursor. */
struct log_header header_read(struct cursor *in, struct log_event events[LOG_MOST_EVENTS]);
struct log_object object_read(struct cursor *in);
struct log_thread thread_read(struct cursor *in);
struct log_count count_read(struct cursor *in);
struct log_event_count event_count_read(struct cursor *in, size_t event_count);
struct log_line line_read(struct cursor *in, uint64_t object_count);
/* One of an unknown kind has only its kind. */
struct log_attribute attribute_read(struct cursor *in, uint64_t frame_count);

const char *name_read(struct cursor *in);

/* A number below `bound`. */
static inline uint64_t bounded_read(struct cursor *in, uint64_t bound)
{
	uint64_t value = cursor_uleb(in);

	if (value < bound)
		return value;
	cursor_fail(in);
	return 0;
}

/* CPUs are written plus one, which makes LOG_NO_CPU 0. */
static inline void cpu_write(struct buffer *out, uint32_t cpu)
{
	buffer_uleb(out, cpu < LOG_MOST_CPUS ? cpu + 1 : 0);
}

static inline uint32_t cpu_read(struct cursor *in)
{
	return (uint32_t)bounded_read(in, LOG_MOST_CPUS + 1) - 1;
}
