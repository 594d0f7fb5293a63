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
#include "profile/labels.h"

/* A histogram record covers one window of addresses. Windows without samples are not written. */
enum {
	BIN_BYTES = 2,
	WINDOW_BINS = 1024,
	WINDOW_BYTES = WINDOW_BINS * BIN_BYTES,
	DIMENSION_BYTES = sizeof(((struct gmon_hist_hdr *)0)->dimen),
	/* gprof sums bins in an int. */
	MOST_TICKS = INT32_MAX / 2,
};

/* The weight at an address, or of the calls from there to a function of the same object. */
struct gmon_hit {
	struct gmon_hit_key {
		WITHOUT_PADDING(uint32_t object; uint32_t is_arc; uint64_t address;
				uint64_t callee;)
	} key;
	struct weight weight;
};

struct gmon_layout {
	size_t word_bytes;
	bool is_big_endian;
};

/* What a count in a bin stands for. */
struct gmon_scale {
	double amount; /* of the selection's weight */
	uint32_t rate;
	const char *dimension;
};

struct gmon_object_file {
	char *name;	      /* NULL if the object has no file yet */
	struct buffer counts; /* for the map: " EVENT/SAMPLES" for each event */
};

struct gmon_writer {
	const struct series *series;
	const struct catalog *catalog;
	struct labels *labels;
	TABLE(struct gmon_hit) hits;
	struct file_names event_names, object_names;
	ARRAY(struct gmon_object_file) files; /* by object */
	uint64_t samples_left_out;
};

static void gmon_writer_release(struct gmon_writer *writer)
{
	labels_cleanup(&writer->labels);
	TABLE_RELEASE(&writer->hits);
	file_names_release(&writer->event_names);
	file_names_release(&writer->object_names);
	ARRAY_EACH(file, &writer->files) {
		free(file->name);
		buffer_release(&file->counts);
	}
	free(writer->files.items);
}

static struct error *add_hit(struct gmon_writer *writer, struct gmon_hit_key key,
			     struct weight weight)
{
	struct gmon_hit *hit;

	TRY(TABLE_INTERN(&writer->hits, key, &hit, NULL));
	weight_add(&hit->weight, weight);
	return NULL;
}

static struct error *add_node(struct gmon_writer *writer, uint32_t node,
			      const struct node_weights *weights)
{
	const struct frame_place *place, *caller;

	TRY(labels_place_of_node(writer->labels, node, &place));
	TRY(labels_place_of_node(writer->labels, catalog_node(writer->catalog, node)->parent,
				 &caller));

	enum log_object_kind kind =
		symbolizer_object(writer->catalog->symbolizer, place->object)->kind;
	struct gmon_hit_key bin = { place->object, false, frame_place_instruction(place) };
	struct gmon_hit_key arc = { place->object, true, frame_place_instruction(caller),
				    place->function_address };

	if (kind == LOG_OBJECT_JIT || kind == LOG_OBJECT_MANAGED || kind == LOG_OBJECT_UNKNOWN) {
		writer->samples_left_out += weights->self[node].samples;
		return NULL;
	}
	if (weights->self[node].samples)
		TRY(add_hit(writer, bin, weights->self[node]));
	/* The format cannot mark an arc as guessed, so such an arc is left out. */
	if (caller->object != place->object || caller->is_guess)
		return NULL;
	return add_hit(writer, arc, weights->total[node]);
}

static int compare_hits(const void *left, const void *right)
{
	const struct gmon_hit_key *a = left, *b = right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->is_arc, b->is_arc) ?:
		       COMPARE(a->address, b->address) ?: COMPARE(a->callee, b->callee);
}

static struct error *collect_hits(struct gmon_writer *writer, const struct selection *selection)
{
	SCOPED(node_weights) weights = { 0 };

	TABLE_CLEAR(&writer->hits);
	TRY(node_weights_sum(&weights, writer->series->profile, selection));
	for (uint32_t node = LOG_FIRST_NODE; node < writer->catalog->nodes.count; node++)
		if (weights.total[node].samples)
			TRY(add_node(writer, node, &weights));
	ARRAY_SORT(&writer->hits, compare_hits);
	return NULL;
}

static bool arch_is(const char *arch, const char *patterns)
{
	return fnmatch(patterns, arch, FNM_EXTMATCH) == 0;
}

/* From the object's file or, if that is not here, from the name of the architecture. */
static struct error *find_layout(const struct catalog *catalog, uint32_t object,
				 struct gmon_layout *out)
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

