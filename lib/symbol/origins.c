#include "symbol/origins.h"

#include <limits.h>
#include <string.h>

#include "symbol/object_files.h"

enum {
	MOST_NAMED = 8
};

static bool names_all_functions(const struct elf_file *file)
{
	return file && (symbol_wealth_of(file) != WEALTH_STRIPPED ||
			elf_file_section(file, ".gnu_debugdata", NULL) ||
			elf_file_section(file, ".gopclntab", NULL));
}

static struct symbol_origin origin_in_file(const struct search *search, struct found_file file)
{
	return (struct symbol_origin){ file.path ? search->options.sysroot ?: "" : "",
				       file.path ?: file.origin, names_all_functions(file.elf) };
}

struct symbol_origin symbol_origin_of(struct symbolizer *symbolizer, uint32_t id)
{
	struct object_files *files = symbolizer_object_files(symbolizer, id);
	enum log_object_kind kind = files->object->kind;
	bool has_files = kind != LOG_OBJECT_JIT && kind != LOG_OBJECT_UNKNOWN;

	if (has_files && names_all_functions(object_files_separate_debug(files).elf))
		return origin_in_file(files->search, files->debug);
	if (names_all_functions(files->own.elf))
		return origin_in_file(files->search, files->own);
	if (symbolizer_log_names_object(symbolizer, id))
		return (struct symbol_origin){ "", "the log", true };
	return files->own.elf ? origin_in_file(files->search, files->own)
			      : (struct symbol_origin){ "" };
}

static bool is_missing(struct symbolizer *symbolizer, uint32_t id)
{
	struct object_files *files = symbolizer_object_files(symbolizer, id);
	const struct symbolizer_options *options = &files->search->options;

	if (files->object->kind != LOG_OBJECT_FILE)
		return false;
	if (!options->sysroot && !options->folders.count)
		return !symbolizer_log_names_object(symbolizer, id) &&
		       !object_files_own(files).elf && !object_files_separate_debug(files).elf;
	return !names_all_functions(object_files_own(files).elf) &&
	       !names_all_functions(object_files_separate_debug(files).elf);
}

void symbol_origins_warn(struct symbolizer *symbolizer, FILE *messages)
{
	char names[MOST_NAMED * (NAME_MAX + 2) + 32] = "";
	size_t length = 0, count = 0;

	for (uint32_t id = 0; messages && id < symbolizer_object_count(symbolizer); id++)
		if (is_missing(symbolizer, id) && count++ < MOST_NAMED)
			length += sprintf(names + length, "%s%.*s", length ? ", " : "", NAME_MAX,
					  symbolizer_object_name(symbolizer, id));
	if (count > MOST_NAMED)
		sprintf(names + length, " and %zu more", count - MOST_NAMED);
	if (count)
		notice(messages,
		       "no symbols were found for %s: give the tree that has %s with --symbols DIR",
		       names, count == 1 ? "its unstripped build" : "their unstripped builds");
}
