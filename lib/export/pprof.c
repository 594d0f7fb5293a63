/* pprof's profile.proto, compressed with gzip. The field numbers below are those of that schema. */
#include <errno.h>

#include "base/buffer.h"
#include "base/text.h"
#include "export/export.h"
#include "export/gzip.h"
#include "log/output.h"
#include "profile/labels.h"

/* clang-format off */
enum { WIRE_NUMBER = 0, WIRE_BYTES = 2 };
enum { FIELD_SAMPLE_TYPE = 1, FIELD_SAMPLE, FIELD_MAPPING, FIELD_LOCATION, FIELD_FUNCTION,
       FIELD_STRING, FIELD_TIME = 9, FIELD_DURATION, FIELD_PERIOD_TYPE, FIELD_PERIOD,
       FIELD_COMMENT, FIELD_DEFAULT_SAMPLE_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE,
       MAPPING_BUILD_ID, MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES,
       MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };
/* clang-format on */

/* The addresses that were seen in an object. */
struct pprof_mapping {
	uint64_t start;
	uint64_t limit; /* 0 if there were none */
	uint64_t offset;
	uint64_t samples;
};

/* A sample type. */
struct pprof_column {
	struct selection selection;
	uint64_t divisor;
};

struct pprof_writer {
	const struct series *series;
	const struct catalog *catalog;
	ARRAY(struct pprof_column) columns;
	struct labels *labels;
	struct buffer profile, message, part; /* each is nested in the one before it */
	struct names strings;
	struct pprof_mapping *mappings; /* by object */
	bool *has_location;		/* by place */
};

static void pprof_writer_release(struct pprof_writer *writer)
{
	free(writer->columns.items);
	labels_cleanup(&writer->labels);
	buffer_release(&writer->profile);
	buffer_release(&writer->message);
	buffer_release(&writer->part);
	names_release(&writer->strings);
	free(writer->mappings);
	free(writer->has_location);
}

static void put_number(struct buffer *message, unsigned field, uint64_t value)
{
	if (!value)
		return;
	buffer_uleb(message, field << 3 | WIRE_NUMBER);
	buffer_uleb(message, value);
}

static void put_bytes(struct buffer *message, unsigned field, const void *bytes, size_t size)
{
	buffer_uleb(message, field << 3 | WIRE_BYTES);
	buffer_uleb(message, size);
	if (size)
		buffer_append(message, bytes, size);
}

/* Leaves `inner` empty. */
static void put_nested(struct buffer *message, unsigned field, struct buffer *inner)
{
	put_bytes(message, field, inner->bytes, inner->size);
	message->failed |= inner->failed;
	inner->size = 0;
}

static struct error *put_string(struct pprof_writer *writer, struct buffer *message, unsigned field,
				const char *text)
{
	uint32_t id;

	TRY(names_intern(&writer->strings, text ?: "", &id));
	put_number(message, field, id);
	return NULL;
}

/* Appends the current message to the profile as this field. */
static struct error *end_message(struct pprof_writer *writer, unsigned field)
{
	put_nested(&writer->profile, field, &writer->message);
	return buffer_check(&writer->profile);
}

static struct error *put_type(struct pprof_writer *writer, unsigned field, const char *name,
			      enum log_unit unit)
{
	TRY(put_string(writer, &writer->message, TYPE_NAME, name));
	TRY(put_string(writer, &writer->message, TYPE_UNIT,
		       (const char *[LOG_UNITS]){ "count", "nanoseconds", "bytes" }[unit]));
	return end_message(writer, field);
}

static bool is_heap(const struct catalog *catalog, uint32_t event)
{
	for (size_t which = 0; which < HEAP_EVENTS; which++)
		if (catalog_event_is_heap(catalog, event, which))
			return true;
	return false;
}

