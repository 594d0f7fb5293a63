/* pprof's profile.proto, compressed with gzip. The field numbers below are those of that schema. */
#include <errno.h>
#include <zlib.h>

#include "base/buffer.h"
#include "base/text.h"
#include "export/export.h"
#include "export/sites.h"
#include "log/output.h"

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

enum {
	SPILL_BYTES = 1 << 16
};

/* The addresses that were seen in an object. */
struct mapping {
	uint64_t start;
	uint64_t limit; /* 0 if there were none */
	uint64_t offset;
	uint64_t samples;
};

struct encoder {
	const struct series *series;
	const struct catalog *catalog;
	struct sites *sites;
	gzFile file;
	struct buffer profile, message, part; /* each is nested in the one before it */
	struct names strings;
	struct mapping *mappings; /* by object */
	bool *has_location;	  /* by site */
};

static void encoder_release(struct encoder *encoder)
{
	if (encoder->file)
		gzclose(encoder->file);
	if (encoder->sites)
		sites_destroy(encoder->sites);
	buffer_release(&encoder->profile);
	buffer_release(&encoder->message);
	buffer_release(&encoder->part);
	names_release(&encoder->strings);
	free(encoder->mappings);
	free(encoder->has_location);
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

static struct error *put_string(struct encoder *encoder, struct buffer *message, unsigned field,
				const char *text)
{
	uint32_t id;

	TRY(names_intern(&encoder->strings, text ?: "", &id));
	put_number(message, field, id);
	return NULL;
}

static struct error *spill(struct encoder *encoder)
{
	struct buffer *profile = &encoder->profile;

	TRY(buffer_check(profile));
	if (gzfwrite(profile->bytes, 1, profile->size, encoder->file) != profile->size)
		return output_failure(errno);
	profile->size = 0;
	return NULL;
}

/* Makes the message a field of the profile. */
static struct error *end_message(struct encoder *encoder, unsigned field)
{
	put_nested(&encoder->profile, field, &encoder->message);
	return encoder->profile.size < SPILL_BYTES ? NULL : spill(encoder);
}

static struct error *put_type(struct encoder *encoder, unsigned field, const char *name,
			      enum log_unit unit)
{
	TRY(put_string(encoder, &encoder->message, TYPE_NAME, name));
	TRY(put_string(encoder, &encoder->message, TYPE_UNIT,
		       unit == LOG_UNIT_NANOSECONDS ? "nanoseconds" : "count"));
	return end_message(encoder, field);
}

/* Two values for each event: its samples, and the sum of their periods. */
static struct error *put_types(struct encoder *encoder)
{
	const struct series *series = encoder->series;

	for (size_t i = 0; i < series->count; i++) {
		const struct selection *selection = &series->items[i];
		AUTO_FREE char *samples = series->count == 1
						  ? strdup("samples")
						  : text_format("%s-samples", selection->name);

		TRY_ALLOC(samples);
		TRY(put_type(encoder, FIELD_SAMPLE_TYPE, samples, LOG_UNIT_EVENTS));
		TRY(put_type(encoder, FIELD_SAMPLE_TYPE, selection->name, selection->unit));
		if (i == 0)
			TRY(put_string(encoder, &encoder->profile, FIELD_DEFAULT_SAMPLE_TYPE,
				       selection->weighing == WEIGH_SAMPLES ? samples
									    : selection->name));
	}

	const struct selection *first = &series->items[0];
	struct weight total = series->profile->by_event[first->event];

	put_number(&encoder->profile, FIELD_PERIOD, total.amount / MAX(total.samples, 1));
	return put_type(encoder, FIELD_PERIOD_TYPE, first->name, first->unit);
}

static struct error *put_recordings(struct encoder *encoder)
{
	uint64_t start_ns = UINT64_MAX, duration_ns = 0;

	for (size_t i = 0; i < encoder->catalog->recordings.count; i++) {
		const struct catalog_recording *recording = catalog_recording(encoder->catalog, i);
		AUTO_FREE char *comment =
			text_format("%s on %s", recording->header.command, recording->header.host);

		TRY_ALLOC(comment);
		TRY(put_string(encoder, &encoder->profile, FIELD_COMMENT, comment));
		start_ns = MIN(start_ns, recording->header.start_unix_ns);
		duration_ns += recording->totals.time_ns;
	}
	put_number(&encoder->profile, FIELD_TIME, start_ns == UINT64_MAX ? 0 : start_ns);
	put_number(&encoder->profile, FIELD_DURATION, duration_ns);
	return NULL;
}

static void widen(struct mapping *mapping, const struct site *site)
{
	uint64_t address = site_instruction(site);

	if (!mapping->limit || address < mapping->start) {
		mapping->start = address;
		mapping->offset = site->offset - site->is_return;
	}
	mapping->limit = MAX(mapping->limit, address + (address != UINT64_MAX));
}

static struct error *put_location(struct encoder *encoder, const struct site *site)
{
	encoder->has_location[site->id] = true;
	put_number(&encoder->message, LOCATION_ID, site->id + 1);
	if (site->object != SITE_NO_OBJECT) {
		widen(&encoder->mappings[site->object], site);
		put_number(&encoder->message, LOCATION_MAPPING, site->object + 1);
		put_number(&encoder->message, LOCATION_ADDRESS, site_instruction(site));
	}
	for (uint32_t i = 0; i < site->level_count; i++) {
		put_number(&encoder->part, LINE_FUNCTION, site->levels[i].function + 1);
		put_number(&encoder->part, LINE_NUMBER, site->levels[i].line);
		put_nested(&encoder->message, LOCATION_LINE, &encoder->part);
	}
	return end_message(encoder, FIELD_LOCATION);
}

static struct error *put_label(struct encoder *encoder, const char *key, const char *text,
			       uint64_t number)
{
	TRY(put_string(encoder, &encoder->part, LABEL_KEY, key));
	TRY(put_string(encoder, &encoder->part, LABEL_STRING, text));
	put_number(&encoder->part, LABEL_NUMBER, number);
	put_nested(&encoder->message, SAMPLE_LABEL, &encoder->part);
	return NULL;
}

/* Lists the locations of a stack, leaf first, and defines those that are new. */
static struct error *list_locations(struct encoder *encoder, const struct profile_entry *entry,
				    struct buffer *list)
{
	for (uint32_t node = entry->stack;; node = catalog_node(encoder->catalog, node)->parent) {
		const struct site *site;

		TRY(sites_of_node(encoder->sites, node, &site));
		if (site->level_count && !encoder->has_location[site->id])
			TRY(put_location(encoder, site));
		if (site->level_count)
			buffer_uleb(list, site->id + 1);
		if (node < LOG_FIRST_NODE)
			return NULL;
		encoder->mappings[site->object].samples += entry->weight.samples;
	}
}

static struct error *put_samples(struct encoder *encoder)
{
	const struct series *series = encoder->series;
	SCOPED(buffer) list = { 0 };

	for (size_t id = 0; id < series->profile->entries.count; id++) {
		const struct profile_entry *entry = profile_entry(series->profile, id);
		const struct catalog_thread *thread =
			catalog_thread(encoder->catalog, entry->thread);
		size_t chosen = 0;

		while (chosen < series->count &&
		       !selection_has(&series->items[chosen], entry->event))
			chosen++;
		if (chosen == series->count)
			continue;
		TRY(list_locations(encoder, entry, &list));
		put_nested(&encoder->message, SAMPLE_LOCATIONS, &list);
		for (size_t i = 0; i < series->count; i++) {
			buffer_uleb(&list, i == chosen ? entry->weight.samples : 0);
			buffer_uleb(&list, i == chosen ? entry->weight.amount : 0);
		}
		put_nested(&encoder->message, SAMPLE_VALUES, &list);
		TRY(put_label(encoder, "process", thread->process_name, 0));
		TRY(put_label(encoder, "thread", thread->name, 0));
		TRY(put_label(encoder, "pid", NULL, thread->pid));
		TRY(put_label(encoder, "tid", NULL, thread->tid));
		TRY(end_message(encoder, FIELD_SAMPLE));
	}
	return NULL;
}

static struct error *put_mapping(struct encoder *encoder, uint32_t id)
{
	const struct log_object *object = symbolizer_object(encoder->catalog->symbolizer, id);
	const struct mapping *mapping = &encoder->mappings[id];
	struct buffer *message = &encoder->message;

	put_number(message, MAPPING_ID, id + 1);
	put_number(message, MAPPING_START, mapping->start);
	put_number(message, MAPPING_LIMIT, mapping->limit);
	put_number(message, MAPPING_OFFSET, mapping->offset);
	TRY(put_string(encoder, message, MAPPING_FILE, object->path));
	if (object->id.kind == OBJECT_ID_BUILD)
		TRY(put_string(encoder, message, MAPPING_BUILD_ID,
			       object_id_hex(&object->id).text));
	/* With these set, pprof keeps our names rather than looking for its own. */
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		put_number(message, field, true);
	return end_message(encoder, FIELD_MAPPING);
}

/* The first mapping stands for the program: the one on most stacks that is no library. */
static struct error *put_mappings(struct encoder *encoder)
{
	const struct symbolizer *symbolizer = encoder->catalog->symbolizer;
	uint32_t count = symbolizer_object_count(symbolizer), program = count;
	uint64_t most = 0;

	for (uint32_t id = 0; id < count; id++)
		if (symbolizer_object(symbolizer, id)->kind == LOG_OBJECT_FILE &&
		    !strstr(symbolizer_object_name(symbolizer, id), ".so") &&
		    encoder->mappings[id].samples > most) {
			most = encoder->mappings[id].samples;
			program = id;
		}
	if (program < count)
		TRY(put_mapping(encoder, program));
	for (uint32_t id = 0; id < count; id++)
		if (id != program && encoder->mappings[id].limit)
			TRY(put_mapping(encoder, id));
	return NULL;
}

static struct error *put_functions(struct encoder *encoder)
{
	struct buffer *message = &encoder->message;

	for (uint32_t id = 0; id < sites_function_count(encoder->sites); id++) {
		const struct site_function *function = sites_function(encoder->sites, id);
		const char *mangled = function->mangled_name;

		put_number(message, FUNCTION_ID, id + 1);
		TRY(put_string(encoder, message, FUNCTION_NAME, function->name));
		/* pprof shortens a name that equals its system name, taking it for unprocessed. */
		if (mangled && strcmp(mangled, function->name) != 0)
			TRY(put_string(encoder, message, FUNCTION_SYSTEM_NAME, mangled));
		TRY(put_string(encoder, message, FUNCTION_FILE, function->file));
		TRY(end_message(encoder, FIELD_FUNCTION));
	}
	return NULL;
}

/* pprof prints these as they are, so they are escaped here. */
static struct error *put_strings(struct encoder *encoder)
{
	for (uint32_t id = 0; id < encoder->strings.table.count; id++) {
		AUTO_FREE char *text = NULL;

		TRY_ALLOC(text = text_escape(names_text(&encoder->strings, id), ""));
		put_bytes(&encoder->profile, FIELD_STRING, text, strlen(text));
	}
	return spill(encoder);
}

struct error *pprof_write(const struct series *series, FILE *stream)
{
	const struct catalog *catalog = series->profile->catalog;
	SCOPED(encoder) encoder = { series, catalog, .strings = names_empty() };
	AUTO_CLOSE int fd = dup(fileno(stream));
	uint32_t empty;

	if (fd < 0 || !(encoder.file = gzdopen(fd, "wb2")))
		return output_failure(errno);
	take_fd(&fd);
	TRY(sites_create(catalog, SYMBOL_LINES, &encoder.sites));
	TRY_ALLOC(encoder.has_location = calloc(sites_count(encoder.sites), sizeof(bool)));
	TRY_ALLOC(encoder.mappings = calloc(symbolizer_object_count(catalog->symbolizer) + 1,
					    sizeof(struct mapping)));
	TRY(names_intern(&encoder.strings, "", &empty));
	TRY(put_types(&encoder));
	TRY(put_recordings(&encoder));
	TRY(put_samples(&encoder));
	TRY(put_mappings(&encoder));
	TRY(put_functions(&encoder));
	TRY(put_strings(&encoder));
	return gzclose(TAKE(encoder.file)) == Z_OK ? NULL : output_failure(errno);
}
