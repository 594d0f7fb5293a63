#include "source/collected_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "log/sink_file.h"

struct error *collected_log_create(const char *folder, FILE *messages, struct collected_log **out)
{
	AUTO(collected_log) *log = NULL;

	TRY_ALLOC(log = malloc(sizeof(*log)));
	*log = (struct collected_log){
		.connection.fd = -1, .folder = folder, .messages = messages, .fd = -1
	};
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
	free(log->path);
	free(log);
}

/* The name is made of our clock and the socket's address: nothing that the peer sent is in it. */
static struct error *create_file(struct collected_log *log)
{
	char address[sizeof(log->connection.address)];
	char now[32];

	strftime(now, sizeof(now), "%Y%m%d-%H%M%S",
		 gmtime_r(&(time_t){ time(NULL) }, &(struct tm){ 0 }));
	memcpy(address, log->connection.address, sizeof(address));
	/* A colon would make the name HOST:PORT. */
	for (char *mark = address; (mark = strpbrk(mark, ":%/"));)
		*mark = '_';
	for (unsigned number = 1; log->fd < 0; number++) {
		free(log->path);
		TRY_ALLOC(log->path = text_format("%s/%s-%s-%u.pmc", log->folder, now, address,
						  number));
		log->fd = open(log->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (log->fd < 0 && errno != EEXIST)
			return error_system(errno, "cannot create %s", log->path);
	}
	sink_file_claim(log->fd);
	return NULL;
}

static struct error *write_block(struct collected_log *log, const struct log_block *block)
{
	if (!log->path) {
		TRY(create_file(log));
		notice(log->messages, "%s: receiving from %.64s: %.80s", log->path,
		       block->header->host, block->header->command);
	}

	int code = file_write_all(log->fd, block->bytes, block->size_bytes);

	if (code)
		return sink_file_failure(log->path, code);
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
			notice(log->messages, "refused the recorder at %s: %s",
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
	if (log->fd < 0)
		return;
	close(take_fd(&log->fd));
	notice(log->messages, "%s: %s samples, %s lost, %s missing, %s%s", log->path,
	       text_count(status->totals.samples - status->missing).text,
	       text_count(status->totals.lost).text,
	       text_count(status->missing + status->totals.dropped).text,
	       text_size(status->size_bytes).text,
	       status->has_ended ? "" : "; cut short before the end of the recording");
}
