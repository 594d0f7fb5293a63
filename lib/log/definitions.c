#include "log/definitions.h"

enum {
	EXCLUDES_USER = 1,
	EXCLUDES_KERNEL = 2
};

enum {
	EVENT_KERNEL_DENIED = 1,
	EVENT_LACKS_SOME_CPUS = 2,
	EVENT_NEEDS_COUNTER = 4,
};

#define U32_VALUES (UINT64_C(1) << 32)

static void name_write(struct buffer *out, const char *name)
{
	buffer_string(out, name ? name : "", LOG_LONGEST_NAME);
}

const char *name_read(struct cursor *in)
{
	size_t before = in->left;
	const char *name = cursor_string(in);

	if (before - in->left > LOG_LONGEST_NAME + 1)
		cursor_fail(in);
	return name;
}

static void record_write(struct buffer *out, const struct buffer *fields)
{
	buffer_uleb(out, fields->size);
	buffer_append(out, fields->bytes, fields->size);
	out->failed |= fields->failed;
}

static struct cursor record_open(struct cursor *in)
{
	return cursor_part(in, cursor_uleb(in));
}

static void record_close(struct cursor *in, const struct cursor *fields)
{
	if (fields->failed)
		cursor_fail(in);
}

static void event_write(struct buffer *out, const struct log_event *event)
{
	SCOPED(buffer) fields = { 0 };

	name_write(&fields, event->name);
	buffer_uleb(&fields, event->unit);
	buffer_uleb(&fields, event->leader);
	buffer_uleb(&fields, event->type);
	for (size_t i = 0; i < COUNT_OF(event->config); i++)
		buffer_uleb(&fields, event->config[i]);
	buffer_uleb(&fields, event->frequency_hz);
	buffer_uleb(&fields, event->period);
	buffer_uleb(&fields, (event->excludes_user ? EXCLUDES_USER : 0) |
				     (event->excludes_kernel ? EXCLUDES_KERNEL : 0));
	buffer_uleb(&fields, event->precision);
	buffer_uleb(&fields, (event->is_kernel_denied ? EVENT_KERNEL_DENIED : 0) |
				     (event->lacks_some_cpus ? EVENT_LACKS_SOME_CPUS : 0) |
				     (event->needs_counter ? EVENT_NEEDS_COUNTER : 0));
	record_write(out, &fields);
}

static struct log_event event_read(struct cursor *in, size_t event_count)
{
	struct cursor fields = record_open(in);
	struct log_event event = { .name = name_read(&fields) };
	uint64_t unit = cursor_uleb(&fields);

	event.unit = unit < LOG_UNITS ? unit : LOG_UNIT_EVENTS;
	event.leader = bounded_read(&fields, event_count);
	event.type = bounded_read(&fields, U32_VALUES);
	for (size_t i = 0; i < COUNT_OF(event.config); i++)
		event.config[i] = cursor_uleb(&fields);
	event.frequency_hz = cursor_uleb(&fields);
	event.period = cursor_uleb(&fields);

	uint64_t exclusions = cursor_uleb(&fields);

	event.excludes_user = exclusions & EXCLUDES_USER;
	event.excludes_kernel = exclusions & EXCLUDES_KERNEL;
	event.precision = bounded_read(&fields, UINT8_MAX);

	uint64_t flags = fields.left ? cursor_uleb(&fields) : 0;

	event.is_kernel_denied = flags & EVENT_KERNEL_DENIED;
	event.lacks_some_cpus = flags & EVENT_LACKS_SOME_CPUS;
	event.needs_counter = flags & EVENT_NEEDS_COUNTER;
	record_close(in, &fields);
	return event;
}

void header_write(struct buffer *out, const struct log_header *header)
{
	name_write(out, header->host);
	name_write(out, header->kernel);
	name_write(out, header->arch);
	name_write(out, header->command);
	name_write(out, header->unwind);
	buffer_uleb(out, header->start_unix_ns);
	buffer_uleb(out, header->event_count);
	for (size_t i = 0; i < header->event_count; i++)
		event_write(out, &header->events[i]);
	if (header->walker && *header->walker)
		name_write(out, header->walker);
}

struct log_header header_read(struct cursor *in, struct log_event events[LOG_MOST_EVENTS])
{
	struct log_header header = { .events = events };

	header.host = name_read(in);
	header.kernel = name_read(in);
	header.arch = name_read(in);
	header.command = name_read(in);
	header.unwind = name_read(in);
	header.start_unix_ns = cursor_uleb(in);
	header.event_count = bounded_read(in, LOG_MOST_EVENTS + 1);
	for (size_t i = 0; i < header.event_count; i++)
		events[i] = event_read(in, header.event_count);
	header.walker = in->left ? name_read(in) : "";
	return header;
}

void object_write(struct buffer *out, const struct log_object *object)
{
	SCOPED(buffer) fields = { 0 };

	buffer_uleb(&fields, object->kind);
	name_write(&fields, object->path);
	buffer_uleb(&fields, object->id.kind);
	buffer_uleb(&fields, object->id.size);
	buffer_append(&fields, object->id.bytes, object->id.size);
	buffer_uleb(&fields, object->link_bias);
	name_write(&fields, object->anchor);
	buffer_uleb(&fields, object->pid);
	if (object->folding)
		buffer_uleb(&fields, object->folding);
	record_write(out, &fields);
}

struct log_object object_read(struct cursor *in)
{
	struct cursor fields = record_open(in);
	uint64_t kind = cursor_uleb(&fields);
	struct log_object object = { .kind = kind < LOG_OBJECT_KINDS ? kind : LOG_OBJECT_UNKNOWN };

