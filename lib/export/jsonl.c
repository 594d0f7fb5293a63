/* A line of JSON for each host, event, slice of time and stack, written as the slices close. */
#include "base/clock.h"
#include "base/json.h"
#include "export/export.h"
#include "log/output.h"
#include "profile/labels.h"

#define NO_PATH UINT32_MAX

enum {
	DEFAULT_SLICE_S = 10,
	LATEST_SAMPLE_S = 2, /* how late a sample can be in the log */
	/* To bound memory: past this many paths and rows, open slices are written too. */
	MOST_PATHS = 1 << 19,
};

/* In `counted`, `stack` is the catalog's node. In `named`, it is a path. */
struct jsonl_row {
	struct jsonl_row_key {
		/* The strings are interned, so their addresses stand for them. */
		WITHOUT_PADDING(uint64_t start_s; const char *host; const char *thread;
				uint32_t event; uint32_t stack;)
	} key;
	struct weight weight;
};

struct jsonl_rows {
	TABLE_MEMBERS(struct jsonl_row);
};

/* A stack of names: stacks that differ only in their addresses have one path. */
struct jsonl_path {
	struct jsonl_path_key {
		WITHOUT_PADDING(uint32_t parent; uint32_t name;)
	} key;
};

struct jsonl_writer {
	const struct export_options *options;
	struct output output;
	bool has_rows;
	uint64_t slice_s;
	uint64_t now_s;
	struct catalog *catalog;
	struct jsonl_rows counted; /* of the current segment */
	struct jsonl_rows named;   /* of earlier segments, until their slices end */
	TABLE(struct jsonl_path) paths;
	struct names names;
	ARRAY(char *) quoted;  /* by name */
	struct id_map path_of; /* by node: a path plus one, or 0 */
	struct id_map pending;
};

static void forget_paths(struct jsonl_writer *writer)
{
	ARRAY_EACH(text, &writer->quoted)
		free(*text);
	writer->quoted.count = 0;
	names_release(&writer->names);
	TABLE_CLEAR(&writer->paths);
}

static void jsonl_writer_release(struct jsonl_writer *writer)
{
	forget_paths(writer);
	free(writer->quoted.items);
	free(writer->path_of.items);
	free(writer->pending.items);
	TABLE_RELEASE(&writer->counted);
	TABLE_RELEASE(&writer->named);
	TABLE_RELEASE(&writer->paths);
	catalog_cleanup(&writer->catalog);
}

static struct error *add_to_row(struct jsonl_rows *rows, const struct jsonl_row_key *key,
				struct weight weight)
{
	struct jsonl_row *row;

	TRY(TABLE_INTERN(rows, *key, &row, NULL));
	weight_add(&row->weight, weight);
	return NULL;
}

static struct error *count_samples(void *context, const struct catalog_input *input,
				   const struct log_block *block)
{
	struct jsonl_writer *writer = context;
	const struct log_header *header =
		&catalog_recording(writer->catalog, input->recording)->header;

	ARRAY_EACH(sample, &input->samples) {
		uint64_t time_s = (header->start_unix_ns + sample->time_ns) / NS_PER_S;
		struct jsonl_row_key key = {
			.start_s = time_s - time_s % writer->slice_s,
			.host = writer->options->host ?: header->host,
			.thread = catalog_thread(writer->catalog, sample->thread)->name,
			.event = sample->event,
			.stack = sample->stack,
		};

		TRY(add_to_row(&writer->counted, &key, (struct weight){ 1, sample->period }));
	}
	writer->now_s = (header->start_unix_ns + block->totals.time_ns) / NS_PER_S;
	return NULL;
}

static struct error *quote(struct jsonl_writer *writer, const char *text, uint32_t *id)
{
	TRY(names_intern(&writer->names, text, id));
	if (*id == writer->quoted.count) {
		TRY(ARRAY_RESIZE(&writer->quoted, *id + 1));
		TRY_ALLOC(writer->quoted.items[*id] = json_encode(json_printable(text)));
	}
	return NULL;
}

static struct error *find_path(struct jsonl_writer *writer, struct labels *labels, uint32_t stack,
			       uint32_t *out)
{
	uint32_t *path_of = writer->path_of.items;
	uint32_t node = stack;

	for (; node >= LOG_FIRST_NODE && !path_of[node];
	     node = catalog_node(writer->catalog, node)->parent)
		TRY(ARRAY_PUSH(&writer->pending, node));
	*out = path_of[node] ? path_of[node] - 1 : NO_PATH;
	while (writer->pending.count) {
		struct label_chain chain;

		node = writer->pending.items[--writer->pending.count];
		TRY(labels_of_frame(labels, catalog_node(writer->catalog, node)->frame, &chain));
		while (chain.count--) {
			struct jsonl_path_key key = { .parent = *out };
			struct jsonl_path *path;

			TRY(quote(writer, labels_get(labels, chain.ids[chain.count])->name,
				  &key.name));
			TRY(TABLE_INTERN(&writer->paths, key, &path, NULL));
			*out = path - writer->paths.items;
		}
		path_of[node] = *out + 1;
	}
	return NULL;
}

