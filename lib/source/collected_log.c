#include "source/collected_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "log/sink_file.h"

struct error *collected_log_create(const struct collector_output *output,
				   struct collected_log **out)
{
	AUTO(collected_log) *log = NULL;

	TRY_ALLOC(log = malloc(sizeof(*log)));
	*log = (struct collected_log){ .connection.fd = -1, .output = output, .fd = -1 };
	TRY(log_reader_create(&log->reader));
	*out = TAKE(log);
	return NULL;
}

void collected_log_destroy(struct collected_log *log)
{
	if (log->connection.fd >= 0)
		connection_reset(&log->connection);
	log_reader_cleanup(&log->reader);
	cleanup_close(&log->fd);
	if (log->series)
		log_series_destroy(log->series);
	free(log->path);
	free(log);
}

static struct error *create_file(struct collected_log *log, const char *address)
{
	char now[32];

	strftime(now, sizeof(now), "%Y%m%d-%H%M%S",
		 gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
	for (unsigned number = 1; log->fd < 0; number++) {
		free(log->path);
		TRY_ALLOC(log->path = text_format("%s/%s-%s-%u.pmc", log->output->folder_path, now,
						  address, number));
		log->fd = open(log->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (log->fd < 0 && errno != EEXIST)
			return error_system(errno, "cannot create %s", log->path);
	}
	sink_file_lock(log->fd);
	return NULL;
}

/* File names are made of our clock and the socket's address, never of what the peer sent. */
static struct error *open_output(struct collected_log *log)
{
	const struct collector_output *output = log->output;
	char address[sizeof(log->connection.address)];

	memcpy(address, log->connection.address, sizeof(address));
	/* A colon would make the name read as HOST:PORT. */
	for (char *mark = address; (mark = strpbrk(mark, ":%/"));)
		*mark = '_';
	if (output->rotated_folder)
		return log_series_create(output->rotated_folder, address, output->messages,
					 &log->series);
	return create_file(log, address);
}

static struct error *append(struct collected_log *log, const struct log_block *block)
{
	if (!log->series) {
		int code = file_write_all(log->fd, block->bytes, block->size_bytes);

		return code ? sink_file_failure(log->path, code) : NULL;
	}
	TRY(log_series_write(log->series,
			     &(struct log_output){ .bytes = block->bytes,
						   .size_bytes = block->size_bytes,
						   .samples = block->samples.count,
						   .starts_segment = block->starts_segment }));
	free(log->path);
	TRY_ALLOC(log->path = strdup(log_series_path(log->series)));
	return NULL;
}

static struct error *write_block(struct collected_log *log, const struct log_block *block)
{
	bool is_first = !log->path;

	if (is_first)
		TRY(open_output(log));
	TRY(append(log, block));
	if (is_first)
		notice(log->output->messages, "%s: receiving from %.64s: %.80s", log->path,
		       block->header->host, block->header->command);
	if (block->ends_recording)
		collected_log_close(log);
	return NULL;
}

struct error *collected_log_feed(struct collected_log *log, const void *bytes, size_t size)
{
	if (log->state == COLLECTED_OPEN)
		TRY(log_reader_feed(log->reader, bytes, size));
	while (log->state == COLLECTED_OPEN) {
		const struct log_block *block = NULL;
		AUTO(error) *error = log_reader_next(log->reader, &block);

		if (error) {
			notice(log->output->messages, "refused the recorder at %s: %s",
			       log->connection.address, error->message);
			collected_log_close(log);
			log->state = COLLECTED_REJECTED;
		}
		if (error || !block)
			break;
		TRY(write_block(log, block));
	}
	return NULL;
}

void collected_log_close(struct collected_log *log)
{
	const struct log_status *status = &log->status;

	if (log->state != COLLECTED_OPEN)
		return;
	log->state = COLLECTED_ENDED;
	log->status = log_reader_status(log->reader);
	log_reader_destroy(TAKE(log->reader));
	if (!log->path)
		return;

	AUTO_CLOSE int fd = take_fd(&log->fd);
	AUTO(error) *error = log->series ? log_series_finish(log->series)
					 : sink_file_check_exists(fd, log->path);

	if (error) {
		notice(log->output->messages, "%s", error->message);
		log->has_failed = true;
		return;
	}
	notice(log->output->messages, "%s: %s samples, %s lost, %s missing, %s%s", log->path,
	       text_count(status->totals.samples - status->missing).text,
	       text_count(status->totals.lost).text,
	       text_count(status->missing + status->totals.dropped).text,
	       text_size(status->size_bytes).text,
	       status->has_ended ? "" : "; cut short before the end of the recording");
}
