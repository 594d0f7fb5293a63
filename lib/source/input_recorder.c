/* The log of a recorder that we run, with its messages passed on. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupts.h"
#include "source/input.h"
#include "source/recorder_process.h"

enum {
	EXIT_POLL_MS = 10,
};

struct recorder_input {
	struct source_input input;
	struct recorder_process process;
	uint64_t give_up_ns; /* set when it is asked to stop, and extended while it sends */
	size_t held;	     /* the first bytes of the log, in the chunk */
	uint8_t chunk[INPUT_CHUNK_BYTES];
};

/* Reads what is there, and closes the pipe at its end. */
static size_t read_pipe(int *fd, void *bytes, size_t size)
{
	ssize_t got = *fd >= 0 ? read(*fd, bytes, size) : -1;

	if (got == 0)
		close(take_fd(fd));
	return MAX(got, 0);
}

static void pass_on(const struct recorder_input *self, const void *text, size_t size)
{
	FILE *messages = self->input.options->messages;

	if (messages && size) {
		fwrite(text, 1, size, messages);
		fflush(messages);
	}
}

static void pass_on_messages(struct recorder_input *self)
{
	char text[INPUT_CHUNK_BYTES];

	pass_on(self, text, read_pipe(&self->process.message_fd, text, sizeof(text)));
}

static void restart_timeout(struct recorder_input *self)
{
	self->give_up_ns = clock_now_ns() + INPUT_TIMEOUT_S * NS_PER_S;
}

static struct error *recorder_input_read(struct source_input *input, struct input_chunk *chunk)
{
	struct recorder_input *self = (struct recorder_input *)input;
	struct recorder_process *process = &self->process;
	bool has_ended = recorder_process_has_ended(process);
	size_t size = self->held ?: read_pipe(&process->log_fd, self->chunk, sizeof(self->chunk));

	self->held = 0;
	pass_on_messages(self);
	if (size) {
		if (self->give_up_ns && self->give_up_ns != POLLER_NEVER)
			restart_timeout(self);
		*chunk = (struct input_chunk){ INPUT_BYTES, self->chunk, size };
	} else if (has_ended || clock_now_ns() >= self->give_up_ns) {
		recorder_process_end(process, 0);
		input->exit_status = process->status;
		chunk->event = INPUT_END;
	} else {
		chunk->wake_ns = process->log_fd < 0 ? clock_now_ns() + EXIT_POLL_MS * NS_PER_MS
						     : self->give_up_ns;
	}
	return NULL;
}

static void recorder_input_stop(struct source_input *input)
{
	struct recorder_input *self = (struct recorder_input *)input;

	if (self->give_up_ns == POLLER_NEVER)
		restart_timeout(self);
	else
		self->give_up_ns = 0;
	recorder_process_stop(&self->process);
}

static void recorder_input_destroy(struct source_input *input)
{
	recorder_process_end(&((struct recorder_input *)input)->process, NS_PER_S);
	free(input);
}

static const struct input_type recorder_type = { recorder_input_read, recorder_input_stop, NULL,
						 recorder_input_destroy };

/* A remote shell's start-up files may print first. That text is passed on as a message. */
static bool find_log(struct recorder_input *self)
{
	uint64_t recording;
	size_t start = 0;
	bool is_found = false;

	while (start + LOG_IDENTIFY_BYTES <= self->held &&
	       !(is_found = log_identify(self->chunk + start, self->held - start, &recording)))
		start++;
	pass_on(self, self->chunk, start);
	self->held -= start;
	memmove(self->chunk, self->chunk + start, self->held);
	return is_found;
}

static struct error *await_log(struct recorder_input *self, const struct recorder_command *command)
{
	struct recorder_process *process = &self->process;
	SCOPED(interrupts) interrupts = { 0 };

	TRY(interrupts_catch(&interrupts));
	while (!find_log(self)) {
		struct pollfd watched[] = { { process->log_fd, POLLIN },
					    { process->message_fd, POLLIN },
					    { interrupts.fd, POLLIN } };
		bool has_ended = process->log_fd < 0 && recorder_process_has_ended(process);

		poll(watched, COUNT_OF(watched), process->log_fd < 0 ? EXIT_POLL_MS : -1);
		pass_on_messages(self);
		if (has_ended) {
			pass_on(self, self->chunk, self->held);
			if (self->input.options->failure_status &&
			    process->status != SSH_STATUS_FAILED)
				*self->input.options->failure_status = process->status;
			return recorder_process_explain(process, &command->ssh);
		}
		if (interrupts_take(&interrupts)) {
			recorder_process_end(process, 0);
			return error_create("interrupted before the recorder had started");
		}
		self->held += read_pipe(&process->log_fd, self->chunk + self->held,
					sizeof(self->chunk) - self->held);
	}
	return NULL;
}

struct error *input_open_recorder(const struct source_options *options,
				  const struct recorder_command *command, struct poller *poller,
				  struct source_input **out)
{
	struct recorder_input *self;

	TRY_ALLOC(self = calloc(1, sizeof(*self)));
	self->input = (struct source_input){ &recorder_type, SOURCE_RECORDER, options, poller };
	self->give_up_ns = POLLER_NEVER;
	*out = &self->input;
	TRY(recorder_process_start(command, options->messages, &self->process));
	TRY(poller_watch(poller, self->process.log_fd));
	if (self->process.message_fd >= 0)
		TRY(poller_watch(poller, self->process.message_fd));
	return await_log(self, command);
}
