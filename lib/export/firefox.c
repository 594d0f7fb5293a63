/* The Firefox Profiler's processed format, which it upgrades from the version below on loading. */
#include "base/clock.h"
#include "base/text.h"
#include "export/export.h"
#include "export/firefox_tables.h"
#include "log/output.h"

enum {
	PROCESSED_VERSION = 61,
	GECKO_VERSION = 33,
};

struct firefox_sample {
	uint64_t time_ns; /* the sort key, so it comes first */
	uint64_t period;
	uint32_t event;
	uint32_t stack;
};

/* One thread, even if it was renamed. */
struct firefox_track {
	struct firefox_track_key {
		WITHOUT_PADDING(uint32_t recording; uint32_t pid; uint32_t tid;)
	} key;
	uint32_t thread; /* as it was last seen */
	ARRAY(struct firefox_sample) samples;
};

struct firefox_timeline {
	struct catalog *catalog;
	TABLE(struct firefox_track) tracks;
	struct profile totals; /* only by_event is kept, to choose the event */
	struct selection selection;
	struct firefox_tables *tables;
	uint64_t start_unix_ns; /* of the earliest recording */
};

static void firefox_timeline_release(struct firefox_timeline *timeline)
{
	ARRAY_EACH(track, &timeline->tracks)
		free(track->samples.items);
	TABLE_RELEASE(&timeline->tracks);
	profile_release(&timeline->totals);
	if (timeline->tables)
		firefox_tables_destroy(timeline->tables);
	if (timeline->catalog)
		catalog_destroy(timeline->catalog);
}

static struct error *add_samples(void *context, const struct catalog_input *input,
				 const struct log_block *block)
{
	struct firefox_timeline *timeline = context;

	ARRAY_EACH(sample, &input->samples) {
		const struct catalog_thread *thread =
			catalog_thread(timeline->catalog, sample->thread);
		struct firefox_track_key key = { thread->recording, thread->pid, thread->tid };
		struct firefox_track *track;

		TRY(TABLE_INTERN(&timeline->tracks, key, &track, NULL));
		track->thread = sample->thread;
		TRY(ARRAY_PUSH(&track->samples,
			       (struct firefox_sample){ sample->time_ns, sample->period,
							sample->event, sample->stack }));
		weight_add(&timeline->totals.by_event[sample->event],
			   (struct weight){ 1, sample->period });
	}
	return NULL;
}

/* Keeps the selected samples, in order of time, with their stacks as rows of the stack table. */
static struct error *prepare_track(struct firefox_timeline *timeline, struct firefox_track *track)
{
	size_t kept = 0;

	ARRAY_EACH(sample, &track->samples) {
		if (!selection_has(&timeline->selection, sample->event))
			continue;
		TRY(firefox_tables_add_stack(timeline->tables, sample->stack, &sample->stack));
		track->samples.items[kept++] = *sample;
	}
	track->samples.count = kept;
	return array_sort_by_key(track->samples.items, kept, sizeof(struct firefox_sample));
}

/* The format's times are milliseconds. */
static void write_time(struct json_stream *json, const char *key, uint64_t time_ns)
{
	json_stream_decimal(json, key, time_ns, 6);
}

static void write_weights(const struct firefox_timeline *timeline,
			  const struct firefox_track *track, struct json_stream *json)
{
	const struct selection *selection = &timeline->selection;
	bool is_time = selection->unit == LOG_UNIT_NANOSECONDS;

	json_stream_value(json, "weightType",
			  json_string((const char *[LOG_UNITS]){ "samples", "tracing-ms",
								 "bytes" }[selection->unit]));
	if (selection->weighing == WEIGH_SAMPLES) {
		json_stream_value(json, "weight", json_null());
		return;
	}
	json_stream_array(json, "weight");
	ARRAY_EACH(sample, &track->samples)
		json_stream_decimal(json, NULL, sample->period, is_time ? 6 : 0);
	json_stream_close(json);
}

static void write_samples(const struct firefox_timeline *timeline,
			  const struct firefox_track *track, struct json_stream *json)
{
	const struct firefox_sample *samples = track->samples.items;
	uint64_t delay_ns =
		catalog_recording(timeline->catalog, track->key.recording)->header.start_unix_ns -
		timeline->start_unix_ns;

	write_time(json, "registerTime", delay_ns + samples[0].time_ns);
	write_time(json, "unregisterTime",
		   delay_ns + samples[track->samples.count - 1].time_ns + NS_PER_US);
	json_stream_object(json, "samples");
	json_stream_unsigned(json, "length", track->samples.count);
	json_stream_array(json, "stack");
	ARRAY_EACH(sample, &track->samples)
		json_stream_unsigned(json, NULL, sample->stack);
	json_stream_close(json);
	json_stream_array(json, "time");
	ARRAY_EACH(sample, &track->samples)
		write_time(json, NULL, delay_ns + sample->time_ns);
	json_stream_close(json);
	write_weights(timeline, track, json);
	/* The height of the activity graph: a thread that waits is not drawn as busy. */
	json_stream_array(json, "threadCPUDelta");
	ARRAY_EACH(sample, &track->samples)
		json_stream_unsigned(json, NULL,
				     catalog_event_is_wait(timeline->catalog, sample->event)
					     ? 0
					     : sample->period);
	json_stream_close(json);
	json_stream_close(json);
}

/* Two recordings can use one PID or TID for different threads. */
static json_t *task_id(uint32_t id, uint32_t recording)
{
	return recording ? json_sprintf("%u.%u", id, recording) : json_sprintf("%u", id);
}

