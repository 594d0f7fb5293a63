#include "profile/load.h"

#include "base/text.h"
#include "profile/live_heap.h"
#include "source/source_list.h"

struct loader {
	struct catalog *catalog;
	const struct profile_options *options;
	load_visitor *visit;
	struct error *(*finish_segment)(void *context); /* or NULL */
	void *context;
	bool is_in_segment;
	struct stack_filter *stacks; /* or NULL */
	struct catalog_input held;   /* the samples of this segment, if there is a stack filter */
	struct live_heap heap;
	struct load_summary summary;
	uint64_t first_unix_ns, last_unix_ns; /* of the sources, if there is a window; or 0 */
};

static void add_status(struct log_status *sum, const struct log_status *more)
{
	sum->totals.time_ns = MAX(sum->totals.time_ns, more->totals.time_ns);
	sum->totals.samples += more->totals.samples;
	sum->totals.lost += more->totals.lost;
	sum->totals.dropped += more->totals.dropped;
	sum->totals.throttled += more->totals.throttled;
	sum->totals.lost_records += more->totals.lost_records;
	sum->totals.joined += more->totals.joined;
	sum->totals.walked_in_kernel += more->totals.walked_in_kernel;
	sum->totals.lost_frees += more->totals.lost_frees;
	sum->totals.unseen_heaps += more->totals.unseen_heaps;
	sum->missing += more->missing;
	sum->gaps += more->gaps;
	sum->blocks += more->blocks;
	sum->size_bytes += more->size_bytes;
	sum->has_ended &= more->has_ended;
}

/* An event that is not found may yet come with a later log. */
static void keep_event(const struct loader *loader, struct catalog_input *input)
{
	struct selection selection;
	size_t kept = 0;

	if (error_absent(selection_find(loader->catalog, loader->options->event, WEIGH_EVENTS,
					&selection)))
		ARRAY_EACH(sample, &input->samples)
			if (selection_has(&selection, sample->event))
				input->samples.items[kept++] = *sample;
	input->samples.count = kept;
}

static struct error *hold_samples(struct catalog_input *held, struct catalog_input *input)
{
	held->recording = input->recording;
	ARRAY_EACH(sample, &input->samples)
		TRY(ARRAY_PUSH(&held->samples, *sample));
	ARRAY_EACH(end, &input->heap_ends)
		TRY(ARRAY_PUSH(&held->heap_ends, *end));
	input->samples.count = input->heap_ends.count = 0;
	return NULL;
}

static struct error *pass_held_samples(struct loader *loader)
{
	struct catalog_input *held = &loader->held;

	if (!held->samples.count && !held->heap_ends.count)
		return NULL;

	const struct catalog_recording *recording =
		catalog_recording(loader->catalog, held->recording);
	struct log_block empty = { .recording = recording->id,
				   .header = &recording->header,
				   .totals = recording->totals };

	TRY(stack_filter_samples(loader->stacks, held));
	TRY(loader->visit(loader->context, held, &empty));
	held->samples.count = held->heap_ends.count = 0;
	return NULL;
}

static struct error *end_segment(struct loader *loader)
{
	TRY(pass_held_samples(loader));
	if (!loader->is_in_segment || !loader->finish_segment)
		return NULL;
	TRY(loader->finish_segment(loader->context));
	if (!loader->heap.blocks.count)
		catalog_forget_stacks(loader->catalog);
	return NULL;
}

static struct error *pass_live_heap(struct loader *loader)
{
	const struct catalog *catalog = loader->catalog;

	TRY(pass_held_samples(loader));
	for (uint32_t id = 0; loader->heap.blocks.count && id < catalog->recordings.count; id++) {
		const struct catalog_recording *recording = catalog_recording(catalog, id);
		uint64_t until_ns =
			filter_window_of(&loader->summary.filter, recording->header.start_unix_ns)
				.to_ns;

		loader->held.recording = id;
		TRY(live_heap_list(&loader->heap, catalog, id,
				   until_ns < recording->totals.time_ns ? until_ns
									: LIVE_HEAP_AT_END,
				   &loader->held.samples));
		if (loader->options->event)
			keep_event(loader, &loader->held);
		TRY(pass_held_samples(loader));
	}
	return NULL;
}