/* One tick of a bin is one sample of average weight. The format needs its rate in whole hertz. */
static struct gmon_scale scale_of(const struct selection *selection, const struct profile *profile)
{
	struct weight total = selection_total(selection, profile);
	double mean = (double)MAX(total.amount, 1) / (double)MIN(MAX(total.samples, 1), MOST_TICKS);
	double rate = round(fmin((double)NS_PER_S / mean, NS_PER_S));

	if (selection->weighing == WEIGH_SAMPLES || selection->unit != LOG_UNIT_NANOSECONDS ||
	    rate < 1)
		return (struct gmon_scale){ mean, 1, "samples" };
	return (struct gmon_scale){ NS_PER_S / rate, (uint32_t)rate, "seconds" };
}

static void put(FILE *stream, struct gmon_layout layout, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		putc_unlocked((uint8_t)(value >> 8 * (layout.is_big_endian ? size - 1 - i : i)),
			      stream);
}

/* Bins have 16 bits. gprof sums records of equal range, so larger counts take several records. */
static void write_window(FILE *stream, struct gmon_layout layout, struct gmon_scale scale,
			 uint64_t start, uint64_t ticks[WINDOW_BINS])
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

/* The hits are those of one object, sorted: bins by address, and then arcs. */
static void write_hits(FILE *stream, struct gmon_layout layout, struct gmon_scale scale,
		       const struct gmon_hit *hit, const struct gmon_hit *end)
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

static struct error *name_file(struct gmon_writer *writer, uint32_t object, const char **out)
{
	const struct symbolizer *symbolizer = writer->catalog->symbolizer;
	enum log_object_kind kind = symbolizer_object(symbolizer, object)->kind;
	struct gmon_object_file *file = &writer->files.items[object];
	const char *wanted = kind == LOG_OBJECT_KERNEL ? "kernel"
			     : kind == LOG_OBJECT_VDSO ? "vdso"
						       : symbolizer_object_name(symbolizer, object);

	if (!file->name)
		TRY(file_names_choose(&writer->object_names, wanted, &file->name));
	*out = file->name;
	return NULL;
}

/* These names come from the log, so never follow a symbolic link that has one of them. */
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

static struct error *write_object(struct gmon_writer *writer, const char *folder, const char *event,
				  struct gmon_scale scale, const struct gmon_hit *hits,
				  const struct gmon_hit *end)
{
	uint32_t object = hits->key.object;
	AUTO_FREE char *event_folder = NULL;
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *count = NULL;
	uint64_t samples = 0;
	struct gmon_layout layout;
	const char *name;
	FILE *stream = NULL;

	for (const struct gmon_hit *hit = hits; hit < end && !hit->key.is_arc; hit++)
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

static struct error *write_event(struct gmon_writer *writer, const char *folder,
				 const struct selection *selection)
{
	struct gmon_scale scale = scale_of(selection, writer->series->profile);
	AUTO_FREE char *event = NULL;

	TRY(file_names_choose(&writer->event_names, selection->name, &event));
	TRY(collect_hits(writer, selection));

	const struct gmon_hit *hits = writer->hits.items;

	for (size_t first = 0, end = 0; first < writer->hits.count; first = end) {
		while (end < writer->hits.count && hits[end].key.object == hits[first].key.object)
			end++;
		TRY(write_object(writer, folder, event, scale, hits + first, hits + end));
	}
	return NULL;
}

static void write_map(const struct gmon_writer *writer, FILE *map)
{
	fputs("MAP:\n", map);
	for (uint32_t object = 0; object < writer->files.count; object++) {
		const struct gmon_object_file *file = &writer->files.items[object];

		if (!file->name)
			continue;
		fputs(" \"", map);
		text_write(map, symbolizer_object(writer->catalog->symbolizer, object)->path, "\"");
		fprintf(map, "\" => \"%s.gmon\"%.*s\n", file->name, (int)file->counts.size,
			(const char *)file->counts.bytes);
	}
}

struct error *gmon_write(const struct series *series, const char *folder, FILE *map, FILE *messages)
{
	const struct catalog *catalog = series->profile->catalog;
	SCOPED(gmon_writer)
	writer = {
		.series = series,
		.catalog = catalog,
	};

	TRY(file_make_folders(folder));
	TRY(labels_create(catalog,
			  (struct label_options){ .keeps_places = true, .skips_inlines = true },
			  &writer.labels));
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
