#include "log/sink.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/interrupts.h"
#include "base/machine.h"
#include "base/text.h"
#include "base/thread.h"
#include "log/part_name.h"
#include "log/series.h"
#include "log/sink_file.h"
#include "log/sink_link.h"
#include "log/sink_queue.h"

enum {
	FILE_FLUSH_MS = 500,
	STREAM_FLUSH_MS = 250,
	RETRY_MS = 250,
	LAST_RETRIES_MS = 5000,
	NOTICE_AFTER_MS = 2000, /* a wait at the end is explained after this long */
	GRACE_MS = 1000, /* from a signal to giving up: `timeout` sends its one signal twice */
	STALL_MS = 3000, /* after a signal, an output that takes nothing for this long is left */
	PROGRESS_POLL_MS = 250,
	CANCEL_MS = 1000,
	MOST_BRIEF_LINK_NOTICES = 3,
};

enum sink_kind {
	SINK_FILE,   /* a regular one */
	SINK_STREAM, /* a pipe, a device or an inherited socket */
	SINK_FOLDER,
	SINK_LINK,
};

struct sink {
	char *name;
	FILE *messages;
	enum sink_kind kind;
	struct sink_file file;
	struct sink_link link;
	struct log_folder *folder;
	struct log_series *series;
	struct sink_queue queue;
	uint64_t backlog_bytes;

	/* The caller's thread. */
	struct log_rotation rotation;
	uint64_t segment_start_ns;
	uint64_t segment_bytes;
	bool is_ending_segment; /* sink_segment_is_due was true, and the next has not begun */
	bool must_discard;
	bool is_hurried;
	pthread_t thread;
	bool has_thread;
	bool is_thread_stuck; /* in a write; so the sink can never be freed */

	/* The sink's thread. */
	struct log_block_info previous; /* the last block in a file */
	unsigned brief_links;		/* in a row, that broke while on trial */
	struct error *folder_error;	/* set before `failure` */

	int work_fd;   /* there are blocks, or is_closing was set */
	int cancel_fd; /* the thread must end now */
	int done_fd;   /* the thread has ended */
	atomic_bool is_closing;
	atomic_bool has_last_block;
	atomic_bool is_refused; /* the last connection was */
	atomic_bool has_been_full;
	atomic_int failure; /* the errno value that ended the writing */
	_Atomic uint64_t discarded_bytes;
};

static const char *shown_name(const struct sink *sink)
{
	return sink->file.path ?: sink->name;
}

static int write_to_file(struct sink *sink, const struct log_output *block, bool replaces_log)
{
	struct log_block_info info;
	int code = 0;

	log_peek(block->bytes, block->size_bytes, &info);
	if (replaces_log) {
		struct log_block_info marker =
			log_start_marker(&sink->previous, &info, block->samples);

		code = sink_file_truncate(&sink->file)
			       ?: log_marker_write(sink->file.fd, &marker, &(uint64_t){ 0 });
	}
	sink->previous = info;
	return code ?: file_write_all(sink->file.fd, block->bytes, block->size_bytes);
}

static int write_to_folder(struct sink *sink, const struct log_output *block, bool replaces_log)
{
	struct error *error = replaces_log ? log_series_discard(sink->series) : NULL;

	sink->folder_error = error ?: log_series_write(sink->series, block);
	return sink->folder_error ? EIO : 0;
}

static void note_accepted(struct sink *sink)
{
	sink_queue_mark_delivered(&sink->queue, sink_link_in_flight(&sink->link));
	if (sink->is_refused || sink->brief_links > MOST_BRIEF_LINK_NOTICES)
		notice(sink->messages, "%s takes the recording now", sink->name);
	sink->is_refused = false;
	sink->brief_links = 0;
}