	object.path = name_read(&fields);
	object.id.kind = bounded_read(&fields, OBJECT_ID_CODE_HASH + 1);
	object.id.size = bounded_read(&fields, OBJECT_ID_LONGEST + 1);
	for (size_t i = 0; i < object.id.size; i++)
		object.id.bytes[i] = cursor_u8(&fields);
	object.link_bias = cursor_uleb(&fields);
	object.anchor = name_read(&fields);
	object.pid = bounded_read(&fields, U32_VALUES);

	uint64_t folding = fields.left ? cursor_uleb(&fields) : LOG_FOLD_NONE;

	object.folding = folding < LOG_FOLDINGS ? folding : LOG_FOLD_NONE;
	record_close(in, &fields);
	return object;
}

void thread_write(struct buffer *out, const struct log_thread *thread)
{
	SCOPED(buffer) fields = { 0 };

	buffer_uleb(&fields, thread->pid);
	buffer_uleb(&fields, thread->tid);
	name_write(&fields, thread->name);
	name_write(&fields, thread->process_name);
	name_write(&fields, thread->command_line);
	record_write(out, &fields);
}

struct log_thread thread_read(struct cursor *in)
{
	struct cursor fields = record_open(in);
	struct log_thread thread = { .pid = bounded_read(&fields, U32_VALUES) };

	thread.tid = bounded_read(&fields, U32_VALUES);
	thread.name = name_read(&fields);
	thread.process_name = name_read(&fields);
	thread.command_line = fields.left ? name_read(&fields) : "";
	record_close(in, &fields);
	return thread;
}

void count_write(struct buffer *out, const struct log_count *count)
{
	SCOPED(buffer) fields = { 0 };

	name_write(&fields, count->event);
	buffer_uleb(&fields, count->cause);
	buffer_uleb(&fields, count->pid);
	cpu_write(&fields, count->cpu);
	buffer_uleb(&fields, count->time_ns);
	buffer_uleb(&fields, count->value);
	record_write(out, &fields);
}

struct log_count count_read(struct cursor *in)
{
	struct cursor fields = record_open(in);
	struct log_count count = { .event = name_read(&fields) };
	uint64_t cause = cursor_uleb(&fields);

	count.cause = cause <= LOG_COUNT_SWITCH ? cause : LOG_COUNT_READ;
	count.pid = bounded_read(&fields, U32_VALUES);
	count.cpu = cpu_read(&fields);
	count.time_ns = cursor_uleb(&fields);
	count.value = cursor_uleb(&fields);
	record_close(in, &fields);
	return count;
}

void event_count_write(struct buffer *out, const struct log_event_count *count)
{
	SCOPED(buffer) fields = { 0 };

	buffer_uleb(&fields, count->event);
	buffer_uleb(&fields, count->count);
	buffer_uleb(&fields, count->sampled);
	buffer_uleb(&fields, count->enabled_ns);
	buffer_uleb(&fields, count->running_ns);
	buffer_uleb(&fields, count->exited_threads);
	record_write(out, &fields);
}

struct log_event_count event_count_read(struct cursor *in, size_t event_count)
{
	struct cursor fields = record_open(in);
	struct log_event_count count = { .event = bounded_read(&fields, event_count) };

	count.count = cursor_uleb(&fields);
	count.sampled = cursor_uleb(&fields);
	count.enabled_ns = cursor_uleb(&fields);
	count.running_ns = cursor_uleb(&fields);
	count.exited_threads = cursor_uleb(&fields);
	record_close(in, &fields);
	return count;
}

void attribute_write(struct buffer *out, const struct log_attribute *attribute)
{
	SCOPED(buffer) fields = { 0 };

	buffer_uleb(&fields, attribute->kind);
	buffer_uleb(&fields, attribute->flags);
	buffer_uleb(&fields, attribute->from);
	if (attribute->kind == LOG_ATTRIBUTE_BRANCH) {
		buffer_uleb(&fields, attribute->to);
	} else {
		buffer_uleb(&fields, attribute->data_source);
		name_write(&fields, attribute->mapping);
		name_write(&fields, attribute->variable);
	}
	record_write(out, &fields);
}

struct log_attribute attribute_read(struct cursor *in, uint64_t frame_count)
{
	struct cursor fields = record_open(in);
	struct log_attribute attribute = { .kind = bounded_read(&fields, U32_VALUES) };

	if (attribute.kind == LOG_ATTRIBUTE_BRANCH) {
		attribute.flags = bounded_read(&fields, U32_VALUES);
		attribute.from = bounded_read(&fields, frame_count);
		attribute.to = bounded_read(&fields, frame_count);
	} else if (attribute.kind == LOG_ATTRIBUTE_DATA) {
		attribute.flags = bounded_read(&fields, U32_VALUES);
		attribute.from = bounded_read(
			&fields, attribute.flags & LOG_DATA_IN_OBJECT ? frame_count : 1);
		attribute.data_source = cursor_uleb(&fields);
		attribute.mapping = name_read(&fields);
		attribute.variable = name_read(&fields);
	}
	record_close(in, &fields);
	return attribute;
}

void line_write(struct buffer *out, const struct log_line *line)
{
	SCOPED(buffer) fields = { 0 };

	buffer_uleb(&fields, line->object);
	buffer_uleb(&fields, line->offset);
	buffer_uleb(&fields, line->size);
	name_write(&fields, line->file);
	buffer_uleb(&fields, line->line);
	record_write(out, &fields);
}

struct log_line line_read(struct cursor *in, uint64_t object_count)
{
	struct cursor fields = record_open(in);
	struct log_line line = { .object = bounded_read(&fields, object_count) };

	line.offset = cursor_uleb(&fields);
	line.size = cursor_uleb(&fields);
	line.file = name_read(&fields);
	line.line = bounded_read(&fields, U32_VALUES);
	record_close(in, &fields);
	return line;
}