/* All four, with the names and in the order of Go's heap profiles, whichever was asked for. */
static struct error *add_heap_columns(struct pprof_writer *writer)
{
	static const struct {
		enum heap_event event;
		const char *name;
	} columns[] = {
		{ HEAP_ALLOCATED_OBJECTS, "alloc_objects" },
		{ HEAP_ALLOCATED, "alloc_space" },
		{ HEAP_LIVE_OBJECTS, "inuse_objects" },
		{ HEAP_LIVE, "inuse_space" },
	};

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		struct pprof_column column = {
			selection_of(writer->catalog,
				     writer->catalog->heap_events[columns[i].event], WEIGH_EVENTS),
			.divisor = 1
		};

		column.selection.name = columns[i].name;
		if (columns[i].event >= HEAP_ALLOCATED_OBJECTS) {
			column.selection.unit = LOG_UNIT_EVENTS;
			column.divisor = HEAP_OBJECT_PARTS;
		}
		TRY(ARRAY_PUSH(&writer->columns, column));
	}
	return NULL;
}

/* Two values for each event but the heap's: its samples, and the sum of their periods. */
static struct error *choose_columns(struct pprof_writer *writer)
{
	const struct series *series = writer->series;
	bool has_heap = false;

	for (const struct selection *each = series->items; each < series->items + series->count;
	     each++) {
		struct pprof_column samples = { *each, 1 }, amounts = { *each, 1 };
		AUTO_FREE char *name = text_format("%s-samples", each->name);

		TRY_ALLOC(name);
		has_heap |= is_heap(writer->catalog, each->event);
		if (is_heap(writer->catalog, each->event))
			continue;
		TRY(names_keep(&writer->strings, series->count == 1 ? "samples" : name,
			       &samples.selection.name));
		samples.selection.unit = LOG_UNIT_EVENTS;
		samples.selection.weighing = WEIGH_SAMPLES;
		amounts.selection.weighing = WEIGH_EVENTS;
		TRY(ARRAY_PUSH(&writer->columns, samples));
		TRY(ARRAY_PUSH(&writer->columns, amounts));
	}
	return has_heap ? add_heap_columns(writer) : NULL;
}

static struct error *put_types(struct pprof_writer *writer)
{
	const struct series *series = writer->series;
	const struct selection *first = &series->items[0];
	struct weight total = series->profile->by_event[first->event];
	const char *shown = NULL;

	ARRAY_EACH(column, &writer->columns) {
		const struct selection *selection = &column->selection;

		TRY(put_type(writer, FIELD_SAMPLE_TYPE, selection->name, selection->unit));
		if (selection->event == first->event &&
		    (!shown || selection->weighing == first->weighing))
			shown = selection->name;
	}
	TRY(put_string(writer, &writer->profile, FIELD_DEFAULT_SAMPLE_TYPE, shown));
	put_number(&writer->profile, FIELD_PERIOD, total.amount / MAX(total.samples, 1));
	if (is_heap(writer->catalog, first->event))
		return put_type(writer, FIELD_PERIOD_TYPE, "space", LOG_UNIT_BYTES);
	return put_type(writer, FIELD_PERIOD_TYPE, first->name, first->unit);
}

static struct error *put_recordings(struct pprof_writer *writer)
{
	uint64_t start_ns = UINT64_MAX, duration_ns = 0;

	for (size_t i = 0; i < writer->catalog->recordings.count; i++) {
		const struct catalog_recording *recording = catalog_recording(writer->catalog, i);
		AUTO_FREE char *comment =
			text_format("%s on %s", recording->header.command, recording->header.host);

		TRY_ALLOC(comment);
		TRY(put_string(writer, &writer->profile, FIELD_COMMENT, comment));
		start_ns = MIN(start_ns, recording->header.start_unix_ns);
		duration_ns += recording->totals.time_ns;
	}
	put_number(&writer->profile, FIELD_TIME, start_ns == UINT64_MAX ? 0 : start_ns);
	put_number(&writer->profile, FIELD_DURATION, duration_ns);
	return NULL;
}

