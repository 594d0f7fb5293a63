/* From logs to the page: every event and thread, with the time of each sample. */
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/export.h"
#include "export/notes.h"
#include "export/page.h"
#include "log/coverage.h"
#include "log/output.h"
#include "profile/unresolved.h"

#define NO_NODE UINT32_MAX
/* Stands for the page's last event, which has the ends of the samples of heap-live. */
#define HEAP_ENDS_EVENT UINT32_MAX

struct page_export {
	const struct profile_options *options;
	struct catalog *catalog;
	struct labels *labels;
	struct profile profile; /* the same samples by event and stack, for the summary */
	struct selection selection;
	struct load_summary summary;
	struct page page;
	struct id_map node_of;	   /* by the catalog's node: the page's, or NO_NODE */
	struct id_map function_of; /* by label: the page's function plus one, or 0 */
	struct id_map pending;
	struct page_notes notes;
};

static void page_export_release(struct page_export *export)
{
	page_release(&export->page);
	free(export->node_of.items);
	free(export->function_of.items);
	free(export->pending.items);
	page_notes_release(&export->notes);
	profile_release(&export->profile);
	labels_cleanup(&export->labels);
	catalog_cleanup(&export->catalog);
}

static struct error *add_samples(void *context, const struct catalog_input *input,
				 const struct log_block *block)
{
	struct page_export *export = context;

	ARRAY_EACH(sample, &input->samples)
		TRY(page_samples_add(&export->page.samples, sample));
	ARRAY_EACH(end, &input->heap_ends) {
		struct log_sample row = *end;

		row.event = HEAP_ENDS_EVENT;
		TRY(page_samples_add(&export->page.samples, &row));
	}
	return profile_add(&export->profile, input->samples.items, input->samples.count);
}

static struct error *load(struct page_export *export)
{
	const struct profile_options *options = export->options;
	struct profile_options every_event = *options;
	FILE *warnings = export->notes.stream;
	struct unresolved unresolved;

	every_event.event = NULL;
	every_event.warnings = warnings;
	TRY(catalog_create(&options->symbols, &export->catalog));
	export->profile = profile_empty(export->catalog, 0);
	TRY(load_samples(export->catalog, &every_event, add_samples, export, &export->summary));
	if (!export->catalog->events.count)
		return export_error_no_event();
	TRY(selection_choose(&export->profile, options->event, options->weighing,
			     &export->selection));
	if (!selection_total(&export->selection, &export->profile).samples)
		notice(warnings,
		       export->summary.samples && filter_is_set(&options->filter)
			       ? "no sample of %s passes the filters"
			       : "there are no samples of %s",
		       export->selection.name);
	TRY(unresolved_count(&export->selection, &export->profile, &unresolved));
	unresolved_warn(&unresolved, export->catalog, warnings);
	if (export->page.samples.slice_us > 1)
		notice(warnings,
		       "to keep the page small, its timeline has a resolution of %s; --from and "
		       "--until give a part of the time in full detail",
		       text_duration(export->page.samples.slice_us * NS_PER_US).text);
	return NULL;
}

static struct error *find_function(struct page_export *export, uint32_t label_id, uint32_t *out)
{
	const struct label *label = labels_get(export->labels, label_id);
	struct id_map *known = &export->function_of;
	enum log_object_kind kind = LOG_OBJECT_UNKNOWN;

	if (label_id >= known->count)
		TRY(ARRAY_RESIZE(known, labels_count(export->labels)));
	if (!known->items[label_id]) {
		if (label->object_id != LABEL_NO_OBJECT)
			kind = symbolizer_object(export->catalog->symbolizer, label->object_id)
				       ->kind;
		TRY(page_add_function(&export->page, label->name, label->path, kind, out));
		known->items[label_id] = *out + 1;
	}
	*out = known->items[label_id] - 1;
	return NULL;
}

/* The node's parent must have been added. */
static struct error *add_node(struct page_export *export, uint32_t id)
{
	const struct catalog_node *node = catalog_node(export->catalog, id);
	uint32_t mark, function, added = PAGE_ROOT;
	struct label_chain chain = { &mark };

	if (id < LOG_FIRST_NODE) {
		TRY(labels_of_stack_end(export->labels, id, &mark));
		chain.count = mark != LABEL_NONE;
	} else {
		added = export->node_of.items[node->parent];
		TRY(labels_of_frame(export->labels, node->frame, &chain));
	}
	while (chain.count--) {
		TRY(find_function(export, chain.ids[chain.count], &function));
		TRY(page_add_node(&export->page, added, function, &added));
	}
	export->node_of.items[id] = added;
	return NULL;
}

static struct error *add_stack(struct page_export *export, uint32_t stack)
{
	for (uint32_t id = stack; export->node_of.items[id] == NO_NODE;
	     id = catalog_node(export->catalog, id)->parent) {
		TRY(ARRAY_PUSH(&export->pending, id));
		if (id < LOG_FIRST_NODE)
			break;
	}
	while (export->pending.count)
		TRY(add_node(export, export->pending.items[--export->pending.count]));
	return NULL;
}

