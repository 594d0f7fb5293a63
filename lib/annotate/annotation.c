#include "annotate/annotation.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "annotate/disassembler.h"
#include "annotate/hits.h"
#include "annotate/source_files.h"
#include "base/saturating.h"
#include "base/text.h"
#include "profile/short_name.h"

enum {
	LARGEST_FUNCTION_BYTES = 16 << 20,
	REMARK_COLUMN = 34, /* of an instruction's text: where the remark on inlined code starts */
	LONGEST_REMARK_NAME = 70,
	CONTEXT_LINES = 4, /* around each sampled line of managed code */
};

/* Where the sources of system headers, standard libraries and package managers lie. */
static const char *const library_paths[] = {
	"/usr/include/*",  "/usr/local/include/*", "*/include/c++/*",
	"*/lib/gcc/*",	   "*/lib/clang/*",	   "*/sysroot/usr/include/*",
	"/rustc/*",	   "/rust/deps/*",	   "*/rustlib/src/*",
	"/usr/src/rustc*", "*/.cargo/registry/*",  "*/pkg/mod/*",
	"/usr/lib/go*",	   "/usr/local/go/*",
};

/* The rows of one symbol, being written. */
struct annotation_builder {
	struct annotation *annotation;
	struct symbolizer *symbolizer;
	struct source_files *sources;
	const struct name_patterns *hidden;
	const struct sampled_symbol *symbol;
	int64_t built_s;	   /* the object file's time of change, or 0 */
	struct symbol_level level; /* of the latest source row */
	size_t source_row;	   /* its index, or 0 */
	/* The library function that the latest instruction came from, or NULL. */
	const char *inlined;
	bool has_lines;
};

static PRINTF_LIKE(3) struct error *add_row(struct annotation_builder *builder,
					    struct annotate_row row, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	TRY_ALLOC(text && (row.text = arena_strdup(&builder->annotation->text, text)));
	return ARRAY_PUSH(&builder->annotation->rows, row);
}

static struct error *add_note(struct annotation_builder *builder, const char *text)
{
	return add_row(builder, (struct annotate_row){ ANNOTATE_NOTE }, "%s", text);
}

static const char *shortened(const struct annotation_builder *builder, const char *name,
			     struct short_name *room)
{
	return short_name(name, builder->sources->options->name_columns ?: SIZE_MAX, room);
}

static bool is_library_code(const struct annotation_builder *builder,
			    const struct symbol_level *level)
{
	for (size_t i = 0; level->file && i < COUNT_OF(library_paths); i++)
		if (fnmatch(library_paths[i], level->file, 0) == 0)
			return true;
	return builder->hidden &&
	       patterns_match(builder->hidden, level->name,
			      symbolizer_object(builder->symbolizer, builder->symbol->key.object));
}

/* Inlined library code is shown under the line of the user's that it was inlined into, if any. */
static size_t shown_level(const struct annotation_builder *builder,
			  const struct symbol_place *place)
{
	for (size_t level = 0; level < place->level_count; level++)
		if (!is_library_code(builder, &place->levels[level]))
			return level;
	return 0;
}

static struct error *add_file_heading(struct annotation_builder *builder, bool is_inlined,
				      struct source_text *source)
{
	struct short_name room;
	bool was_noted = source->was_noted;

	TRY(add_row(builder, (struct annotate_row){ ANNOTATE_FILE, .file = source->key }, "%s%s%s",
		    source->key, is_inlined ? ", inlined " : "",
		    is_inlined ? shortened(builder, builder->level.name, &room) : ""));
	source->was_noted = true;
	if (!was_noted && !source->bytes)
		return add_note(builder,
				"this file cannot be read: --source-map OLD=NEW says where it is");
	if (!was_noted && builder->built_s && source->changed_s > builder->built_s)
		return add_note(builder,
				"this file is newer than the program, so its lines may have moved");
	return NULL;
}