static void widen(struct pprof_mapping *mapping, const struct frame_place *place)
{
	uint64_t address = frame_place_instruction(place);

	if (!mapping->limit || address < mapping->start) {
		mapping->start = address;
		mapping->offset = place->offset - place->is_return;
	}
	mapping->limit = MAX(mapping->limit, address + (address != UINT64_MAX));
}

static struct error *put_location(struct pprof_writer *writer, const struct frame_place *place)
{
	writer->has_location[place->id] = true;
	put_number(&writer->message, LOCATION_ID, place->id + 1);
	if (place->object != LABEL_NO_OBJECT) {
		widen(&writer->mappings[place->object], place);
		put_number(&writer->message, LOCATION_MAPPING, place->object + 1);
		put_number(&writer->message, LOCATION_ADDRESS, frame_place_instruction(place));
	}
	for (uint32_t i = 0; i < place->level_count; i++) {
		put_number(&writer->part, LINE_FUNCTION, place->levels[i].label + 1);
		put_number(&writer->part, LINE_NUMBER, place->levels[i].line);
		put_nested(&writer->message, LOCATION_LINE, &writer->part);
	}
	return end_message(writer, FIELD_LOCATION);
}

static struct error *put_label(struct pprof_writer *writer, const char *key, const char *text,
			       uint64_t number)
{
	TRY(put_string(writer, &writer->part, LABEL_KEY, key));
	TRY(put_string(writer, &writer->part, LABEL_STRING, text));
	put_number(&writer->part, LABEL_NUMBER, number);
	put_nested(&writer->message, SAMPLE_LABEL, &writer->part);
	return NULL;
}

/* Lists the locations of a stack, leaf first, and defines those that are new. */
static struct error *list_locations(struct pprof_writer *writer, const struct profile_entry *entry,
				    struct buffer *list)
{
	for (uint32_t node = entry->stack;; node = catalog_node(writer->catalog, node)->parent) {
		const struct frame_place *place;

		TRY(labels_place_of_node(writer->labels, node, &place));
		if (place->level_count && !writer->has_location[place->id])
			TRY(put_location(writer, place));
		if (place->level_count)
			buffer_uleb(list, place->id + 1);
		if (node < LOG_FIRST_NODE)
			return NULL;
		writer->mappings[place->object].samples += entry->weight.samples;
	}
}

static struct error *put_samples(struct pprof_writer *writer)
{
	const struct series *series = writer->series;
	SCOPED(buffer) list = { 0 };

	for (size_t id = 0; id < series->profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(series->profile, id);
		const struct catalog_thread *thread =
			catalog_thread(writer->catalog, entry->thread);
		bool is_chosen = false;

		ARRAY_EACH(column, &writer->columns)
			is_chosen |= selection_has(&column->selection, entry->event);
		if (!is_chosen)
			continue;
		TRY(list_locations(writer, entry, &list));
		put_nested(&writer->message, SAMPLE_LOCATIONS, &list);
		ARRAY_EACH(column, &writer->columns) {
			uint64_t amount =
				selection_has(&column->selection, entry->event)
					? selection_weigh(&column->selection, entry->weight).amount
					: 0;

			buffer_uleb(&list, (amount + column->divisor / 2) / column->divisor);
		}
		put_nested(&writer->message, SAMPLE_VALUES, &list);
		TRY(put_label(writer, "process", thread->process_name, 0));
		if (*thread->command_line)
			TRY(put_label(writer, "command", thread->command_line, 0));
		TRY(put_label(writer, "thread", thread->name, 0));
		TRY(put_label(writer, "pid", NULL, thread->pid));
		TRY(put_label(writer, "tid", NULL, thread->tid));
		TRY(end_message(writer, FIELD_SAMPLE));
	}
	return NULL;
}

static struct error *put_mapping(struct pprof_writer *writer, uint32_t id)
{
	const struct log_object *object = symbolizer_object(writer->catalog->symbolizer, id);
	const struct pprof_mapping *mapping = &writer->mappings[id];
	struct buffer *message = &writer->message;

