#include "perfdata/perfdata.h"

#include "base/clock.h"
#include "base/text.h"
#include "perfdata/container.h"
#include "perfdata/events.h"
#include "perfdata/format.h"
#include "symbol/search.h"

#define PROGRESS_INTERVAL_NS (500 * NS_PER_MS)

enum {
	RECORDS_AT_A_TIME = 512
};

struct perfdata {
	struct recorded_files files; /* first, for its callbacks */
	struct perfdata_options options;
	struct container *container;
	struct search search;
	struct converted_events events;
	struct log_writer *log; /* with the sampler, NULL before the first record */
	struct sampler *sampler;
	bool has_unflushed; /* since the last block */
	uint64_t latest_ns;
	bool has_ended;
	bool has_found_workload;
	uint64_t next_progress_ns; /* UINT64_MAX without a terminal */
	bool shows_progress;
};

bool perfdata_identify(const void *bytes, size_t size)
{
	return size >= PERFDATA_IDENTIFY_BYTES &&
	       (memcmp(bytes, PERFDATA_MAGIC, PERFDATA_MAGIC_BYTES) == 0 ||
		memcmp(bytes, PERFDATA_SWAPPED_MAGIC, PERFDATA_MAGIC_BYTES) == 0 ||
		memcmp(bytes, PERFDATA_OLD_MAGIC, PERFDATA_MAGIC_BYTES) == 0);
}

static void identify_object(struct recorded_files *files, struct log_object *object)
{
	struct perfdata *perfdata = (struct perfdata *)files;

	error_destroy(metadata_find_build_id(container_metadata(perfdata->container), object->path,
					     &object->id));
}

static struct elf_file *open_object(struct recorded_files *files, const struct log_object *object)
{
	return search_object(&((struct perfdata *)files)->search, object).elf;
}

static struct elf_file *open_debug_file(struct recorded_files *files,
					const struct log_object *object, struct elf_file *own)
{
	struct perfdata *perfdata = (struct perfdata *)files;
	struct found_file found = { own, object->path };

	return search_debug_file(&perfdata->search, object, found).elf;
}

struct error *perfdata_create(int fd, struct cursor first_bytes,
			      const struct perfdata_options *options, struct perfdata **out)
{
	bool is_watched = options->messages && isatty(fileno(options->messages));
	struct symbolizer_options places = { .sysroot = options->sysroot };
	AUTO(perfdata) *perfdata = NULL;

	if (options->symbol_folders)
		places.folders = *options->symbol_folders;
	TRY_ALLOC(perfdata = calloc(1, sizeof(*perfdata)));
	perfdata->files = (struct recorded_files){ identify_object, open_object, open_debug_file,
						   &perfdata->search.local.root };
	perfdata->options = *options;
	perfdata->next_progress_ns =
		is_watched ? clock_now_ns() + PROGRESS_INTERVAL_NS : UINT64_MAX;
	/* It prints no warnings: the symbolizer that names the frames gives the same ones. */
	TRY(search_create(&places, &perfdata->search));
	TRY(container_create(fd, first_bytes, &perfdata->container));
	*out = TAKE(perfdata);
	return NULL;
}

static void erase_progress(struct perfdata *perfdata)
{
	if (perfdata->shows_progress)
		text_erase_line(perfdata->options.messages);
	perfdata->shows_progress = false;
}

static void show_progress(struct perfdata *perfdata)
{
	struct container_totals totals = container_totals(perfdata->container);
	uint64_t now_ns = clock_now_ns();

	/* On a pipe, the line belongs to the perf that is writing it. */
	if (now_ns < perfdata->next_progress_ns || !totals.total_bytes)
		return;
	perfdata->next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	perfdata->shows_progress = true;
	fprintf(perfdata->options.messages, "\rreading perf.data: %.0f%% of %s\033[K\r",
		percent_of(totals.read_bytes, totals.total_bytes),
		text_size(totals.total_bytes).text);
	fflush(perfdata->options.messages);
}

void perfdata_destroy(struct perfdata *perfdata)
{
	erase_progress(perfdata);
	sampler_cleanup(&perfdata->sampler);
	log_writer_cleanup(&perfdata->log);
	container_cleanup(&perfdata->container);
	search_release(&perfdata->search);
	free(perfdata);
}

static struct error *start_log(struct perfdata *perfdata)
{
	struct metadata *metadata = container_metadata(perfdata->container);
	uint64_t start_ns = container_earliest_ns(perfdata->container);
	const struct converted_events *events = &perfdata->events;

	TRY(events_convert(metadata, &perfdata->events));

	const struct log_header header = {
		.host = metadata->host ?: "unknown",
		.kernel = metadata->kernel ?: "unknown",
		.arch = metadata->arch ?: "unknown",
		.command = metadata->command ?: "perf record",
		.unwind = events_unwind_mode(events),
		.start_unix_ns = metadata->unix_minus_clock_ns
					 ? metadata->unix_minus_clock_ns + start_ns
					 : 0,
		.events = events->described,
		.event_count = events->count,
	};