static struct error *add_source(struct annotation_builder *builder, struct symbol_level level,
				bool is_inlined)
{
	struct annotation *annotation = builder->annotation;
	struct symbol_level before = builder->level;
	struct annotate_row row = { ANNOTATE_SOURCE, .file = level.file, .line = level.line };
	struct source_text *source;

	/* Code without a line of its own stays under the one before it. */
	if (!level.line ||
	    (level.name == before.name && level.file == before.file && level.line == before.line))
		return NULL;
	builder->level = level;
	builder->has_lines = true;
	builder->inlined = NULL;
	TRY(source_files_find(builder->sources, level.file, &source));
	if (level.file != before.file || level.name != before.name)
		TRY(add_file_heading(builder, is_inlined, source));
	TRY_ALLOC(row.text = source_text_line(source, level.line, &annotation->text));
	builder->source_row = annotation->rows.count;
	return ARRAY_PUSH(&annotation->rows, row);
}

static struct error *resolve(const struct annotation_builder *builder, uint64_t offset,
			     enum symbol_detail detail, struct symbol_place *out)
{
	return symbolizer_resolve(builder->symbolizer,
				  (struct log_frame){ offset, builder->symbol->key.object }, detail,
				  out);
}

/* The instruction, with the name of the function that it calls or jumps to. */
static struct error *describe(const struct annotation_builder *builder, uint64_t offset,
			      uint64_t address, const struct disassembly *instruction, char **out)
{
	const struct sampled_symbol *symbol = builder->symbol;
	uint64_t target = offset + instruction->target - address;
	struct symbol_place place = { 0 };
	struct short_name room;

	if (instruction->target && target - symbol->key.offset >= symbol->size)
		TRY(resolve(builder, target, SYMBOL_FUNCTION, &place));
	TRY_ALLOC(*out = place.level_count && (!place.is_unresolved || place.is_nameless_function)
				 ? text_format("%s <%s>", instruction->text,
					       shortened(builder, place.levels[0].name, &room))
				 : strdup(instruction->text));
	return NULL;
}

static struct error *add_instruction(struct annotation_builder *builder, uint64_t offset,
				     const struct disassembly *instruction, struct weight weight)
{
	const struct annotate_options *options = builder->sources->options;
	AUTO_FREE char *text = NULL;
	struct symbol_place place;
	struct short_name room;

	TRY(resolve(builder, offset, SYMBOL_LINES, &place));
	if (!weight.samples && !place_is_in(&place, options->function))
		return NULL;

	size_t shown = shown_level(builder, &place);
	struct symbol_level level = place.levels[shown];
	const char *inlined = shown ? place.levels[0].name : NULL;
	struct annotate_row row = { ANNOTATE_INSTRUCTION, NULL,	      place.address,
				    level.file,		  level.line, weight };

	row.frame = (struct log_frame){ offset, builder->symbol->key.object };
	TRY(add_source(builder, level, shown + 1 < place.level_count));
	TRY(describe(builder, offset, row.address, instruction, &text));
	if (builder->source_row)
		weight_add(&builder->annotation->rows.items[builder->source_row].weight, weight);

	bool needs_remark = inlined && (inlined != builder->inlined || weight.samples);

	builder->inlined = inlined;
	if (!needs_remark)
		return add_row(builder, row, "%s", text);
	return add_row(builder, row, "%-*s ; %s", REMARK_COLUMN, text,
		       short_name(inlined,
				  MIN(options->name_columns ?: SIZE_MAX, LONGEST_REMARK_NAME),
				  &room));
}