static struct error *name_rows(struct jsonl_writer *writer)
{
	AUTO(labels) *labels = NULL;

	TRY(labels_create(writer->catalog, (struct label_options){ 0 }, &labels));
	writer->path_of.count = 0;
	TRY(ARRAY_RESIZE(&writer->path_of, writer->catalog->nodes.count));
	for (size_t id = 0; id < writer->counted.count; id++) {
		struct jsonl_row row = writer->counted.items[id];

		TRY(find_path(writer, labels, row.key.stack, &row.key.stack));
		TRY(add_to_row(&writer->named, &row.key, row.weight));
	}
	TABLE_CLEAR(&writer->counted);
	return NULL;
}

static struct error *write_text(struct jsonl_writer *writer, struct json_stream *json,
				const char *key, const char *text)
{
	uint32_t id;

	TRY(quote(writer, text, &id));
	json_stream_encoded(json, key, writer->quoted.items[id]);
	return NULL;
}

static struct error *write_row(struct jsonl_writer *writer, const struct jsonl_row *row)
{
	const struct log_event *event = &writer->catalog->events.items[row->key.event];
	struct json_stream json = { writer->output.stream, .is_compact = true };

	json_stream_object(&json, NULL);
	TRY(write_text(writer, &json, "host", row->key.host));
	TRY(write_text(writer, &json, "event", event->name));
	json_stream_unsigned(&json, "time", row->key.start_s);
	json_stream_unsigned(&json, "samples", row->weight.samples);
	json_stream_unsigned(&json, "weight", row->weight.amount);
	TRY(write_text(writer, &json, "unit",
		       (const char *[LOG_UNITS]){ "events", "ns", "bytes" }[event->unit]));
	TRY(write_text(writer, &json, "thread", row->key.thread));
	for (uint32_t id = row->key.stack; id != NO_PATH; id = writer->paths.items[id].key.parent)
		TRY(ARRAY_PUSH(&writer->pending, writer->paths.items[id].key.name));
	json_stream_array(&json, "stack");
	while (writer->pending.count)
		json_stream_encoded(
			&json, NULL,
			writer->quoted.items[writer->pending.items[--writer->pending.count]]);
	json_stream_close(&json);
	json_stream_close(&json);
	return json_stream_finish(&json);
}

/* With keeps_open, holds back the rows of slices that the next segment may still add to. */
static struct error *write_rows(struct jsonl_writer *writer, bool keeps_open)
{
	AUTO_TABLE struct jsonl_rows rows = writer->named;

	writer->named = (struct jsonl_rows){ 0 };
	writer->has_rows |= rows.count > 0;
	TRY(output_open(&writer->output));
	ARRAY_EACH(row, &rows) {
		uint64_t age_s = writer->now_s - row->key.start_s; /* huge for one in the future */

		if (keeps_open && age_s < writer->slice_s + LATEST_SAMPLE_S)
			TRY(add_to_row(&writer->named, &row->key, row->weight));
		else
			TRY(write_row(writer, row));
	}
	if (!writer->named.count)
		forget_paths(writer);
	return output_flush(writer->output.stream);
}

static struct error *end_segment(void *context)
{
	struct jsonl_writer *writer = context;

	TRY(name_rows(writer));
	return write_rows(writer, writer->paths.count + writer->named.count < MOST_PATHS);
}

static struct error *write_slices(struct jsonl_writer *writer)
{
	const struct profile_options *input = &writer->options->profile;

	TRY(catalog_create(&input->symbols, &writer->catalog));
	TRY(load_segments(writer->catalog, input, count_samples, end_segment, writer, NULL));
	TRY(write_rows(writer, false));
	if (!writer->has_rows)
		notice(input->symbols.messages, "there are no samples, and so no rows");
	return NULL;
}

struct error *jsonl_export(const struct export_options *options, FILE *standard)
{
	SCOPED(jsonl_writer)
	writer = {
		.options = options,
		.output = { options->path, standard },
		.slice_s = options->slice_ns / NS_PER_S ?: DEFAULT_SLICE_S,
	};

	return output_close(&writer.output, write_slices(&writer));
}
