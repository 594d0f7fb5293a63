/* The outputs that have lines for each sample: -m, -a, and a log as text. */
#include <inttypes.h>

#include "base/text.h"
#include "export/pmcstat.h"

static const struct label *function_at(const struct labels *labels, const struct frame_place *place,
				       uint32_t level)
{
	return labels_get(labels, place->levels[level].label);
}

/* A function without a name still has a range, and is called object+0xSTART. */
static bool is_unknown(const struct frame_place *place)
{
	return place->is_unresolved && !place->function_size;
}

struct error *pmcstat_address_write(struct labels *labels, uint32_t stack, FILE *stream)
{
	const struct frame_place *place;

	TRY(labels_place_of_node(labels, stack, &place));

	const struct label *function = function_at(labels, place, place->level_count - 1);

	/* Readers split these lines at spaces and look the name up in a disassembly. */
	fprintf(stream, "0x%" PRIx64 " ", place->address);
	text_write(stream, is_unknown(place) ? "<unknown>" : function->mangled_name ?: function->name, " ");
	fprintf(stream, " 0x%" PRIx64 " 0x%" PRIx64 "\n", place->function_address,
		place->function_address + place->function_size);
	return NULL;
}

struct error *pmcstat_lines_write(struct labels *labels, const struct catalog *catalog,
				  uint32_t stack, FILE *stream)
{
	for (; pmcstat_shows_node(catalog, stack); stack = catalog_node(catalog, stack)->parent) {
		const struct frame_place *place;

		TRY(labels_place_of_node(labels, stack, &place));
		for (uint32_t level = 0; level < place->level_count; level++) {
			const struct label *function = function_at(labels, place, level);

			fprintf(stream, "0x%" PRIx64 " ", place->address);
			text_write(stream, is_unknown(place) ? "<unknown>" : function->name, "");
			fputc(' ', stream);
			text_write(stream, function->file ?: "??", "");
			fprintf(stream, ":%u\n", place->levels[level].line);
		}
	}
	fputs("--\n", stream);
	return NULL;
}

static void begin_entry(const struct pmcstat_dump *dump, const char *kind)
{
	fprintf(dump->stream, "%-9s", kind);
}

static void write_quoted(const struct pmcstat_dump *dump, const char *text)
{
	fputs(" \"", dump->stream);
	text_write(dump->stream, text, "\"");
	fputc('"', dump->stream);
}

static void dump_header(const struct pmcstat_dump *dump, const struct catalog_input *input,
			const struct log_header *header)
{
	begin_entry(dump, "initlog");
	fprintf(dump->stream, " 0x%x", LOG_FORMAT_VERSION);
	write_quoted(dump, header->arch);
	write_quoted(dump, header->host);
	write_quoted(dump, header->command);
	fputc('\n', dump->stream);
	for (size_t i = 0; i < header->event_count; i++) {
		const struct log_event *event = &header->events[i];

		begin_entry(dump, "allocate");
		fprintf(dump->stream, " 0x%x", input->events.items[i]);
		write_quoted(dump, event->name);
		fprintf(dump->stream, " %" PRIu64 "%s\n", event->frequency_hz ?: event->period,
			event->frequency_hz ? "Hz" : "");
	}
}

static void dump_object(const struct pmcstat_dump *dump, const struct log_object *object)
{
	begin_entry(dump, "object");
	write_quoted(dump, object->path);
	fprintf(dump->stream, " %s\n", object->id.size ? object_id_hex(&object->id).text : "-");
}

static struct error *dump_sample(const struct pmcstat_dump *dump, const struct log_sample *sample)
{
	const struct catalog *catalog = dump->catalog;
	const struct catalog_node *leaf = catalog_node(catalog, sample->stack);
	enum log_object_kind kind =
		symbolizer_object(catalog->symbolizer, catalog_frame(catalog, leaf->frame)->object)
			->kind;
	unsigned depth = 0;

	for (uint32_t node = sample->stack; pmcstat_shows_node(catalog, node);
	     node = catalog_node(catalog, node)->parent)
		depth++;
	begin_entry(dump, "callchain");
	fprintf(dump->stream, " %u 0x%x %d %u %c\n", catalog_thread(catalog, sample->thread)->pid,
		sample->event, (int)sample->cpu, depth,
		kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE ? 's' : 'u');
	for (uint32_t node = sample->stack; pmcstat_shows_node(catalog, node);
	     node = catalog_node(catalog, node)->parent) {
		const struct frame_place *place;

		TRY(labels_place_of_node(dump->labels, node, &place));
		begin_entry(dump, "...");
		fprintf(dump->stream, " 0x%" PRIx64 " ", place->address);
		text_write(dump->stream,
			   function_at(dump->labels, place, place->level_count - 1)->name, "");
		fputs(" @ ", dump->stream);
		text_write(dump->stream, symbolizer_object_name(catalog->symbolizer, place->object),
			   "");
		fputc('\n', dump->stream);
	}
	return NULL;
}

static void dump_count(const struct pmcstat_dump *dump, const struct log_count *count)
{
	begin_entry(dump, count->cause == LOG_COUNT_EXIT     ? "exitval"
			  : count->cause == LOG_COUNT_SWITCH ? "cswval"
							     : "readval");
	fputc(' ', dump->stream);
	text_write(dump->stream, count->event, " ");
	fprintf(dump->stream, " %u %" PRIu64, count->pid, count->value);
	if (count->cpu != LOG_NO_CPU)
		fprintf(dump->stream, " %u", count->cpu);
	fputc('\n', dump->stream);
}

struct error *pmcstat_dump_block(struct pmcstat_dump *dump, const struct catalog_input *input,
				 const struct log_block *block)
{
	const struct symbolizer *symbolizer = dump->catalog->symbolizer;
	uint64_t lost = block->totals.lost + block->totals.dropped;

	if (dump->recordings < dump->catalog->recordings.count) {
		dump_header(dump, input, block->header);
		dump->recordings++;
	}
	while (dump->objects < symbolizer_object_count(symbolizer))
		dump_object(dump, symbolizer_object(symbolizer, dump->objects++));
	ARRAY_EACH(sample, &input->samples)
		TRY(dump_sample(dump, sample));
	ARRAY_EACH(count, &block->counts)
		dump_count(dump, count);
	if (lost > dump->lost) {
		begin_entry(dump, "drop");
		fprintf(dump->stream, " %" PRIu64 "\n", lost - dump->lost);
	}
	dump->lost = lost;
	if (block->ends_recording)
		fputs("closelog\n", dump->stream);
	return NULL;
}