static struct error *take_block(struct loader *loader, struct catalog_input *input,
				const struct log_block *block)
{
	if (block->starts_segment)
		TRY(end_segment(loader));
	loader->is_in_segment = true;
	loader->summary.samples += block->samples.count;
	TRY(catalog_add_block(loader->catalog, input, block));
	TRY(live_heap_add_block(&loader->heap, loader->catalog, &loader->summary.filter, input,
				block));
	filter_apply(&loader->summary.filter, loader->catalog, input);
	if (loader->options->event)
		keep_event(loader, input);
	if (loader->stacks)
		TRY(hold_samples(&loader->held, input));
	return loader->visit(loader->context, input, block);
}

static struct error *read_source(struct loader *loader, struct source *source)
{
	SCOPED(catalog_input) input = { 0 };
	const struct log_block *block;

	do {
		TRY(source_next(source, SOURCE_NO_TIMEOUT, &block));
		if (block)
			TRY(take_block(loader, &input, block));
	} while (block);

	struct log_status status = source_status(source);

	load_warn(source_name(source), &status, load_warning_stream(loader->options));
	add_status(&loader->summary.status, &status);
	return NULL;
}

static const char *side_name(const struct profile_options *options)
{
	return options->is_one_side ? options->sources[0] : NULL;
}

static void warn_of_window(const struct loader *loader)
{
	const struct filter *filter = &loader->summary.filter;
	FILE *warnings = load_warning_stream(loader->options);
	uint64_t first_ns = loader->first_unix_ns, last_ns = loader->last_unix_ns;

	ARRAY_EACH(row, &loader->catalog->recordings) {
		uint64_t start_ns = row->recording.header.start_unix_ns;
		struct filter_window window = filter_window_of(filter, start_ns);

		if (!start_ns && filter_has_clock(filter)) {
			notice(warnings,
			       "a source does not say when it was recorded; give --from and "
			       "--until as times since its start, such as 10s");
			return;
		}
		if (window.from_ns < window.to_ns &&
		    window.from_ns <= row->recording.totals.time_ns)
			return;
	}
	if (!first_ns)
		catalog_span(loader->catalog, &first_ns, &last_ns);
	if (first_ns && first_ns < last_ns)
		notice(warnings,
		       "that time was not recorded: the sources run for %s, from %s to %s",
		       text_duration(last_ns - first_ns).text, clock_time_text(first_ns, true).text,
		       clock_time_text(last_ns, true).text);
}

/* Tells the sources what they may skip. */
static struct error *choose_window(struct loader *loader, const struct source_list *list,
				   struct log_window *out)
{
	struct filter *filter = &loader->summary.filter;

	*out = (struct log_window){ filter->from_ns, filter->to_ns };
	if (!filter_has_window(filter))
		return NULL;
	TRY(source_list_span(list, &loader->first_unix_ns, &loader->last_unix_ns));
	if (loader->first_unix_ns)
		filter_choose_days(filter, loader->first_unix_ns, loader->last_unix_ns);
	out->from_unix_ns = filter->from_clock.has_day ? filter->from_clock.ns : 0;
	out->until_unix_ns = filter->to_clock.has_day ? filter->to_clock.ns : 0;
	return NULL;
}

static struct error *read_sources(struct loader *loader)
{
	const struct profile_options *options = loader->options;
	struct source_options opening = { .sysroot = options->symbols.sysroot,
					  .symbol_folders = options->symbols.folders,
					  .messages = options->symbols.messages };
	FILE *warnings = load_warning_stream(options);
	AUTO(source_list) *list = NULL;

	loader->summary.status.has_ended = true;
	loader->summary.filter = options->filter;
	loader->catalog->counts_heap_objects = options->counts_heap_objects;
	TRY(source_list_create(options->sources, options->source_count, &list));
	TRY(choose_window(loader, list, &opening.window));
	for (;;) {
		AUTO(source) *source = NULL;

		TRY(source_list_next(list, &opening, &source));
		if (!source)
			break;
		TRY(read_source(loader, source));
	}
	TRY(pass_live_heap(loader));
	TRY(end_segment(loader));
	load_warn_heap(side_name(options), loader->catalog, &loader->summary.status, warnings);
	load_warn_events(side_name(options), loader->catalog, &loader->summary.status.totals,
			 warnings);
	warn_of_window(loader);
	return filter_warn(&options->filter, loader->catalog, warnings);
}

static void loader_release(struct loader *loader)
{
	stack_filter_cleanup(&loader->stacks);
	catalog_input_release(&loader->held);
	live_heap_release(&loader->heap);
}

