#include "log/series.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "log/part_name.h"
#include "log/sink_file.h"

struct open_part {
	int fd; /* or -1 */
	uint64_t size_bytes;
	uint64_t start_ns; /* since the start of the recording */
};

struct log_series {
	struct log_folder *folder;
	FILE *messages;
	char *peer;
	struct part_id id;
	char *path;
	struct open_part part;
	bool has_previous;
	struct log_block_info previous; /* the last block that was written */
};

struct error *log_series_create(struct log_folder *folder, const char *peer, FILE *messages,
				struct log_series **out)
{
	AUTO_FREE struct log_series *series = NULL;

	TRY_ALLOC(series = malloc(sizeof(*series)));
	*series = (struct log_series){ .folder = folder, .messages = messages, .part.fd = -1 };
	TRY_ALLOC(series->peer = strdup(peer));
	/* Early in boot there may be no entropy yet. */
	if (getrandom(&series->id.series, sizeof(series->id.series), GRND_NONBLOCK) < 0)
		series->id.series = clock_read_ns(CLOCK_REALTIME);
	*out = TAKE(series);
	return NULL;
}

void log_series_destroy(struct log_series *series)
{
	cleanup_close(&series->part.fd);
	free(series->peer);
	free(series->path);
	free(series);
}

const char *log_series_path(const struct log_series *series)
{
	return series->path;
}

static int write_marker(struct log_series *series, struct log_block_info marker)
{
	uint64_t size_bytes = 0;

	marker.series = series->id.series;

	int code = log_marker_write(series->part.fd, &marker, &size_bytes);

	series->part.size_bytes += size_bytes;
	log_folder_count_open_bytes(series->folder, size_bytes);
	return code;
}

/* Takes the descriptor. The code of the error is ENOENT if the file was deleted while open. */
static struct error *close_part(struct log_series *series, struct open_part part, const char *path)
{
	AUTO_CLOSE int fd = part.fd;

	log_folder_count_open_bytes(series->folder, -(int64_t)part.size_bytes);
	TRY(sink_file_check_exists(fd, path));
	return log_folder_add(series->folder, basename(path));
}

static struct error *open_part(struct log_series *series, struct log_block_info marker)
{
	struct log_folder *folder = series->folder;
	AUTO_FREE char *name = NULL;

	series->id.number++;
	TRY_ALLOC(name = part_name_format(log_folder_writer(folder), series->peer, series->id));
	TRY_ALLOC(series->path = text_format("%s/%s", log_folder_path(folder), name));
	series->part = (struct open_part){
		.fd = openat(log_folder_fd(folder), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			     0600),
		.start_ns = marker.totals.time_ns,
	};
	if (series->part.fd < 0)
		return sink_file_failure(series->path, errno);
	sink_file_lock(series->part.fd);

	int code = write_marker(series, marker);

	if (code)
		unlinkat(log_folder_fd(folder), name, 0);
	return code ? sink_file_failure(series->path, code) : NULL;
}

/* The next part is created first, so a reader that follows the series always finds it. */
static struct error *start_next_part(struct log_series *series, struct log_block_info marker)
{
	AUTO_FREE char *old_path = TAKE(series->path);
	struct open_part old = series->part;
	uint64_t marker_bytes = 0;

	series->part.fd = -1;

	struct error *error = open_part(series, marker);

	if (old.fd < 0)
		return error;
	marker.kind = LOG_MARKER_ENDS_PART;
	marker.series = series->id.series;

	int code = error ? 0 : log_marker_write(old.fd, &marker, &marker_bytes);
	struct error *closing = close_part(series, old, old_path);

	if (code)
		error = sink_file_failure(old_path, code);
	/* Someone who empties the folder does not mean to end the recording. */
	if (closing && closing->code == ENOENT) {
		notice(series->messages, "%s", closing->message);
		error_destroy(TAKE(closing));
	}
	return error_first(error, closing);
}

static bool part_is_full(const struct log_series *series)
{
	const struct log_rotation *rotation = log_folder_rotation(series->folder);
	uint64_t part_ns = log_rotation_part_ns(rotation);

	return series->previous.totals.time_ns / part_ns > series->part.start_ns / part_ns ||
	       series->part.size_bytes >= log_rotation_part_bytes(rotation);
}

struct error *log_series_write(struct log_series *series, const struct log_output *block)
{
	const struct log_block_info *previous = series->has_previous ? &series->previous : NULL;
	struct log_block_info info;

	log_peek(block->bytes, block->size_bytes, &info);
	if (series->part.fd < 0 ||
	    (block->starts_segment && !info.ends_recording && part_is_full(series)))
		TRY(start_next_part(series, log_start_marker(previous, &info, block->samples)));
	series->previous = info;
	series->has_previous = true;

	/* Room is made before the write, so the limit is never passed. */
	series->part.size_bytes += block->size_bytes;
	log_folder_count_open_bytes(series->folder, block->size_bytes);
	TRY(log_folder_prune(series->folder));

	int code = file_write_all(series->part.fd, block->bytes, block->size_bytes);

	return code ? sink_file_failure(series->path, code) : NULL;
}

struct error *log_series_finish(struct log_series *series)
{
	struct open_part part = series->part;

	series->part.fd = -1;
	return part.fd >= 0 ? close_part(series, part, series->path) : NULL;
}

struct error *log_series_discard(struct log_series *series)
{
	error_destroy(log_series_finish(series));
	return log_folder_delete_series(series->folder, series->id.series);
}
