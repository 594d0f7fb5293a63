#include "symbol/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/names.h"
#include "elf/identity.h"
#include "symbol/demangle.h"
#include "symbol/name_lists.h"
#include "symbol/name_map.h"
#include "symbol/object_files.h"

struct symbolized_object {
	struct log_object recorded;
	const char *name;
	struct object_files files;
	struct name_map embedded;
	struct name_map nameless_ranges;
	struct name_map lines; /* each is named `LINE:FILE` */
	struct name_list list;
	bool has_unresolved;
	bool has_sought_gnat, is_gnat;
};

struct symbolized_key {
	/* The path and the anchor are interned, so their addresses stand for them. */
	WITHOUT_PADDING(uint64_t path; uint64_t anchor; uint64_t link_bias; struct object_id id;
			uint32_t kind; uint32_t pid; uint32_t scope;)
};

struct symbolized_row {
	struct symbolized_key key;
	struct symbolized_object *object;
};

/* Symbol tables keep their strings in place, so a name's address stands for it. */
struct shown_name {
	const char *key;
	const char *mangled;
	const char *shown;
};

struct symbolizer {
	struct search search;
	struct kernel_lists kernel_lists;
	TABLE(struct symbolized_row) objects;
	TABLE(struct shown_name) shown_names;
	struct names strings;
	uint64_t generation;
	struct symbol_level levels[SYMBOL_MOST_LEVELS];
};

static struct error *check_vmlinux(const char *path)
{
	AUTO(elf_file) *file = NULL;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct error *error = fd < 0 ? error_system(errno, "cannot open %s", path)
				     : error_context(elf_file_open(fd, &file), "%s", path);

	return error ? error_hint(error, "name the kernel's uncompressed vmlinux, not its vmlinuz")
		     : NULL;
}

struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **out)
{
	AUTO(symbolizer) *symbolizer = NULL;

	TRY_ALLOC(symbolizer = calloc(1, sizeof(*symbolizer)));
	TRY(search_create(options, &symbolizer->search));
	if (options->vmlinux)
		TRY(check_vmlinux(options->vmlinux));
	if (options->kallsyms)
		TRY(kernel_lists_read_given(&symbolizer->kernel_lists, options->kallsyms));
	*out = TAKE(symbolizer);
	return NULL;
}

static struct symbolized_object *object_at(const struct symbolizer *symbolizer, uint32_t id)
{
	return symbolizer->objects.items[id].object;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	for (size_t id = 0; id < symbolizer->objects.count; id++) {
		struct symbolized_object *object = object_at(symbolizer, id);

		object_files_release(&object->files);
		name_map_release(&object->embedded);
		name_map_release(&object->nameless_ranges);
		name_map_release(&object->lines);
		name_list_release(&object->list);
		free(object);
	}
	TABLE_RELEASE(&symbolizer->objects);
	TABLE_RELEASE(&symbolizer->shown_names);
	names_release(&symbolizer->strings);
	kernel_lists_release(&symbolizer->kernel_lists);
	search_release(&symbolizer->search);
	free(symbolizer);
}

struct error *symbolizer_add_object(struct symbolizer *symbolizer, const struct log_object *object,
				    uint32_t *id)
{
	return symbolizer_add_scoped_object(symbolizer, object, 0, id);
}

struct error *symbolizer_add_scoped_object(struct symbolizer *symbolizer,
					   const struct log_object *object, uint32_t scope,
					   uint32_t *id)
{
	struct symbolized_key key = { .link_bias = object->link_bias,
				      .id = object->id,
				      .kind = object->kind,
				      .pid = object->pid,
				      .scope = object->id.kind == OBJECT_ID_NONE ||
							       object->kind == LOG_OBJECT_JIT
						       ? scope
						       : 0 };
	AUTO_FREE struct symbolized_object *added = NULL;
	struct log_object recorded = *object;
	struct symbolized_row *row;

	TRY(names_keep(&symbolizer->strings, object->path, &recorded.path));
	TRY(names_keep(&symbolizer->strings, object->anchor ?: "", &recorded.anchor));
	key.path = (uintptr_t)recorded.path;
	key.anchor = (uintptr_t)recorded.anchor;
	TRY_ALLOC(added = calloc(1, sizeof(*added)));
	added->recorded = recorded;
	added->files = (struct object_files){ &symbolizer->search, &added->recorded };
	TRY(names_keep(&symbolizer->strings,
		       *basename(recorded.path) ? basename(recorded.path) : recorded.path,
		       &added->name));
	TRY(TABLE_INTERN(&symbolizer->objects, key, &row, NULL));
	if (!row->object)
		row->object = TAKE(added);
	row->object->recorded.folding = MAX(row->object->recorded.folding, object->folding);
	*id = row - symbolizer->objects.items;
	return NULL;
}