struct error *load_segments(struct catalog *catalog, const struct profile_options *options,
			    load_visitor *visit, struct error *(*finish)(void *context),
			    void *context, struct load_summary *summary)
{
	SCOPED(loader) loader = { catalog, options, visit, finish, context };
	struct selection selection;

	TRY(stack_filter_create(&options->filter, catalog, &loader.stacks));
	TRY(read_sources(&loader));
	if (summary)
		*summary = loader.summary;
	if (options->event)
		TRY(selection_find(catalog, options->event, WEIGH_EVENTS, &selection));
	return stack_filter_warn(loader.stacks, load_warning_stream(options));
}

struct error *load_samples(struct catalog *catalog, const struct profile_options *options,
			   load_visitor *visit, void *context, struct load_summary *summary)
{
	return load_segments(catalog, options, visit, NULL, context, summary);
}

struct profile_filling {
	struct profile *profile;
	const struct analysis_observer *observer; /* or NULL */
};

static struct error *add_to_profile(void *context, const struct catalog_input *input,
				    const struct log_block *block)
{
	const struct profile_filling *filling = context;

	if (filling->observer)
		TRY(filling->observer->see(filling->observer->context, filling->profile->catalog,
					   input));
	return profile_add(filling->profile, input->samples.items, input->samples.count);
}

static bool has_event(const struct log_header *header, const char *name)
{
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].name == name)
			return true;
	return false;
}

static void warn_of_selection(const struct analysis *analysis,
			      const struct profile_options *options)
{
	const struct catalog *catalog = analysis->catalog;
	const struct selection *selection = &analysis->selection;
	FILE *messages = load_warning_stream(options);
	size_t lacking = 0;

	if (!selection_total(selection, &analysis->profile).samples) {
		if (filter_is_set(&options->filter) &&
		    (analysis->summary.samples || filter_has_window(&options->filter)))
			notice(messages, "no sample of %s passes the filters", selection->name);
		else if (catalog->events.count)
			notice(messages, "there are no samples of %s", selection->name);
		return;
	}

	uint32_t logged = catalog_logged_event(catalog, selection->event);

	for (size_t id = 0; id < catalog->recordings.count; id++)
		lacking += !has_event(&catalog_recording(catalog, id)->header,
				      catalog->events.items[logged].name);
	if (lacking && lacking < catalog->recordings.count)
		notice(messages, "%zu of the %zu recordings did not sample %s", lacking,
		       catalog->recordings.count, selection->name);
}

struct error *analysis_create(const struct profile_options *options, unsigned keys,
			      struct analysis **out)
{
	return analysis_create_observed(options, keys, NULL, out);
}

struct error *analysis_create_observed(const struct profile_options *options, unsigned keys,
				       const struct analysis_observer *observer,
				       struct analysis **out)
{
	struct profile_options every_event = *options;
	AUTO(analysis) *analysis = NULL;

	every_event.event = NULL;
	TRY_ALLOC(analysis = calloc(1, sizeof(*analysis)));
	TRY(catalog_create(&options->symbols, &analysis->catalog));
	analysis->profile = profile_empty(analysis->catalog, keys);

	struct profile_filling filling = { &analysis->profile, observer };
	SCOPED(loader) loader = { analysis->catalog, &every_event, add_to_profile, NULL, &filling };

	/* Stacks are filtered once they are summed, and when all names are known. */
	TRY(stack_filter_create(&options->filter, analysis->catalog, &analysis->stacks));
	if (analysis->stacks)
		analysis->profile.keys &= ~PROFILE_NO_FRAMES;
	TRY(read_sources(&loader));
	analysis->summary = loader.summary;
	TRY(selection_choose(&analysis->profile, options->event, options->weighing,
			     &analysis->selection));
	analysis->unfocused = profile_empty(analysis->catalog, 0);
	memcpy(analysis->unfocused.by_event, analysis->profile.by_event,
	       sizeof(analysis->profile.by_event));
	TRY(stack_filter_profile(analysis->stacks, &analysis->profile));
	TRY(stack_filter_warn_about(analysis->stacks, side_name(options),
				    load_warning_stream(options)));
	if (!options->is_one_side)
		warn_of_selection(analysis, options);
	*out = TAKE(analysis);
	return NULL;
}

void analysis_destroy(struct analysis *analysis)
{
	profile_release(&analysis->profile);
	stack_filter_cleanup(&analysis->stacks);
	catalog_cleanup(&analysis->catalog);
	free(analysis);
}