/* Sends some or all of a block. Returns 0 or an errno value. */
static int send_some(struct sink *sink, int fd, const struct log_output *block, bool replaces_log)
{
	ssize_t wrote = (ssize_t)block->size_bytes;
	int code = 0;

	if (replaces_log)
		sink->discarded_bytes = sink_queue_delivered_bytes(&sink->queue);
	if (sink->kind == SINK_FILE)
		code = write_to_file(sink, block, replaces_log);
	else if (sink->kind == SINK_FOLDER)
		code = write_to_folder(sink, block, replaces_log);
	else if (sink->kind == SINK_LINK)
		wrote = sink_link_send(&sink->link, block->bytes, block->size_bytes,
				       sink->has_last_block ? sink_queue_unsent_bytes(&sink->queue)
							    : UINT64_MAX);
	else /* O_NONBLOCK would affect others who share a pipe. POLLOUT promises PIPE_BUF bytes. */
		wrote = write(fd, block->bytes, MIN(wrote, PIPE_BUF));
	if (code)
		return code;
	if (wrote < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : errno;
	sink_queue_mark_sent(&sink->queue, wrote);
	if (sink->kind != SINK_LINK)
		sink_queue_mark_delivered(&sink->queue, 0);
	else if (!sink_link_is_on_trial(&sink->link))
		note_accepted(sink);
	return 0;
}

/* Returns 0 when the sink is closing and all is sent, or else an errno value. */
static int send_blocks(struct sink *sink, int fd)
{
	for (;;) {
		bool is_closing = sink->is_closing;
		bool replaces_log;
		struct log_output block = sink_queue_peek(&sink->queue, &replaces_log);
		struct pollfd watched[] = { { fd, block.size_bytes ? POLLOUT : 0 },
					    { sink->work_fd, POLLIN },
					    { sink->cancel_fd, POLLIN } };
		int code = 0;

		if (!block.size_bytes && is_closing)
			return 0;
		if (poll(watched, COUNT_OF(watched), -1) < 0 && errno != EINTR)
			return errno;
		if (watched[2].revents)
			return ECANCELED;
		if (watched[1].revents)
			eventfd_read(sink->work_fd, &(eventfd_t){ 0 });
		if (watched[0].revents && block.size_bytes)
			code = send_some(sink, fd, &block, replaces_log);
		else if (watched[0].revents && sink->kind == SINK_LINK)
			code = sink_link_failure(&sink->link) ?: EPIPE;
		else if (watched[0].revents)
			code = EPIPE;
		if (code)
			return code;
	}
}

/* Tries for as long as the recording lasts, and until *give_up_ns once it is over. */
static int reconnect(struct sink *sink, uint64_t *give_up_ns)
{
	struct pollfd cancel = { sink->cancel_fd, POLLIN };

	do {
		if (sink->is_closing && *give_up_ns == UINT64_MAX)
			*give_up_ns = clock_now_ns() + LAST_RETRIES_MS * NS_PER_MS;
		if (clock_now_ns() >= *give_up_ns)
			return ENOTCONN;
		if (poll(&cancel, 1, RETRY_MS) > 0)
			return ECANCELED;
	} while (sink_link_connect(&sink->link, *give_up_ns) != 0);
	return 0;
}

/* Settles what a broken connection has delivered. Returns whether it was reported as broken. */
static bool settle_link(struct sink *sink, int code, uint64_t delivered_before)
{
	struct phrase backlog = text_size(sink->backlog_bytes);

	if (sink_link_was_refused(&sink->link)) {
		sink_queue_take_back(&sink->queue, delivered_before);
		if (!atomic_exchange(&sink->is_refused, true))
			notice(sink->messages,
			       "%s is taken by another recorder; holding up to %s until it is free",
			       sink->name, backlog.text);
		return false;
	}
	if (sink_link_is_on_trial(&sink->link))
		sink->brief_links++;
	else
		note_accepted(sink);
	if (code == ECANCELED || sink->brief_links > MOST_BRIEF_LINK_NOTICES + 1)
		return false;
	if (sink->brief_links > MOST_BRIEF_LINK_NOTICES) {
		notice(sink->messages, "%s hangs up on each try; it may have another recorder",
		       sink->name);
		return false;
	}
	notice(sink->messages, "lost the link to %s (%s); holding up to %s until it is back",
	       sink->name, strerror(code), backlog.text);
	return true;
}

static int serve_link(struct sink *sink)
{
	uint64_t give_up_ns = UINT64_MAX;

	for (;;) {
		uint64_t delivered = sink_queue_delivered_bytes(&sink->queue);
		int code = send_blocks(sink, sink->link.fd) ?: sink_link_finish(&sink->link);

		if (!code) {
			note_accepted(sink);
			return 0;
		}

		bool was_reported = settle_link(sink, code, delivered);

		if (code == ECANCELED)
			return code;
		sink_link_disconnect(&sink->link);
		code = reconnect(sink, &give_up_ns);
		if (code)
			return code;
		if (was_reported)
			notice(sink->messages, "the link to %s is back", sink->name);
		sink_queue_rewind(&sink->queue);
	}
}

static void *serve(void *argument)
{
	struct sink *sink = argument;

	/* poll reports a folder as always writable, as it does a regular file. */
	if (sink->kind == SINK_LINK)
		sink->failure = serve_link(sink);
	else
		sink->failure = send_blocks(sink, sink->folder ? log_folder_fd(sink->folder)
							       : sink->file.fd);
	eventfd_write(sink->done_fd, 1);
	return NULL;
}

static struct error *open_link(struct sink *sink)
{
	SCOPED(interrupts) interrupts = { 0 };

	sink->kind = SINK_LINK;
	sink->queue.history_bytes = machine_share_bytes(SINK_HISTORY_BYTES);
	TRY(endpoint_resolve(sink->name, &sink->link.addresses));
	TRY(interrupts_catch(&interrupts));
	sink->link.cancel_fd = interrupts.fd;

	int code = sink_link_connect(&sink->link, UINT64_MAX);

	sink->link.cancel_fd = sink->cancel_fd;
	if (code && interrupts_take(&interrupts))
		return error_create("interrupted while connecting to %s", sink->name);
	if (code == ECONNRESET)
		return error_hint(
			error_create("cannot connect to %s: it hung up at once", sink->name),
			"if it is a tunnel, start the listener at its other end first");
	if (code)
		return error_hint(error_system(code, "cannot connect to %s", sink->name),
				  "start a listener there first: pmcprof top, report or collect");
	return NULL;
}

static struct error *open_folder(struct sink *sink)
{
	sink->kind = SINK_FOLDER;
	if (endpoint_is_named_by(sink->name) || strcmp(sink->name, "-") == 0)
		return error_hint(
			error_usage("--split and --keep write a folder, which '%s' is not",
				    sink->name),
			"name one with -o DIR; for HOST:PORT, give them to `pmcprof collect`");
	TRY(log_folder_open(sink->name, PART_WRITER_RECORD, &sink->rotation, sink->messages,
			    &sink->folder));
	return log_series_create(sink->folder, "", sink->messages, &sink->series);
}

static struct error *open_output(struct sink *sink)
{
	if (log_rotation_is_set(&sink->rotation))
		return open_folder(sink);
	if (endpoint_is_named_by(sink->name))
		return open_link(sink);
	TRY(sink_file_open(&sink->file, sink->name, sink->messages));
	sink->kind = sink->file.is_regular ? SINK_FILE : SINK_STREAM;
	return NULL;
}

struct error *sink_create(const struct sink_options *options, struct sink **out)
{
	AUTO(sink) *sink = NULL;

	TRY_ALLOC(sink = malloc(sizeof(*sink)));
	*sink = (struct sink){
		.messages = options->messages,
		.rotation = options->rotation,
		.backlog_bytes = machine_share_bytes(SINK_BACKLOG_BYTES),
		.link.fd = -1,
		.work_fd = eventfd(0, EFD_CLOEXEC),
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
		.done_fd = eventfd(0, EFD_CLOEXEC),
	};
	sink_queue_init(&sink->queue);
	if (sink->work_fd < 0 || sink->cancel_fd < 0 || sink->done_fd < 0)
		return error_system(errno, "cannot write the log to %s", options->name);
	TRY_ALLOC(sink->name = strdup(options->name));
	TRY(open_output(sink));
	TRY(thread_start(&sink->thread, "sink", serve, sink));
	sink->has_thread = true;
	*out = TAKE(sink);
	return NULL;
}

static bool thread_ends_within(const struct sink *sink, int timeout_ms)
{
	struct pollfd done = { sink->done_fd, POLLIN };

	return TEMP_FAILURE_RETRY(poll(&done, 1, timeout_ms)) > 0;
}

/* A write can block despite poll: on a hung file system, or if another writer filled the pipe. */
static void end_thread(struct sink *sink)
{
	if (!sink->has_thread)
		return;
	eventfd_write(sink->cancel_fd, 1);
	sink->has_thread = false;
	sink->is_thread_stuck = !thread_ends_within(sink, CANCEL_MS);
	if (sink->is_thread_stuck)
		pthread_detach(sink->thread);
	else
		pthread_join(sink->thread, NULL);
}

void sink_destroy(struct sink *sink)
{
	if (!sink)
		return;
	end_thread(sink);
	if (sink->is_thread_stuck)
		return;
	sink_file_release(&sink->file);
	if (sink->series)
		log_series_destroy(sink->series);
	log_folder_cleanup(&sink->folder);
	error_destroy(sink->folder_error);
	sink_link_disconnect(&sink->link);
	addresses_release(&sink->link.addresses);
	sink_queue_release(&sink->queue);
	cleanup_close(&sink->work_fd);
	cleanup_close(&sink->cancel_fd);
	cleanup_close(&sink->done_fd);
	free(sink->name);
	free(sink);
}

uint64_t sink_flush_interval_ns(const struct sink *sink)
{
	bool is_on_disk = sink->kind == SINK_FILE || sink->kind == SINK_FOLDER;

	return (is_on_disk ? FILE_FLUSH_MS : STREAM_FLUSH_MS) * NS_PER_MS;
}

static bool passes_multiple(uint64_t from_ns, uint64_t to_ns, uint64_t step_ns)
{
	return to_ns / step_ns > from_ns / step_ns;
}

bool sink_segment_is_due(struct sink *sink, uint64_t time_ns)
{
	const struct log_rotation *rotation = &sink->rotation;
	uint64_t start_ns = sink->segment_start_ns;

	if (sink->kind != SINK_FOLDER ||
	    !(passes_multiple(start_ns, time_ns, log_rotation_part_ns(rotation)) ||
	      passes_multiple(start_ns, time_ns, log_rotation_segment_ns(rotation)) ||
	      sink->segment_bytes >= log_rotation_part_bytes(rotation)))
		return false;
	sink->segment_start_ns = time_ns;
	sink->segment_bytes = 0;
	sink->is_ending_segment = true;
	return true;
}

bool sink_discard(struct sink *sink)
{
	sink->must_discard = sink->kind == SINK_FOLDER || sink->file.was_created;
	return sink->must_discard;
}

void sink_hurry(struct sink *sink)
{
	sink->is_hurried = true;
}

bool sink_is_full(struct sink *sink)
{
	/* After a failure the caller must go on to sink_write, which reports it. */
	if (sink->failure || sink_queue_waiting_bytes(&sink->queue) < sink->backlog_bytes)
		return false;
	if (!atomic_exchange(&sink->has_been_full, true))
		notice(sink->messages, "%s is %s behind: samples are dropped until it catches up",
		       shown_name(sink), text_size(sink->backlog_bytes).text);
	return true;
}

static struct error *describe_failure(struct sink *sink)
{
	int code = sink->is_thread_stuck ? ECANCELED : sink->failure;

	if (!code)
		return NULL;
	if (sink->kind == SINK_FOLDER && code != ECANCELED && sink->folder_error)
		return error_hint(error_create("%s", sink->folder_error->message), "%s",
				  sink->folder_error->hint ?: "what was written still reads");
	if (sink->kind != SINK_LINK && code != ECANCELED)
		return sink_file_failure(shown_name(sink), code);
	if (sink->is_refused)
		return error_hint(
			error_create("%s refused this recording: %s samples never arrived",
				     sink->name,
				     text_count(sink_queue_waiting_samples(&sink->queue)).text),
			"it is taken by another recorder; `pmcprof collect` takes many");
	return error_hint(error_create("%s %s: the last %s samples never arrived",
				       code == ECANCELED ? "gave up on" : "lost the link to",
				       shown_name(sink),
				       text_count(sink_queue_waiting_samples(&sink->queue)).text),
			  "what did arrive still reads; a log in a file needs no reader");
}

struct error *sink_write(struct sink *sink, const struct log_output *block)
{
	/*
	 * Only earlier blocks' failures are reported, or a race would decide if the command runs.
	 */
	bool has_failed = sink->failure;
	struct log_block_info info;

	if (log_peek(block->bytes, block->size_bytes, &info) && info.ends_recording)
		sink->has_last_block = true;
	TRY(sink_queue_add(&sink->queue, block, sink->must_discard));
	sink->must_discard = false;
	if (block->starts_segment) {
		sink->is_ending_segment = false;
		sink->segment_bytes = 0;
	}
	if (!sink->is_ending_segment)
		sink->segment_bytes += block->size_bytes;
	eventfd_write(sink->work_fd, 1);
	return has_failed ? describe_failure(sink) : NULL;
}

static struct error *await_thread(struct sink *sink)
{
	SCOPED(interrupts) interrupts = { 0 };
	uint64_t stall_ns = (STALL_MS + (sink->kind == SINK_LINK) * LAST_RETRIES_MS) * NS_PER_MS;
	uint64_t notice_ns = clock_now_ns() + NOTICE_AFTER_MS * NS_PER_MS;
	uint64_t progress_ns = clock_now_ns();
	uint64_t delivered = sink_queue_delivered_bytes(&sink->queue);

	TRY(interrupts_catch(&interrupts));

	struct pollfd watched[] = { { sink->done_fd, POLLIN }, { interrupts.fd, POLLIN } };

	while (poll(watched, COUNT_OF(watched), PROGRESS_POLL_MS) <= 0) {
		uint64_t now_ns = clock_now_ns();

		if (delivered != sink_queue_delivered_bytes(&sink->queue)) {
			delivered = sink_queue_delivered_bytes(&sink->queue);
			progress_ns = now_ns;
		}
		if (now_ns >= notice_ns) {
			notice(sink->messages,
			       "waiting for %s to take the rest of the log; Ctrl-C gives up",
			       shown_name(sink));
			notice_ns = UINT64_MAX;
		}
		if (sink->is_hurried && now_ns - progress_ns >= stall_ns)
			return NULL;
	}
	if (!thread_ends_within(sink, GRACE_MS))
		interrupts_take(&interrupts);
	return NULL;
}

struct error *sink_close(struct sink *sink, struct sink_summary *summary)
{
	sink->has_last_block = sink->is_closing = true;
	eventfd_write(sink->work_fd, 1);

	struct error *error = await_thread(sink);

	end_thread(sink);
	*summary = (struct sink_summary){
		.size_bytes = sink_queue_delivered_bytes(&sink->queue) - sink->discarded_bytes,
		.unsent_samples = sink_queue_waiting_samples(&sink->queue),
	};
	TRY(error_first(error, describe_failure(sink)));
	if (sink->kind == SINK_FOLDER)
		return log_series_finish(sink->series);
	return sink_file_verify(&sink->file, summary->size_bytes);
}
