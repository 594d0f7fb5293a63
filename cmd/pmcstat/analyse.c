#include "pmcstat/analyse.h"

#include <math.h>

#include "base/file.h"
#include "export/export.h"
#include "export/pmcstat.h"
#include "log/output.h"
#include "pmcstat/kernel_files.h"
#include "tui/top.h"

#define OWN_LOG "this run"

struct log_conversion {
	const struct pmcstat_request *request;
	struct target *target;
	FILE *text;
	struct kernel_files kernel;
	struct profile_options input;
	struct catalog *catalog;
	struct profile profile;
	struct series series;
	struct pmcstat_statistics statistics;
	struct pmcstat_dump dump;
	/* -m and -a hold samples back until their segment ends, as names may come after them. */
	struct output samples;
	struct id_map stacks;
};

static void log_conversion_release(struct log_conversion *conversion)
{
	kernel_files_release(&conversion->kernel);
	profile_release(&conversion->profile);
	labels_cleanup(&conversion->dump.labels);
	catalog_cleanup(&conversion->catalog);
	free(conversion->stacks.items);
}

static struct error *prepare(struct log_conversion *conversion)
{
	const struct pmcstat_request *request = conversion->request;
	struct kernel_files *kernel = &conversion->kernel;

	if (request_has(request, "k"))
		TRY(kernel_files_find(request->given['r'], request->given['k'], kernel));
	conversion->input.symbols = (struct symbolizer_options){
		.sysroot = request->given['r'],
		.vmlinux = kernel->image,
		.kallsyms = kernel->symbols,
		.module_directory = kernel->folder,
		.no_inline = request->no_inline,
		.messages = stderr,
	};
	conversion->input.filter.tids = request->threads;
	if (request_has(request, "R"))
		conversion->input.filter.cpus = request->toggles.cpus;
	return NULL;
}

struct error *analyse_check(const struct pmcstat_request *request)
{
	SCOPED(log_conversion) conversion = { request };
	AUTO(symbolizer) *symbolizer = NULL;

	for (const char *letter = "GFMma"; *letter; letter++)
		TRY(output_check(request->given[(int)*letter]));
	TRY(prepare(&conversion));
	if (!request_has(request, "R"))
		TRY(symbolizer_create(&conversion.input.symbols, &symbolizer));
	return request_has(request, "D") ? file_make_folders(request->given['D']) : NULL;
}

static struct error *write_graph(const void *context, FILE *stream)
{
	const struct log_conversion *conversion = context;
	const struct pmcstat_request *request = conversion->request;
	struct pmcstat_graph graph = { &conversion->series, request->depth, PMCSTAT_NAMES };

	if (request_has(request, "AI"))
		graph.naming = request_has(request, "A") ? PMCSTAT_ADDRESSES : PMCSTAT_OFFSETS;
	return pmcstat_graph_write(&graph, stream);
}

static struct error *write_calltree(const void *context, FILE *stream)
{
	return callgrind_write(&((const struct log_conversion *)context)->series, stream);
}

static struct error *write_gmon(const void *context, FILE *map)
{
	const struct log_conversion *conversion = context;

	return gmon_write(&conversion->series, conversion->request->given['D'] ?: ".", map, stderr);
}

static struct error *write_sums(struct log_conversion *conversion, const struct profile *profile)
{
	const char *const *given = conversion->request->given;

	series_of_all(&conversion->series, profile, WEIGH_SAMPLES);
	if (!conversion->series.count && request_has(conversion->request, "GFg"))
		return error_hint(error_create("the log has no sampled event"),
				  "record one with -P or -S; -R alone prints its counts");
	if (given['G'])
		TRY(output_write(given['G'], conversion->text, write_graph, conversion));
	if (given['F'])
		TRY(output_write(given['F'], conversion->text, write_calltree, conversion));
	if (given['g'])
		TRY(output_write(given['M'], given['M'] ? conversion->text : NULL, write_gmon,
				 conversion));
	return NULL;
}

static struct error *print_statistics(struct log_conversion *conversion,
				      const struct profile *profile)
{
	int verbosity = conversion->request->verbosity;

	if (verbosity) {
		TRY(pmcstat_statistics_add(&conversion->statistics, profile));
		pmcstat_statistics_write(&conversion->statistics, verbosity > 1, conversion->text);
	}
	return NULL;
}

static void stop_target(void *context)
{
	target_stop(((struct log_conversion *)context)->target);
}

static struct error *leave_top(void *context, const struct top_totals *totals)
{
	const struct log_conversion *conversion = context;

