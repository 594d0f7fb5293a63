/* gmon.out as GNU gprof reads it: histograms and arcs in the object's word size and byte order. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <sys/gmon_out.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "elf/file.h"
#include "export/export.h"
#include "export/file_names.h"
#include "export/sites.h"

/* Only windows that were sampled are written, so a file's size follows the samples. */
enum {
	BIN_BYTES = 2,
	WINDOW_BINS = 1024,
	WINDOW_BYTES = WINDOW_BINS * BIN_BYTES,
	DIMENSION_BYTES = sizeof(((struct gmon_hist_hdr *)0)->dimen),
	/* gprof sums bins in an int. */
	MOST_TICKS = INT32_MAX / 2,
};

/* The weight at an address, or of the calls from there to a function of the same object. */
struct hit {
	struct hit_key {
		uint32_t object;
		uint32_t is_arc;
		uint64_t address;
		uint64_t callee;
	} key;
	struct weight weight;
};

struct layout {
	size_t word_bytes;
	bool is_big_endian;
};

/* What a count in a bin stands for. */
struct scale {
	double amount; /* of the selection's weight */
	uint32_t rate;
	const char *dimension;
};

struct object_file {
	char *name;	      /* NULL if the object has no file yet */
	struct buffer counts; /* for the map: " EVENT/SAMPLES" for each event */
};

struct writer {
	const struct series *series;
	const struct catalog *catalog;
	struct sites *sites;
	struct table hits;
	struct file_names event_names, object_names;
	ARRAY(struct object_file) files; /* by object */
	uint64_t samples_left_out;
};

static void writer_release(struct writer *writer)
{
	if (writer->sites)
		sites_destroy(writer->sites);
	table_release(&writer->hits);
	file_names_release(&writer->event_names);
	file_names_release(&writer->object_names);
	ARRAY_EACH(file, &writer->files) {
		free(file->name);
		buffer_release(&file->counts);
	}
	free(writer->files.items);
}

static struct error *add_hit(struct writer *writer, struct hit_key key, struct weight weight)
{
	uint32_t id;

	TRY(table_intern(&writer->hits, &key, &id, NULL));
	weight_add(&((struct hit *)table_row(&writer->hits, id))->weight, weight);
	return NULL;
}

static struct error *add_node(struct writer *writer, uint32_t node,
			      const struct node_weights *weights)
{
	const struct site *site, *caller;

	TRY(sites_of_node(writer->sites, node, &site));
	TRY(sites_of_node(writer->sites, catalog_node(writer->catalog, node)->parent, &caller));

	enum log_object_kind kind =
		symbolizer_object(writer->catalog->symbolizer, site->object)->kind;
	struct hit_key bin = { site->object, false, site_instruction(site) };
	struct hit_key arc = { site->object, true, site_instruction(caller),
			       site->function_address };

	if (kind == LOG_OBJECT_JIT || kind == LOG_OBJECT_UNKNOWN) {
		writer->samples_left_out += weights->self[node].samples;
		return NULL;
	}
	if (weights->self[node].samples)
		TRY(add_hit(writer, bin, weights->self[node]));
	return caller->object == site->object ? add_hit(writer, arc, weights->total[node]) : NULL;
}

static int compare_hits(const void *left, const void *right)
{
	const struct hit_key *a = left, *b = right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->is_arc, b->is_arc) ?:
		       COMPARE(a->address, b->address) ?: COMPARE(a->callee, b->callee);
}

static struct error *collect_hits(struct writer *writer, const struct selection *selection)
{
	SCOPED(node_weights) weights = { 0 };

	table_clear(&writer->hits);
	TRY(node_weights_sum(&weights, writer->series->profile, selection));
	for (uint32_t node = LOG_FIRST_NODE; node < writer->catalog->nodes.count; node++)
		if (weights.total[node].samples)
			TRY(add_node(writer, node, &weights));
	if (writer->hits.count)
		qsort(writer->hits.rows, writer->hits.count, sizeof(struct hit), compare_hits);
	return NULL;
}

static bool arch_is(const char *arch, const char *patterns)
{
	return fnmatch(patterns, arch, FNM_EXTMATCH) == 0;
}

/* From the object's file or, if that is not here, from the name of the architecture. */
static struct error *find_layout(const struct catalog *catalog, uint32_t object, struct layout *out)
{
	const char *arch = catalog_recording(catalog, 0)->header.arch;
	struct elf_file *file;