	put_number(message, MAPPING_ID, id + 1);
	put_number(message, MAPPING_START, mapping->start);
	put_number(message, MAPPING_LIMIT, mapping->limit);
	put_number(message, MAPPING_OFFSET, mapping->offset);
	TRY(put_string(writer, message, MAPPING_FILE, object->path));
	if (object->id.kind == OBJECT_ID_BUILD)
		TRY(put_string(writer, message, MAPPING_BUILD_ID, object_id_hex(&object->id).text));
	/* With these set, pprof keeps our names rather than looking for its own. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(message, field, true);
	return end_message(writer, FIELD_MAPPING);
}

/* pprof takes the first mapping for the main program: choose the most sampled non-library. */
static struct error *put_mappings(struct pprof_writer *writer)
{
	const struct symbolizer *symbolizer = writer->catalog->symbolizer;
	uint32_t count = symbolizer_object_count(symbolizer), program = count;
	uint64_t most = 0;

	for (uint32_t id = 0; id < count; id++)
		if (symbolizer_object(symbolizer, id)->kind == LOG_OBJECT_FILE &&
		    !strstr(symbolizer_object_name(symbolizer, id), ".so") &&
		    writer->mappings[id].samples > most) {
			most = writer->mappings[id].samples;
			program = id;
		}
	if (program < count)
		TRY(put_mapping(writer, program));
	for (uint32_t id = 0; id < count; id++)
		if (id != program && writer->mappings[id].limit)
			TRY(put_mapping(writer, id));
	return NULL;
}

static struct error *put_functions(struct pprof_writer *writer)
{
	struct buffer *message = &writer->message;

	for (uint32_t id = 0; id < labels_count(writer->labels); id++) {
		const struct label *function = labels_get(writer->labels, id);
		/* pprof may demangle the system name afresh, which would drop the mark. */
		const char *mangled = function->is_guess ? NULL : function->mangled_name;

		put_number(message, FUNCTION_ID, id + 1);
		TRY(put_string(writer, message, FUNCTION_NAME, function->name));
		/* pprof takes a name that equals its system name to be mangled, and shortens it. */
		if (mangled && strcmp(mangled, function->name) != 0)
			TRY(put_string(writer, message, FUNCTION_SYSTEM_NAME, mangled));
		TRY(put_string(writer, message, FUNCTION_FILE, function->file));
		TRY(end_message(writer, FIELD_FUNCTION));
	}
	return NULL;
}

/* pprof prints these as they are, so they are escaped here. */
static struct error *put_strings(struct pprof_writer *writer)
{
	for (uint32_t id = 0; id < writer->strings.table.count; id++) {
		AUTO_FREE char *text = NULL;

		TRY_ALLOC(text = text_escape(names_text(&writer->strings, id), ""));
		put_bytes(&writer->profile, FIELD_STRING, text, strlen(text));
	}
	return NULL;
}

struct error *pprof_write(const struct series *series, FILE *stream)
{
	const struct catalog *catalog = series->profile->catalog;
	SCOPED(pprof_writer) writer = { series, catalog };
	SCOPED(buffer) packed = { 0 };
	uint32_t empty;

	TRY(labels_create(catalog,
			  (struct label_options){ .keeps_places = true, .with_lines = true },
			  &writer.labels));
	TRY_ALLOC(writer.has_location = calloc(labels_place_count(writer.labels), sizeof(bool)));
	TRY_ALLOC(writer.mappings = calloc(symbolizer_object_count(catalog->symbolizer) + 1,
					   sizeof(struct pprof_mapping)));
	TRY(names_intern(&writer.strings, "", &empty));
	TRY(choose_columns(&writer));
	TRY(put_types(&writer));
	TRY(put_recordings(&writer));
	TRY(put_samples(&writer));
	TRY(put_mappings(&writer));
	TRY(put_functions(&writer));
	TRY(put_strings(&writer));
	TRY(gzip_compress(&writer.profile, &packed));
	return fwrite(packed.bytes, 1, packed.size, stream) == packed.size ? NULL
									   : output_failure(errno);
}
