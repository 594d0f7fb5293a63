#include "perfdata/metadata.h"

#include "base/buffer.h"
#include "perfdata/format.h"

enum {
	BUILD_ID_BYTES = 20,
	BUILD_ID_FIELD_BYTES = 24,
	MISC_BUILD_ID_HAS_SIZE = 1 << 15,
	UPDATE_NAME = 2,
};

struct metadata metadata_empty(void)
{
	return (struct metadata){ 0 };
}

void metadata_release(struct metadata *metadata)
{
	free(metadata->events.items);
	TABLE_RELEASE(&metadata->events_by_id);
	TABLE_RELEASE(&metadata->build_ids);
	names_release(&metadata->names);
}

struct error *metadata_refuse_many(const char *what, int most)
{
	return error_hint(error_create("it has more than %d %s, which is the limit", most, what),
			  "record less at a time");
}

struct error *metadata_add_event(struct metadata *metadata, struct cursor attr, struct cursor ids)
{
	struct perfdata_event event = { 0 };

	if (attr.left < PERF_ATTR_SIZE_VER0)
		return error_hint(error_create("the description of an event is damaged"),
				  "copy the file again, or record again");
	if (metadata->events.count == LOG_MOST_EVENTS)
		return metadata_refuse_many("events", LOG_MOST_EVENTS);
	memcpy(&event.attr, attr.at, MIN(attr.left, sizeof(event.attr)));
	while (ids.left >= sizeof(uint64_t)) {
		struct event_by_id *row;

		if (metadata->events_by_id.count == PERFDATA_MOST_IDS)
			return metadata_refuse_many("event ids", PERFDATA_MOST_IDS);
		TRY(TABLE_INTERN(&metadata->events_by_id, cursor_u64(&ids), &row, NULL));
		row->event = metadata->events.count;
	}
	return ARRAY_PUSH(&metadata->events, event);
}

bool metadata_find_event(const struct metadata *metadata, uint64_t id, uint32_t *event)
{
	const struct event_by_id *row = TABLE_FIND(&metadata->events_by_id, id);

	if (row)
		*event = row->event;
	return row;
}

/* Text that is padded with zeroes, and that may lack a terminator. Empty text changes nothing. */
static struct error *keep_text(struct metadata *metadata, struct cursor text, const char **out)
{
	AUTO_FREE char *copy = NULL;

	if (!text.left || !*text.at)
		return NULL;
	TRY_ALLOC(copy = strndup((const char *)text.at, MIN(text.left, LOG_LONGEST_NAME)));
	return names_keep(&metadata->names, copy, out);
}

static struct cursor counted_text(struct cursor *contents)
{
	return cursor_part(contents, cursor_u32(contents));
}

static struct error *add_build_id(struct metadata *metadata, uint16_t misc, struct cursor body)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct build_id_by_path entry = { .id = { OBJECT_ID_BUILD, BUILD_ID_BYTES } };
	struct build_id_by_path *row;
	const char *path = NULL;

	cursor_u32(&body);

	const uint8_t *field = cursor_bytes(&body, BUILD_ID_FIELD_BYTES);

	TRY(keep_text(metadata, body, &path));
	if (!path || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	/* Older files give no size, and pad a short id with zeroes. */
	if (misc & MISC_BUILD_ID_HAS_SIZE)
		entry.id.size = MIN(field[BUILD_ID_BYTES], BUILD_ID_BYTES);
	else
		while (entry.id.size && memcmp(field + entry.id.size - 4, "\0\0\0", 4) == 0)
			entry.id.size -= 4;
	if (!entry.id.size)
		return NULL;
	memcpy(entry.id.bytes, field, entry.id.size);
	if (metadata->build_ids.count == PERFDATA_MOST_BUILD_IDS)
		return metadata_refuse_many("build ids", PERFDATA_MOST_BUILD_IDS);
	TRY(names_intern(&metadata->names, path, &entry.key));
	TRY(TABLE_INTERN(&metadata->build_ids, entry.key, &row, NULL));
	*row = entry;
	return NULL;
}

struct error *metadata_find_build_id(struct metadata *metadata, const char *path,
				     struct object_id *out)
{
	uint32_t name;

	TRY(names_intern(&metadata->names, path, &name));

	const struct build_id_by_path *row = TABLE_FIND(&metadata->build_ids, name);

	*out = row ? row->id : (struct object_id){ 0 };
	return NULL;
}

static struct error *add_build_ids(struct metadata *metadata, struct cursor contents)
{
	while (contents.left) {
		struct record_head head = record_head_read(&contents);

		TRY(add_build_id(metadata, head.misc,
				 cursor_part(&contents, (uint64_t)head.size - RECORD_HEAD_BYTES)));
	}
	return NULL;
}

static struct error *add_command_line(struct metadata *metadata, struct cursor contents)
{
	SCOPED(buffer) line = { 0 };

	for (uint32_t count = cursor_u32(&contents); count && contents.left; count--) {
		struct cursor word = counted_text(&contents);

		buffer_append(&line, " ", line.size > 0);
		if (word.left)
			buffer_append(&line, word.at, strnlen((const char *)word.at, word.left));
	}
	TRY(buffer_check(&line));
	return keep_text(metadata, cursor_over(line.bytes, line.size), &metadata->command);
}

