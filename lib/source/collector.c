#include "source/collector.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupts.h"
#include "base/text.h"
#include "log/part_name.h"
#include "source/collected_log.h"

/* A recorder that is disconnected for this long has its part closed, so --keep can delete it. */
#define LONGEST_ABSENCE_NS (60 * NS_PER_S)

enum {
	TIDY_MS = 1000,
	CHUNK_BYTES = 64 << 10,
	DESCRIPTORS_EACH =
		4,	   /* a socket, a file, and as many again for other clients and our own */
	LAST_STEPS = 8192, /* bounds the final drain, in case a peer never stops sending */
};

struct collector {
	struct collector_output output;
	struct listener *listener;
	struct interrupts interrupts;
	int epoll_fd;
	size_t most_logs;
	ARRAY(struct collected_log *) logs; /* oldest first */
	bool has_said_full;
	uint64_t tidy_due_ns;
	uint64_t closed_logs;
	uint64_t deleted_logs;
	uint64_t closed_samples;
};

static void collector_release(struct collector *collector)
{
	ARRAY_EACH(log, &collector->logs)
		collected_log_destroy(*log);
	free(collector->logs.items);
	log_folder_cleanup(&collector->output.rotated_folder);
	listener_cleanup(&collector->listener);
	cleanup_close(&collector->epoll_fd);
	interrupts_take(&collector->interrupts);
	interrupts_release(&collector->interrupts);
}

static struct error *watch(struct collector *collector, int fd, void *owner)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = owner };

	if (epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
		return error_system(errno, "cannot wait for recorders");
	return NULL;
}

static void remove_log(struct collector *collector, struct collected_log **place)
{
	struct collected_log *log = *place;
	struct collected_log **end = collector->logs.items + collector->logs.count--;

	collected_log_close(log);
	collector->deleted_logs += log->has_failed;
	if (log->path && !log->has_failed) {
		collector->closed_logs++;
		collector->closed_samples += log->status.totals.samples - log->status.missing;
	}
	collected_log_destroy(log);
	memmove(place, place + 1, (end - place - 1) * sizeof(*place));
}

/* Frees a slot: that of an ended recording, or else of the oldest that is disconnected. */
static bool make_room(struct collector *collector)
{
	struct collected_log **chosen = NULL;

	if (collector->logs.count < collector->most_logs)
		return true;
	ARRAY_EACH(log, &collector->logs) {
		if ((*log)->connection.fd < 0 && (!chosen || ((*chosen)->state == COLLECTED_OPEN &&
							      (*log)->state != COLLECTED_OPEN)))
			chosen = log;
	}
	if (chosen)
		remove_log(collector, chosen);
	return chosen;
}

/* Yields NULL if there is no room. */
static struct error *find_log(struct collector *collector, uint64_t recording,
			      struct collected_log **out)
{
	ARRAY_EACH(log, &collector->logs) {
		if ((*log)->connection.recording == recording) {
			*out = *log;
			return NULL;
		}
	}
	if (make_room(collector)) {
		TRY(ARRAY_RESERVE(&collector->logs, collector->logs.count + 1));
		TRY(collected_log_create(&collector->output, out));
		collector->logs.items[collector->logs.count++] = *out;
	} else if (!collector->has_said_full) {
		notice(collector->output.messages,
		       "%zu recorders are connected, which is the limit; others must wait",
		       collector->most_logs);
		collector->has_said_full = true;
	}
	return NULL;
}

static void disconnect(struct collected_log *log)
{
	if (log->state == COLLECTED_ENDED)
		close(take_fd(&log->connection.fd));
	else
		connection_reset(&log->connection);
	if (log->state != COLLECTED_OPEN)
		return;
	log_reader_restart(log->reader);
	log->disconnected_ns = clock_now_ns();
	if (log->path)
		notice(log->output->messages, "%s: lost the recorder; waiting for it", log->path);
}

static struct error *receive(struct collected_log *log, bool *had_bytes)
{
	uint8_t chunk[CHUNK_BYTES];
	ssize_t got = read(log->connection.fd, chunk, sizeof(chunk));

	*had_bytes = got > 0;
	if (got > 0)
		TRY(collected_log_feed(log, chunk, got));
	if (got == 0 || (got < 0 && errno != EAGAIN) || log->state == COLLECTED_REJECTED)
		disconnect(log);
	return NULL;
}

/* The recorder counts what TCP acknowledged as delivered, so none of that may be left unread. */
static struct error *drain_old_connection(struct collected_log *log)
{
	bool had_bytes = true;

	for (int step = 0; step < LAST_STEPS && had_bytes && log->connection.fd >= 0; step++)
		TRY(receive(log, &had_bytes));
	if (log->connection.fd >= 0)
		disconnect(log);
	return NULL;
}