	load_warn(conversion->target ? OWN_LOG : totals->source, &totals->status, stderr);
	TRY(write_sums(context, totals->profile));
	return print_statistics(context, totals->profile);
}

static struct error *show_top(struct log_conversion *conversion, const char *source)
{
	const struct pmcstat_request *request = conversion->request;
	struct top_options options = {
		.source = { .name = source, .sysroot = request->given['r'] },
		.symbols = conversion->input.symbols,
		.filter = conversion->input.filter,
		.layout = TOP_PMCSTAT,
		.pmcstat = { request->threshold, request->skips_links, request_has(request, "A"),
			     request_has(request, "I") },
		.interval_ns = request->interval_ns,
		.speed = INFINITY,
		.leaves_at_end = conversion->target != NULL,
		.out = conversion->text,
		.messages = stderr,
		.stop = conversion->target ? stop_target : NULL,
		.leave = leave_top,
		.context = conversion,
	};
	int status;

	return top_run(&options, &status);
}

static struct error *take_block(void *context, const struct catalog_input *input,
				const struct log_block *block)
{
	struct log_conversion *conversion = context;

	if (conversion->dump.stream) {
		flockfile(conversion->text);

		struct error *error = pmcstat_dump_block(&conversion->dump, input, block);

		funlockfile(conversion->text);
		return error ?: output_flush(conversion->text);
	}
	if (conversion->samples.path)
		ARRAY_EACH(sample, &input->samples)
			TRY(ARRAY_PUSH(&conversion->stacks, sample->stack));
	return profile_add(&conversion->profile, input->samples.items, input->samples.count);
}

static struct error *write_segment(void *context)
{
	struct log_conversion *conversion = context;
	bool has_lines = request_has(conversion->request, "a");
	AUTO(labels) *labels = NULL;

	TRY(output_open(&conversion->samples));
	TRY(labels_create(conversion->catalog, pmcstat_label_options(has_lines), &labels));
	ARRAY_EACH(stack, &conversion->stacks)
		TRY(has_lines ? pmcstat_lines_write(labels, conversion->catalog, *stack,
						    conversion->samples.stream)
			      : pmcstat_address_write(labels, *stack, conversion->samples.stream));
	TRY(pmcstat_statistics_add(&conversion->statistics, &conversion->profile));
	profile_clear(&conversion->profile);
	conversion->stacks.count = 0;
	return NULL;
}

/* Like load_samples, but signals go to the target; when that ends, so does the log. */
static struct error *follow(struct log_conversion *conversion, const char *name)
{
	struct source_options options = { .name = name, .is_live = true, .messages = stderr };
	SCOPED(catalog_input) input = { 0 };
	AUTO(source) *source = NULL;
	const struct log_block *block;

	TRY(source_open(&options, &source));
	TRY(source_next(source, SOURCE_NO_TIMEOUT, &block));
	while (block) {
		TRY(catalog_add_block(conversion->catalog, &input, block));
		filter_apply(&conversion->input.filter, conversion->catalog, &input);
		TRY(take_block(conversion, &input, block));
		TRY(source_next(source, SOURCE_NO_TIMEOUT, &block));
	}

	struct log_status status = source_status(source);

	load_warn(OWN_LOG, &status, stderr);
	return NULL;
}

struct error *analyse(const struct pmcstat_request *request, const char *source,
		      struct target *target, FILE *text)
{
	SCOPED(log_conversion) conversion = { request, target, text };
	char *sources[] = { (char *)source };

	TRY(prepare(&conversion));
	if (request_has(request, "T"))
		return show_top(&conversion, source);
	conversion.input.sources = sources;
	conversion.input.source_count = 1;
	TRY(catalog_create(&conversion.input.symbols, &conversion.catalog));
	conversion.profile = profile_empty(conversion.catalog, 0);
	if (!request_has(request, ANALYSIS_FLAGS)) {
		conversion.dump = (struct pmcstat_dump){ conversion.catalog, .stream = text };
		TRY(labels_create(conversion.catalog, pmcstat_label_options(false),
				  &conversion.dump.labels));
	}
	conversion.samples = (struct output){ request->given['m'] ?: request->given['a'], text };
	if (conversion.samples.path)
		TRY(output_close(&conversion.samples,
				 load_segments(conversion.catalog, &conversion.input, take_block,
					       write_segment, &conversion, NULL)));
	else if (target)
		TRY(follow(&conversion, source));
	else
		TRY(load_samples(conversion.catalog, &conversion.input, take_block, &conversion,
				 NULL));
	if (conversion.dump.stream)
		return NULL;
	TRY(write_sums(&conversion, &conversion.profile));
	return print_statistics(&conversion, &conversion.profile);
}
