#include "object/objects.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "elf/embedded.h"
#include "elf/identity.h"
#include "elf/vdso.h"
#include "object/jit_home.h"
#include "object/live_files.h"

enum {
	LEAST_SWEPT = 200,
	/* Objects that no process maps keep their tables, for the next run of the same program. */
	MOST_IDLE = 64,
	/*
	 * How far before its code an embedded image may begin. JITs map shared files at any offset.
	 */
	EMBEDDED_REACH_BYTES = 256 << 20,
	SHARED_EMBEDDED_REACH_BYTES = 1 << 20,
};

struct mapped_file_key {
	WITHOUT_PADDING(uint64_t path_hash[2]; uint64_t device; uint64_t inode;
			uint64_t image_offset; struct object_id id; uint32_t unused;)
};

struct mapped_file {
	struct mapped_file_key key;
	struct object *object;
};

struct object_list {
	ARRAY_MEMBERS(struct object *);
};

struct objects {
	struct recorded_files *files;
	struct rule_supplier *rule_supplier;
	TABLE(struct mapped_file) by_file;
	struct object_list swept;
	struct object_list lasting;
	size_t kept_by_last_sweep;
	uint64_t sweep_count;
	uint64_t freed_count;
	struct file_pool pool;
	struct jit_context jit;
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
	**out = (struct objects){ files };
	file_pool_init(&(*out)->pool);
	(*out)->jit.has_monotonic_clock = !files || files->has_monotonic_clock;
	if (files)
		(*out)->jit.root = files->root;
	else
		TRY(file_watcher_create(&(*out)->jit.watcher));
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
	TABLE_RELEASE(&objects->by_file);
	file_watcher_destroy(objects->jit.watcher);
	error_destroy(objects->jit.first_failure);
	free(objects);
}

struct object *objects_unknown(const struct objects *objects)
{
	return objects->lasting.items[0];
}

void objects_supply_rules(struct objects *objects, struct rule_supplier *supplier)
{
	objects->rule_supplier = supplier;
}

bool objects_are_live(const struct objects *objects)
{
	return !objects->files;
}

/* A 32-bit process has a vdso of its own kind. */
static bool has_our_vdso(const struct perf_map *map)
{
	return (map->start > UINT32_MAX) == (sizeof(void *) > 4);
}

int objects_open_mapped(struct objects *objects, const struct file_origin *origin)
{
	const struct root *root = objects->jit.root;

	if (origin->map.path[0] != '/')
		return -1;
	if (objects->files)
		return root ? root_open_file(root, origin->map.path) : -1;
	file_pool_make_room(&objects->pool);
	return live_file_open(origin->tid, &origin->map, origin->time_ns);
}

static struct error *find_row(struct objects *objects, const struct perf_map *map,
			      uint64_t image_offset, struct mapped_file **out)
{
	XXH128_hash_t hash = XXH3_128bits(map->path, live_path_length(map->path));
	bool is_vdso = strcmp(map->path, "[vdso]") == 0;
	struct mapped_file_key key = { { hash.low64, hash.high64 },
				       map->device,
				       is_vdso ? has_our_vdso(map) : map->inode,
				       image_offset,
				       map->id };

	return TABLE_INTERN(&objects->by_file, key, out, NULL);
}

/* Sets *out only if the mapping is of an image inside the file at fd. */
static struct error *find_embedded(struct objects *objects, const struct perf_map *map, int fd,
				   struct mapping *out)
{
	AUTO(elf_file) *file = NULL;
	AUTO_FREE char *path = NULL;
	struct mapped_file *row;
	uint64_t image_offset;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 ||
	    !elf_find_embedded(fd, map->offset,
			       map->is_shared ? SHARED_EMBEDDED_REACH_BYTES : EMBEDDED_REACH_BYTES,
			       &image_offset))
		return NULL;
	TRY(find_row(objects, map, image_offset, &row));
	if (!row->object || row->object->container_changed_ns != timespec_ns(status.st_ctim)) {
		if (!(file = elf_open_embedded(fd, image_offset)))
			return NULL;
		TRY_ALLOC(path = text_format("%.*s" ELF_EMBEDDED_MARK "%" PRIx64,
					     (int)live_path_length(map->path), map->path,
					     image_offset));
		TRY(add(&objects->swept, &(struct log_object){ LOG_OBJECT_FILE, path },
			&row->object));
		TRY(object_adopt_file(row->object, TAKE(file), NULL, NULL));
		row->object->container_changed_ns = timespec_ns(status.st_ctim);
	}
	out->object = row->object;
	out->offset = map->offset - image_offset;
	return NULL;
}

