#include "source/source_list.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "log/marker.h"
#include "source/log_files.h"

enum {
	TAIL_BYTES = 256 << 10 /* where to look for a file's last block */
};

struct source_list {
	struct log_files files;
	size_t next;
};

struct error *source_list_create(char *const *names, size_t count, struct source_list **out)
{
	const char *const default_name = LOG_DEFAULT_PATH;
	AUTO(source_list) *list = NULL;

	TRY_ALLOC(list = calloc(1, sizeof(*list)));
	TRY(log_files_gather(count ? (const char *const *)names : &default_name, MAX(count, 1),
			     &list->files));
	*out = TAKE(list);
	return NULL;
}

void source_list_destroy(struct source_list *list)
{
	log_files_release(&list->files);
	free(list);
}

static struct error *open_group(const struct log_file *files, size_t count,
				struct source_options options, struct source **out)
{
	AUTO_FREE char *name = NULL;

	options.name = files->path;
	if (count == 1 && !files->is_in_folder && !files->is_part)
		return source_open(&options, out);
	if (count > 1)
		TRY_ALLOC(options.name = name = text_format("%s and %s more", files->path,
							    text_count(count - 1).text));
	return source_open_files(&options, files, count, out);
}

struct error *source_list_next(struct source_list *list, const struct source_options *options,
			       struct source **out)
{
	size_t first = list->next;

	*out = NULL;
	if (first == list->files.count)
		return NULL;
	list->next += log_files_group_size(&list->files, first);

	struct source_options each = *options;

	each.may_be_empty =
		list->next - first < list->files.count &&
		(list->files.items[first].is_part || list->files.items[first].is_in_folder);
	return open_group(&list->files.items[first], list->next - first, each, out);
}

/* When a file's last block was written; going by the file's own time if that cannot be found. */
static struct error *find_end(const struct log_file *file, uint64_t zero_unix_ns, uint64_t *out)
{
	AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE uint8_t *tail = NULL;
	struct log_block_info last;
	struct stat status;

	if (fstat(fd, &status) != 0)
		return NULL;
	TRY_ALLOC(tail = malloc(TAIL_BYTES));
	*out = timespec_ns(status.st_mtim);

	ssize_t size = pread(fd, tail, TAIL_BYTES, MAX(status.st_size - TAIL_BYTES, 0));

	for (ssize_t at = size; at-- > 0;)
		if (log_peek(tail + at, size - at, &last)) {
			if (last.recording == file->recording)
				*out = zero_unix_ns + last.totals.time_ns;
			break;
		}
	return NULL;
}

static struct error *widen_span(const struct log_file *files, size_t count, uint64_t *first_unix_ns,
				uint64_t *last_unix_ns)
{
	AUTO(source) *source = NULL;
	const struct log_block *block = NULL;
	struct log_block_info raw;

	/* A file that does not read is reported when its turn comes. */
	if (!error_absent(open_group(files, count, (struct source_options){ 0 }, &source)) ||
	    !error_absent(source_next(source, SOURCE_NO_TIMEOUT, &block)) || !block ||
	    !log_peek(block->bytes, block->size_bytes, &raw))
		return NULL;

	uint64_t start_unix_ns = block->header->start_unix_ns;
	uint64_t end_unix_ns = start_unix_ns;

	TRY(find_end(&files[count - 1], start_unix_ns + block->totals.time_ns - raw.totals.time_ns,
		     &end_unix_ns));
	*first_unix_ns = MIN(*first_unix_ns ?: UINT64_MAX, start_unix_ns);
	*last_unix_ns = MAX(*last_unix_ns, MAX(start_unix_ns, end_unix_ns));
	return NULL;
}

struct error *source_list_span(const struct source_list *list, uint64_t *first_unix_ns,
			       uint64_t *last_unix_ns)
{
	*first_unix_ns = *last_unix_ns = 0;
	for (size_t first = 0, count; first < list->files.count; first += count) {
		count = log_files_group_size(&list->files, first);
		if (list->files.items[first].is_log)
			TRY(widen_span(&list->files.items[first], count, first_unix_ns,
				       last_unix_ns));
	}
	return NULL;
}
