#include "object/file_pool.h"

#include <fcntl.h>

#include "base/clock.h"
#include "object/live_files.h"
#include "symbol/root.h"

struct pooled_file {
	TAILQ_ENTRY(pooled_file) link;
	struct file_pool *pool;
	struct elf_file *elf;
	struct file_origin origin;
	struct stat status; /* when it was first opened */
	bool is_open;
	bool was_evicted; /* it was closed while it was still needed */
	bool is_lost;
	bool was_deleted; /* when it was last closed */
	char path[];
};

void file_pool_init(struct file_pool *pool)
{
	*pool = (struct file_pool){ 0 };
	TAILQ_INIT(&pool->open_files);
}

static bool is_short(const struct file_pool *pool)
{
	AUTO_CLOSE int fd =
		fcntl(elf_file_descriptor(TAILQ_FIRST(&pool->open_files)->elf), F_DUPFD_CLOEXEC, 0);

	return fd < 0 || descriptors_are_short(fd);
}

/* A deleted file may be impossible to open again, so those go last. */
static struct pooled_file *choose_victim(const struct file_pool *pool)
{
	struct pooled_file *file;
	struct stat status;

	TAILQ_FOREACH(file, &pool->open_files, link)
	if (fstat(elf_file_descriptor(file->elf), &status) == 0 && status.st_nlink)
		return file;
	return TAILQ_FIRST(&pool->open_files);
}

void file_pool_make_room(struct file_pool *pool)
{
	/* The last that was used stays, for a caller that holds an object and its debug file. */
	while (!TAILQ_EMPTY(&pool->open_files) &&
	       TAILQ_NEXT(TAILQ_FIRST(&pool->open_files), link) && is_short(pool)) {
		struct pooled_file *victim = choose_victim(pool);

		if (!TAILQ_NEXT(victim, link))
			victim = TAILQ_FIRST(&pool->open_files);
		pooled_file_close(victim);
		victim->was_evicted = true;
	}
}

static void mark_open(struct pooled_file *file)
{
	file->is_open = true;
	file->was_evicted = false;
	TAILQ_INSERT_TAIL(&file->pool->open_files, file, link);
}

static void set_origin(struct pooled_file *file, const struct file_origin *origin)
{
	file->origin = *origin;
	file->origin.map.path = file->path;
}

struct error *pooled_file_create(struct file_pool *pool, struct elf_file *elf,
				 const struct file_origin *origin, struct pooled_file **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out) + strlen(origin->map.path) + 1));
	(*out)->pool = pool;
	(*out)->elf = elf;
	memcpy((*out)->path, origin->map.path, strlen(origin->map.path));
	set_origin(*out, origin);
	fstat(elf_file_descriptor(elf), &(*out)->status);
	mark_open(*out);
	return NULL;
}

struct error *pooled_file_create_beside(const struct pooled_file *other, struct elf_file *elf,
					const char *path, struct pooled_file **out)
{
	struct file_origin origin = { { .path = path }, other->origin.tid, UINT64_MAX };

	TRY(pooled_file_create(other->pool, elf, &origin, out));
	(*out)->origin.map.device = (*out)->status.st_dev;
	(*out)->origin.map.inode = (*out)->status.st_ino;
	return NULL;
}

uint32_t pooled_file_user(const struct pooled_file *file)
{
	return file->origin.tid;
}

void pooled_file_set_user(struct pooled_file *file, uint32_t tid)
{
	file->origin.tid = tid;
}

void pooled_file_destroy(struct pooled_file *file)
{
	if (file)
		pooled_file_close(file);
	free(file);
}

void pooled_file_close(struct pooled_file *file)
{
	struct stat now;

	file->was_evicted = false;
	if (!file->is_open)
		return;
	file->was_deleted = fstat(elf_file_descriptor(file->elf), &now) == 0 && !now.st_nlink;
	file->is_open = false;
	TAILQ_REMOVE(&file->pool->open_files, file, link);
	elf_file_close_descriptor(file->elf);
}

bool pooled_file_was_deleted(const struct pooled_file *file)
{
	return file->was_deleted;
}

static bool is_unchanged(const struct pooled_file *file, const struct stat *now)
{
	return now->st_ino == file->status.st_ino && now->st_size == file->status.st_size &&
	       timespec_ns(now->st_mtim) == timespec_ns(file->status.st_mtim);
}

/* Nothing held the inode meanwhile, and a copy may keep its mtime, so ctime must agree as well. */
static bool reopen(struct pooled_file *file, const struct file_origin *origin)
{
	struct stat now;

	file_pool_make_room(file->pool);

	AUTO_CLOSE int fd = live_file_open(origin->tid, &origin->map, origin->time_ns);

	if (fd < 0 || fstat(fd, &now) != 0 || !is_unchanged(file, &now) ||
	    (now.st_nlink && timespec_ns(now.st_ctim) != timespec_ns(file->status.st_ctim)) ||
	    !error_absent(elf_file_reopen(file->elf, take_fd(&fd))))
		return false;
	mark_open(file);
	return true;
}

void pooled_file_use(struct pooled_file *file)
{
	if (file->is_open) {
		TAILQ_REMOVE(&file->pool->open_files, file, link);
		mark_open(file);
	} else if (!file->is_lost && !reopen(file, &file->origin)) {
		file->is_lost = true;
		file->pool->lost_count += file->was_evicted;
	}
}

bool pooled_file_was_rewritten(const struct pooled_file *file)
{
	struct stat now;

	return file->is_open && fstat(elf_file_descriptor(file->elf), &now) == 0 &&
	       !is_unchanged(file, &now);
}

bool pooled_file_remap(struct pooled_file *file, const struct file_origin *origin)
{
	if (file->is_lost ||
	    (file->is_open ? pooled_file_was_rewritten(file) : !reopen(file, origin)))
		return false;
	set_origin(file, origin);
	return true;
}
