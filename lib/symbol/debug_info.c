#include "symbol/debug_info.h"

#include "base/text.h"
#include "symbol/debug_index.h"
#include "symbol/debug_scopes.h"
#include "symbol/debug_split.h"

enum {
	SLOW_SECTION_BYTES = 32 << 20
};

struct listed_unit {
	bool is_unopened; /* so far it is known only from .debug_aranges */
	uint64_t offset;
	struct debug_file *view;
	struct debug_unit linked;
	struct debug_unit full; /* the split unit, if there is one; no file until it is sought */
	struct debug_lines lines;
	struct debug_scopes scopes;
};

struct debug_info {
	struct debug_file *file;
	struct debug_file *shared;
	struct debug_split split;
	ARRAY(struct listed_unit) units;
	struct debug_ranges ranges;
	uint64_t code_start;
	struct arena paths;
};

static uint64_t code_start_of(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file_handle(file), section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			start = MIN(start, header.sh_addr);
	return start;
}

static struct error *list_units_by_roots(struct debug_info *info)
{
	struct debug_unit unit;

	for (SCOPED(debug_entry) root = { 0 }; debug_unit_next(info->file, &unit, &root);
	     debug_entry_release(&root)) {
		size_t before = info->ranges.count;

		unit.code_start = info->code_start;
		debug_unit_read_bases(&unit, root);
		TRY(debug_ranges_add(&info->ranges, &unit, root, info->units.count));
		if (info->ranges.count > before)
			TRY(ARRAY_PUSH(&info->units, (struct listed_unit){ .linked = unit }));
	}
	return NULL;
}

static struct error *list_units(struct debug_info *info)
{
	AUTO_TABLE struct unit_offsets offsets = { 0 };
	bool is_indexed;

	info->code_start = code_start_of(info->file->elf);
	TRY(debug_index_read(info->file, info->code_start, &offsets, &info->ranges, &is_indexed));
	if (!is_indexed) {
		info->ranges.count = 0;
		TRY(list_units_by_roots(info));
	}
	for (size_t id = 0; is_indexed && id < offsets.count; id++)
		TRY(ARRAY_PUSH(&info->units, (struct listed_unit){ true, offsets.items[id].key }));
	return debug_ranges_sort(&info->ranges);
}

/* Leaves unit->linked without a file if it cannot be read. */
static void open_unit(struct debug_info *info, struct listed_unit *unit)
{
	SCOPED(debug_entry) root = { 0 };
	struct debug_unit opened;

	unit->is_unopened = false;
	unit->view = debug_file_open_view(info->file, unit->offset);
	if (!unit->view || !debug_unit_next(unit->view, &opened, &root))
		return;
	opened.code_start = info->code_start;
	debug_unit_read_bases(&opened, root);
	unit->linked = opened;
}

static struct error *list_units_visibly(struct debug_info *info, const char *name, FILE *messages)
{
	uint64_t size = info->file->sections[DEBUG_INFO].packed.size;
	bool is_shown = size >= SLOW_SECTION_BYTES && messages && isatty(fileno(messages));

	if (is_shown) {
		fprintf(messages, "\r\033[Kreading %s of debug information for ",
			text_size(size).text);
		text_write(messages, name, "");
		fflush(messages);
	}

	struct error *error = list_units(info);

	if (is_shown)
		text_erase_line(messages);
	return error;
}

struct error *debug_info_open(struct search *search, struct found_file file,
			      const char *program_path, struct debug_info **out)
{
	FILE *messages = search->options.messages;
	const char *name = basename(program_path);
	AUTO(debug_info) *info = NULL;

	*out = NULL;
	/* The DWARF of a module would first have to be relocated. */
	if (!file.elf || elf_file_header(file.elf)->e_type == ET_REL)
		return NULL;
	TRY_ALLOC(info = calloc(1, sizeof(*info)));
	info->split = (struct debug_split){ search, program_path, file.path };
	info->file = debug_file_open(&search->local, file.elf, DEBUG_FILE_BORROWED);
	if (info->file && elf_file_section(file.elf, ".gnu_debugaltlink", NULL)) {
		info->shared = debug_file_open(
			&search->local, search_shared_dwarf(search, file).elf, DEBUG_FILE_SHARED);
		info->file->shared = info->shared;
		if (!info->shared)
			notice(messages, "%s lacks some inlined functions: its dwz file is missing",
			       name);
	}
	if (info->file)
		TRY(list_units_visibly(info, name, messages));
	if (!info->file || !info->file->sections[DEBUG_INFO].bytes)
		notice(messages, "%s has no lines or inlined functions: its DWARF cannot be read",
		       name);
	else
		*out = TAKE(info);
	return NULL;
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	ARRAY_EACH(unit, &info->units) {
		debug_lines_release(&unit->lines);
		debug_scopes_release(&unit->scopes);
		debug_file_destroy(unit->view);
	}
	debug_split_release(&info->split);
	debug_file_destroy(info->file);
	debug_file_destroy(info->shared);
	free(info->units.items);
	free(info->ranges.items);
	arena_release(&info->paths);
	free(info);
}

