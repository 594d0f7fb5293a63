#include "report/info.h"

#include <time.h>

#include "base/clock.h"
#include "log/coverage.h"
#include "profile/unresolved.h"
#include "report/cells.h"
#include "symbol/origins.h"

struct log_facts {
	const struct catalog *catalog;
	const struct log_status *status;
	struct log_header header; /* of the first recording */
	const struct weight *by_event;
	uint64_t samples;
	struct unresolved unresolved;
	struct stack_ends stack_ends;
	size_t thread_count;
	size_t process_count;
};

struct counted_task {
	uint64_t key; /* its recording and its id */
};

/* The catalog has a thread again for each name that it had. */
static struct error *count_threads(const struct catalog *catalog, struct log_facts *facts)
{
	AUTO_TABLE TABLE(struct counted_task) threads = { 0 }, processes = { 0 };
	struct counted_task *task;

	for (size_t i = 0; i < catalog->threads.count; i++) {
		const struct catalog_thread *thread = catalog_thread(catalog, i);
		uint64_t recording = (uint64_t)thread->recording << 32;

		TRY(TABLE_INTERN(&threads, recording | thread->tid, &task, NULL));
		TRY(TABLE_INTERN(&processes, recording | thread->pid, &task, NULL));
	}
	facts->thread_count = threads.count;
	facts->process_count = processes.count;
	return NULL;
}

static double coverage_of(const struct log_facts *facts, uint32_t event)
{
	return log_event_coverage(&facts->catalog->event_counts[event], &facts->status->totals);
}

static void write_field(FILE *out, const char *title, const char *text)
{
	if (!text[0])
		return;
	fprintf(out, "%-12s", title);
	text_write(out, text, "");
	fputc('\n', out);
}

/* With "auto", the header is written before it is known whether the kernel will walk. */
static const char *walker_used(const struct log_facts *facts)
{
	const char *chosen = facts->header.walker ?: "";

	return facts->status->totals.walked_in_kernel || strcmp(chosen, "kernel") == 0 ? "kernel"
										       : "copy";
}

static void write_walker(const struct log_facts *facts, FILE *out)
{
	const struct log_totals *totals = &facts->status->totals;

	if (strcmp(facts->header.unwind, "auto") != 0)
		return;
	fprintf(out, "Walker:     %s", walker_used(facts));
	if (totals->walked_in_kernel)
		fprintf(out, ", for %s of %s samples", text_count(totals->walked_in_kernel).text,
			text_count(totals->samples).text);
	fputc('\n', out);
}

static void write_origin(const struct log_facts *facts, FILE *out)
{
	const struct log_header *header = &facts->header;
	time_t start = (time_t)(header->start_unix_ns / NS_PER_S);
	char date[64] = "";
	struct tm parts;

	if (start && localtime_r(&start, &parts))
		strftime(date, sizeof(date), "%F %T %z", &parts);
	write_field(out, "Target:", header->command);
	write_field(out, "Host:", header->host);
	write_field(out, "Kernel:", header->kernel);
	write_field(out, "Arch:", header->arch);
	write_field(out, "Started:", date);
	write_field(out, "Duration:", text_duration(facts->status->totals.time_ns).text);
	write_field(out, "Unwinding:", header->unwind);
	write_walker(facts, out);
	if (facts->catalog->recordings.count > 1)
		fprintf(out, "Recordings: %zu, of which the first is described above\n",
			facts->catalog->recordings.count);
}

static void write_health(const struct log_facts *facts, FILE *out)
{
	const struct log_status *status = facts->status;
	const struct log_totals *totals = &status->totals;

	fprintf(out, "Log:        %s, %s\n", text_size(status->size_bytes).text,
		log_status_is_complete(status) ? "complete"
		: !status->gaps		       ? "cut short"
		: status->has_ended	       ? "damaged"
					       : "damaged and cut short");
	fprintf(out, "Samples:    %s, %s unresolved\n", text_count(facts->samples).text,
		text_count(facts->unresolved.samples).text);
	fprintf(out, "Lost:       %s", text_count(load_lost_samples(status)).text);
	if (load_lost_samples(status))
		fprintf(out, " (%s while recording, %s dropped, %s missing from the log)",
			text_count(totals->lost).text, text_count(totals->dropped).text,
			text_count(status->missing).text);
	if (totals->lost_frees)
		fprintf(out, "; and %s frees", text_count(totals->lost_frees).text);
	if (totals->throttled)
		fprintf(out, "\nThrottled:  %s", text_count(totals->throttled).text);
	fputs("\nStacks:     ", out);
	cell_write_stack_ends(out, &facts->stack_ends);
	if (totals->joined)
		fprintf(out, "; %s joined", text_count(totals->joined).text);
	fprintf(out, "\nProcesses:  %s\nThreads:    %s\n", text_count(facts->process_count).text,
		text_count(facts->thread_count).text);
}