static bool starts_with(int fd, const char *magic)
{
	char bytes[SELFMAG] = { 0 };

	return pread(fd, bytes, sizeof(bytes), 0) > 0 && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool has_jit_map(uint32_t pid)
{
	SCOPED(jit_home) home = jit_home_find(pid, NULL);
	AUTO_CLOSE int fd = jit_home_open_map(&home, 0, -1);

	return fd >= 0;
}

/*
 * JITs that keep code from being writable and executable at once map a file twice. fd is -1 if the
 * file is out of reach. Wine maps PE files, and so does .NET, which lists their code in its map.
 */
static bool holds_generated_code(const struct objects *objects, const struct perf_map *map,
				 uint32_t pid, int fd)
{
	if (fd < 0)
		return map->is_shared || text_starts_with(map->path, "/memfd:");
	if (starts_with(fd, "MZ"))
		return !objects->files && has_jit_map(pid);
	return !starts_with(fd, ELFMAG);
}

static struct error *add_file_object(struct objects *objects, const struct perf_map *map,
				     struct object_id id, struct object **out)
{
	AUTO_FREE char *path = strndup(map->path, live_path_length(map->path));
	bool is_vdso = strcmp(map->path, "[vdso]") == 0;

	TRY_ALLOC(path);
	return add(&objects->swept,
		   &(struct log_object){ is_vdso ? LOG_OBJECT_VDSO : LOG_OBJECT_FILE, path, id },
		   out);
}

/* Sets *known to NULL where the mapping holds generated code. */
static struct error *open_live(struct objects *objects, const struct file_origin *origin,
			       uint32_t pid, struct object **known)
{
	const struct perf_map *map = &origin->map;
	struct file_origin at_any_time = { *map, origin->tid, UINT64_MAX };
	AUTO(elf_file) *file = NULL;
	AUTO_CLOSE int fd = objects_open_mapped(objects, origin);
	bool lacked_descriptor = fd < 0 && errno == EMFILE;
	/* A JIT goes on writing to its file after it has mapped it. */
	AUTO_CLOSE int rewritten = fd < 0 ? objects_open_mapped(objects, &at_any_time) : -1;

	if (holds_generated_code(objects, map, pid, fd >= 0 ? fd : rewritten)) {
		*known = NULL;
		return NULL;
	}
	if (strcmp(map->path, "[vdso]") == 0)
		file = has_our_vdso(map) ? vdso_open()
					 : vdso_read(origin->tid, map->start, map->size);
	if (fd >= 0)
		error_destroy(elf_file_open(take_fd(&fd), &file));
	if (*known && !(*known)->file && !file)
		return NULL;
	objects->pool.lost_count += lacked_descriptor && map->path[0] == '/';
	TRY(add_file_object(objects, map, OBJECT_ID_UNSEEN, known));
	(*known)->rule_supplier = objects->rule_supplier;
	return file ? object_adopt_file(*known, TAKE(file), &objects->pool, origin) : NULL;
}

static struct error *add_recorded(struct objects *objects, const struct file_origin *origin,
				  uint32_t pid, struct object **known)
{
	const struct perf_map *map = &origin->map;
	AUTO_FREE char *path = strndup(map->path, live_path_length(map->path));
	struct log_object described = { LOG_OBJECT_FILE, path, map->id };

	TRY_ALLOC(path);
	if (!described.id.kind)
		objects->files->identify(objects->files, &described);

	AUTO_CLOSE int fd = described.id.kind ? -1 : objects_open_mapped(objects, origin);

	if (!described.id.kind && holds_generated_code(objects, map, pid, fd))
		return NULL;
	TRY(add_file_object(objects, map, described.id, known));
	(*known)->recorded_files = objects->files;
	return NULL;
}

static bool maps_no_segment(const struct object *object, const struct perf_map *map)
{
	uint64_t address;

	return object->file && !elf_maps_code_at(object->file, map->offset) &&
	       !elf_file_address_of(object->file, map->offset, &address) &&
	       !elf_file_address_of(object->file, map->offset + getpagesize() - 1, &address);
}

struct error *objects_for_file(struct objects *objects, const struct file_origin *origin,
			       uint32_t pid, struct mapping *out)
{
	const struct perf_map *map = &origin->map;
	struct mapped_file *row;

	TRY(find_row(objects, map, 0, &row));
	if (objects->files && !row->object)
		TRY(add_recorded(objects, origin, pid, &row->object));
	else if (!objects->files && !(row->object && object_remap(row->object, origin)))
		TRY(open_live(objects, origin, pid, &row->object));
	*out = (struct mapping){ map->start, map->start + map->size, map->offset, row->object };
	if (out->object && out->object->described.kind == LOG_OBJECT_VDSO) {
		out->offset = 0;
	} else if (map->offset && (!out->object || maps_no_segment(out->object, map))) {
		AUTO_CLOSE int fd = objects_open_mapped(objects, origin);

		TRY(find_embedded(objects, map, fd, out));
	}
	if (out->object)
		out->object->is_wanted = true;
	return NULL;
}

struct error *objects_for_jit(struct objects *objects, struct process *process, struct object **out)
{
	struct jit_process *known = process->jit ? process->jit->jit : NULL;

	/* Until now a forked process has had the object of its parent. */
	if (!known || jit_process_pid(known) != process->pid) {
		AUTO_FREE char *path = text_format("[jit %u]", process->pid);
		struct log_object described = { LOG_OBJECT_JIT, path, .pid = process->pid };

		TRY_ALLOC(path);
		/* Tells apart the programs that one pid runs. */
		described.id = (struct object_id){ OBJECT_ID_CODE_HASH, 8 };
		memcpy(described.id.bytes, &(uint32_t){ objects->jit_count++ }, 4);
		TRY(add(&objects->swept, &described, &process->jit));
		file_pool_make_room(&objects->pool);
		TRY(jit_process_create(&objects->jit, process->pid, process->started_ns, known,
				       &process->jit->jit));
		process->jit->described.pid = jit_process_own_pid(process->jit->jit);
	}
	*out = process->jit;
	return NULL;
}

void objects_make_room(struct objects *objects)
{
	file_pool_make_room(&objects->pool);
}

void objects_warn(const struct objects *objects, FILE *stream)
{
	const struct error *failure = objects->jit.first_failure;

	if (objects->pool.lost_count)
		fprintf(stream,
			"  %s mapped files could not be read for lack of descriptors, so names and "
			"callers may be missing: raise ulimit -n\n",
			text_count(objects->pool.lost_count).text);
	if (!failure)
		return;
	fputs("  some JIT code may have no name: ", stream);
	text_write(stream, failure->message, "");
	fputs(failure->code == EMFILE ? ": raise ulimit -n\n" : "\n", stream);
}

bool objects_need_sweep(const struct objects *objects)
{
	return MAX(objects->swept.count, objects->by_file.count) >
	       objects->kept_by_last_sweep * 3 / 2 + LEAST_SWEPT;
}

static void mark_mapped(const struct objects *objects, const struct space *space)
{
	const struct process *previous = NULL;

	for (size_t i = 0; i < space_thread_count(space); i++) {
		const struct process *process = space_thread_at(space, i)->process;

		if (process == previous)
			continue;
		previous = process;
		if (process->jit)
			process->jit->mapped_sweep = objects->sweep_count;
		ARRAY_EACH(mapping, &process->mappings) {
			if (!mapping->object)
				continue;
			mapping->object->mapped_sweep = objects->sweep_count;
			if (!process->exited_ns)
				object_note_user(mapping->object, process->pid);
		}
	}
}

static int compare_latest_first(const void *a, const void *b)
{
	return COMPARE((*(struct object *const *)b)->used_sweep,
		       (*(struct object *const *)a)->used_sweep);
}

static bool may_be_mapped_again(const struct object *object)
{
	return object->described.kind != LOG_OBJECT_JIT &&
	       !(object->pooled && pooled_file_was_deleted(object->pooled));
}

uint64_t objects_freed_count(const struct objects *objects)
{
	return objects->freed_count;
}

void objects_sweep(struct objects *objects, const struct space *space)
{
	size_t kept = 0, idle = 0;

	objects->sweep_count++;
	mark_mapped(objects, space);
	ARRAY_EACH(entry, &objects->swept) {
		struct object *object = *entry;

		if (object->mapped_sweep != objects->sweep_count)
			object_close_files(object);
		if (object->is_wanted || object->mapped_sweep == objects->sweep_count)
			object->used_sweep = objects->sweep_count;
	}
	ARRAY_SORT(&objects->swept, compare_latest_first);
	ARRAY_EACH(entry, &objects->swept)
		(*entry)->is_wanted = (*entry)->used_sweep == objects->sweep_count ||
				      (may_be_mapped_again(*entry) && idle++ < MOST_IDLE);
	for (size_t i = objects->by_file.count; i-- > 0;) {
		struct mapped_file row = objects->by_file.items[i];

		if (!row.object || !row.object->is_wanted)
			TABLE_REMOVE(&objects->by_file, row.key);
	}
	ARRAY_EACH(entry, &objects->swept) {
		if (!(*entry)->is_wanted) {
			object_destroy(*entry);
			objects->freed_count++;
			continue;
		}
		(*entry)->is_wanted = false;
		objects->swept.items[kept++] = *entry;
	}
	objects->swept.count = objects->kept_by_last_sweep = kept;
}