	const struct perf_event_attr *attr = &metadata->events.items[0].attr;

	perfdata->files.has_monotonic_clock = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
	TRY(log_writer_create(&header, &perfdata->log));
	log_writer_skip_compression(perfdata->log);
	return sampler_create(&(struct sampler_options){ .log = perfdata->log,
							 .arch = header.arch,
							 .events = events->sampled,
							 .event_count = events->count,
							 .start_ns = start_ns,
							 .files = &perfdata->files },
			      &perfdata->sampler);
}

/* Of all command lines, the file has only that of the program that perf started. */
static struct error *note_exec(struct perfdata *perfdata, const struct perf_record *record)
{
	const char *line =
		metadata_find_workload(container_metadata(perfdata->container), record->name);

	perfdata->has_found_workload = line;
	return line ? sampler_set_command_line(perfdata->sampler, record->pid, line) : NULL;
}

static struct error *add_record(struct perfdata *perfdata, const struct perf_record *record,
				uint32_t event)
{
	if (!perfdata->log)
		TRY(start_log(perfdata));
	perfdata->has_unflushed = true;
	perfdata->latest_ns = record->time_ns;
	/* In perf all events share one ring, so what any of them reports lost is mostly samples. */
	TRY(sampler_add(perfdata->sampler, record,
			record->kind == PERF_KIND_LOST ? 0 : perfdata->events.places[event]));
	if (record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC &&
	    !perfdata->has_found_workload)
		TRY(note_exec(perfdata, record));
	return sampler_tick(perfdata->sampler, record->time_ns);
}

static bool is_full(const struct perfdata *perfdata)
{
	return perfdata->has_unflushed && (log_writer_block_is_full(perfdata->log) ||
					   log_writer_segment_is_full(perfdata->log));
}

static struct error *flush(struct perfdata *perfdata, struct log_output *block)
{
	bool ends_segment = log_writer_segment_is_full(perfdata->log);

	if (ends_segment)
		TRY(sampler_settle(perfdata->sampler, perfdata->latest_ns));
	perfdata->has_unflushed = false;
	return log_writer_flush(perfdata->log, ends_segment ? LOG_FLUSH_SEGMENT : LOG_FLUSH_BLOCK,
				block);
}

static void print_notes(const struct perfdata_options *options,
			const struct container_totals *totals)
{
	if (totals->trace_bytes)
		notice(options->messages,
		       "%s: skipped %s of hardware trace, which pmcprof does not decode",
		       options->name, text_size(totals->trace_bytes).text);
	if (totals->bad_samples)
		notice(options->messages,
		       "%s: %s samples are malformed or of no known event, and count as lost",
		       options->name, text_count(totals->bad_samples).text);
	if (totals->is_damaged)
		notice(options->messages, "%s: a record is damaged, and none after it can be found",
		       options->name);
}

static struct error *end_log(struct perfdata *perfdata, struct log_output *block)
{
	struct container_totals input = container_totals(perfdata->container);

	if (!perfdata->log)
		TRY(start_log(perfdata));

	struct log_totals *totals = log_writer_totals(perfdata->log);

	TRY(sampler_finish(perfdata->sampler));
	totals->lost += input.bad_samples + input.unreported_losses;
	totals->lost_records += input.bad_records;
	perfdata->has_ended = true;
	erase_progress(perfdata);
	print_notes(&perfdata->options, &input);
	return log_writer_flush(perfdata->log, input.is_cut ? LOG_FLUSH_BLOCK : LOG_FLUSH_END,
				block);
}

struct error *perfdata_next(struct perfdata *perfdata, struct log_output *block,
			    enum perfdata_state *state)
{
	struct perf_record record;
	enum container_step step;
	uint32_t event;

	*block = (struct log_output){ 0 };
	*state = perfdata->has_ended ? PERFDATA_ENDED : PERFDATA_WORKING;
	if (perfdata->has_ended)
		return NULL;
	show_progress(perfdata);
	for (unsigned count = 1; container_take(perfdata->container, &record, &event); count++) {
		TRY(add_record(perfdata, &record, event));
		if (is_full(perfdata))
			return flush(perfdata, block);
		if (count == RECORDS_AT_A_TIME)
			return NULL;
	}
	TRY(container_advance(perfdata->container, &step));
	if (step == CONTAINER_ENDED)
		return end_log(perfdata, block);
	if (step == CONTAINER_NEEDS_INPUT && perfdata->has_unflushed)
		return flush(perfdata, block);
	if (step == CONTAINER_NEEDS_INPUT)
		*state = PERFDATA_STARVED;
	return NULL;
}
