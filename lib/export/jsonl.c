/* A line of JSON for each host, event, slice of time and stack, written as the slices close. */
#include <inttypes.h>

#include "base/clock.h"
#include "export/export.h"
#include "export/quote.h"
#include "export/sites.h"
#include "log/output.h"

#define NO_PATH UINT32_MAX

enum {
	DEFAULT_SLICE_S = 10,
	LATEST_SAMPLE_S = 2, /* samples come nearly in order */
	/* Past this many, open slices are written too, and everything starts afresh. */
	MOST_PATHS = 1 << 19,
};

/* Within a segment `stack` is the catalog's. Once named, it is a path. */
struct row {
	struct row_key {
		uint64_t start_s;
		const char *host; /* both are the same pointer if they are equal */
		const char *thread;
		uint32_t event;
		uint32_t stack;
	} key;
	struct weight weight;
};

/* A stack of names: stacks that differ only in their addresses have one path. */
struct path {
	uint32_t parent;
	uint32_t name;
};

struct slicer {
	const struct export_options *options;
	struct output output;
	bool has_rows;
	uint64_t slice_s;
	uint64_t now_s;
	struct catalog *catalog;
	struct table counted, named, paths;
	struct names names;
	ARRAY(char *) quoted;  /* by name */
	struct id_map path_of; /* by node: a path plus one, or 0 */
	struct id_map pending;
};

static void forget_paths(struct slicer *slicer)
{
	ARRAY_EACH(text, &slicer->quoted)
		free(*text);
	slicer->quoted.count = 0;
	names_release(&slicer->names);
	slicer->names = names_empty();
	table_clear(&slicer->paths);
}

static void slicer_release(struct slicer *slicer)
{
	forget_paths(slicer);
	free(slicer->quoted.items);
	free(slicer->path_of.items);
	free(slicer->pending.items);
	table_release(&slicer->counted);
	table_release(&slicer->named);
	table_release(&slicer->paths);
	catalog_cleanup(&slicer->catalog);
}

static struct error *add_to_row(struct table *rows, const struct row_key *key, struct weight weight)
{
	uint32_t id;

	TRY(table_intern(rows, key, &id, NULL));
	weight_add(&((struct row *)table_row(rows, id))->weight, weight);
	return NULL;
}

static struct error *count_samples(void *context, const struct catalog_input *input,
				   const struct log_block *block)
{
	struct slicer *slicer = context;
	const struct log_header *header =
		&catalog_recording(slicer->catalog, input->recording)->header;

	ARRAY_EACH(sample, &input->samples) {
		uint64_t time_s = (header->start_unix_ns + sample->time_ns) / NS_PER_S;
		struct row_key key = {
			.start_s = time_s - time_s % slicer->slice_s,
			.host = slicer->options->host ?: header->host,
			.thread = catalog_thread(slicer->catalog, sample->thread)->name,
			.event = sample->event,
			.stack = sample->stack,
		};

		TRY(add_to_row(&slicer->counted, &key, (struct weight){ 1, sample->period }));
	}
	slicer->now_s = (header->start_unix_ns + block->totals.time_ns) / NS_PER_S;
	return NULL;
}

static struct error *quote(struct slicer *slicer, const char *text, uint32_t *id)
{
	TRY(names_intern(&slicer->names, text, id));
	if (*id == slicer->quoted.count) {
		TRY(ARRAY_RESIZE(&slicer->quoted, *id + 1));
		TRY_ALLOC(slicer->quoted.items[*id] = quote_json(text));
	}
	return NULL;
}

static struct error *find_path(struct slicer *slicer, struct sites *sites, uint32_t stack,
			       uint32_t *out)
{
	uint32_t *path_of = slicer->path_of.items;
	uint32_t node = stack;

	for (; node >= LOG_FIRST_NODE && !path_of[node];
	     node = catalog_node(slicer->catalog, node)->parent)
		TRY(ARRAY_PUSH(&slicer->pending, node));
	*out = path_of[node] ? path_of[node] - 1 : NO_PATH;
	while (slicer->pending.count) {
		const struct site *site;

		node = slicer->pending.items[--slicer->pending.count];
		TRY(sites_of_node(sites, node, &site));
		for (uint32_t level = site->level_count; level--;) {
			struct path path = { .parent = *out };

			TRY(quote(slicer, sites_function(sites, site->levels[level].function)->name,
				  &path.name));
			TRY(table_intern(&slicer->paths, &path, out, NULL));
		}
		path_of[node] = *out + 1;
	}
	return NULL;
}

