#include <inttypes.h>

#include "export/pmcstat.h"

static const char *const titles[PMCSTAT_STATISTICS] = {
	[PMCSTAT_OBJECTS_READ] = "#exec/elf",
	[PMCSTAT_OBJECTS_NOT_ELF] = "#exec/unknown",
	[PMCSTAT_OBJECTS_MISSING] = "#exec handling errors",
	[PMCSTAT_SAMPLES] = "#samples/total",
	[PMCSTAT_UNCLAIMED] = "#samples/unclaimed",
	[PMCSTAT_UNKNOWN_OBJECT] = "#samples/unknown-object",
	[PMCSTAT_UNKNOWN_FUNCTION] = "#samples/unknown-function",
	[PMCSTAT_DUBIOUS_FRAMES] = "#callchain/dubious-frames",
};

/* Gives the statistic that an object counts in, or PMCSTAT_STATISTICS if it is no executable. */
static struct error *classify_object(struct symbolizer *symbolizer, uint32_t id,
				     enum pmcstat_statistic *out)
{
	enum log_object_kind kind = symbolizer_object(symbolizer, id)->kind;
	struct elf_file *file;

	*out = kind == LOG_OBJECT_JIT || kind == LOG_OBJECT_MANAGED ? PMCSTAT_OBJECTS_NOT_ELF
								    : PMCSTAT_STATISTICS;
	if (kind == LOG_OBJECT_FILE) {
		TRY(symbolizer_object_file(symbolizer, id, &file));
		*out = file ? PMCSTAT_OBJECTS_READ : PMCSTAT_OBJECTS_MISSING;
	}
	return NULL;
}

static bool is_unclaimed(const struct catalog *catalog, const struct log_frame *frame)
{
	return symbolizer_object(catalog->symbolizer, frame->object)->kind == LOG_OBJECT_UNKNOWN;
}

static struct error *add_entry(struct pmcstat_statistics *statistics, struct labels *labels,
			       const struct catalog *catalog, const struct profile_entry *entry)
{
	const struct log_frame *leaf =
		catalog_frame(catalog, catalog_node(catalog, entry->stack)->frame);
	enum pmcstat_statistic object;
	const struct frame_place *place;

	statistics->counts[PMCSTAT_SAMPLES] += entry->weight.samples;
	for (uint32_t node = entry->stack; node >= LOG_FIRST_NODE;
	     node = catalog_node(catalog, node)->parent) {
		const struct log_frame *frame =
			catalog_frame(catalog, catalog_node(catalog, node)->frame);

		if (frame->flags & LOG_FRAME_GUESS || is_unclaimed(catalog, frame))
			statistics->counts[PMCSTAT_DUBIOUS_FRAMES] += entry->weight.samples;
	}
	TRY(labels_place_of_node(labels, entry->stack, &place));
	if (!place->is_unresolved)
		return NULL;
	TRY(classify_object(catalog->symbolizer, leaf->object, &object));
	if (is_unclaimed(catalog, leaf))
		statistics->counts[PMCSTAT_UNCLAIMED] += entry->weight.samples;
	else if (object == PMCSTAT_OBJECTS_NOT_ELF || object == PMCSTAT_OBJECTS_MISSING)
		statistics->counts[PMCSTAT_UNKNOWN_OBJECT] += entry->weight.samples;
	else
		statistics->counts[PMCSTAT_UNKNOWN_FUNCTION] += entry->weight.samples;
	return NULL;
}

struct error *pmcstat_statistics_add(struct pmcstat_statistics *statistics,
				     const struct profile *profile)
{
	const struct catalog *catalog = profile->catalog;
	AUTO(labels) *labels = NULL;

	memset(statistics->counts, 0, PMCSTAT_SAMPLES * sizeof(*statistics->counts));
	for (uint32_t id = 0; id < symbolizer_object_count(catalog->symbolizer); id++) {
		enum pmcstat_statistic statistic;

		TRY(classify_object(catalog->symbolizer, id, &statistic));
		if (statistic != PMCSTAT_STATISTICS)
			statistics->counts[statistic]++;
	}
	TRY(labels_create(catalog, pmcstat_label_options(false), &labels));
	for (size_t id = 0; id < profile->entries.count; id++)
		TRY(add_entry(statistics, labels, catalog, profile_entry(profile, id)));
	return NULL;
}

void pmcstat_statistics_write(const struct pmcstat_statistics *statistics, bool shows_zeroes,
			      FILE *stream)
{
	fputs("CONVERSION STATISTICS:\n", stream);
	for (size_t i = 0; i < PMCSTAT_STATISTICS; i++)
		if (statistics->counts[i] || shows_zeroes)
			fprintf(stream, " %-40s %" PRIu64 "\n", titles[i], statistics->counts[i]);
}