size_t symbolizer_object_count(const struct symbolizer *symbolizer)
{
	return symbolizer->objects.count;
}

const struct log_object *symbolizer_object(const struct symbolizer *symbolizer, uint32_t id)
{
	return &object_at(symbolizer, id)->recorded;
}

const char *symbolizer_object_name(const struct symbolizer *symbolizer, uint32_t id)
{
	return object_at(symbolizer, id)->name;
}

/* Every segment of a log repeats its ranges. */
static bool holds_already(const struct name_map *map, struct elf_symbol range)
{
	struct elf_symbol known;

	return name_map_find(map, range.address, &known) && known.address == range.address &&
	       known.size == range.size && strcmp(known.name, range.name) == 0;
}

struct error *symbolizer_add_symbol(struct symbolizer *symbolizer, const struct log_symbol *symbol)
{
	struct symbolized_object *object = object_at(symbolizer, symbol->object);
	/* For JIT code, "" takes back a name that proved uncertain. */
	bool is_name = *symbol->name || object->recorded.kind == LOG_OBJECT_JIT;
	struct name_map *map = is_name ? &object->embedded : &object->nameless_ranges;
	struct elf_symbol range = { symbol->offset, symbol->size, symbol->name };

	if (holds_already(map, range))
		return NULL;
	symbolizer->generation += object->has_unresolved;
	return name_map_add(map, range);
}

struct error *symbolizer_add_line(struct symbolizer *symbolizer, const struct log_line *line)
{
	struct name_map *map = &object_at(symbolizer, line->object)->lines;
	AUTO_FREE char *text = text_format("%u:%s", line->line, line->file);
	struct elf_symbol range = { line->offset, line->size, text };

	TRY_ALLOC(text);
	return holds_already(map, range) ? NULL : name_map_add(map, range);
}

uint64_t symbolizer_generation(const struct symbolizer *symbolizer)
{
	return symbolizer->generation;
}

static bool has_files(const struct symbolized_object *object)
{
	return object->recorded.kind != LOG_OBJECT_JIT &&
	       object->recorded.kind != LOG_OBJECT_MANAGED &&
	       object->recorded.kind != LOG_OBJECT_UNKNOWN;
}

static struct error *seek_gnat(struct symbolized_object *object)
{
	const struct elf_symbols *table = NULL;

	for (size_t i = 0;
	     i < SYMBOL_TABLES && !object->has_sought_gnat && has_files(object) && !table; i++)
		TRY(object_files_table(&object->files, i, &table));
	object->has_sought_gnat = true;
	for (size_t i = 0; table && i < elf_symbols_count(table) && !object->is_gnat; i++)
		object->is_gnat = is_gnat_symbol(elf_symbols_at(table, i).name);
	return NULL;
}

static struct error *show_name(struct symbolizer *symbolizer, struct symbolized_object *object,
			       const char *name, struct shown_name *out)
{
	struct demangled demangled;
	struct shown_name *row;

	TRY(TABLE_INTERN(&symbolizer->shown_names, name, &row, NULL));
	if (!row->shown) {
		bool was_mangled = demangle(name, &demangled);

		if (!was_mangled && object->recorded.kind == LOG_OBJECT_FILE &&
		    demangle_ada(name, &demangled)) {
			TRY(seek_gnat(object));
			was_mangled = object->is_gnat;
		}
		TRY(names_keep(&symbolizer->strings, name, &row->mangled));
		TRY(names_keep(&symbolizer->strings, was_mangled ? demangled.text : name,
			       &row->shown));
	}
	*out = *row;
	return NULL;
}

/* The names in the log, and then lists in text files. out->address is an offset. */
static struct error *find_without_files(struct symbolizer *symbolizer,
					struct symbolized_object *object, uint64_t offset,
					struct elf_symbol *out)
{
	bool is_given = symbolizer->kernel_lists.given && object->recorded.kind != LOG_OBJECT_JIT;

