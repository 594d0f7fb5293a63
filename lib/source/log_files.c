#include "source/log_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/text.h"
#include "log/endpoint.h"
#include "log/marker.h"

static bool stat_source(const char *name, struct stat *status)
{
	return strcmp(name, "-") != 0 && !endpoint_is_named_by(name) && stat(name, status) == 0;
}

bool log_files_is_folder(const char *name)
{
	struct stat status;

	return stat_source(name, &status) && S_ISDIR(status.st_mode);
}

void log_files_release(struct log_files *files)
{
	ARRAY_EACH(file, files)
		free(file->path);
	free(files->items);
	*files = (struct log_files){ 0 };
}

/* Takes path, which is NULL if memory has run out. */
static struct error *add_file(struct log_files *files, char *path, bool is_in_folder)
{
	AUTO_FREE char *owned = path;
	struct log_file file = { .is_in_folder = is_in_folder, .order = files->count };

	TRY_ALLOC(owned);
	TRY(ARRAY_RESERVE(files, files->count + 1));
	file.is_part = (is_in_folder || !endpoint_is_named_by(owned)) &&
		       part_name_parse(owned, NULL, &file.part);
	file.path = TAKE(owned);
	files->items[files->count++] = file;
	return NULL;
}

static bool has_log_name(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && entry->d_type != DT_DIR && suffix &&
	       strcasecmp(suffix, ".pmc") == 0;
}

static struct error *list_folder(const char *folder, struct log_files *files)
{
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	DIR *entries = opendir(folder);
	struct error *error = NULL;

	if (!entries)
		return error_hint(error_system(errno, "cannot list %s", folder),
				  "read it as the user who recorded into it");
	for (const struct dirent *entry; !error && (entry = readdir(entries));)
		if (has_log_name(entry))
			error = add_file(files, text_format("%s%s%s", folder, slash, entry->d_name),
					 true);
	closedir(entries);
	return error;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(((const struct log_file *)left)->path,
		      ((const struct log_file *)right)->path);
}

static struct error *add_folder(const char *folder, struct log_files *files)
{
	size_t first = files->count;

	TRY(list_folder(folder, files));
	if (files->count == first)
		return error_hint(
			error_create("%s is a folder that holds no log (*.pmc)", folder),
			"name a log, or a folder that `record --split` or `collect` wrote");
	qsort(files->items + first, files->count - first, sizeof(*files->items), compare_paths);
	for (size_t i = first; i < files->count; i++)
		files->items[i].order = i;
	return NULL;
}

static int compare_parts(const void *left, const void *right)
{
	const struct log_file *a = left;
	const struct log_file *b = right;

	return COMPARE(a->is_part, b->is_part)		    ?:
	       COMPARE(a->part.series, b->part.series)	    ?:
	       COMPARE(a->part.number, b->part.number)	    ?:
							      COMPARE(a->order, b->order);
}

static int compare_recordings(const void *left, const void *right)
{
	const struct log_file *a = left;
	const struct log_file *b = right;

	return COMPARE(a->is_log, b->is_log) ?: COMPARE(a->recording, b->recording)
					     ?: COMPARE(a->order, b->order);
}

static int compare_for_reading(const void *left, const void *right)
{
	const struct log_file *a = left;
	const struct log_file *b = right;

	return COMPARE(a->group_order, b->group_order) ?:
	       COMPARE(a->first_sequence, b->first_sequence) ?: compare_parts(a, b);
}

/* Opening a FIFO would be noticed by its writer, so only regular files are looked at. */
static bool peek(const struct log_file *file, struct log_block_info *info)
{
	struct stat status;

	if (!(file->is_in_folder ? stat(file->path, &status) == 0
				 : stat_source(file->path, &status)) ||
	    !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);

	return log_peek_file(fd, info);
}

/* Identifies one file, or all parts of one series. */
static void identify(struct log_file *run, size_t count)
{
	struct log_block_info info = { 0 };
	bool is_log = false;

	for (size_t i = 0; i < count && !is_log; i++)
		is_log = peek(&run[i], &info);
	for (size_t i = 0; i < count && is_log; i++) {
		run[i].is_log = true;
		run[i].recording = info.recording;
		run[i].first_sequence = info.next_sequence - !log_is_marker(&info);
	}
}

static bool share_recording(const struct log_file *a, const struct log_file *b)
{
	return a->is_log && b->is_log && a->recording == b->recording;
}

size_t log_files_group_size(const struct log_files *files, size_t first)
{
	size_t end = first + 1;

	while (end < files->count && share_recording(&files->items[first], &files->items[end]))
		end++;
	return end - first;
}

struct error *log_files_gather(const char *const *names, size_t count, struct log_files *files)
{
	for (size_t i = 0; i < count; i++) {
		bool is_part = part_name_parse(names[i], NULL, &(struct part_id){ 0 });

		TRY(!is_part && log_files_is_folder(names[i])
			    ? add_folder(names[i], files)
			    : add_file(files, strdup(names[i]), false));
	}

	struct log_file *items = files->items;

	ARRAY_SORT(files, compare_parts);
	for (size_t first = 0, end; first < files->count; first = end) {
		for (end = first + 1;
		     end < files->count && log_files_share_series(&items[first], &items[end]);)
			end++;
		identify(&items[first], end - first);
	}
	ARRAY_SORT(files, compare_recordings);
	for (size_t i = 0; i < files->count; i++)
		items[i].group_order = i && share_recording(&items[i - 1], &items[i])
					       ? items[i - 1].group_order
					       : items[i].order;
	ARRAY_SORT(files, compare_for_reading);
	return NULL;
}

struct error *log_files_find_next_part(const char *path, char **out)
{
	SCOPED(log_files) files = { 0 };
	AUTO_FREE char *copy = NULL;
	struct part_id id;

	*out = NULL;
	if (!part_name_parse(path, NULL, &id))
		return NULL;
	TRY_ALLOC(copy = strdup(path));
	TRY(list_folder(dirname(copy), &files));

	struct log_file *next = NULL;

	ARRAY_EACH(file, &files)
		if (file->is_part && file->part.series == id.series &&
		    file->part.number > id.number &&
		    (!next || file->part.number < next->part.number))
			next = file;
	if (next)
		*out = TAKE(next->path);
	return NULL;
}
