/*
 * Several logs, read one after the other as one stream. The reader drops the blocks that they
 * repeat. Parts that lie outside the window are not read, and most are not even opened.
 */
#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "log/marker.h"
#include "log/sink_file.h"
#include "source/input.h"

struct files_input {
	struct source_input input;
	const struct log_file *files;
	size_t count;
	size_t next;	     /* the index of the file to open next */
	int fd;		     /* of files[next - 1] or followed_path; or -1 */
	char *followed_path; /* a part that was begun after the folder was listed */
	bool has_searched;   /* this series, for the start of the window */
	bool is_stopped;
	uint8_t chunk[INPUT_CHUNK_BYTES];
};

static const char *current_path(const struct files_input *self)
{
	return self->followed_path ?: self->files[self->next - 1].path;
}

static void close_current(struct files_input *self, struct input_chunk *chunk)
{
	close(take_fd(&self->fd));
	chunk->event = INPUT_DISCONTINUITY;
}

/* --keep may delete a part at any time. If that leaves a hole, the reader reports it. */
static struct error *open_current(struct files_input *self)
{
	self->fd = open(current_path(self), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (self->fd < 0 && !(errno == ENOENT && self->files[self->next - 1].is_part))
		return input_refuse_open(current_path(self), errno);
	return NULL;
}

static size_t end_of_series(const struct files_input *self)
{
	size_t end = self->next;

	while (end < self->count &&
	       log_files_share_series(&self->files[self->next - 1], &self->files[end]))
		end++;
	return end;
}

static bool starts_before(const struct log_file *part, uint64_t time_ns)
{
	AUTO_CLOSE int fd = open(part->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct log_block_info marker;

	return log_peek_file(fd, &marker) && marker.kind == LOG_MARKER_STARTS_PART &&
	       marker.recording == part->recording && marker.totals.time_ns < time_ns;
}

/* The index of the file to go on with, if the rest of the current one is not needed. */
static bool can_skip(struct files_input *self, size_t *next)
{
	struct log_position position = log_reader_position(self->input.reader);
	const struct log_file *file = &self->files[self->next - 1];

	/* Any other file may be several logs that were concatenated. */
	if (!file->is_part || position.recording != file->recording)
		return false;
	if (position.side == LOG_WINDOW_AFTER) {
		*next = end_of_series(self);
		return true;
	}
	if (position.side != LOG_WINDOW_BEFORE || self->has_searched)
		return false;
	self->has_searched = true;
	*next = self->next - 1;
	for (size_t end = end_of_series(self); end - *next > 1;) {
		size_t middle = *next + (end - *next) / 2;

		if (starts_before(&self->files[middle], position.from_ns))
			*next = middle;
		else
			end = middle;
	}
	return *next >= self->next;
}

/* At the end of the last file, a live view waits for its recorder, and moves on with it. */
static struct error *follow(struct files_input *self, struct input_chunk *chunk)
{
	struct log_status status = log_reader_status(self->input.reader);
	char *next_path = NULL;

	if (status.has_next_part)
		TRY(log_files_find_next_part(current_path(self), &next_path));
	if (!status.has_ended && input_file_may_grow(self->fd)) {
		chunk->wake_ns = clock_now_ns() + INPUT_FOLLOW_MS * NS_PER_MS;
		return NULL;
	}
	close_current(self, chunk);
	if (!next_path)
		return NULL;
	free(self->followed_path);
	self->followed_path = next_path;
	return open_current(self);
}

static struct error *files_input_read(struct source_input *input, struct input_chunk *chunk)
{
	struct files_input *self = (struct files_input *)input;
	size_t next;

	if (self->is_stopped || (self->fd < 0 && self->next == self->count)) {
		chunk->event = INPUT_END;
		return NULL;
	}
	if (self->fd < 0) {
		self->has_searched &=
			self->next && log_files_share_series(&self->files[self->next - 1],
							     &self->files[self->next]);
		self->next++;
		chunk->event = INPUT_BYTES;
		return open_current(self);
	}
	if (can_skip(self, &next)) {
		self->next = next;
		close_current(self, chunk);
		return NULL;
	}

	ssize_t got = read(self->fd, self->chunk, sizeof(self->chunk));

	if (got < 0)
		return error_system(errno, "cannot read %s", current_path(self));
	if (got > 0)
		*chunk = (struct input_chunk){ INPUT_BYTES, self->chunk, got };
	else if (self->next == self->count && input->has_writer)
		return follow(self, chunk);
	else
		close_current(self, chunk);
	return NULL;
}

static void files_input_stop(struct source_input *input)
{
	((struct files_input *)input)->is_stopped = true;
}

static struct error *files_input_rewind(struct source_input *input)
{
	struct files_input *self = (struct files_input *)input;

	cleanup_close(&self->fd);
	free(TAKE(self->followed_path));
	self->fd = -1;
	self->next = 0;
	self->is_stopped = false;
	return NULL;
}

static void files_input_destroy(struct source_input *input)
{
	struct files_input *self = (struct files_input *)input;

	cleanup_close(&self->fd);
	free(self->followed_path);
	free(self);
}

static const struct input_type files_type = { files_input_read, files_input_stop,
					      files_input_rewind, files_input_destroy };

static bool is_being_written(const struct log_file *last)
{
	AUTO_CLOSE int fd = open(last->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	AUTO_FREE char *next_path = NULL;

	/* The recorder may have moved on to its next part since the folder was listed. */
	return sink_file_has_writer(fd) ||
	       (error_absent(log_files_find_next_part(last->path, &next_path)) && next_path);
}

struct error *input_open_files(const struct source_options *options, const struct log_file *files,
			       size_t count, struct poller *poller, struct source_input **out)
{
	struct files_input *self;

	TRY_ALLOC(self = calloc(1, sizeof(*self)));
	self->input = (struct source_input){ &files_type, SOURCE_FILE, options, poller };
	self->input.has_writer = options->is_live && is_being_written(&files[count - 1]);
	self->files = files;
	self->count = count;
	self->fd = -1;
	*out = &self->input;
	return NULL;
}
