#include "symbol/name_lists.h"

#include <errno.h>
#include <fcntl.h>

#include "symbol/running_kernel.h"

struct error *kernel_lists_read_given(struct kernel_lists *lists, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_hint(error_system(errno, "cannot open %s", path),
				  "name a copy of the recorded machine's /proc/kallsyms");
	TRY(kallsyms_create(fd, &lists->given));
	TRY(error_context(kallsyms_read_past(lists->given, UINT64_MAX), "%s", path));
	if (kallsyms_is_empty(lists->given))
		return error_hint(error_create("%s lists no kernel addresses", path),
				  "copy /proc/kallsyms as root: other users see only zeroes");
	return NULL;
}

void kernel_lists_release(struct kernel_lists *lists)
{
	kallsyms_destroy(lists->given);
	kallsyms_destroy(lists->running);
}

static struct error *seek_jit_map(struct name_list *list, struct search *search,
				  const struct log_object *object)
{
	int fd = jit_map_open_recorded(&search->local.root, object->pid);

	if (fd < 0)
		return NULL;

	AUTO(error) *failure = jit_map_read_whole(fd, &list->jit);

	if (failure)
		notice(search->options.messages, "perf-%u.map: %s", object->pid, failure->message);
	return NULL;
}

/* perf keeps a copy for each kernel that it has recorded, which is far quicker to read. */
static int open_copy_by_perf(const struct log_object *object)
{
	const char *home = getenv("HOME");
	AUTO_FREE char *copy = NULL;

	if (home && object->kind == LOG_OBJECT_KERNEL)
		copy = text_format("%s/.debug/" LOG_KERNEL_PATH "/%s/kallsyms", home,
				   object_id_hex(&object->id).text);
	return copy ? root_open_file(&ROOT_OF_HOST, copy) : -1;
}

static struct error *seek_running(struct name_list *list, struct kernel_lists *lists,
				  const struct log_object *object)
{
	bool is_module = object->kind == LOG_OBJECT_MODULE;
	struct object_id id = running_kernel_id(is_module ? list->module.text : NULL);

	/* Without an anchor the offsets are addresses, which KASLR changes at each boot. */
	if (id.kind == OBJECT_ID_NONE || !object_id_equal(&id, &object->id) ||
	    (!is_module && !*object->anchor))
		return NULL;
	if (!lists->has_sought_running) {
		int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);

		lists->has_sought_running = true;
		if (fd >= 0)
			TRY(kallsyms_create(fd, &lists->running));
	}
	list->kernel = lists->running;
	return NULL;
}

/* Finds the object's address in list->kernel, or sets that to NULL. */
static struct error *find_base(struct name_list *list, const struct log_object *object)
{
	if (!list->kernel || (object->kind == LOG_OBJECT_KERNEL && !*object->anchor))
		return NULL;
	if (object->kind == LOG_OBJECT_KERNEL) {
		TRY(kallsyms_find_anchor(list->kernel, object->anchor, &list->base));
	} else {
		TRY(kallsyms_read_past(list->kernel, UINT64_MAX));
		list->base = kallsyms_module_start(list->kernel, list->module.text);
	}
	if (!list->base)
		list->kernel = NULL;
	return NULL;
}

struct error *name_list_seek(struct name_list *list, struct kernel_lists *lists,
			     struct search *search, const struct log_object *object)
{
	list->was_sought = true;
	if (object->kind == LOG_OBJECT_JIT)
		return seek_jit_map(list, search, object);
	if (object->kind != LOG_OBJECT_KERNEL && object->kind != LOG_OBJECT_MODULE)
		return NULL;
	if (object->kind == LOG_OBJECT_MODULE)
		list->module = search_module_name(object->path);
	list->kernel = lists->given;
	if (lists->given || search->local.root.sysroot)
		return find_base(list, object);

	int fd = *object->anchor ? open_copy_by_perf(object) : -1;

	if (fd >= 0) {
		TRY(kallsyms_create(fd, &list->own_copy));
		list->kernel = list->own_copy;
		TRY(find_base(list, object));
	}
	if (list->kernel)
		return NULL;
	TRY(seek_running(list, lists, object));
	return find_base(list, object);
}

void name_list_release(struct name_list *list)
{
	jit_history_release(&list->jit);
	kallsyms_destroy(list->own_copy);
}

struct error *name_list_find(struct name_list *list, uint64_t offset, struct elf_symbol *out)
{
	struct jit_match generated = jit_history_find(&list->jit, offset, 0);
	const char *module;

	*out = generated.function;
	if (generated.verdict == JIT_NAMED)
		return NULL;
	if (list->kernel)
		TRY(kallsyms_read_past(list->kernel, list->base + offset));
	if (list->kernel && kallsyms_find(list->kernel, list->base + offset, out, &module) &&
	    (!list->base || strcmp(module, list->module.text) == 0))
		out->address -= list->base;
	else
		out->name = NULL;
	return NULL;
}