const char *metadata_find_workload(const struct metadata *metadata, const char *program)
{
	const size_t longest_comm = 15;
	const char *line = metadata->command ?: "";
	const char *found = NULL;

	/* Without `--`, the last such word: an earlier one may be the value of a flag of perf's. */
	const char *separator = strstr(line, " -- ");
	const char *space = separator ? separator + strlen(" --") : strchr(line, ' ');

	for (; space; space = separator ? NULL : strchr(space + 1, ' ')) {
		const char *end = strchrnul(space + 1, ' ');
		const char *name = memrchr(space, '/', end - space) ?: space;
		size_t length = MIN((size_t)(end - name - 1), longest_comm);

		if (length == strlen(program) && memcmp(name + 1, program, length) == 0)
			found = space + 1;
	}
	return found;
}

static struct error *add_event_names(struct metadata *metadata, struct cursor contents)
{
	uint32_t count = cursor_u32(&contents);
	uint32_t attr_size = cursor_u32(&contents);

	for (uint32_t place = 0; place < count && contents.left; place++) {
		cursor_bytes(&contents, attr_size);

		uint64_t id_count = cursor_u32(&contents);
		struct cursor name = counted_text(&contents);
		struct cursor ids = cursor_part(&contents, id_count * sizeof(uint64_t));
		uint32_t event = place;

		if (ids.left)
			metadata_find_event(metadata, cursor_u64(&ids), &event);
		if (event < metadata->events.count)
			TRY(keep_text(metadata, name, &metadata->events.items[event].name));
	}
	return NULL;
}

static void add_clock(struct metadata *metadata, struct cursor contents)
{
	cursor_u64(&contents); /* a version, and which clock */

	uint64_t unix_ns = cursor_u64(&contents);
	uint64_t clock_ns = cursor_u64(&contents);

	if (!contents.failed)
		metadata->unix_minus_clock_ns = unix_ns - clock_ns;
}

bool metadata_uses_feature(uint64_t feature)
{
	return feature == FEATURE_BUILD_ID || feature == FEATURE_HOSTNAME ||
	       feature == FEATURE_OS_RELEASE || feature == FEATURE_ARCH ||
	       feature == FEATURE_COMMAND_LINE || feature == FEATURE_EVENT_DESCRIPTIONS ||
	       feature == FEATURE_DIRECTORY || feature == FEATURE_CLOCK;
}

struct error *metadata_add_feature(struct metadata *metadata, uint64_t feature,
				   struct cursor contents)
{
	switch (feature) {
	case FEATURE_BUILD_ID:
		return add_build_ids(metadata, contents);
	case FEATURE_HOSTNAME:
		return keep_text(metadata, counted_text(&contents), &metadata->host);
	case FEATURE_OS_RELEASE:
		return keep_text(metadata, counted_text(&contents), &metadata->kernel);
	case FEATURE_ARCH:
		return keep_text(metadata, counted_text(&contents), &metadata->arch);
	case FEATURE_COMMAND_LINE:
		return add_command_line(metadata, contents);
	case FEATURE_EVENT_DESCRIPTIONS:
		return add_event_names(metadata, contents);
	case FEATURE_DIRECTORY:
		return error_hint(error_create("its samples are spread over the files of a folder"),
				  "join them first: perf inject -i FOLDER -o joined.data");
	case FEATURE_CLOCK:
		add_clock(metadata, contents);
		return NULL;
	default:
		return NULL;
	}
}

static struct error *add_attr_record(struct metadata *metadata, struct cursor body)
{
	struct cursor peek = body;

	cursor_u32(&peek);

	struct cursor attr = cursor_part(&body, cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0);

	return metadata_add_event(metadata, attr, body);
}

/* The oldest way to name events: by their config, which is unique among tracepoints alone. */
static struct error *name_tracepoint(struct metadata *metadata, struct cursor body)
{
	uint64_t config = cursor_u64(&body);

	ARRAY_EACH(event, &metadata->events)
		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config)
			TRY(keep_text(metadata, body, &event->name));
	return NULL;
}

static struct error *update_event(struct metadata *metadata, struct cursor body)
{
	uint64_t what = cursor_u64(&body);
	uint32_t event;

	if (what != UPDATE_NAME || !metadata_find_event(metadata, cursor_u64(&body), &event))
		return NULL;
	return keep_text(metadata, body, &metadata->events.items[event].name);
}

struct error *metadata_add_record(struct metadata *metadata, struct cursor record)
{
	struct record_head head = record_head_read(&record);

	switch (head.type) {
	case PERFDATA_ATTR:
		return add_attr_record(metadata, record);
	case PERFDATA_EVENT_TYPE:
		return name_tracepoint(metadata, record);
	case PERFDATA_BUILD_ID:
		return add_build_id(metadata, head.misc, record);
	case PERFDATA_EVENT_UPDATE:
		return update_event(metadata, record);
	case PERFDATA_FEATURE: {
		uint64_t feature = cursor_u64(&record);

		return metadata_add_feature(metadata, feature, record);
	}
	default:
		return NULL;
	}
}