	TRY(symbolizer_object_file(catalog->symbolizer, object, &file));
	if (file) {
		const unsigned char *identity = elf_file_header(file)->e_ident;

		out->word_bytes = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
		out->is_big_endian = identity[EI_DATA] == ELFDATA2MSB;
	} else {
		out->word_bytes = arch_is(arch, "@(*64*|s390x)") ? 8 : 4;
		out->is_big_endian = arch_is(arch, "@(s390*|ppc|ppc64|sparc*|*_be)");
	}
	return NULL;
}

/* A count is an average sample. The format gives its length as a whole number of hertz. */
static struct scale scale_of(const struct selection *selection, const struct profile *profile)
{
	struct weight total = selection_total(selection, profile);
	double mean = (double)MAX(total.amount, 1) / (double)MIN(MAX(total.samples, 1), MOST_TICKS);
	double rate = round(fmin((double)NS_PER_S / mean, NS_PER_S));

	if (selection->weighing == WEIGH_SAMPLES || selection->unit != LOG_UNIT_NANOSECONDS ||
	    rate < 1)
		return (struct scale){ mean, 1, "samples" };
	return (struct scale){ NS_PER_S / rate, (uint32_t)rate, "seconds" };
}

static void put(FILE *stream, struct layout layout, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		putc_unlocked((uint8_t)(value >> 8 * (layout.is_big_endian ? size - 1 - i : i)),
			      stream);
}

/* Bins have 16 bits, but gprof sums records of one range, so a window repeats until it is spent. */
static void write_window(FILE *stream, struct layout layout, struct scale scale, uint64_t start,
			 uint64_t ticks[WINDOW_BINS])
{
	char dimension[DIMENSION_BYTES] = { 0 };

	snprintf(dimension, sizeof(dimension), "%s", scale.dimension);
	for (uint64_t left = 1; left;) {
		put(stream, layout, GMON_TAG_TIME_HIST, 1);
		put(stream, layout, start, layout.word_bytes);
		put(stream, layout, start + WINDOW_BYTES, layout.word_bytes);
		put(stream, layout, WINDOW_BINS, 4);
		put(stream, layout, scale.rate, 4);
		fwrite(dimension, 1, sizeof(dimension), stream);
		put(stream, layout, 's', 1);
		left = 0;
		for (size_t i = 0; i < WINDOW_BINS; i++) {
			uint64_t part = MIN(ticks[i], UINT16_MAX);

			put(stream, layout, part, 2);
			left |= ticks[i] -= part;
		}
	}
}

/* Hits are of one object: bins by address, and then arcs. */
static void write_hits(FILE *stream, struct layout layout, struct scale scale,
		       const struct hit *hit, const struct hit *end)
{
	uint64_t ticks[WINDOW_BINS] = { 0 };
	double remainder = 0; /* carried from bin to bin, so that rounding does not add up */

	fputs(GMON_MAGIC, stream);
	put(stream, layout, GMON_VERSION, 4);
	for (size_t i = offsetof(struct gmon_hdr, spare); i < sizeof(struct gmon_hdr); i++)
		put(stream, layout, 0, 1);
	while (hit < end && !hit->key.is_arc) {
		uint64_t start = hit->key.address - hit->key.address % WINDOW_BYTES;

		for (; hit < end && !hit->key.is_arc && hit->key.address - start < WINDOW_BYTES;
		     hit++) {
			double exact = (double)hit->weight.amount / scale.amount + remainder;
			double whole = fmin(floor(exact + 0.5), MOST_TICKS);

			remainder = fmin(exact - whole, 0.5);
			ticks[(hit->key.address - start) / BIN_BYTES] += (uint64_t)fmax(whole, 0);
		}
		write_window(stream, layout, scale, start, ticks);
	}
	for (; hit < end; hit++) {
		put(stream, layout, GMON_TAG_CG_ARC, 1);
		put(stream, layout, hit->key.address, layout.word_bytes);
		put(stream, layout, hit->key.callee, layout.word_bytes);
		put(stream, layout, MIN(hit->weight.samples, UINT32_MAX), 4);
	}
}

