/*
 * The descriptors of the files that running processes have mapped. A file's descriptor is closed
 * when no process needs it, or when descriptors run short, and is opened again on use. What has
 * been read from the file stays.
 */
#pragma once

#include <sys/queue.h>
#include <sys/stat.h>

#include "elf/file.h"
#include "perf/record.h"

struct pooled_file;

/* Start it with file_pool_init. Destroy its files before it goes. */
struct file_pool {
	TAILQ_HEAD(, pooled_file) open_files; /* the least recently used first */
	uint64_t lost_count;		      /* files that were out of reach for want of one */
};

void file_pool_init(struct file_pool *pool);
/* Closes files until a few descriptors are free. Call it before opening anything. */
void file_pool_make_room(struct file_pool *pool);

/* Where a file was seen: thread tid made that mapping of it at time_ns. */
struct file_origin {
	struct perf_map map;
	uint32_t tid;
	uint64_t time_ns;
};

/* elf has a descriptor, and must outlive the result. Copies origin. */
MUST_CHECK struct error *pooled_file_create(struct file_pool *pool, struct elf_file *elf,
					    const struct file_origin *origin,
					    struct pooled_file **out);
/* The same for a file that no process maps, at a path in the root of other's user or in ours. */
MUST_CHECK struct error *pooled_file_create_beside(const struct pooled_file *other,
						   struct elf_file *elf, const char *path,
						   struct pooled_file **out);
void pooled_file_destroy(struct pooled_file *file);

/* The thread through whose /proc folder it is opened again. */
uint32_t pooled_file_user(const struct pooled_file *file);
void pooled_file_set_user(struct pooled_file *file, uint32_t tid);

/* Gives the elf_file a descriptor again if it can. Otherwise its reads fail from now on. */
void pooled_file_use(struct pooled_file *file);
void pooled_file_close(struct pooled_file *file);
/* It had no name any more when it was last closed. */
bool pooled_file_was_deleted(const struct pooled_file *file);

/* It has been written to since it was first opened, so nothing more may be read from it. */
bool pooled_file_was_rewritten(const struct pooled_file *file);
/*
 * For a new mapping with its path and inode: whether that is still this file, which is then open.
 */
bool pooled_file_remap(struct pooled_file *file, const struct file_origin *origin);