static struct error *add_code(struct annotation_builder *builder, struct disassembler *disassembler,
			      const uint8_t *code, uint64_t address)
{
	const struct sampled_symbol *symbol = builder->symbol;
	const struct offset_weight *hit = symbol->hits.items;
	const struct offset_weight *end = hit + symbol->hits.count;
	bool is_lost = false;

	disassembler_start_function(disassembler, code, symbol->size, address);
	for (uint64_t at = 0; at < symbol->size;) {
		uint64_t offset = symbol->key.offset + at;
		/* After bytes that Capstone cannot decode, resynchronise at the next sample. */
		bool seeks_hit = is_lost && hit < end && hit->offset > offset;
		struct disassembly instruction = disassembler_decode(
			disassembler, code + at,
			seeks_hit ? hit->offset - offset : symbol->size - at, address + at);
		struct weight weight = { 0 };

		for (; hit < end && hit->offset - offset < instruction.size; hit++)
			weight_add(&weight, hit->weight);
		TRY(add_instruction(builder, offset, &instruction, weight));
		is_lost = seeks_hit || instruction.text[0] == '.';
		at += instruction.size;
	}
	return NULL;
}

static bool read_code(const struct elf_file *file, uint64_t address, uint8_t *code, size_t size)
{
	uint64_t offset;
	GElf_Shdr text;

	/* A module has no segments; its addresses count from its first section of code. */
	if (elf_file_header(file)->e_type == ET_REL)
		return elf_file_section(file, ".text", &text) && address < text.sh_size &&
		       elf_file_read(file, text.sh_offset + address, code, size);
	return elf_file_offset_of(file, address, &offset) &&
	       elf_file_read(file, offset, code, size);
}

static const char *why_no_code(const struct annotation_builder *builder)
{
	if (!builder->symbol->size)
		return "no function is known at this address";
	switch (symbolizer_object(builder->symbolizer, builder->symbol->key.object)->kind) {
	case LOG_OBJECT_KERNEL:
		return "only the sampled addresses are shown: --vmlinux names the kernel's code";
	case LOG_OBJECT_MODULE:
		return "only the sampled addresses are shown: --modules names the module's code";
	case LOG_OBJECT_JIT:
		return "only the sampled addresses are shown: JIT code is in no file";
	default:
		return "only the sampled addresses are shown: --sysroot names a tree with the recorded build";
	}
}

static struct error *add_sampled_addresses(struct annotation_builder *builder, const char *reason)
{
	TRY(add_note(builder, reason));
	ARRAY_EACH(hit, &builder->symbol->hits)
		TRY(add_instruction(builder, hit->offset, &(struct disassembly){ 0 }, hit->weight));
	return NULL;
}

static uint32_t managed_line_of(const struct offset_weight *hit)
{
	return hit->offset % MANAGED_FUNCTION_BYTES / MANAGED_LINE_BYTES;
}

static struct error *add_managed_line(struct annotation_builder *builder,
				      const struct source_text *source, uint32_t line,
				      struct weight weight)
{
	struct annotate_row row = { ANNOTATE_SOURCE, .address = line,  .file = source->key,
				    .line = line,    .weight = weight, .is_managed = true };

	TRY_ALLOC(row.text = source_text_line(source, line, &builder->annotation->text));
	return ARRAY_PUSH(&builder->annotation->rows, row);
}

/* The code of a runtime has no instructions to show: only its sampled lines, and those nearby. */
static struct error *add_managed_lines(struct annotation_builder *builder, const char *path)
{
	const struct offset_weight *hit = builder->symbol->hits.items;
	const struct offset_weight *end = hit + builder->symbol->hits.count;
	struct annotate_row lineless = { ANNOTATE_NOTE };
	struct source_text *source;
	uint32_t next = 1; /* the first line that has not been shown */