static struct error *name_file(struct writer *writer, uint32_t object, const char **out)
{
	const struct symbolizer *symbolizer = writer->catalog->symbolizer;
	enum log_object_kind kind = symbolizer_object(symbolizer, object)->kind;
	struct object_file *file = &writer->files.items[object];
	const char *wanted = kind == LOG_OBJECT_KERNEL ? "kernel"
			     : kind == LOG_OBJECT_VDSO ? "vdso"
						       : symbolizer_object_name(symbolizer, object);

	if (!file->name)
		TRY(file_names_choose(&writer->object_names, wanted, &file->name));
	*out = file->name;
	return NULL;
}

/* A log chooses these names within limits, so it must not reach through a link that lies there. */
static struct error *create_file(const char *folder, const char *path, FILE **out)
{
	struct stat status;

	TRY(file_make_folders(folder));
	if (lstat(folder, &status) != 0 || S_ISLNK(status.st_mode))
		return error_hint(error_create("%s is a symbolic link", folder),
				  "remove it, or write to another folder");
	if (unlink(path) != 0 && errno != ENOENT)
		return error_system(errno, "cannot replace %s", path);
	*out = fopen(path, "wxe");
	return *out ? NULL : error_system(errno, "cannot write %s", path);
}

static struct error *write_object(struct writer *writer, const char *folder, const char *event,
				  struct scale scale, const struct hit *hits, const struct hit *end)
{
	uint32_t object = hits->key.object;
	AUTO_FREE char *event_folder = NULL;
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *count = NULL;
	uint64_t samples = 0;
	struct layout layout;
	const char *name;
	FILE *stream = NULL;

	for (const struct hit *hit = hits; hit < end && !hit->key.is_arc; hit++)
		samples += hit->weight.samples;
	if (!samples)
		return NULL;
	TRY(name_file(writer, object, &name));
	TRY(find_layout(writer->catalog, object, &layout));
	TRY_ALLOC(event_folder = text_format("%s/%s", folder, event));
	TRY_ALLOC(path = text_format("%s/%s.gmon", event_folder, name));
	TRY_ALLOC(count = text_format(" %s/%" PRIu64, event, samples));
	buffer_append(&writer->files.items[object].counts, count, strlen(count));
	TRY(buffer_check(&writer->files.items[object].counts));
	TRY(create_file(event_folder, path, &stream));
	write_hits(stream, layout, scale, hits, end);
	return file_close_output(stream, path);
}

static struct error *write_event(struct writer *writer, const char *folder,
				 const struct selection *selection)
{
	struct scale scale = scale_of(selection, writer->series->profile);
	AUTO_FREE char *event = NULL;

	TRY(file_names_choose(&writer->event_names, selection->name, &event));
	TRY(collect_hits(writer, selection));

	const struct hit *hits = writer->hits.rows;

	for (size_t first = 0, end = 0; first < writer->hits.count; first = end) {
		while (end < writer->hits.count && hits[end].key.object == hits[first].key.object)
			end++;
		TRY(write_object(writer, folder, event, scale, hits + first, hits + end));
	}
	return NULL;
}

static void write_map(const struct writer *writer, FILE *map)
{
	fputs("MAP:\n", map);
	for (uint32_t object = 0; object < writer->files.count; object++) {
		const struct object_file *file = &writer->files.items[object];

		if (!file->name)
			continue;
		fputs(" \"", map);
		text_write(map, sites_object_path(writer->sites, object), "\"");
		fprintf(map, "\" => \"%s.gmon\"%.*s\n", file->name, (int)file->counts.size,
			(const char *)file->counts.bytes);
	}
}

struct error *gmon_write(const struct series *series, const char *folder, FILE *map, FILE *messages)
{
	const struct catalog *catalog = series->profile->catalog;
	SCOPED(writer)
	writer = {
		.series = series,
		.catalog = catalog,
		.hits = TABLE_OF(struct hit_key, struct hit),
		.event_names = file_names_empty(),
		.object_names = file_names_empty(),
	};

	TRY(file_make_folders(folder));
	TRY(sites_create(catalog, SYMBOL_FUNCTION, &writer.sites));
	TRY(ARRAY_RESIZE(&writer.files, symbolizer_object_count(catalog->symbolizer)));
	for (size_t i = 0; i < series->count; i++)
		TRY(write_event(&writer, folder, &series->items[i]));
	if (map)
		write_map(&writer, map);
	if (writer.samples_left_out)
		notice(messages,
		       "%s samples are in no gmon file, because their code is in no ELF file",
		       text_count(writer.samples_left_out).text);
	return NULL;
}
