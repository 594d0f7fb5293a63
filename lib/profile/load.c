#include "profile/load.h"

#include "base/text.h"
#include "source/source.h"

struct loader {
	struct catalog *catalog;
	const struct profile_options *options;
	load_visitor *visit;
	struct error *(*finish_segment)(void *context); /* or NULL */
	void *context;
	bool is_in_segment;
	struct stack_filter *stacks; /* or NULL */
	struct catalog_input held;   /* the samples of this segment, if there is a stack filter */
	struct load_summary summary;
};

void load_warn(const char *name, const struct log_status *status, FILE *messages)
{
	const struct log_totals *totals = &status->totals;
	const struct {
		const char *before;
		uint64_t count;
		const char *noun;
		const char *after;
	} warnings[] = {
		{ "the log is damaged or has gaps in", status->gaps, "place", "" },
		{ "the log is missing", status->missing, "sample", " that the recorder wrote" },
		{ "the recorder lost", totals->lost, "sample", "; sample less often" },
		{ "the recorder dropped", totals->dropped, "sample",
		  ", as its output was taken too slowly" },
		{ "the kernel throttled sampling", totals->throttled, "time",
		  "; sample less often" },
		{ "the recorder lost", totals->lost_records, "record",
		  " of mappings or threads, so names may be absent" },
	};

	if (!status->has_ended)
		notice(messages, "%s: the log is cut short or still being written; read up to %s",
		       name, text_duration(totals->time_ns).text);
	for (size_t i = 0; i < COUNT_OF(warnings); i++)
		if (warnings[i].count)
			notice(messages, "%s: %s %s %s%s%s", name, warnings[i].before,
			       text_count(warnings[i].count).text, warnings[i].noun,
			       warnings[i].count == 1 ? "" : "s", warnings[i].after);
}

static void add_status(struct log_status *sum, const struct log_status *more)
{
	sum->totals.time_ns = MAX(sum->totals.time_ns, more->totals.time_ns);
	sum->totals.samples += more->totals.samples;
	sum->totals.lost += more->totals.lost;
	sum->totals.dropped += more->totals.dropped;
	sum->totals.throttled += more->totals.throttled;
	sum->totals.lost_records += more->totals.lost_records;
	sum->totals.joined += more->totals.joined;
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
	input->samples.count = 0;
	return NULL;
}

static struct error *pass_held_samples(struct loader *loader)
{
	struct catalog_input *held = &loader->held;
	const struct catalog_recording *recording =
		catalog_recording(loader->catalog, held->recording);
	struct log_block empty = { .recording = recording->id,
				   .header = &recording->header,
				   .totals = recording->totals };

	TRY(stack_filter_samples(loader->stacks, held));
	TRY(loader->visit(loader->context, held, &empty));
	held->samples.count = 0;
	return NULL;
}

static struct error *end_segment(struct loader *loader)
{
	if (loader->held.samples.count)
		TRY(pass_held_samples(loader));
	if (!loader->is_in_segment || !loader->finish_segment)
		return NULL;
	TRY(loader->finish_segment(loader->context));
	catalog_forget_stacks(loader->catalog);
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
	filter_apply(&loader->options->filter, loader->catalog, input);
	if (loader->options->event)
		keep_event(loader, input);
	if (loader->stacks)
		TRY(hold_samples(&loader->held, input));
	return loader->visit(loader->context, input, block);
}

static struct error *read_source(struct loader *loader, const char *name)
{
	const struct symbolizer_options *symbols = &loader->options->symbols;
	struct source_options options = { .name = name,
					  .sysroot = symbols->sysroot,
					  .messages = symbols->messages };
	SCOPED(catalog_input) input = { 0 };
	AUTO(source) *source = NULL;
	const struct log_block *block;

	TRY(source_open(&options, &source));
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

static struct error *read_sources(struct loader *loader)
{
	const struct profile_options *options = loader->options;

	loader->summary.status.has_ended = true;
	if (!options->source_count)
		TRY(read_source(loader, NULL));
	for (size_t i = 0; i < options->source_count; i++)
		TRY(read_source(loader, options->sources[i]));
	return end_segment(loader);
}

static void loader_release(struct loader *loader)
{
	stack_filter_cleanup(&loader->stacks);
	catalog_input_release(&loader->held);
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

static struct error *add_to_profile(void *profile, const struct catalog_input *input,
				    const struct log_block *block)
{
	return profile_add(profile, input->samples.items, input->samples.count);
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
		if (filter_is_set(&options->filter) && analysis->summary.samples)
			notice(messages, "no sample of %s passes the filters", selection->name);
		else if (catalog->events.count)
			notice(messages, "there are no samples of %s", selection->name);
		return;
	}
	for (size_t id = 0; id < catalog->recordings.count; id++)
		lacking += !has_event(&catalog_recording(catalog, id)->header,
				      catalog->events.items[selection->event].name);
	if (lacking && lacking < catalog->recordings.count)
		notice(messages, "%zu of the %zu recordings did not sample %s", lacking,
		       catalog->recordings.count, selection->name);
}

struct error *analysis_create(const struct profile_options *options, unsigned keys,
			      struct analysis **out)
{
	struct profile_options every_event = *options;
	AUTO(analysis) *analysis = NULL;

	every_event.event = NULL;
	TRY_ALLOC(analysis = calloc(1, sizeof(*analysis)));
	TRY(catalog_create(&options->symbols, &analysis->catalog));
	analysis->profile = profile_empty(analysis->catalog, keys);

	struct loader loader = { analysis->catalog, &every_event, add_to_profile, NULL,
				 &analysis->profile };

	/* Stacks are filtered once they are summed, and when all names are known. */
	TRY(stack_filter_create(&options->filter, analysis->catalog, &analysis->stacks));
	if (analysis->stacks)
		analysis->profile.keys &= ~PROFILE_NO_FRAMES;
	TRY(read_sources(&loader));
	analysis->summary = loader.summary;
	TRY(selection_choose(&analysis->profile, options->event, options->weighing,
			     &analysis->selection));
	analysis->unfocused = selection_total(&analysis->selection, &analysis->profile);
	TRY(stack_filter_profile(analysis->stacks, &analysis->profile));
	TRY(stack_filter_warn(analysis->stacks, load_warning_stream(options)));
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