static void write_event(const struct log_facts *facts, uint32_t id, FILE *out)
{
	const struct log_event *event = &facts->catalog->events.items[id];

	fputs("  ", out);
	text_write(out, event->name, "");
	fprintf(out, ": %s samples, %s%s", text_count(facts->by_event[id].samples).text,
		cell_amount(facts->by_event[id].amount, event->unit).text,
		event->unit == LOG_UNIT_EVENTS ? " events" : "");
	if (event->leader != id) {
		fputs(", read with ", out);
		text_write(out, facts->catalog->events.items[event->leader].name, "");
	} else if (event->frequency_hz) {
		fprintf(out, ", at %s Hz", text_count(event->frequency_hz).text);
	} else if (event->unit == LOG_UNIT_BYTES) {
		fprintf(out, ", every %s at first", text_size(event->period).text);
	} else if (event->period > 1) {
		fprintf(out, ", every %s", cell_amount(event->period, event->unit).text);
	}
	if (log_event_count_is_known(&facts->catalog->event_counts[id]))
		fprintf(out, ", coverage %.1f%%", coverage_of(facts, id));
	if (event->is_kernel_denied)
		fputs(", user space only (the kernel was denied)", out);
	else if (event->excludes_kernel != event->excludes_user)
		fputs(event->excludes_kernel ? ", user space only" : ", kernel only", out);
	if (event->precision)
		fprintf(out, ", precision %u", event->precision);
	fputc('\n', out);
}

static void write_text(const struct log_facts *facts, FILE *out)
{
	struct symbolizer *symbolizer = facts->catalog->symbolizer;

	write_origin(facts, out);
	write_health(facts, out);
	fputs("\nEvents:\n", out);
	for (uint32_t id = 0; id < facts->catalog->events.count; id++)
		write_event(facts, id, out);
	fputs("\nObjects:\n", out);
	for (uint32_t id = 0; id < symbolizer_object_count(symbolizer); id++) {
		const struct log_object *object = symbolizer_object(symbolizer, id);
		struct symbol_origin origin = symbol_origin_of(symbolizer, id);

		fprintf(out, "  %-40s  ",
			object->id.kind == OBJECT_ID_BUILD ? object_id_hex(&object->id).text : "-");
		text_write(out, object->path, "");
		if (origin.place) {
			fprintf(out, "\n  %-40s    %s: ", "",
				origin.has_symbols ? "symbols" : "stripped");
			text_write(out, origin.place_root, "");
			text_write(out, origin.place, "");
		} else if (object->kind == LOG_OBJECT_FILE) {
			fprintf(out, "\n  %-40s    symbols: not found", "");
		}
		fputc('\n', out);
	}
}

static struct error *add_event(json_t *events, const struct log_facts *facts, uint32_t id)
{
	const struct log_event *all = facts->catalog->events.items;
	const struct log_event *event = &all[id];
	json_t *item;

	TRY(json_append(events, item = json_object()));
	TRY(json_set(item, "name", json_text(event->name)));
	TRY(json_set(item, "samples", cell_count_json(facts->by_event[id].samples)));
	TRY(json_set(item, "weight", cell_count_json(facts->by_event[id].amount)));
	TRY(json_set(item, "unit", json_string(cell_unit_name(event->unit))));
	TRY(json_set(item, "leader", json_text(all[event->leader].name)));
	TRY(json_set(item, "frequency_hz", cell_count_json(event->frequency_hz)));
	TRY(json_set(item, "period", cell_count_json(event->period)));
	TRY(json_set(item, "user", json_boolean(!event->excludes_user)));
	TRY(json_set(item, "kernel", json_boolean(!event->excludes_kernel)));
	TRY(json_set(item, "kernel_denied", json_boolean(event->is_kernel_denied)));
	TRY(json_set(item, "coverage", json_real(coverage_of(facts, id))));
	return json_set(item, "precision", json_integer(event->precision));
}

static struct error *add_object(json_t *objects, struct symbolizer *symbolizer, uint32_t id)
{
	const struct log_object *object = symbolizer_object(symbolizer, id);
	struct symbol_origin origin = symbol_origin_of(symbolizer, id);
	AUTO_FREE char *place = text_format("%s%s", origin.place_root, origin.place ?: "");
	json_t *item;