	for (; hit < end && !managed_line_of(hit); hit++)
		weight_add(&lineless.weight, hit->weight);
	if (lineless.weight.samples)
		TRY(add_row(builder, lineless, "the runtime gave no line for these samples"));
	if (hit == end)
		return NULL;
	TRY(source_files_find(builder->sources, path, &source));
	TRY(add_file_heading(builder, false, source));
	while (hit < end) {
		uint32_t line = managed_line_of(hit);
		struct weight weight = { 0 };

		for (; hit < end && managed_line_of(hit) == line; hit++)
			weight_add(&weight, hit->weight);

		uint32_t limit = MIN(line + CONTEXT_LINES, source->lines.count);

		limit = hit < end ? MIN(limit, managed_line_of(hit) - 1) : limit;
		for (next = MAX(next, saturating_sub(line, CONTEXT_LINES));
		     next < line && next <= source->lines.count; next++)
			TRY(add_managed_line(builder, source, next, (struct weight){ 0 }));
		TRY(add_managed_line(builder, source, line, weight));
		for (next = line + 1; next <= limit; next++)
			TRY(add_managed_line(builder, source, next, (struct weight){ 0 }));
	}
	return NULL;
}

static struct error *add_body(struct annotation_builder *builder, const struct elf_file *file)
{
	const struct sampled_symbol *symbol = builder->symbol;
	AUTO(disassembler) *disassembler = NULL;
	AUTO_FREE uint8_t *code = NULL;
	struct symbol_place start;

	TRY(resolve(builder, symbol->key.offset, SYMBOL_FUNCTION, &start));
	if (!file || !symbol->size)
		return add_sampled_addresses(builder, why_no_code(builder));
	if (symbol->size > LARGEST_FUNCTION_BYTES)
		return add_sampled_addresses(builder,
					     "the function is too large to be shown whole");
	TRY_ALLOC(code = malloc(symbol->size));
	if (!read_code(file, start.address, code, symbol->size))
		return add_sampled_addresses(builder,
					     "the function's code cannot be read from its file");

	AUTO(error) *refusal = disassembler_create(file, &disassembler);

	if (refusal == error_no_memory())
		return TAKE(refusal);
	if (refusal)
		return add_sampled_addresses(builder, refusal->message);
	TRY(add_code(builder, disassembler, code, start.address));
	return builder->has_lines
		       ? NULL
		       : add_note(builder,
				  "no source lines: build with -g, or install the debug file");
}

static struct error *add_symbol(struct annotation_builder *builder)
{
	const struct sampled_symbol *symbol = builder->symbol;
	struct elf_file *file;
	struct short_name room;
	struct stat status;

	weight_add(&builder->annotation->weight, symbol->weight);
	TRY(add_row(builder, (struct annotate_row){ ANNOTATE_FUNCTION, .weight = symbol->weight },
		    "%s in %s", shortened(builder, symbol->name, &room),
		    symbolizer_object_name(builder->symbolizer, symbol->key.object)));

	const struct log_object *object =
		symbolizer_object(builder->symbolizer, symbol->key.object);

	if (object->kind == LOG_OBJECT_MANAGED)
		return add_managed_lines(builder, object->path);
	TRY(symbolizer_object_file(builder->symbolizer, symbol->key.object, &file));
	if (file && fstat(elf_file_descriptor(file), &status) == 0)
		builder->built_s = status.st_mtime;
	return add_body(builder, file);
}

struct error *annotation_create(struct symbolizer *symbolizer, const struct annotate_hits *hits,
				const struct annotate_options *options, struct annotation **out)
{
	AUTO(annotation) *annotation = NULL;
	SCOPED(sampled_symbols) symbols = { 0 };
	SCOPED(source_files) sources = { 0 };

	TRY_ALLOC(annotation = calloc(1, sizeof(*annotation)));
	TRY(source_files_create(options, &sources));
	TRY(sampled_symbols_find(symbolizer, hits, options->function, &symbols));
	ARRAY_EACH(symbol, &symbols)
		TRY(add_symbol(&(struct annotation_builder){ annotation, symbolizer, &sources,
							     hits->hidden, symbol }));
	*out = TAKE(annotation);
	return NULL;
}

void annotation_destroy(struct annotation *annotation)
{
	if (!annotation)
		return;
	free(annotation->rows.items);
	arena_release(&annotation->text);
	free(annotation);
}