static struct error *accept_connection(struct collector *collector)
{
	struct collected_log *log = NULL;
	struct connection connection;

	TRY(listener_next(collector->listener, &connection));
	if (connection.fd < 0)
		return NULL;

	struct error *error = find_log(collector, connection.recording, &log);

	if (log)
		error = drain_old_connection(log);
	if (error || !log || log->state == COLLECTED_REJECTED) {
		connection_reset(&connection);
		return error;
	}
	if (log->path && log->state == COLLECTED_OPEN)
		notice(collector->output.messages, "%s: the recorder is back", log->path);
	log->connection = connection;
	TRY(watch(collector, connection.fd, log));
	TRY(collected_log_feed(log, connection.first_bytes, connection.size));
	if (log->state == COLLECTED_REJECTED)
		disconnect(log);
	return NULL;
}

/* Logs must expire even while no recorder sends anything. */
static struct error *tidy_folder(struct collector *collector)
{
	struct log_folder *folder = collector->output.rotated_folder;
	uint64_t now_ns = clock_now_ns();

	if (!folder || now_ns < collector->tidy_due_ns)
		return NULL;
	collector->tidy_due_ns = now_ns + TIDY_MS * NS_PER_MS;

	uint64_t longest_ns =
		MIN(log_folder_rotation(folder)->keep_ns ?: UINT64_MAX, LONGEST_ABSENCE_NS);

	for (size_t i = collector->logs.count; i-- > 0;) {
		const struct collected_log *log = collector->logs.items[i];

		if (log->state == COLLECTED_OPEN && log->connection.fd < 0 &&
		    now_ns - log->disconnected_ns > longest_ns)
			remove_log(collector, &collector->logs.items[i]);
	}
	return log_folder_prune(folder);
}

/* One event at a time, since handling one may free the owner of another. */
static struct error *serve(struct collector *collector)
{
	struct epoll_event event;
	bool is_stopping = false;
	bool had_bytes;

	for (int steps_left = LAST_STEPS; steps_left; steps_left -= is_stopping) {
		TRY(tidy_folder(collector));

		int count = epoll_wait(collector->epoll_fd, &event, 1, is_stopping ? 0 : TIDY_MS);

		if (count == 0 && is_stopping)
			break;
		if (count <= 0)
			continue;
		if (event.data.ptr == &collector->interrupts)
			is_stopping |= interrupts_take(&collector->interrupts);
		else if (event.data.ptr == collector->listener)
			TRY(accept_connection(collector));
		else
			TRY(receive(event.data.ptr, &had_bytes));
	}
	return NULL;
}

static struct error *prepare(struct collector *collector, const char *address,
			     const struct log_rotation *rotation)
{
	struct rlimit descriptors = { 0 };

	if (collector->epoll_fd < 0)
		return error_system(errno, "cannot wait for recorders");
	TRY(listener_create(address, collector->output.messages, &collector->listener));
	TRY(file_make_folders(collector->output.folder_path));
	if (access(collector->output.folder_path, W_OK | X_OK) != 0)
		return error_hint(
			error_system(errno, "cannot write in %s", collector->output.folder_path),
			"name a folder that you may write to");
	if (log_rotation_is_set(rotation))
		TRY(log_folder_open(collector->output.folder_path, PART_WRITER_COLLECT, rotation,
				    collector->output.messages, &collector->output.rotated_folder));
	getrlimit(RLIMIT_NOFILE, &descriptors);
	collector->most_logs =
		MIN(COLLECTOR_MOST_RECORDERS, descriptors.rlim_cur / DESCRIPTORS_EACH);
	TRY(interrupts_catch(&collector->interrupts));
	TRY(watch(collector, collector->interrupts.fd, &collector->interrupts));
	return watch(collector, listener_fd(collector->listener), collector->listener);
}

struct error *collector_run(const char *address, const char *folder,
			    const struct log_rotation *rotation, FILE *messages)
{
	SCOPED(collector)
	collector = { .output = { .folder_path = folder, .messages = messages },
		      .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };

	TRY(prepare(&collector, address, rotation));
	notice(messages, "listening on %s; Ctrl-C ends", address);

	struct error *error = serve(&collector);

	while (collector.logs.count)
		remove_log(&collector, collector.logs.items);
	notice(messages, "collected %s log%s with %s samples in %s",
	       text_count(collector.closed_logs).text, collector.closed_logs == 1 ? "" : "s",
	       text_count(collector.closed_samples).text, folder);
	if (!error && collector.deleted_logs)
		return error_create("%s of the logs were deleted while they were being written",
				    text_count(collector.deleted_logs).text);
	return error;
}