	if (name_map_find(&object->embedded, offset, out)) {
		out->name = *out->name ? out->name : NULL;
		return NULL;
	}
	/* If the log has names, the recorder has read the right list; the one here may not be. */
	if (!object->list.was_sought && (is_given || !object->embedded.entries.count))
		TRY(name_list_seek(&object->list, &symbolizer->kernel_lists, &symbolizer->search,
				   &object->recorded));
	return name_list_find(&object->list, offset, out);
}

/* address is the offset's link-time address, or NULL without a file. out->address is an offset. */
static struct error *find_nameless(struct symbolized_object *object, uint64_t offset,
				   const uint64_t *address, struct elf_symbol *out)
{
	*out = (struct elf_symbol){ 0 };
	if (name_map_find(&object->nameless_ranges, offset, out) || !address)
		return NULL;
	TRY(object_files_find_range(&object->files, *address, out));
	out->address += offset - *address;
	return NULL;
}

static struct error *find_embedded_line(struct symbolizer *symbolizer,
					struct symbolized_object *object, uint64_t offset)
{
	struct elf_symbol range;
	char *colon;

	if (!name_map_find(&object->lines, offset, &range))
		return NULL;
	symbolizer->levels[0].line = strtoul(range.name, &colon, 10);
	return names_keep(&symbolizer->strings, colon + 1, &symbolizer->levels[0].file);
}

static struct error *leave_unresolved(struct symbolizer *symbolizer,
				      struct symbolized_object *object, uint64_t offset,
				      uint64_t size, struct symbol_place *out)
{
	char name[NAME_MAX + sizeof("+0x0123456789abcdef")];

	snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX, object->name, offset);
	object->has_unresolved = true;
	out->is_unresolved = true;
	out->is_nameless_function = size;
	out->function_offset = offset;
	out->function_size = size;
	return names_keep(&symbolizer->strings, name, &symbolizer->levels[0].name);
}

static struct error *add_go_line(struct symbolizer *symbolizer, struct symbolized_object *object,
				 uint64_t address)
{
	struct symbol_level *level = &symbolizer->levels[0];
	const struct gopclntab *table;
	struct go_function function;
	const char *file;
	uint32_t line;

	TRY(object_files_gopclntab(&object->files, &table));
	if (!table || !gopclntab_find(table, address, &function) ||
	    !gopclntab_line(table, &function, address, &file, &line))
		return NULL;
	level->line = line;
	return names_keep(&symbolizer->strings, file, &level->file);
}

/*
 * function->address is link-time. Its name may be replaced by the alias that the DWARF describes.
 */
static struct error *add_details(struct symbolizer *symbolizer, struct symbolized_object *object,
				 uint64_t address, enum symbol_detail detail,
				 struct elf_symbol *function, size_t *count)
{
	struct debug_query query = { address,
				     detail >= SYMBOL_INLINES &&
					     !symbolizer->search.options.no_inline,
				     detail >= SYMBOL_LINES };
	struct debug_answer answer = { symbolizer->levels };
	struct debug_info *dwarf = NULL;
	struct shown_name name;

	if (query.wants_inlines || query.wants_lines)
		TRY(object_files_dwarf(&object->files, &dwarf));
	if (!dwarf)
		return query.wants_lines ? add_go_line(symbolizer, object, address) : NULL;
	query.wants_function = object_files_may_be_folded(&object->files, function);
	TRY(debug_info_find(dwarf, query, &answer));
	if (answer.function)
		object_files_prefer_alias(&object->files, answer.function, function);
	for (struct symbol_level *level = answer.levels; level < answer.levels + answer.count;
	     level++) {
		if (level->file)
			TRY(names_keep(&symbolizer->strings, level->file, &level->file));
		if (!level->name)
			continue;
		TRY(show_name(symbolizer, object, level->name, &name));
		level->name = name.shown;
	}
	*count = answer.count;
	return NULL;
}

struct error *symbolizer_resolve(struct symbolizer *symbolizer, struct log_frame frame,
				 enum symbol_detail detail, struct symbol_place *out)
{
	struct symbolized_object *object = object_at(symbolizer, frame.object);
	/* A return address may be the first byte of the next function, so look up the call. */
	uint64_t back = frame.flags & LOG_FRAME_RETURN ? 1 : 0;
	uint64_t offset = frame.offset - back;
	uint64_t address = offset;
	bool is_in_file =
		has_files(object) && object_files_address(&object->files, offset, &address);
	struct elf_symbol function = { 0 };
	struct shown_name name;

