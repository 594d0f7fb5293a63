#include "log/messages.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/array.h"
#include "base/interrupts.h"

enum {
	WRITE_TIMEOUT_MS = 2000
};

struct message_stream {
	size_t dropped_bytes;
};

static ssize_t write_without_sigpipe(const char *bytes, size_t size)
{
	sigset_t sigpipe;
	sigset_t before;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &before);

	ssize_t wrote = write(STDERR_FILENO, bytes, size);

	if (wrote < 0 && errno == EPIPE)
		sigtimedwait(&sigpipe, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return wrote;
}

/* Returns how many bytes were written. After POLLOUT, a pipe has room for PIPE_BUF of them. */
static size_t write_in_time(const char *bytes, size_t size, int timeout_ms)
{
	struct pollfd output = { STDERR_FILENO, POLLOUT };
	size_t done = 0;

	while (done < size && TEMP_FAILURE_RETRY(poll(&output, 1, timeout_ms)) > 0) {
		ssize_t wrote = write_without_sigpipe(bytes + done, MIN(size - done, PIPE_BUF));

		if (wrote <= 0)
			break;
		done += wrote;
	}
	return done;
}

static ssize_t write_message(void *cookie, const char *bytes, size_t size)
{
	struct message_stream *stream = cookie;
	char line[128];

	/* A reader that has stalled once is not waited for again until it has caught up. */
	if (stream->dropped_bytes) {
		snprintf(line, sizeof(line),
			 "%.32s: %zu bytes of messages were dropped, as stderr was full\n",
			 program_invocation_short_name, stream->dropped_bytes);
		if (write_in_time(line, strlen(line), 0))
			stream->dropped_bytes = 0;
	}
	if (stream->dropped_bytes)
		stream->dropped_bytes += size;
	else
		stream->dropped_bytes = size - write_in_time(bytes, size, WRITE_TIMEOUT_MS);
	return size;
}

FILE *messages_open(void)
{
	/* Like descriptor 2 itself, the stream lasts until the process ends. */
	static struct message_stream state;
	FILE *stream = fopencookie(&state, "w", (cookie_io_functions_t){ .write = write_message });

	if (!stream)
		return stderr;
	setvbuf(stream, NULL, _IOLBF, 0);
	return stream;
}

void messages_await_reader(void)
{
	SCOPED(interrupts) interrupts = { 0 };

	if (!error_absent(interrupts_catch(&interrupts)))
		return;

	struct pollfd watched[] = { { STDERR_FILENO, POLLOUT }, { interrupts.fd, POLLIN } };

	TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
}