static void write_track(const struct firefox_timeline *timeline, const struct firefox_track *track,
			struct json_stream *json)
{
	const struct catalog_thread *thread = catalog_thread(timeline->catalog, track->thread);

	json_stream_object(json, NULL);
	json_stream_members(
		json, json_pack("{sosososo sbsssisns[]}", "name", json_printable(thread->name),
				"processName", json_printable(thread->process_name), "pid",
				task_id(thread->pid, thread->recording), "tid",
				task_id(thread->tid, thread->recording), "isMainThread",
				thread->pid == thread->tid, "processType", "default",
				"processStartupTime", 0, "processShutdownTime", "pausedRanges"));
	json_stream_value(json, "markers",
			  json_pack("{sis[]s[]s[]s[]s[]s[]}", "length", 0, "data", "name",
				    "startTime", "endTime", "phase", "category"));
	write_samples(timeline, track, json);
	json_stream_close(json);
}

static uint64_t interval_ns(const struct firefox_timeline *timeline)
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

/* A section of the "Profile Info" panel, with a row for each process. */
static struct error *write_command_lines(const struct firefox_timeline *timeline,
					 struct json_stream *json)
{
	struct firefox_process {
		uint64_t key; /* the recording and the PID */
	} * process;
	AUTO_TABLE TABLE(struct firefox_process) seen = { 0 };
	json_auto_t *entries = json_array();

	ARRAY_EACH(track, &timeline->tracks) {
		const struct catalog_thread *thread =
			catalog_thread(timeline->catalog, track->thread);
		bool is_new;

		if (!track->samples.count || !*thread->command_line)
			continue;
		TRY(TABLE_INTERN(&seen, (uint64_t)thread->recording << 32 | thread->pid, &process,
				 &is_new));
		if (is_new)
			TRY(json_append(entries, json_pack("{sossso}", "label",
							   task_id(thread->pid, thread->recording),
							   "format", "string", "value",
							   json_printable(thread->command_line))));
	}
	if (seen.count)
		json_stream_value(
			json, "extra",
			json_pack("[{sssO}]", "label", "Command lines", "entries", entries));
	return NULL;
}

static struct error *write_meta(const struct firefox_timeline *timeline, struct json_stream *json)
{
	const struct log_header *header = &catalog_recording(timeline->catalog, 0)->header;
	bool is_time = timeline->selection.unit == LOG_UNIT_NANOSECONDS;
	AUTO_FREE char *product = text_format("%s (%s)", header->command, timeline->selection.name);
	AUTO_FREE char *system = text_format("Linux %s %s", header->kernel, header->arch);

	TRY_ALLOC(product && system);
	json_stream_object(json, "meta");
	json_stream_members(
		json, json_pack("{sisisisi sbsbsbsb sss[]}", "version", GECKO_VERSION,
				"preprocessedProfileVersion", PROCESSED_VERSION, "processType", 0,
				"stackwalk", 1, "symbolicated", true, "symbolicationNotSupported",
				true, "usesOnlyOneStackType", true, "sourceCodeIsNotOnSearchfox",
				true, "importedFrom", "pmcprof", "markerSchema"));
	firefox_categories_write(json);
	json_stream_value(json, "sampleUnits",
			  json_pack("{ssssss}", "time", "ms", "eventDelay", "ms", "threadCPUDelta",
				    is_time ? "ns" : "variable CPU cycles"));
	write_time(json, "interval", interval_ns(timeline));
	write_time(json, "startTime", timeline->start_unix_ns);
	json_stream_value(json, "product", json_printable(product));
	json_stream_value(json, "oscpu", json_printable(system));
	json_stream_value(json, "device", json_printable(header->host));
	TRY(write_command_lines(timeline, json));
	json_stream_close(json);
	return NULL;
}

static struct error *write_timeline(const void *context, FILE *stream)
{
	const struct firefox_timeline *timeline = context;
	struct json_stream json = { stream, .is_compact = true };

	json_stream_object(&json, NULL);
	TRY(write_meta(timeline, &json));
	TRY(firefox_tables_write(timeline->tables, &json));
	json_stream_array(&json, "threads");
	ARRAY_EACH(track, &timeline->tracks)
		if (track->samples.count)
			write_track(timeline, track, &json);
	json_stream_close(&json);
	json_stream_close(&json);
	return json_stream_finish(&json);
}

struct error *firefox_export(const struct export_options *options, FILE *standard)
{
	const struct profile_options *input = &options->profile;
	SCOPED(firefox_timeline) timeline = { .start_unix_ns = UINT64_MAX };

	TRY(catalog_create(&input->symbols, &timeline.catalog));
	timeline.totals = profile_empty(timeline.catalog, 0);
	TRY(load_samples(timeline.catalog, input, add_samples, &timeline, NULL));
	TRY(selection_choose(&timeline.totals, input->event, input->weighing, &timeline.selection));
	if (!timeline.tracks.count)
		return error_hint(error_create("no samples, and the Firefox Profiler needs some"),
				  "record for longer, or filter less");
	TRY(firefox_tables_create(timeline.catalog, &timeline.tables));
	ARRAY_EACH(track, &timeline.tracks)
		TRY(prepare_track(&timeline, track));
	for (size_t i = 0; i < timeline.catalog->recordings.count; i++)
		timeline.start_unix_ns =
			MIN(timeline.start_unix_ns,
			    catalog_recording(timeline.catalog, i)->header.start_unix_ns);
	return output_write(options->path, standard, write_timeline, &timeline);
}
