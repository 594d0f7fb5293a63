#include "symbol/running_kernel.h"

#include <fcntl.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/file.h"
#include "elf/identity.h"
#include "symbol/kallsyms.h"

#define ANCHOR "_stext"

struct module {
	const char *name;
	uint64_t base;
	struct log_object object;
	struct module *next;
};

struct running_kernel {
	bool has_started;
	struct kallsyms *symbols; /* NULL if they are hidden or cannot be read */
	struct log_object object;
	uint64_t base;
	struct module *modules;
	struct arena arena;
};

struct error *running_kernel_create(struct running_kernel **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	return NULL;
}

void running_kernel_destroy(struct running_kernel *kernel)
{
	if (!kernel)
		return;
	kallsyms_destroy(kernel->symbols);
	arena_release(&kernel->arena);
	free(kernel);
}

struct object_id running_kernel_id(const char *module)
{
	SCOPED(buffer) notes = { 0 };
	struct object_id id = { 0 };

	if (module && strchr(module, '/'))
		return id;
	if (error_absent(
		    module ? file_read(&notes, "/sys/module/%s/notes/.note.gnu.build-id", module)
			   : file_read(&notes, "/sys/kernel/notes")))
		elf_build_id_in_notes(notes.bytes, notes.size, 4, &id);
	return id;
}

static struct error *start(struct running_kernel *kernel)
{
	int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

	kernel->has_started = true;
	kernel->object = (struct log_object){ .kind = LOG_OBJECT_KERNEL,
					      .path = LOG_KERNEL_PATH,
					      .id = running_kernel_id(NULL),
					      .anchor = "" };
	if (fd < 0)
		return NULL;
	TRY(kallsyms_create(fd, &kernel->symbols));
	error_absent(kallsyms_find_anchor(kernel->symbols, ANCHOR, &kernel->base));
	if (kernel->base)
		kernel->object.anchor = ANCHOR;
	else
		kallsyms_destroy(TAKE(kernel->symbols));
	return NULL;
}

/* From lines such as `loop 32768 0 - Live 0xffffffffc0a00000`; 0 for BPF, which is no module. */
static uint64_t load_address(const char *module)
{
	SCOPED(buffer) list = { 0 };
	size_t length = strlen(module);

	if (!error_absent(file_read(&list, "/proc/modules")))
		return 0;
	for (char *rest = (char *)list.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *address = strstr(line, " 0x");

		if (address && strncmp(line, module, length) == 0 && line[length] == ' ')
			return strtoull(address, NULL, 16);
	}
	return 0;
}

static struct error *find_module(struct running_kernel *kernel, const char *name,
				 const struct module **out)
{
	struct module *module;
	char *path;

	for (*out = kernel->modules; *out; *out = (*out)->next)
		if ((*out)->name == name)
			return NULL;
	TRY_ALLOC(module = arena_alloc(&kernel->arena, sizeof(*module)));
	TRY_ALLOC(path = arena_alloc(&kernel->arena, strlen(name) + sizeof("[]")));
	stpcpy(stpcpy(stpcpy(path, "["), name), "]");
	*module = (struct module){
		.name = name,
		.base = load_address(name),
		.object = { LOG_OBJECT_MODULE, path, running_kernel_id(name), .anchor = "" },
		.next = kernel->modules,
	};
	if (!module->base)
		module->base = kallsyms_module_start(kernel->symbols, name);
	*out = kernel->modules = module;
	return NULL;
}

struct error *running_kernel_find(struct running_kernel *kernel, uint64_t address,
				  struct kernel_place *out)
{
	struct elf_symbol function;
	const struct module *module;
	const char *module_name;

	if (!kernel->has_started)
		TRY(start(kernel));
	if (kernel->symbols)
		TRY(error_context(kallsyms_read_past(kernel->symbols, address), "/proc/kallsyms"));
	*out = (struct kernel_place){ .object = &kernel->object, .base = kernel->base };
	if (!kernel->symbols || !kallsyms_find(kernel->symbols, address, &function, &module_name))
		return NULL;
	out->name = function.name;
	out->start = function.address;
	out->size = function.size;
	if (!*module_name)
		return NULL;
	TRY(find_module(kernel, module_name, &module));
	out->object = &module->object;
	out->base = module->base;
	return NULL;
}