	TRY_ALLOC(place);
	TRY(json_append(objects, item = json_object()));
	TRY(json_set(item, "path", json_text(object->path)));
	TRY(json_set(item, "symbols", origin.place ? json_text(place) : json_null()));
	TRY(json_set(item, "stripped", json_boolean(!origin.has_symbols)));
	return json_set(item, "build_id",
			object->id.kind == OBJECT_ID_BUILD
				? json_string(object_id_hex(&object->id).text)
				: json_null());
}

static struct error *add_lists(json_t *info, const struct log_facts *facts)
{
	struct symbolizer *symbolizer = facts->catalog->symbolizer;
	json_t *list;

	TRY(json_set(info, "stack_ends", list = json_object()));
	for (size_t end = 0; end < LOG_STACK_ENDS; end++)
		TRY(json_set(list, log_stack_end_names[end],
			     cell_count_json(facts->stack_ends.samples[end])));
	TRY(json_set(info, "events", list = json_array()));
	for (uint32_t id = 0; id < facts->catalog->events.count; id++)
		TRY(add_event(list, facts, id));
	TRY(json_set(info, "objects", list = json_array()));
	for (uint32_t id = 0; id < symbolizer_object_count(symbolizer); id++)
		TRY(add_object(list, symbolizer, id));
	return NULL;
}

static struct error *add_counts(json_t *info, const struct log_facts *facts)
{
	const struct log_status *status = facts->status;
	const struct {
		const char *key;
		uint64_t value;
	} counts[] = {
		{ "start_unix_ns", facts->header.start_unix_ns },
		{ "duration_ns", status->totals.time_ns },
		{ "size_bytes", status->size_bytes },
		{ "samples", facts->samples },
		{ "unresolved", facts->unresolved.samples },
		{ "lost", load_lost_samples(status) },
		{ "dropped", status->totals.dropped },
		{ "missing", status->missing },
		{ "throttled", status->totals.throttled },
		{ "lost_records", status->totals.lost_records },
		{ "lost_frees", status->totals.lost_frees },
		{ "unseen_heaps", status->totals.unseen_heaps },
		{ "joined", status->totals.joined },
		{ "walked_in_kernel", status->totals.walked_in_kernel },
		{ "processes", facts->process_count },
		{ "threads", facts->thread_count },
	};

	for (size_t i = 0; i < COUNT_OF(counts); i++)
		TRY(json_set(info, counts[i].key, cell_count_json(counts[i].value)));
	return NULL;
}

static struct error *write_json(const struct log_facts *facts, FILE *out)
{
	json_auto_t *info = NULL;

	TRY_ALLOC(info = json_object());
	TRY(json_set(info, "command", json_text(facts->header.command)));
	TRY(json_set(info, "host", json_text(facts->header.host)));
	TRY(json_set(info, "kernel", json_text(facts->header.kernel)));
	TRY(json_set(info, "arch", json_text(facts->header.arch)));
	TRY(json_set(info, "unwind", json_text(facts->header.unwind)));
	TRY(json_set(info, "walker", json_text(walker_used(facts))));
	TRY(json_set(info, "complete", json_boolean(log_status_is_complete(facts->status))));
	TRY(add_counts(info, facts));
	TRY(json_set(info, "whole_stacks", json_real(facts->stack_ends.percent[LOG_STACK_WHOLE])));
	TRY(add_lists(info, facts));
	return json_write_line(TAKE(info), out);
}

struct error *info_run(const struct info_options *options, FILE *out)
{
	AUTO(analysis) *analysis = NULL;

	TRY(analysis_create(&options->profile, 0, &analysis));

	struct log_facts facts = {
		.catalog = analysis->catalog,
		.status = &analysis->summary.status,
		.header = { .host = "", .kernel = "", .arch = "", .command = "", .unwind = "" },
		.by_event = analysis->profile.by_event,
		.samples = analysis->summary.samples,
	};

	if (facts.catalog->recordings.count)
		facts.header = catalog_recording(facts.catalog, 0)->header;
	facts.stack_ends = selection_count_ends(NULL, &analysis->profile);
	TRY(unresolved_count(NULL, &analysis->profile, &facts.unresolved));
	unresolved_warn(&facts.unresolved, facts.catalog, load_warning_stream(&options->profile));
	TRY(count_threads(facts.catalog, &facts));
	if (options->is_json)
		return write_json(&facts, out);
	write_text(&facts, out);
	return NULL;
}
