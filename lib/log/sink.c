#include "log/sink.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/interrupts.h"
#include "base/text.h"
#include "base/thread.h"
#include "log/sink_file.h"
#include "log/sink_link.h"
#include "log/sink_queue.h"

enum {
	FILE_FLUSH_MS = 500,
	STREAM_FLUSH_MS = 250,
	RETRY_MS = 250,
	LAST_RETRIES_MS = 5000,
	NOTICE_AFTER_MS = 2000, /* before a wait at the end is explained */
	GRACE_MS = 1000,    /* from a signal to giving up: `timeout` sends its one signal twice */
};

struct sink {
	char *name;
	FILE *messages;
	bool is_link;
	struct sink_file file;
	struct sink_link link;
	struct sink_queue queue;
	pthread_t thread;
	bool has_thread;
	int work_fd;   /* there are blocks, or is_closing was set */
	int cancel_fd; /* the thread must end now */
	int done_fd;   /* the thread has ended */
	atomic_bool is_closing;
	atomic_bool has_been_full;
	atomic_int failure; /* the errno value that ended the writing */
};

static const char *shown_name(const struct sink *sink)
{
	return sink->is_link ? sink->name : sink->file.path;
}

static int send_some(struct sink *sink, int fd, const uint8_t *bytes, size_t size)
{
	/* Others share a pipe's flags, so it stays blocking; but poll has promised this much. */
	if (!sink->is_link && !sink->file.is_regular)
		size = MIN(size, PIPE_BUF);

	ssize_t wrote = write(fd, bytes, size);

	if (wrote < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : errno;
	sink_queue_mark_sent(&sink->queue, wrote);
	sink_queue_mark_delivered(&sink->queue,
				  sink->is_link ? sink_link_in_flight(&sink->link) : 0);
	return 0;
}

/* Returns 0 when the sink is closing and all is sent, or else an errno value. */
static int send_blocks(struct sink *sink, int fd)
{
	for (;;) {
		bool is_closing = sink->is_closing;
		const uint8_t *bytes = NULL;
		size_t size = sink_queue_peek(&sink->queue, &bytes);
		struct pollfd watched[] = { { fd, size ? POLLOUT : 0 },
					    { sink->work_fd, POLLIN },
					    { sink->cancel_fd, POLLIN } };
		int code = 0;

		if (!size && is_closing)
			return 0;
		if (poll(watched, COUNT_OF(watched), -1) < 0 && errno != EINTR)
			return errno;
		if (watched[2].revents)
			return ECANCELED;
		if (watched[1].revents)
			eventfd_read(sink->work_fd, &(eventfd_t){ 0 });
		if (watched[0].revents && size)
			code = send_some(sink, fd, bytes, size);
		else if (watched[0].revents)
			code = sink->is_link ? sink_link_failure(&sink->link) ?: EPIPE : EPIPE;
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

static int serve_link(struct sink *sink)
{
	uint64_t give_up_ns = UINT64_MAX;

	for (;;) {
		int code = send_blocks(sink, sink->link.fd) ?: sink_link_finish(&sink->link);

		sink_queue_mark_delivered(&sink->queue, sink_link_in_flight(&sink->link));
		if (!code || code == ECANCELED)
			return code;
		sink_link_disconnect(&sink->link);
		notice(sink->messages,
		       "lost the link to %s (%s); holding up to %s until it is back", sink->name,
		       strerror(code), text_size(SINK_BACKLOG_BYTES).text);
		code = reconnect(sink, &give_up_ns);
		if (code)
			return code;
		notice(sink->messages, "the link to %s is back", sink->name);
		sink_queue_rewind(&sink->queue);
	}
}

static void *serve(void *argument)
{
	struct sink *sink = argument;

	sink->failure = sink->is_link ? serve_link(sink) : send_blocks(sink, sink->file.fd);
	eventfd_write(sink->done_fd, 1);
	return NULL;
}

static struct error *open_link(struct sink *sink)
{
	TRY(endpoint_resolve(sink->name, &sink->link.addresses));
	sink->link.cancel_fd = sink->cancel_fd;

	int code = sink_link_connect(&sink->link, UINT64_MAX);

	if (code == ECONNRESET)
		return error_hint(
			error_create("cannot connect to %s: it hung up at once", sink->name),
			"if it is a tunnel, start the listener at its other end first");
	if (code)
		return error_hint(error_system(code, "cannot connect to %s", sink->name),
				  "start a listener there first: pmcprof top, report or collect");
	return NULL;
}

struct error *sink_open(const char *name, FILE *messages, struct sink **out)
{
	AUTO(sink) *sink = NULL;

	TRY_ALLOC(sink = malloc(sizeof(*sink)));
	*sink = (struct sink){
		.messages = messages,
		.is_link = endpoint_is_named_by(name),
		.link.fd = -1,
		.work_fd = eventfd(0, EFD_CLOEXEC),
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
		.done_fd = eventfd(0, EFD_CLOEXEC),
	};
	sink_queue_init(&sink->queue, sink->is_link);
	if (sink->work_fd < 0 || sink->cancel_fd < 0 || sink->done_fd < 0)
		return error_system(errno, "cannot write the log to %s", name);
	TRY_ALLOC(sink->name = strdup(name));
	TRY(sink->is_link ? open_link(sink) : sink_file_open(&sink->file, name));
	TRY(thread_start(&sink->thread, "sink", serve, sink));
	sink->has_thread = true;
	*out = TAKE(sink);
	return NULL;
}

static void end_thread(struct sink *sink)
{
	if (!sink->has_thread)
		return;
	eventfd_write(sink->cancel_fd, 1);
	pthread_join(sink->thread, NULL);
	sink->has_thread = false;
}

void sink_destroy(struct sink *sink)
{
	if (!sink)
		return;
	end_thread(sink);
	sink_file_release(&sink->file);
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
	return (sink->file.is_regular ? FILE_FLUSH_MS : STREAM_FLUSH_MS) * NS_PER_MS;
}

bool sink_is_full(struct sink *sink)
{
	/* After a failure there must be another write, which reports it. */
	if (sink->failure || sink_queue_waiting_bytes(&sink->queue) < SINK_BACKLOG_BYTES)
		return false;
	if (!atomic_exchange(&sink->has_been_full, true))
		notice(sink->messages, "%s is %s behind: samples are dropped until it catches up",
		       shown_name(sink), text_size(SINK_BACKLOG_BYTES).text);
	return true;
}

static struct error *describe_failure(struct sink *sink)
{
	int code = sink->failure;

	if (!code)
		return NULL;
	if (!sink->is_link && code != ECANCELED)
		return sink_file_failure(sink->file.path, code);
	return error_hint(error_create("%s %s: the last %s samples never arrived",
				       code == ECANCELED ? "gave up on" : "lost the link to",
				       shown_name(sink),
				       text_count(sink_queue_waiting_samples(&sink->queue)).text),
			  "what did arrive still reads; a log in a file needs no reader");
}

struct error *sink_write(struct sink *sink, const struct log_output *block)
{
	/* Never this block's own failure: whether a command starts must not hang on a race. */
	bool has_failed = sink->failure;

	TRY(sink_queue_add(&sink->queue, block));
	eventfd_write(sink->work_fd, 1);
	return has_failed ? describe_failure(sink) : NULL;
}

static struct error *await_thread(struct sink *sink)
{
	SCOPED(interrupts) interrupts = { 0 };

	TRY(interrupts_catch(&interrupts));

	struct pollfd watched[] = { { sink->done_fd, POLLIN }, { interrupts.fd, POLLIN } };

	if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), NOTICE_AFTER_MS)) == 0) {
		notice(sink->messages,
		       "waiting for %s to take the rest of the log; Ctrl-C gives up",
		       shown_name(sink));
		TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
	}
	if (!watched[0].revents && TEMP_FAILURE_RETRY(poll(watched, 1, GRACE_MS)) <= 0)
		interrupts_take(&interrupts);
	return NULL;
}

struct error *sink_close(struct sink *sink, struct sink_summary *summary)
{
	sink->is_closing = true;
	eventfd_write(sink->work_fd, 1);

	struct error *error = await_thread(sink);

	end_thread(sink);
	*summary = (struct sink_summary){
		.size_bytes = sink->queue.delivered,
		.unsent_samples = sink_queue_waiting_samples(&sink->queue),
	};
	return error_first(error, describe_failure(sink));
}
