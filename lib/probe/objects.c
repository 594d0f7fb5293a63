#include "probe/objects.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "symbol/symbolizer.h"

#ifdef __x86_64__
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

static void probe_object_release(struct probe_object *object)
{
	cfi_cleanup(&object->cfi);
	elf_symbols_cleanup(&object->own_symbols);
	elf_file_cleanup(&object->file);
	cleanup_close(&object->fd);
	free(object->path);
}

void probe_objects_release(struct probe_objects *objects)
{
	ARRAY_EACH(object, objects)
		probe_object_release(object);
	free(objects->items);
	free(objects->definitions.items);
	symbolizer_cleanup(&objects->symbolizer);
}

static struct error *open_object(struct probe_object *object, const char *open_path,
				 const char *path)
{
	TRY_ALLOC(object->path = strdup(path));
	object->name = basename(object->path);
	object->fd = open(open_path, O_RDONLY | O_CLOEXEC);
	if (object->fd < 0)
		return error_system(errno, "cannot read %s", path);
	TRY(error_context(elf_file_open(fcntl(object->fd, F_DUPFD_CLOEXEC, 0), &object->file), "%s",
			  path));

	const GElf_Ehdr *header = elf_file_header(object->file);

	if (header->e_machine != OWN_MACHINE || header->e_ident[EI_CLASS] != ELFCLASS64)
		return error_create("%s is not a 64-bit program for this machine", path);
	return NULL;
}

/* Opens open_path, and shows it as `path`. A file that is there already is not added again. */
static struct error *add(struct probe_objects *objects, const char *open_path, const char *path,
			 size_t *index)
{
	SCOPED(probe_object) object = { .fd = -1 };

	if (stat(open_path, &object.status))
		return error_system(errno, "cannot read %s", path);
	if (!S_ISREG(object.status.st_mode))
		return error_create("%s is not a file", path);
	for (*index = 0; *index < objects->count; ++*index)
		if (objects->items[*index].status.st_ino == object.status.st_ino &&
		    objects->items[*index].status.st_dev == object.status.st_dev)
			return NULL;
	TRY(open_object(&object, open_path, path));
	TRY(ARRAY_PUSH(objects, object));
	object = (struct probe_object){ .fd = -1 };
	return NULL;
}

/* Resolves links as /proc does, so that a command and -p show the same name. */
static struct error *add_path(struct probe_objects *objects, const char *path, size_t *index)
{
	AUTO_FREE char *real_path = realpath(path, NULL);

	return add(objects, path, real_path ? real_path : path, index);
}

static bool read_loader(const struct elf_file *file, char path[static PATH_MAX])
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf_file_handle(file), i, &segment); i++) {
		if (segment.p_type != PT_INTERP || segment.p_filesz >= PATH_MAX)
			continue;
		path[segment.p_filesz] = '\0';
		return elf_file_read(file, segment.p_offset, path, segment.p_filesz);
	}
	return false;
}

/* The lines are "\tNAME => PATH (0xADDRESS)" or "\tPATH (0xADDRESS)". */
static struct error *add_listed(struct probe_objects *objects, FILE *list)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0, index;

	while (getline(&line, &capacity, list) > 0) {
		char *arrow = strstr(line, " => ");
		char *path = arrow ? arrow + strlen(" => ") : line + 1;
		char *end = strrchr(path, '(');

		if (line[0] != '\t' || !end || end == path || (!arrow && !strchr(path, '/')))
			continue;
		end[-1] = '\0';
		TRY(add_path(objects, path, &index));
	}
	return NULL;
}

/* Only ld.so knows all of its search rules. With --list it runs none of the program's code. */
static struct error *add_libraries(struct probe_objects *objects, char *loader, char *program)
{
	char *words[] = { loader, "--list", program, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return error_system(errno, "cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);

	int code = posix_spawn(&pid, loader, &actions, NULL, words, environ);
	FILE *list = fdopen(ends[0], "r");

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);

	struct error *error = list ? add_listed(objects, list) : error_no_memory();

	list ? fclose(list) : close(ends[0]);
	if (code)
		return error_first(error_system(code, "cannot run the loader %s", loader), error);
	waitpid(pid, NULL, 0);
	return error;
}

struct error *probe_objects_add_program(struct probe_objects *objects, const char *path)
{
	char loader[PATH_MAX];
	size_t index = 0;
	struct error *error = add_path(objects, path, &index);

	if (error)
		return error_hint(error, "name the program itself: for a script, its interpreter");

	char *program = objects->items[index].path;