	*out = (struct symbol_place){ symbolizer->levels, 1, .address = address + back };
	symbolizer->levels[0] = (struct symbol_level){ 0 };
	if (is_in_file)
		TRY(object_files_find(&object->files, address, &function));
	if (function.name)
		function.address += offset - address;
	else
		TRY(find_without_files(symbolizer, object, offset, &function));
	if (!function.name) {
		TRY(find_nameless(object, offset, is_in_file ? &address : NULL, &function));
		return leave_unresolved(symbolizer, object,
					function.size ? function.address : frame.offset,
					function.size, out);
	}
	if (detail >= SYMBOL_LINES)
		TRY(find_embedded_line(symbolizer, object, offset));
	out->function_offset = function.address;
	out->function_size = function.size;
	function.address += address - offset;
	if (is_in_file)
		TRY(add_details(symbolizer, object, address, detail, &function, &out->level_count));
	TRY(show_name(symbolizer, object, function.name, &name));
	symbolizer->levels[out->level_count - 1].name = name.shown;
	out->mangled_name = name.mangled;
	return NULL;
}

static const char *explain_unnamed_file(struct symbolized_object *object)
{
	struct object_files *files = &object->files;

	if (object_id_equal(&object->recorded.id, &OBJECT_ID_UNSEEN))
		return "the recorder could not open that file; keep it in place and readable while "
		       "recording";
	if (object_files_separate_debug(files).elf)
		return "even its debug file has no symbol there; give that code .type and .size "
		       "directives";
	if (object_files_own(files).elf)
		return "it is stripped; install its debug symbols, set DEBUGINFOD_URLS, or give an "
		       "unstripped build with --symbols or --sysroot";
	return "no file of the recorded build was found; give one that has symbols with --symbols "
	       "or --sysroot, or set DEBUGINFOD_URLS";
}

const char *symbolizer_explain_unnamed(struct symbolizer *symbolizer, uint32_t id)
{
	struct symbolized_object *object = object_at(symbolizer, id);
	const struct log_object *recorded = &object->recorded;

	switch (recorded->kind) {
	case LOG_OBJECT_KERNEL:
		return *recorded->anchor
			       ? "the kernel's symbols are not at hand; give --kallsyms or --vmlinux"
			       : "/proc/kallsyms hid its addresses; record with CAP_SYSLOG, or give "
				 "--kallsyms with a copy that root made in the same boot";
	case LOG_OBJECT_MODULE:
		return "the module's symbols are not at hand; record with CAP_SYSLOG, or give "
		       "--modules or --kallsyms";
	case LOG_OBJECT_JIT:
		return !recorded->pid
			       ? "its perf map gives several names for those addresses and no times; "
				 "have the runtime write a jitdump, as node does with --perf-prof"
			       : "no perf map or jitdump lists that code; pmcprof-languages(7) says what "
				 "each runtime needs";
	case LOG_OBJECT_MANAGED:
		return "the runtime freed those functions, or exited, before their names were read";
	case LOG_OBJECT_VDSO:
		return "the vdso is stripped; install the kernel's debug symbols";
	case LOG_OBJECT_FILE:
		return explain_unnamed_file(object);
	default:
		return "no mapping was recorded for them; look for lost records in `pmcprof info`";
	}
}

bool symbolizer_log_names_object(const struct symbolizer *symbolizer, uint32_t id)
{
	const struct symbolized_object *object = object_at(symbolizer, id);

	return object->embedded.entries.count && !object->nameless_ranges.entries.count &&
	       !object->has_unresolved;
}

struct object_files *symbolizer_object_files(struct symbolizer *symbolizer, uint32_t id)
{
	return &object_at(symbolizer, id)->files;
}

struct error *symbolizer_object_file(struct symbolizer *symbolizer, uint32_t id,
				     struct elf_file **out)
{
	struct symbolized_object *object = object_at(symbolizer, id);

	*out = has_files(object) ? object_files_with_code(&object->files) : NULL;
	return NULL;
}

struct error *symbolizer_object_symbols(struct symbolizer *symbolizer, uint32_t id,
					const struct elf_symbols **out)
{
	struct symbolized_object *object = object_at(symbolizer, id);

	*out = NULL;
	for (size_t i = 0; i < SYMBOL_TABLES && has_files(object) && !*out; i++)
		TRY(object_files_table(&object->files, i, out));
	return NULL;
}