static struct error *name_rows(struct slicer *slicer)
{
	AUTO(sites) *sites = NULL;

	TRY(sites_create(slicer->catalog, SYMBOL_INLINES, &sites));
	slicer->path_of.count = 0;
	TRY(ARRAY_RESIZE(&slicer->path_of, slicer->catalog->nodes.count));
	for (size_t id = 0; id < slicer->counted.count; id++) {
		struct row row = *(struct row *)table_row(&slicer->counted, id);

		TRY(find_path(slicer, sites, row.key.stack, &row.key.stack));
		TRY(add_to_row(&slicer->named, &row.key, row.weight));
	}
	table_clear(&slicer->counted);
	return NULL;
}

static struct error *write_text(struct slicer *slicer, const char *before, const char *text)
{
	uint32_t id;

	TRY(quote(slicer, text, &id));
	fputs(before, slicer->output.stream);
	fputs(slicer->quoted.items[id], slicer->output.stream);
	return NULL;
}

static struct error *write_row(struct slicer *slicer, const struct row *row)
{
	const struct log_event *event = &slicer->catalog->events.items[row->key.event];
	FILE *stream = slicer->output.stream;

	TRY(write_text(slicer, "{\"host\":", row->key.host));
	TRY(write_text(slicer, ",\"event\":", event->name));
	fprintf(stream, ",\"time\":%" PRIu64 ",\"samples\":%" PRIu64 ",\"weight\":%" PRIu64,
		row->key.start_s, row->weight.samples, row->weight.amount);
	TRY(write_text(slicer,
		       ",\"unit\":", event->unit == LOG_UNIT_NANOSECONDS ? "ns" : "events"));
	TRY(write_text(slicer, ",\"thread\":", row->key.thread));
	for (uint32_t id = row->key.stack; id != NO_PATH;) {
		const struct path *path = table_row(&slicer->paths, id);

		TRY(ARRAY_PUSH(&slicer->pending, path->name));
		id = path->parent;
	}
	fputs(",\"stack\":[", stream);
	while (slicer->pending.count) {
		fputs_unlocked(slicer->quoted.items[slicer->pending.items[--slicer->pending.count]],
			       stream);
		fputs_unlocked(slicer->pending.count ? "," : "", stream);
	}
	fputs("]}\n", stream);
	return NULL;
}

/* Writes all rows but those of slices that the next segment may add to, if they are to be kept. */
static struct error *write_rows(struct slicer *slicer, bool keeps_open)
{
	SCOPED(table) rows = slicer->named;

	slicer->named = TABLE_OF(struct row_key, struct row);
	slicer->has_rows |= rows.count > 0;
	TRY(output_open(&slicer->output));
	for (size_t id = 0; id < rows.count; id++) {
		const struct row *row = table_row(&rows, id);
		uint64_t age_s = slicer->now_s - row->key.start_s; /* huge for one in the future */

		if (keeps_open && age_s < slicer->slice_s + LATEST_SAMPLE_S)
			TRY(add_to_row(&slicer->named, &row->key, row->weight));
		else
			TRY(write_row(slicer, row));
	}
	if (!slicer->named.count)
		forget_paths(slicer);
	return output_flush(slicer->output.stream);
}

static struct error *end_segment(void *context)
{
	struct slicer *slicer = context;

	TRY(name_rows(slicer));
	return write_rows(slicer, slicer->paths.count + slicer->named.count < MOST_PATHS);
}

static struct error *write_slices(struct slicer *slicer)
{
	const struct profile_options *input = &slicer->options->profile;

	TRY(catalog_create(&input->symbols, &slicer->catalog));
	TRY(load_segments(slicer->catalog, input, count_samples, end_segment, slicer, NULL));
	TRY(write_rows(slicer, false));
	if (!slicer->has_rows)
		notice(input->symbols.messages, "there are no samples, and so no rows");
	return NULL;
}

struct error *jsonl_export(const struct export_options *options, FILE *standard)
{
	SCOPED(slicer)
	slicer = {
		.options = options,
		.output = { options->path, standard },
		.slice_s = options->slice_ns / NS_PER_S ?: DEFAULT_SLICE_S,
		.counted = TABLE_OF(struct row_key, struct row),
		.named = TABLE_OF(struct row_key, struct row),
		.paths = TABLE_OF(struct path, struct path),
		.names = names_empty(),
	};

	return output_close(&slicer.output, write_slices(&slicer));
}