/* As in a report, a wait is charged to the frame that says what was waited for. */
static struct error *charge_wait(struct page_export *export, const struct profile_entry *entry)
{
	struct page_node *nodes = export->page.nodes.items;
	uint32_t leaf = export->node_of.items[entry->stack], charged = leaf, label, function;

	TRY(labels_of_self(export->labels, entry, &label));
	TRY(find_function(export, label, &function));
	while (charged != PAGE_ROOT && nodes[charged].key.function != function)
		charged = nodes[charged].key.parent;
	nodes[leaf].charged = charged;
	return NULL;
}

static struct error *add_stacks(struct page_export *export)
{
	TRY(labels_create(export->catalog, (struct label_options){ 0 }, &export->labels));
	TRY(ARRAY_RESIZE(&export->node_of, export->catalog->nodes.count));
	ARRAY_EACH(node, &export->node_of)
		*node = NO_NODE;
	ARRAY_EACH(entry, &export->profile.entries) {
		TRY(add_stack(export, entry->stack));
		if (catalog_event_is_wait(export->catalog, entry->event))
			TRY(charge_wait(export, entry));
	}
	ARRAY_EACH(row, &export->page.samples.rows)
		row->key.stack = export->node_of.items[row->key.stack];
	return NULL;
}

/* Lists only the threads that have samples, and renumbers those of the series to match. */
static struct error *describe_threads(struct page_export *export, json_t *description)
{
	AUTO_FREE uint32_t *number_of = NULL; /* by the catalog's thread: plus one, or 0 */
	SCOPED(names) known = { 0 };
	json_auto_t *threads = json_array(), *commands = json_array();

	TRY_ALLOC(number_of = calloc(export->catalog->threads.count + 1, sizeof(*number_of)));
	ARRAY_EACH(series, &export->page.samples.series) {
		const struct catalog_thread *thread =
			catalog_thread(export->catalog, series->key.thread);
		uint32_t *number = &number_of[series->key.thread], command;

		TRY(names_intern(&known, thread->command_line, &command));
		if (command == json_array_size(commands))
			TRY(json_append(commands, json_printable(thread->command_line)));
		if (!*number) {
			TRY(json_append(threads, json_pack("{sososIsIsIsI}", "name",
							   json_printable(thread->name), "process",
							   json_printable(thread->process_name),
							   "command", (json_int_t)command, "pid",
							   (json_int_t)thread->pid, "tid",
							   (json_int_t)thread->tid, "recording",
							   (json_int_t)thread->recording)));
			*number = json_array_size(threads);
		}
		series->key.thread = *number - 1;
		series->key.event = MIN(series->key.event, export->catalog->events.count);
	}
	TRY(json_set(description, "threads", json_incref(threads)));
	return json_set(description, "commands", json_incref(commands));
}

static json_t *describe_event(const struct catalog *catalog, uint32_t id)
{
	const struct log_event *event = &catalog->events.items[id];
	const char *state = !catalog_event_is_wait(catalog, id)			 ? "running"
			    : text_starts_with(event->name, LOG_RUN_QUEUE_EVENT) ? "queued"
										 : "waiting";

	return json_pack("{sosssbsf}", "name", json_printable(event->name), "state", state,
			 "isTime", event->unit == LOG_UNIT_NANOSECONDS, "frequency",
			 (double)event->frequency_hz);
}

/* Rounded down, so that 100% means all. */
static struct error *add_fact(json_t *facts, double percent, const char *what)
{
	return json_append(facts, json_sprintf("%g%% %s", (int)(percent * 10 + 1e-6) / 10.0, what));
}

/* How far the samples can be trusted. */
static struct error *list_facts(const struct page_export *export, const struct selection *selection,
				json_t *facts)
{
	struct log_event_count counts = { 0 };
	struct unresolved unresolved;

	/* The waits in wall time have no counts, and so add nothing. */
	for (uint32_t event = 0; event < export->catalog->events.count; event++)
		if (selection_has(selection, event))
			log_event_count_add(&counts, &export->catalog->event_counts[event]);
	TRY(unresolved_count(selection, &export->profile, &unresolved));
	if (!unresolved.all_samples)
		return NULL;
	TRY(add_fact(facts, log_event_coverage(&counts, &export->summary.status.totals),
		     "coverage"));
	TRY(add_fact(facts,
		     selection_count_ends(selection, &export->profile).percent[LOG_STACK_WHOLE],
		     "of stacks whole"));
	return add_fact(facts, 100 - percent_of(unresolved.samples, unresolved.all_samples),
			"named");
}

