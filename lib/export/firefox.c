/* The Firefox Profiler's processed format, which it upgrades from the version below on loading. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/export.h"
#include "export/firefox_tables.h"
#include "export/quote.h"
#include "log/output.h"

enum {
	PROCESSED_VERSION = 61,
	GECKO_VERSION = 33,
};

struct timed_sample {
	uint64_t time_ns; /* first, to be sorted by */
	uint64_t period;
	uint32_t event;
	uint32_t stack;
};

/* A thread under all of its names. */
struct track {
	struct track_key {
		uint32_t recording;
		uint32_t pid;
		uint32_t tid;
	} key;
	uint32_t thread; /* as it was last seen */
	ARRAY(struct timed_sample) samples;
};

struct timeline {
	struct catalog *catalog;
	struct table tracks;
	struct profile totals; /* only by_event is kept, to choose the event */
	struct selection selection;
	struct firefox_tables *tables;
	uint64_t start_unix_ns; /* of the earliest recording */
};

static void timeline_release(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->tracks.count; i++)
		free(((struct track *)table_row(&timeline->tracks, i))->samples.items);
	table_release(&timeline->tracks);
	profile_release(&timeline->totals);
	if (timeline->tables)
		firefox_tables_destroy(timeline->tables);
	if (timeline->catalog)
		catalog_destroy(timeline->catalog);
}

static struct error *add_samples(void *context, const struct catalog_input *input,
				 const struct log_block *block)
{
	struct timeline *timeline = context;

	ARRAY_EACH(sample, &input->samples) {
		const struct catalog_thread *thread =
			catalog_thread(timeline->catalog, sample->thread);
		struct track_key key = { thread->recording, thread->pid, thread->tid };
		uint32_t id;

		TRY(table_intern(&timeline->tracks, &key, &id, NULL));

		struct track *track = table_row(&timeline->tracks, id);

		track->thread = sample->thread;
		TRY(ARRAY_PUSH(&track->samples,
			       (struct timed_sample){ sample->time_ns, sample->period,
						      sample->event, sample->stack }));
		weight_add(&timeline->totals.by_event[sample->event],
			   (struct weight){ 1, sample->period });
	}
	return NULL;
}

/* Keeps the selected samples, in order of time, with the stacks of the shared tables. */
static struct error *prepare_track(struct timeline *timeline, struct track *track)
{
	size_t kept = 0;

	ARRAY_EACH(sample, &track->samples) {
		if (!selection_has(&timeline->selection, sample->event))
			continue;
		TRY(firefox_tables_add_stack(timeline->tables, sample->stack, &sample->stack));
		track->samples.items[kept++] = *sample;
	}
	track->samples.count = kept;
	return array_sort_by_key(track->samples.items, kept, sizeof(struct timed_sample));
}

static void write_milliseconds(FILE *stream, const char *before, uint64_t time_ns)
{
	fprintf(stream, "%s%" PRIu64 ".%03u", before, time_ns / NS_PER_MS,
		(unsigned)(time_ns % NS_PER_MS / NS_PER_US));
}

static void write_weights(const struct timeline *timeline, const struct track *track, FILE *stream)
{
	const struct selection *selection = &timeline->selection;
	bool is_time = selection->unit == LOG_UNIT_NANOSECONDS;

	if (selection->weighing == WEIGH_SAMPLES) {
		fputs(",\"weightType\":\"samples\",\"weight\":null", stream);
		return;
	}
	fprintf(stream, ",\"weightType\":\"%s\",\"weight\":[", is_time ? "tracing-ms" : "samples");
	for (size_t i = 0; i < track->samples.count; i++) {
		uint64_t period = track->samples.items[i].period;

		if (is_time)
			fprintf(stream, "%s%.12g", i ? "," : "", (double)period / NS_PER_MS);
		else
			fprintf(stream, "%s%" PRIu64, i ? "," : "", period);
	}
	fputc(']', stream);
}

/* These give the activity graph its height, so that a sleeping thread is not drawn as busy. */
static void write_cpu_use(const struct timeline *timeline, const struct track *track, FILE *stream)
{
	fputs(",\"threadCPUDelta\":[", stream);
	for (size_t i = 0; i < track->samples.count; i++) {
		const struct timed_sample *sample = &track->samples.items[i];
		const char *event = timeline->catalog->events.items[sample->event].name;

		fprintf(stream, "%s%" PRIu64, i ? "," : "",
			strcmp(event, LOG_OFF_CPU_EVENT) == 0 ? 0 : sample->period);
	}
	fputc(']', stream);
}

static void write_samples(const struct timeline *timeline, const struct track *track, FILE *stream)
{
	const struct timed_sample *samples = track->samples.items;
	uint64_t delay_ns =
		catalog_recording(timeline->catalog, track->key.recording)->header.start_unix_ns -
		timeline->start_unix_ns;

	write_milliseconds(stream, ",\"registerTime\":", delay_ns + samples[0].time_ns);
	write_milliseconds(stream, ",\"unregisterTime\":",
			   delay_ns + samples[track->samples.count - 1].time_ns + NS_PER_US);
	fprintf(stream, ",\n\"samples\":{\"length\":%zu,\"stack\":[", track->samples.count);
	for (size_t i = 0; i < track->samples.count; i++)
		fprintf(stream, "%s%u", i ? "," : "", samples[i].stack);
	fputs("],\"time\":[", stream);
	for (size_t i = 0; i < track->samples.count; i++)
		write_milliseconds(stream, i ? "," : "", delay_ns + samples[i].time_ns);
	fputc(']', stream);
	write_weights(timeline, track, stream);
	write_cpu_use(timeline, track, stream);
	fputc('}', stream);
}

