#include "annotate/annotation.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "annotate/disassembler.h"
#include "annotate/hits.h"
#include "annotate/sources.h"

enum {
	LARGEST_FUNCTION_BYTES = 16 << 20
};

/* The rows of one symbol, being written. */
struct listing {
	struct annotation *annotation;
	struct symbolizer *symbolizer;
	struct sources *sources;
	const struct sampled_symbol *symbol;
	int64_t built_s;	   /* 0 if that is not known */
	struct symbol_level level; /* of the latest instruction */
	size_t source_row;	   /* the one that it lies under, or 0 */
	bool has_lines;
};

static PRINTF_LIKE(3) struct error *add_row(struct listing *listing, struct annotate_row row,
					    const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	TRY_ALLOC(text && (row.text = arena_strdup(&listing->annotation->text, text)));
	return ARRAY_PUSH(&listing->annotation->rows, row);
}

static struct error *add_note(struct listing *listing, const char *text)
{
	return add_row(listing, (struct annotate_row){ ANNOTATE_NOTE }, "%s", text);
}

static struct error *add_file_heading(struct listing *listing, const struct symbol_place *place,
				      struct source_text *source)
{
	bool is_inlined = place->level_count > 1;
	bool was_noted = source->was_noted;

	TRY(add_row(listing, (struct annotate_row){ ANNOTATE_FILE, .file = source->path }, "%s%s%s",
		    source->path, is_inlined ? ", inlined " : "",
		    is_inlined ? place->levels[0].name : ""));
	source->was_noted = true;
	if (!was_noted && !source->bytes)
		return add_note(listing,
				"this file cannot be read: --source-map OLD=NEW says where it is");
	if (!was_noted && listing->built_s && source->changed_s > listing->built_s)
		return add_note(listing,
				"this file is newer than the program, so its lines may have moved");
	return NULL;
}

static struct error *add_source(struct listing *listing, const struct symbol_place *place)
{
	struct annotation *annotation = listing->annotation;
	struct symbol_level level = place->levels[0];
	struct symbol_level before = listing->level;
	struct annotate_row row = { ANNOTATE_SOURCE, .file = level.file, .line = level.line };
	struct source_text *source;

	/* Code without a line of its own stays under the one before it. */
	if (!level.line ||
	    (level.name == before.name && level.file == before.file && level.line == before.line))
		return NULL;
	listing->level = level;
	listing->has_lines = true;
	TRY(sources_find(listing->sources, level.file, &source));
	if (level.file != before.file || level.name != before.name)
		TRY(add_file_heading(listing, place, source));
	TRY_ALLOC(row.text = source_text_line(source, level.line, &annotation->text));
	listing->source_row = annotation->rows.count;
	return ARRAY_PUSH(&annotation->rows, row);
}

static struct error *resolve(const struct listing *listing, uint64_t offset,
			     enum symbol_detail detail, struct symbol_place *out)
{
	return symbolizer_resolve(listing->symbolizer,
				  (struct log_frame){ offset, listing->symbol->key.object }, detail,
				  out);
}

static struct error *add_instruction(struct listing *listing, uint64_t offset,
				     const struct instruction *instruction, struct weight weight)
{
	const struct sampled_symbol *symbol = listing->symbol;
	struct symbol_place place;
	const char *callee = NULL;

	TRY(resolve(listing, offset, SYMBOL_LINES, &place));
	if (!weight.samples && !place_is_in(&place, listing->sources->options->function))
		return NULL;
	TRY(add_source(listing, &place));

	struct annotate_row row = { ANNOTATE_INSTRUCTION, NULL,
				    place.address,	  place.levels[0].file,
				    place.levels[0].line, weight };
	uint64_t target = offset + instruction->target - place.address;

	if (instruction->target && target - symbol->key.offset >= symbol->size) {
		TRY(resolve(listing, target, SYMBOL_FUNCTION, &place));
		callee = place.is_unresolved ? NULL : place.levels[0].name;
	}
	if (listing->source_row)
		weight_add(&listing->annotation->rows.items[listing->source_row].weight, weight);
	return callee ? add_row(listing, row, "%s <%s>", instruction->text, callee)
		      : add_row(listing, row, "%s", instruction->text);
}

