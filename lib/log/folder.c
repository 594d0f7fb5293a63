#include "log/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "log/marker.h"
#include "log/part_name.h"

#define DEFAULT_PART_NS (600 * NS_PER_S)
#define SHORTEST_DEFAULT_PART_NS (100 * NS_PER_MS)
#define LONGEST_SEGMENT_NS (60 * NS_PER_S)

enum {
	PARTS_IN_KEPT_TIME = 8,
	PARTS_IN_KEPT_SIZE = 16,
	/* A process that was just killed may still hold the lock. */
	LOCK_TIMEOUT_MS = 1000,
	LOCK_POLL_MS = 20,
};

struct finished_part {
	uint64_t modified_ns;
	uint64_t size_bytes;
	char *name;
};

struct log_folder {
	char *path;
	const char *writer;
	struct log_rotation rotation;
	int fd;
	ARRAY(struct finished_part) parts; /* oldest first; empty if nothing is ever deleted */
	uint64_t finished_bytes;
	uint64_t open_bytes;
};

uint64_t log_rotation_part_ns(const struct log_rotation *rotation)
{
	if (rotation->split_ns || !rotation->keep_ns)
		return rotation->split_ns ?: DEFAULT_PART_NS;
	return MIN(MAX(rotation->keep_ns / PARTS_IN_KEPT_TIME, SHORTEST_DEFAULT_PART_NS),
		   DEFAULT_PART_NS);
}

uint64_t log_rotation_part_bytes(const struct log_rotation *rotation)
{
	return rotation->keep_bytes ? rotation->keep_bytes / PARTS_IN_KEPT_SIZE + 1 : UINT64_MAX;
}

uint64_t log_rotation_segment_ns(const struct log_rotation *rotation)
{
	return MIN(log_rotation_part_ns(rotation), LONGEST_SEGMENT_NS);
}

static bool deletes(const struct log_folder *folder)
{
	return folder->rotation.keep_ns || folder->rotation.keep_bytes;
}

static struct error *lock(const struct log_folder *folder)
{
	uint64_t deadline_ns = clock_now_ns() + LOCK_TIMEOUT_MS * NS_PER_MS;

	while (flock(folder->fd, (deletes(folder) ? LOCK_EX : LOCK_SH) | LOCK_NB) != 0 &&
	       errno == EWOULDBLOCK) {
		if (clock_now_ns() >= deadline_ns)
			return error_hint(
				error_create("another pmcprof is writing logs to %s, and with "
					     "--keep one could delete the other's",
					     folder->path),
				"give each a folder of its own");
		poll(NULL, 0, LOCK_POLL_MS);
	}
	return NULL;
}

/*
 * A file is ours if it has the name of a part, belongs to this user and begins with the marker that
 * the name promises. One that is empty was created by a process that was killed right then.
 */
static bool is_own_part(const struct log_folder *folder, const char *name, struct stat *status)
{
	struct log_block_info marker;
	struct part_id id;

	if (!part_name_parse(name, folder->writer, &id) ||
	    fstatat(folder->fd, name, status, AT_SYMLINK_NOFOLLOW) != 0 ||
	    !S_ISREG(status->st_mode) || status->st_uid != geteuid())
		return false;

	AUTO_CLOSE int fd =
		openat(folder->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	return status->st_size == 0 ||
	       (log_peek_file(fd, &marker) && marker.kind == LOG_MARKER_STARTS_PART &&
		marker.series == id.series);
}

static int compare_ages(const void *left, const void *right)
{
	const struct finished_part *a = left;
	const struct finished_part *b = right;

	return COMPARE(a->modified_ns, b->modified_ns) ?: strcmp(a->name, b->name);
}

static struct error *append_if_own(struct log_folder *folder, const char *name)
{
	struct stat status;
	char *copy;

	if (!is_own_part(folder, name, &status))
		return NULL;
	TRY(ARRAY_RESERVE(&folder->parts, folder->parts.count + 1));
	TRY_ALLOC(copy = strdup(name));
	folder->parts.items[folder->parts.count++] =
		(struct finished_part){ timespec_ns(status.st_mtim), status.st_size, copy };
	folder->finished_bytes += status.st_size;
	return NULL;
}

static struct error *list_own_parts(struct log_folder *folder)
{
	DIR *entries = opendir(folder->path);
	struct error *error = NULL;

	if (!entries)
		return error_system(errno, "cannot list %s", folder->path);
	for (const struct dirent *entry; !error && (entry = readdir(entries));)
		error = append_if_own(folder, entry->d_name);
	closedir(entries);
	ARRAY_SORT(&folder->parts, compare_ages);
	return error;
}

/* In the largest unit that divides it, which is nearly always the one that was typed. */
static struct phrase whole_units(uint64_t time_ns)
{
	static const struct {
		uint64_t seconds;
		char letter;
	} units[] = { { 86400, 'd' }, { 3600, 'h' }, { 60, 'm' } };
	struct phrase phrase = text_duration(time_ns);

	for (size_t i = COUNT_OF(units); i-- > 0;)
		if (time_ns % (units[i].seconds * NS_PER_S) == 0)
			snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 "%c",
				 time_ns / (units[i].seconds * NS_PER_S), units[i].letter);
	return phrase;
}