static struct error *write_track(const struct timeline *timeline, const struct track *track,
				 FILE *stream)
{
	const struct catalog_thread *thread = catalog_thread(timeline->catalog, track->thread);
	char suffix[16] = "";

	/* Two recordings can use one id for different threads. */
	if (thread->recording)
		snprintf(suffix, sizeof(suffix), ".%u", thread->recording);
	fputs("{\"name\":", stream);
	TRY(quote_json_write(stream, thread->name));
	fputs(",\"processName\":", stream);
	TRY(quote_json_write(stream, thread->process_name));
	fprintf(stream,
		",\"pid\":\"%u%s\",\"tid\":\"%u%s\",\"isMainThread\":%s,\"processType\":\"default\","
		"\"processStartupTime\":0,\"processShutdownTime\":null,\"pausedRanges\":[],"
		"\"markers\":{\"length\":0,\"data\":[],\"name\":[],\"startTime\":[],\"endTime\":[],"
		"\"phase\":[],\"category\":[]}",
		thread->pid, suffix, thread->tid, suffix,
		thread->pid == thread->tid ? "true" : "false");
	write_samples(timeline, track, stream);
	fputc('}', stream);
	return NULL;
}

static uint64_t interval_ns(const struct timeline *timeline)
{
	const struct selection *selection = &timeline->selection;
	struct weight total = timeline->totals.by_event[selection->event];

	if (!total.samples)
		return NS_PER_MS;
	if (selection->unit == LOG_UNIT_NANOSECONDS)
		return MAX(total.amount / total.samples, NS_PER_US);

	uint64_t frequency_hz = timeline->catalog->events.items[selection->event].frequency_hz;

	return frequency_hz ? MAX(NS_PER_S / frequency_hz, NS_PER_US) : NS_PER_MS;
}

static struct error *write_meta(const struct timeline *timeline, FILE *stream)
{
	const struct log_header *header = &catalog_recording(timeline->catalog, 0)->header;
	bool is_time = timeline->selection.unit == LOG_UNIT_NANOSECONDS;
	AUTO_FREE char *product = text_format("%s (%s)", header->command, timeline->selection.name);
	AUTO_FREE char *system = text_format("Linux %s %s", header->kernel, header->arch);

	TRY_ALLOC(product && system);
	fprintf(stream,
		"\"meta\":{\"version\":%d,\"preprocessedProfileVersion\":%d,\"processType\":0,"
		"\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
		"\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		"\"importedFrom\":\"pmcprof\",\"markerSchema\":[],\"categories\":%s,\"sampleUnits\":"
		"{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"%s\"}",
		GECKO_VERSION, PROCESSED_VERSION, firefox_categories,
		is_time ? "ns" : "variable CPU cycles");
	write_milliseconds(stream, ",\"interval\":", interval_ns(timeline));
	write_milliseconds(stream, ",\"startTime\":", timeline->start_unix_ns);
	fputs(",\"product\":", stream);
	TRY(quote_json_write(stream, product));
	fputs(",\"oscpu\":", stream);
	TRY(quote_json_write(stream, system));
	fputs(",\"device\":", stream);
	TRY(quote_json_write(stream, header->host));
	fputs("},\n", stream);
	return NULL;
}

static struct error *write_timeline(const void *context, FILE *stream)
{
	const struct timeline *timeline = context;
	const char *separator = "";

	fputc('{', stream);
	TRY(write_meta(timeline, stream));
	TRY(firefox_tables_write(timeline->tables, stream));
	fputs(",\n\"threads\":[", stream);
	for (size_t i = 0; i < timeline->tracks.count; i++) {
		const struct track *track = table_row(&timeline->tracks, i);

		if (!track->samples.count)
			continue;
		fputs(separator, stream);
		TRY(write_track(timeline, track, stream));
		separator = ",\n";
	}
	fputs("]}\n", stream);
	return NULL;
}

struct error *firefox_export(const struct export_options *options, FILE *standard)
{
	const struct profile_options *input = &options->profile;
	SCOPED(timeline)
	timeline = {
		.tracks = TABLE_OF(struct track_key, struct track),
		.start_unix_ns = UINT64_MAX,
	};

	TRY(catalog_create(&input->symbols, &timeline.catalog));
	timeline.totals = profile_empty(timeline.catalog, 0);
	TRY(load_samples(timeline.catalog, input, add_samples, &timeline, NULL));
	TRY(selection_choose(&timeline.totals, input->event, input->weighing, &timeline.selection));
	if (!timeline.tracks.count)
		return error_hint(error_create("no samples, and the Firefox Profiler needs some"),
				  "record for longer, or filter less");
	TRY(firefox_tables_create(timeline.catalog, &timeline.tables));
	for (size_t i = 0; i < timeline.tracks.count; i++)
		TRY(prepare_track(&timeline, table_row(&timeline.tracks, i)));
	for (size_t i = 0; i < timeline.catalog->recordings.count; i++)
		timeline.start_unix_ns =
			MIN(timeline.start_unix_ns,
			    catalog_recording(timeline.catalog, i)->header.start_unix_ns);
	return output_write(options->path, standard, write_timeline, &timeline);
}