struct found_file debug_info_shared_file(const struct debug_info *info)
{
	return (struct found_file){ info->shared ? info->shared->elf : NULL };
}

const struct found_files *debug_info_split_files(const struct debug_info *info)
{
	return &info->split.found;
}

static struct symbol_level level_at(const struct listed_unit *unit, struct debug_query query,
				    struct debug_line place)
{
	const char *file = query.wants_lines ? debug_lines_file(&unit->lines, place.file) : NULL;

	return (struct symbol_level){ .file = file, .line = file ? place.line : 0 };
}

static struct error *add_scopes(struct debug_info *info, struct listed_unit *unit,
				struct debug_query query, struct debug_answer *answer)
{
	struct debug_chain chain;

	if (!unit->full.file)
		TRY(debug_split_find(&info->split, &unit->linked, &unit->full));
	TRY(debug_scopes_find(&unit->scopes, &unit->full, query.address, &chain));
	if (query.wants_function && chain.count)
		answer->function =
			debug_scopes_describe(&unit->scopes, &unit->full, chain.scopes[0])->name;
	for (size_t depth = chain.count; query.wants_inlines && depth > 1; depth--) {
		const struct debug_scope *scope =
			debug_scopes_describe(&unit->scopes, &unit->full, chain.scopes[depth - 1]);

		/* An inlined function that has no name, or is too deep, counts as its caller. */
		if (scope->name && answer->count < SYMBOL_MOST_LEVELS)
			answer->levels[answer->count++ - 1].name = scope->name;
		answer->levels[answer->count - 1] = level_at(unit, query, scope->call);
	}
	return NULL;
}

/* NULL if no unit that can be read holds the address. */
static struct listed_unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct debug_range *range = debug_ranges_find(&info->ranges, address);
	struct listed_unit *unit = range ? &info->units.items[range->owner] : NULL;

	if (unit && unit->is_unopened)
		open_unit(info, unit);
	return unit && unit->linked.file ? unit : NULL;
}

struct error *debug_info_find_origins(struct debug_info *info, uint64_t address,
				      struct debug_origins *out)
{
	struct listed_unit *unit = unit_at(info, address);
	struct debug_chain chain;

	out->count = 0;
	if (!unit)
		return NULL;
	TRY(debug_lines_read(&unit->lines, &unit->linked, &info->paths));
	if (!unit->full.file)
		TRY(debug_split_find(&info->split, &unit->linked, &unit->full));
	TRY(debug_scopes_find(&unit->scopes, &unit->full, address, &chain));
	if (chain.count > SYMBOL_MOST_LEVELS)
		return NULL;

	struct debug_line place = debug_lines_find(&unit->lines, address);

	out->count = chain.count;
	for (size_t depth = chain.count; depth-- > 0;) {
		const struct debug_scope *scope = debug_scopes_describe_origin(
			&unit->scopes, &unit->full, chain.scopes[depth]);

		out->items[depth] = (struct debug_origin){ scope->name, scope->first_line,
							   place.line, place.discriminator };
		place = scope->call;
	}
	return NULL;
}

struct error *debug_info_find(struct debug_info *info, struct debug_query query,
			      struct debug_answer *answer)
{
	struct listed_unit *unit = unit_at(info, query.address);

	answer->count = 1;
	answer->function = NULL;
	answer->levels[0] = (struct symbol_level){ 0 };
	if (!unit)
		return NULL;
	if (query.wants_lines) {
		TRY(debug_lines_read(&unit->lines, &unit->linked, &info->paths));
		answer->levels[0] =
			level_at(unit, query, debug_lines_find(&unit->lines, query.address));
	}
	return query.wants_inlines || query.wants_function ? add_scopes(info, unit, query, answer)
							   : NULL;
}