struct error *log_folder_open(const char *path, const char *writer,
			      const struct log_rotation *rotation, FILE *messages,
			      struct log_folder **out)
{
	AUTO(log_folder) *folder = NULL;

	TRY_ALLOC(folder = malloc(sizeof(*folder)));
	*folder = (struct log_folder){ .writer = writer, .rotation = *rotation, .fd = -1 };
	TRY_ALLOC(folder->path = strdup(path));

	struct error *error = file_make_folders(path);

	if (!error && (access(path, W_OK | X_OK) != 0 ||
		       (folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0))
		error = error_system(errno, "cannot write in %s", path);
	if (error)
		return error_hint(error, "with --split or --keep, -o names a folder that you may "
					 "write to");
	TRY(lock(folder));
	if (deletes(folder))
		TRY(list_own_parts(folder));
	/* 10m and 10M are easily confused, so say which one was understood. */
	if (rotation->keep_ns)
		notice(messages, "keeping the logs of the last %s in %s",
		       whole_units(rotation->keep_ns).text, path);
	if (rotation->keep_bytes)
		notice(messages, "keeping the newest %s of logs in %s",
		       text_size(rotation->keep_bytes).text, path);
	*out = TAKE(folder);
	return NULL;
}

void log_folder_destroy(struct log_folder *folder)
{
	ARRAY_EACH(part, &folder->parts)
		free(part->name);
	free(folder->parts.items);
	cleanup_close(&folder->fd);
	free(folder->path);
	free(folder);
}

const char *log_folder_path(const struct log_folder *folder)
{
	return folder->path;
}

const char *log_folder_writer(const struct log_folder *folder)
{
	return folder->writer;
}

const struct log_rotation *log_folder_rotation(const struct log_folder *folder)
{
	return &folder->rotation;
}

int log_folder_fd(const struct log_folder *folder)
{
	return folder->fd;
}

void log_folder_count_open_bytes(struct log_folder *folder, int64_t change)
{
	folder->open_bytes += change;
}

struct error *log_folder_add(struct log_folder *folder, const char *name)
{
	if (!deletes(folder))
		return NULL;
	TRY(append_if_own(folder, name));

	struct finished_part *parts = folder->parts.items;

	/* A collector finishes the part of a recorder that went away long after its last write. */
	for (size_t i = folder->parts.count;
	     i-- > 1 && parts[i].modified_ns < parts[i - 1].modified_ns;) {
		struct finished_part older = parts[i];

		parts[i] = parts[i - 1];
		parts[i - 1] = older;
	}
	return NULL;
}

static struct error *delete_if_own(const struct log_folder *folder, const char *name)
{
	if (is_own_part(folder, name, &(struct stat){ 0 }) && unlinkat(folder->fd, name, 0) != 0 &&
	    errno != ENOENT)
		return error_hint(error_system(errno, "cannot delete %s/%s", folder->path, name),
				  "let this user write to the folder, or leave out --keep");
	return NULL;
}

static bool must_go(const struct log_folder *folder, size_t index)
{
	const struct log_rotation *rotation = &folder->rotation;
	bool is_newest = index + 1 == folder->parts.count && !folder->open_bytes;

	if (rotation->keep_bytes && !is_newest &&
	    folder->finished_bytes + folder->open_bytes > rotation->keep_bytes)
		return true;
	return rotation->keep_ns && folder->parts.items[index].modified_ns + rotation->keep_ns <
					    clock_read_ns(CLOCK_REALTIME);
}

struct error *log_folder_prune(struct log_folder *folder)
{
	struct finished_part *parts = folder->parts.items;
	struct error *error = NULL;
	size_t gone = 0;

	for (; !error && gone < folder->parts.count && must_go(folder, gone); gone++) {
		error = delete_if_own(folder, parts[gone].name);
		folder->finished_bytes -= parts[gone].size_bytes;
		free(parts[gone].name);
	}
	folder->parts.count -= gone;
	if (gone)
		memmove(parts, parts + gone, folder->parts.count * sizeof(*parts));
	return error;
}

struct error *log_folder_delete_series(struct log_folder *folder, uint32_t series)
{
	DIR *entries = opendir(folder->path);
	struct error *error = NULL;
	struct part_id id;

	if (!entries)
		return error_system(errno, "cannot list %s", folder->path);
	for (const struct dirent *entry; !error && (entry = readdir(entries));)
		if (part_name_parse(entry->d_name, folder->writer, &id) && id.series == series)
			error = delete_if_own(folder, entry->d_name);
	closedir(entries);

	ARRAY_EACH(part, &folder->parts)
		free(part->name);
	folder->parts.count = folder->finished_bytes = 0;
	return error || !deletes(folder) ? error : list_own_parts(folder);
}