static struct error *add_code(struct listing *listing, struct disassembler *disassembler,
			      const uint8_t *code, uint64_t address)
{
	const struct sampled_symbol *symbol = listing->symbol;
	const struct offset_weight *hit = symbol->hits.items;
	const struct offset_weight *end = hit + symbol->hits.count;
	bool is_lost = false;

	for (uint64_t at = 0; at < symbol->size;) {
		uint64_t offset = symbol->key.offset + at;
		/* After bytes that Capstone does not know, a sample shows where an instruction
		 * starts. */
		bool seeks_hit = is_lost && hit < end && hit->offset > offset;
		struct instruction instruction = disassembler_decode(
			disassembler, code + at,
			seeks_hit ? hit->offset - offset : symbol->size - at, address + at);
		struct weight weight = { 0 };

		for (; hit < end && hit->offset - offset < instruction.size; hit++)
			weight_add(&weight, hit->weight);
		TRY(add_instruction(listing, offset, &instruction, weight));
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

static const char *why_no_code(const struct listing *listing)
{
	if (!listing->symbol->size)
		return "no function is known at this address";
	switch (symbolizer_object(listing->symbolizer, listing->symbol->key.object)->kind) {
	case LOG_OBJECT_KERNEL:
		return "only the sampled addresses are shown: --vmlinux names the kernel's code";
	case LOG_OBJECT_MODULE:
		return "only the sampled addresses are shown: --modules names the module's code";
	case LOG_OBJECT_JIT:
		return "only the sampled addresses are shown: code made at run time is in no file";
	default:
		return "only the sampled addresses are shown: --sysroot names a tree with the recorded build";
	}
}

static struct error *add_sampled_addresses(struct listing *listing, const char *reason)
{
	TRY(add_note(listing, reason));
	ARRAY_EACH(hit, &listing->symbol->hits)
		TRY(add_instruction(listing, hit->offset, &(struct instruction){ 0 }, hit->weight));
	return NULL;
}

static struct error *add_body(struct listing *listing, const struct elf_file *file)
{
	const struct sampled_symbol *symbol = listing->symbol;
	AUTO(disassembler) *disassembler = NULL;
	AUTO_FREE uint8_t *code = NULL;
	struct symbol_place start;

	TRY(resolve(listing, symbol->key.offset, SYMBOL_FUNCTION, &start));
	if (!file || !symbol->size)
		return add_sampled_addresses(listing, why_no_code(listing));
	if (symbol->size > LARGEST_FUNCTION_BYTES)
		return add_sampled_addresses(listing,
					     "the function is too large to be shown whole");
	TRY_ALLOC(code = malloc(symbol->size));
	if (!read_code(file, start.address, code, symbol->size))
		return add_sampled_addresses(listing,
					     "the function's code cannot be read from its file");

	AUTO(error) *refusal = disassembler_create(file, &disassembler);

	if (refusal)
		return add_sampled_addresses(listing, refusal->message);
	TRY(add_code(listing, disassembler, code, start.address));
	return listing->has_lines
		       ? NULL
		       : add_note(listing,
				  "no source lines: build with -g, or install the debug file");
}

static struct error *add_symbol(struct listing *listing)
{
	const struct sampled_symbol *symbol = listing->symbol;
	struct elf_file *file;
	struct stat status;

	weight_add(&listing->annotation->weight, symbol->weight);
	TRY(add_row(listing, (struct annotate_row){ ANNOTATE_FUNCTION, .weight = symbol->weight },
		    "%s in %s", symbol->name,
		    symbolizer_object_name(listing->symbolizer, symbol->key.object)));
	TRY(symbolizer_object_file(listing->symbolizer, symbol->key.object, &file));
	if (file && fstat(elf_file_descriptor(file), &status) == 0)
		listing->built_s = status.st_mtime;
	return add_body(listing, file);
}

struct error *annotation_create(struct symbolizer *symbolizer, const struct annotate_hits *hits,
				const struct annotate_options *options, struct annotation **out)
{
	AUTO(annotation) *annotation = NULL;
	SCOPED(sampled_symbols) symbols = { 0 };
	SCOPED(sources) sources = { 0 };

	TRY_ALLOC(annotation = calloc(1, sizeof(*annotation)));
	TRY(sources_create(options, &sources));
	TRY(sampled_symbols_find(symbolizer, hits, options->function, &symbols));
	ARRAY_EACH(symbol, &symbols)
		TRY(add_symbol(&(struct listing){ annotation, symbolizer, &sources, symbol }));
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