	if (read_loader(objects->items[index].file, loader)) {
		TRY(add_libraries(objects, loader, program));
		TRY(add_path(objects, loader, &index));
	}
	objects->items[index].starts_first = true;
	return NULL;
}

/* The links in map_files lead to the mapped files, also if deleted or in a container. */
struct error *probe_objects_add_mapped(struct probe_objects *objects, uint32_t tid)
{
	char folder_path[32], open_path[sizeof(folder_path) + NAME_MAX + 1], path[PATH_MAX];
	size_t index = 0;

	snprintf(folder_path, sizeof(folder_path), "/proc/%u/map_files", tid);

	DIR *folder = opendir(folder_path);

	if (!folder)
		return error_system(errno, "cannot read %s", folder_path);
	for (const struct dirent *entry; (entry = readdir(folder));) {
		snprintf(open_path, sizeof(open_path), "%s/%s", folder_path, entry->d_name);

		ssize_t length = readlink(open_path, path, sizeof(path) - 1);

		if (length <= 0)
			continue;
		path[length] = '\0';
		/* Most failures are mapped files that are not ELF. */
		error_destroy(add(objects, open_path, path, &index));
	}
	closedir(folder);
	if (!objects->count)
		return error_create("process %u runs no 64-bit program for this machine", tid);
	return NULL;
}

static struct error *choose(struct probe_objects *objects, const char *choice)
{
	bool has_match = false;
	size_t index = 0;

	if (strchr(choice, '/')) {
		TRY(add_path(objects, choice, &index));
		objects->items[index].is_chosen = true;
		return NULL;
	}
	ARRAY_EACH(object, objects) {
		size_t length = strlen(choice);
		bool is_stem =
			!strncmp(object->name, choice, length) && object->name[length] == '.';

		if (is_stem || fnmatch(choice, object->name, 0) == 0)
			has_match = object->is_chosen = true;
	}
	if (has_match)
		return NULL;
	return error_hint(error_create("the target has no object named '%s'", choice),
			  "for a library that it loads later, give a path with a / in it");
}

static struct error *read_symbols(struct probe_objects *objects, struct probe_object *object)
{
	GElf_Shdr header;
	const struct elf_symbols *fuller = NULL;

	TRY(cfi_create(object->file, &object->cfi));
	TRY(elf_symbols_load(object->file, &object->own_symbols));
	if (!elf_file_section(object->file, ".symtab", &header)) {
		struct log_object described = { LOG_OBJECT_FILE, object->path,
						*elf_file_id(object->file), .anchor = "" };
		uint32_t id;

		TRY(symbolizer_add_object(objects->symbolizer, &described, &id));
		TRY(symbolizer_object_symbols(objects->symbolizer, id, &fuller));
	}
	object->symbols = fuller ? fuller : object->own_symbols;
	return NULL;
}

static uint64_t hash_of(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static struct error *index_definitions(struct probe_objects *objects)
{
	for (uint32_t object = 0; object < objects->count; object++) {
		const struct elf_symbols *symbols = objects->items[object].symbols;

		for (uint32_t i = 0; i < elf_symbols_count(symbols); i++)
			TRY(ARRAY_PUSH(
				&objects->definitions,
				(struct function_definition){
					hash_of(elf_symbols_at(symbols, i).name), object, i }));
	}
	return array_sort_by_key(objects->definitions.items, objects->definitions.count,
				 sizeof(struct function_definition));
}

struct error *probe_objects_choose(struct probe_objects *objects, const char *const *choices,
				   size_t count)
{
	static const struct symbolizer_options defaults;

	for (size_t i = 0; i < count; i++)
		TRY(choose(objects, choices[i]));
	TRY(symbolizer_create(&defaults, &objects->symbolizer));
	ARRAY_EACH(object, objects) {
		object->is_chosen |= !count;
		TRY(read_symbols(objects, object));
	}
	return index_definitions(objects);
}

bool probe_object_imports(const struct probe_object *object, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(object->file, ".dynsym", &header);
	Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		if (symbol.st_shndx != SHN_UNDEF)
			continue;

		const char *imported =
			elf_strptr(elf_file_handle(object->file), header.sh_link, symbol.st_name);

		if (imported && strcmp(imported, name) == 0)
			return true;
	}
	return false;
}

bool probe_objects_next_named(const struct probe_objects *objects, const char *name,
			      size_t *position, uint32_t *object, struct elf_symbol *symbol)
{
	const struct function_definition *definitions = objects->definitions.items;
	uint64_t hash = hash_of(name);
	size_t end = array_count_up_to(definitions, objects->definitions.count,
				       sizeof(*definitions), hash);

	while (*position < end && definitions[end - 1 - *position].name_hash == hash) {
		const struct function_definition *definition = &definitions[end - ++*position];

		*object = definition->object;
		*symbol = elf_symbols_at(objects->items[*object].symbols, definition->symbol);
		if (!symbol->is_label && strcmp(symbol->name, name) == 0)
			return true;
	}
	return false;
}
