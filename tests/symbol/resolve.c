/*
 * resolve FILE: for each link-time address on stdin, prints the symbolizer's levels in the layout
 * of `llvm-symbolizer`, so that tests can compare the two on any address, sampled or not.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "elf/file.h"
#include "symbol/symbolizer.h"

static struct error *resolve_all(const char *path)
{
	AUTO(symbolizer) *symbolizer = NULL;
	AUTO(elf_file) *file = NULL;
	struct log_frame frame = { 0 };
	struct symbol_place place;

	TRY(elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &file));
	TRY(symbolizer_create(&(struct symbolizer_options){ .messages = stderr }, &symbolizer));

	struct log_object object = { LOG_OBJECT_FILE, path, *elf_file_id(file),
				     elf_file_link_bias(file), "" };

	TRY(symbolizer_add_object(symbolizer, &object, &frame.object));
	for (uint64_t address; scanf("%" SCNx64, &address) == 1; putchar('\n')) {
		if (!elf_file_offset_of(file, address, &frame.offset))
			return error_create("%#" PRIx64 " is not in the file", address);
		TRY(symbolizer_resolve(symbolizer, frame, SYMBOL_LINES, &place));
		for (size_t i = 0; i < place.level_count; i++)
			printf("%s\n%s:%u\n", place.is_unresolved ? "??" : place.levels[i].name,
			       place.levels[i].file ?: "??", place.levels[i].line);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	AUTO(error) *error = argc == 2 ? resolve_all(argv[1]) : error_usage("resolve FILE");

	if (error)
		error_print(error, stderr);
	return error != NULL;
}
