#include "object/objects.h"

#include <xxhash.h>

#include "base/text.h"
#include "elf/vdso.h"

enum {
	LEAST_SWEPT = 200
};

struct file_key {
	XXH128_hash_t path;
	uint64_t device;
	uint64_t inode;
	struct object_id id;
	uint32_t padding;
};

struct file_row {
	struct file_key key;
	struct object *object;
};

struct object_list {
	ARRAY_MEMBERS(struct object *);
};

struct objects {
	struct recorded_files *files;
	struct table by_file;
	struct object_list swept;
	struct object_list lasting;
	size_t kept_by_last_sweep;
	uint32_t jit_count;
};

static struct error *add(struct object_list *list, const struct log_object *described,
			 struct object **out)
{
	TRY(ARRAY_RESERVE(list, list->count + 1));
	TRY(object_create(described, out));
	list->items[list->count++] = *out;
	return NULL;
}

struct error *objects_add_lasting(struct objects *objects, const struct log_object *described,
				  struct object **out)
{
	TRY(add(&objects->lasting, described, out));
	if (objects->files && !described->id.kind && described->kind != LOG_OBJECT_UNKNOWN)
		objects->files->identify(objects->files, &(*out)->described);
	return NULL;
}

struct error *objects_create(struct recorded_files *files, struct objects **out)
{
	struct object *unknown;

	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct objects){ files, TABLE_OF(struct file_key, struct file_row) };
	return objects_add_lasting(*out, &(struct log_object){ LOG_OBJECT_UNKNOWN, "[unknown]" },
				   &unknown);
}

void objects_destroy(struct objects *objects)
{
	if (!objects)
		return;
	ARRAY_EACH(object, &objects->swept)
		object_destroy(*object);
	ARRAY_EACH(object, &objects->lasting)
		object_destroy(*object);
	free(objects->swept.items);
	free(objects->lasting.items);
	table_release(&objects->by_file);
	free(objects);
}

struct object *objects_unknown(const struct objects *objects)
{
	return objects->lasting.items[0];
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon",	  "[anon",     "[heap]", "[stack",
						"/anon_hugepage", "/dev/zero", "/SYSV" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

/* A 32-bit process has a vdso of its own kind, which we cannot see. */
static bool has_our_vdso(const struct perf_map *map)
{
	return (map->start > UINT32_MAX) == (sizeof(void *) > 4);
}

/* Leaves *out NULL where the mapping turns out to hold generated code. */
static struct error *open_live(struct objects *objects, const struct thread *thread,
			       const struct perf_map *map, uint64_t time_ns,
			       struct log_object *described, struct object **out)
{
	AUTO(elf_file) *file = NULL;
	int fd = map->path[0] == '/' ? live_file_open(thread->tid, map, time_ns) : -1;

	if (described->kind == LOG_OBJECT_VDSO && has_our_vdso(map))
		file = vdso_open();
	if (fd >= 0)
		error_destroy(elf_file_open(fd, &file));
	if (!file && text_starts_with(map->path, "/memfd:"))
		return NULL;

	/* No file has this id, so none that is at the path later can lend its names. */
	described->id = (struct object_id){ OBJECT_ID_CODE_HASH, 1 };
	if (*out && !(*out)->file && !file)
		return NULL;
	TRY(add(&objects->swept, described, out));
	(*out)->mapper_tid = thread->tid;
	if (file)
		object_adopt_file(*out, TAKE(file));
	return NULL;
}

static struct error *add_recorded(struct objects *objects, struct log_object *described,
				  struct object **out)
{
	if (!described->id.kind)
		objects->files->identify(objects->files, described);
	if (!described->id.kind && text_starts_with(described->path, "/memfd:"))
		return NULL;
	TRY(add(&objects->swept, described, out));
	(*out)->recorded_files = objects->files;
	return NULL;
}

struct error *objects_for_map(struct objects *objects, const struct thread *thread,
			      const struct perf_map *map, uint64_t time_ns, struct object **out)
{
	*out = NULL;
	if (is_anonymous(map->path))
		return NULL;

	AUTO_FREE char *path = strndup(map->path, live_path_length(map->path));
	bool is_vdso = strcmp(map->path, "[vdso]") == 0;
	struct log_object described = { is_vdso ? LOG_OBJECT_VDSO : LOG_OBJECT_FILE, path,
					map->id };
	uint32_t id;

	TRY_ALLOC(path);

	struct file_key key = { XXH3_128bits(path, strlen(path)), map->device,
				is_vdso ? has_our_vdso(map) : map->inode, map->id };

	TRY(table_intern(&objects->by_file, &key, &id, NULL));

	struct object **known = &((struct file_row *)table_row(&objects->by_file, id))->object;

	if (objects->files && !*known)
		TRY(add_recorded(objects, &described, known));
	else if (!objects->files && (!*known || !(*known)->file || object_was_rewritten(*known)))
		TRY(open_live(objects, thread, map, time_ns, &described, known));
	if (*known)
		(*known)->is_wanted = true;
	*out = *known;
	return NULL;
}

struct error *objects_for_jit(struct objects *objects, struct process *process, struct object **out)
{
	if (!process->jit) {
		AUTO_FREE char *path = text_format("[jit %u]", process->pid);

		TRY_ALLOC(path);
		TRY(add(&objects->swept,
			&(struct log_object){ LOG_OBJECT_JIT, path, .pid = process->pid },
			&process->jit));

		struct object *jit = process->jit;

		if (!objects->files) {
			/* Tells apart the programs that one pid runs; the embedder counts on from
			 * here. */
			jit->described.id = (struct object_id){ OBJECT_ID_CODE_HASH, 8 };
			memcpy(jit->described.id.bytes, &(uint32_t){ objects->jit_count++ }, 4);
			jit->jit_home = jit_home_find(process->pid);
			jit->described.pid = jit->jit_home.pid;
			jit->started_ns = process->started_ns;
		}
	}
	*out = process->jit;
	return NULL;
}

bool objects_need_sweep(const struct objects *objects)
{
	return MAX(objects->swept.count, objects->by_file.count) >
	       objects->kept_by_last_sweep * 3 / 2 + LEAST_SWEPT;
}

static void want_mapped(const struct space *space)
{
	const struct process *previous = NULL;

	for (size_t i = 0; i < space_thread_count(space); i++) {
		const struct process *process = space_thread_at(space, i)->process;

		if (process == previous)
			continue;
		previous = process;
		if (process->jit)
			process->jit->is_wanted = true;
		ARRAY_EACH(mapping, &process->mappings)
			if (mapping->object)
				mapping->object->is_wanted = true;
	}
}

void objects_sweep(struct objects *objects, const struct space *space)
{
	size_t kept = 0;

	want_mapped(space);
	for (size_t i = objects->by_file.count; i-- > 0;) {
		struct file_row row = *(struct file_row *)table_row(&objects->by_file, i);

		if (!row.object || !row.object->is_wanted)
			table_remove(&objects->by_file, &row.key);
	}
	ARRAY_EACH(object, &objects->swept) {
		if (!(*object)->is_wanted) {
			object_destroy(*object);
			continue;
		}
		(*object)->is_wanted = false;
		objects->swept.items[kept++] = *object;
	}
	objects->swept.count = objects->kept_by_last_sweep = kept;
}