/* Adds nothing if the menu has that name already. */
static struct error *add_choice(const struct page_export *export, const struct selection *selection,
				struct names *known, json_t *choices)
{
	json_auto_t *events = json_array(), *facts = json_array();
	const char *unit = selection->weighing == WEIGH_SAMPLES	     ? "samples"
			   : selection->unit == LOG_UNIT_NANOSECONDS ? "ns"
			   : selection->unit == LOG_UNIT_BYTES	     ? "bytes"
								     : selection->name;
	uint32_t id;

	TRY(names_intern(known, selection->name, &id));
	if (id < json_array_size(choices))
		return NULL;
	for (uint32_t event = 0; event < export->catalog->events.count; event++)
		if (selection_has(selection, event))
			TRY(json_append(events, json_integer(event)));
	TRY(list_facts(export, selection, facts));
	return json_append(choices,
			   json_pack("{sososOsO}", "name", json_printable(selection->name), "unit",
				     json_printable(unit), "events", events, "facts", facts));
}

static struct error *describe_heap(const struct catalog *catalog, json_t *events,
				   json_t *description)
{
	uint32_t live = catalog->heap_events[HEAP_LIVE];

	TRY(json_append(events, describe_event(catalog, live)));
	return json_set(description, "heap",
			json_pack("{sisisi}", "allocated", catalog->heap_events[HEAP_ALLOCATED],
				  "live", live, "ended", (int)catalog->events.count));
}

static struct error *describe_events(const struct page_export *export, json_t *description)
{
	const struct catalog *catalog = export->catalog;
	enum weighing weighing = export->options->weighing;
	json_auto_t *events = json_array(), *choices = json_array();
	SCOPED(names) known = { 0 };
	struct selection selection;
	uint32_t first;

	for (uint32_t id = 0; id < catalog->events.count; id++) {
		const char *hybrid = catalog->hybrid_names[id];

		TRY(json_append(events, describe_event(catalog, id)));
		if (hybrid && error_absent(selection_find(catalog, hybrid, weighing, &selection)))
			TRY(add_choice(export, &selection, &known, choices));
		selection = selection_of(catalog, id, weighing);
		TRY(add_choice(export, &selection, &known, choices));
	}
	if (error_absent(selection_find(catalog, SELECTION_WALL, weighing, &selection)))
		TRY(add_choice(export, &selection, &known, choices));
	if (catalog->has_heap)
		TRY(describe_heap(catalog, events, description));
	TRY(add_choice(export, &export->selection, &known, choices));
	TRY(names_intern(&known, export->selection.name, &first));
	TRY(json_set(description, "firstChoice", json_integer(first)));
	TRY(json_set(description, "events", json_incref(events)));
	return json_set(description, "choices", json_incref(choices));
}

static struct error *describe_recordings(const struct catalog *catalog, json_t *description)
{
	const struct catalog_recording *first = catalog_recording(catalog, 0);
	time_t start_s = (time_t)(first->header.start_unix_ns / NS_PER_S);
	json_auto_t *starts = json_array();
	AUTO_FREE char *subtitle = NULL;
	const char *title = first->header.command;
	char date[48] = "";
	struct tm local;

	for (uint32_t id = 0; id < catalog->recordings.count; id++) {
		const struct log_header *header = &catalog_recording(catalog, id)->header;

		TRY(json_append(starts,
				json_integer((json_int_t)(header->start_unix_ns / NS_PER_US))));
		if (strcmp(header->command, title) != 0)
			title = "";
	}
	if (start_s && localtime_r(&start_s, &local))
		strftime(date, sizeof(date), ", %F %T %Z", &local);
	TRY_ALLOC(subtitle = catalog->recordings.count > 1
				     ? text_format("%zu recordings", catalog->recordings.count)
				     : text_format("%s on %s%s",
						   text_duration(first->totals.time_ns).text,
						   first->header.host, date));
	TRY(json_set(description, "title", json_printable(*title ? title : "Profile")));
	TRY(json_set(description, "subtitle", json_printable(subtitle)));
	return json_set(description, "recordingStarts", json_incref(starts));
}

struct error *page_export(const struct export_options *options, FILE *standard)
{
	SCOPED(page_export) export = { &options->profile };
	struct output output = { options->path, standard };
	json_auto_t *description = NULL;

	TRY(page_init(&export.page));
	TRY(page_notes_open(&export.notes, load_warning_stream(&options->profile)));
	TRY(load(&export));
	TRY(add_stacks(&export));
	TRY_ALLOC(description = json_pack("{sbsbso}", "isDifferential", false, "weighsSamples",
					  options->profile.weighing == WEIGH_SAMPLES, "notes",
					  page_notes_list(&export.notes)));
	TRY(describe_recordings(export.catalog, description));
	TRY(describe_events(&export, description));
	TRY(describe_threads(&export, description));
	TRY(output_open(&output));
	return output_close(&output, page_write(&export.page, TAKE(description), output.stream));
}
