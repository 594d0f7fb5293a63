/* One recording, over however many connections it takes. A live view goes on with its successor. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "log/endpoint.h"
#include "source/input.h"
#include "source/listener.h"

struct listener_input {
	struct source_input input;
	struct listener *listener;
	struct connection current; /* its recording is known once has_recording is set */
	struct connection next;	   /* waits while the current one is drained */
	ARRAY(uint64_t) replaced;  /* recordings that cannot come back: they would count twice */
	uint64_t heard_ns;
	bool has_recording;
	bool has_refused;
	uint64_t give_up_ns; /* when to stop waiting for a reconnect */
	uint64_t stop_ns;
	uint8_t chunk[INPUT_CHUNK_BYTES];
};

/* A tunnel answers TCP keep-alives for a dead peer, so go by the blocks, which never pause. */
static uint64_t broken_ns(const struct listener_input *self)
{
	return self->heard_ns + ENDPOINT_SILENCE_S * NS_PER_S;
}

/* A machine that has been reset closes nothing, so its connection merely falls silent. */
static bool may_succeed(const struct listener_input *self, uint64_t recording)
{
	ARRAY_EACH(replaced, &self->replaced)
		if (*replaced == recording)
			return false;
	return self->input.options->is_live &&
	       (self->current.fd < 0 ||
		(clock_now_ns() - self->heard_ns >= INPUT_SILENCE_S * NS_PER_S &&
		 poll(&(struct pollfd){ self->current.fd, POLLIN }, 1, 0) == 0));
}

static struct error *accept_recorder(struct listener_input *self)
{
	struct connection connection;

	TRY(listener_next(self->listener, &connection));
	if (connection.fd < 0)
		return NULL;
	if (!self->has_recording || connection.recording == self->current.recording ||
	    may_succeed(self, connection.recording)) {
		self->next = connection;
		return NULL;
	}
	if (!self->has_refused)
		notice(self->input.options->messages,
		       "refused a second recorder, at %s: `pmcprof collect` takes many",
		       connection.address);
	self->has_refused = true;
	send(connection.fd, ENDPOINT_REFUSAL, strlen(ENDPOINT_REFUSAL), MSG_NOSIGNAL);
	connection_reset(&connection);
	return NULL;
}

static struct error *switch_to_next(struct listener_input *self, struct input_chunk *chunk)
{
	bool is_successor = self->has_recording && self->next.recording != self->current.recording;

	if (is_successor)
		TRY(ARRAY_PUSH(&self->replaced, self->current.recording));
	self->has_refused &= !is_successor;
	self->current = self->next;
	self->next.fd = -1;
	notice(self->input.options->messages,
	       is_successor ? "a new recorder, at %s, takes the place of the one that was lost"
	       : self->has_recording ? "the recorder at %s is back"
				     : "receiving from %s",
	       self->current.address);
	self->has_recording = true;
	self->give_up_ns = POLLER_NEVER;
	*chunk = (struct input_chunk){ INPUT_BYTES, self->current.first_bytes, self->current.size };
	return poller_watch(self->input.poller, self->current.fd);
}

static void lose_current(struct listener_input *self)
{
	FILE *messages = self->input.options->messages;

	connection_reset(&self->current);
	if (self->next.fd >= 0)
		return;
	if (self->input.options->is_live) {
		notice(messages, "lost the recorder at %s; waiting for it", self->current.address);
		return;
	}
	notice(messages, "lost the recorder at %s; waiting %d s for it", self->current.address,
	       INPUT_TIMEOUT_S);
	self->give_up_ns = clock_now_ns() + INPUT_TIMEOUT_S * NS_PER_S;
}

static void read_current(struct listener_input *self, struct input_chunk *chunk)
{
	ssize_t got = read(self->current.fd, self->chunk, sizeof(self->chunk));

	if (got > 0) {
		*chunk = (struct input_chunk){ INPUT_BYTES, self->chunk, got };
	} else if (got == 0 || errno != EAGAIN || self->next.fd >= 0 ||
		   clock_now_ns() >= broken_ns(self)) {
		lose_current(self);
		chunk->event = INPUT_DISCONTINUITY;
	}
}

static void hang_up(struct listener_input *self)
{
	if (self->listener)
		listener_destroy(TAKE(self->listener));
	cleanup_close(&self->current.fd);
	cleanup_close(&self->next.fd);
	self->current.fd = self->next.fd = -1;
}

static struct error *receive(struct listener_input *self, struct input_chunk *chunk)
{
	if (self->next.fd < 0)
		TRY(accept_recorder(self));
	if (self->current.fd >= 0)
		read_current(self, chunk);
	else if (self->next.fd >= 0)
		TRY(switch_to_next(self, chunk));
	if (chunk->size)
		self->heard_ns = clock_now_ns();
	return NULL;
}

static struct error *listener_input_read(struct source_input *input, struct input_chunk *chunk)
{
	struct listener_input *self = (struct listener_input *)input;
	uint64_t now_ns = clock_now_ns();
	struct log_status status = log_reader_status(input->reader);
	bool is_over = (status.has_ended && !status.has_next_part) || now_ns >= self->stop_ns;

	if (!is_over)
		TRY(receive(self, chunk));
	chunk->wake_ns = self->current.fd >= 0 ? broken_ns(self) : self->give_up_ns;
	if (chunk->event == INPUT_NOTHING &&
	    (is_over || self->stop_ns != POLLER_NEVER || now_ns >= self->give_up_ns)) {
		hang_up(self);
		chunk->event = INPUT_END;
	}
	return NULL;
}

/* What has already arrived is still read, but for a second at most. */
static void listener_input_stop(struct source_input *input)
{
	struct listener_input *self = (struct listener_input *)input;

	self->stop_ns = MIN(self->stop_ns, clock_now_ns() + NS_PER_S);
}

static void listener_input_destroy(struct source_input *input)
{
	hang_up((struct listener_input *)input);
	free(((struct listener_input *)input)->replaced.items);
	free(input);
}

static const struct input_type listener_type = { listener_input_read, listener_input_stop, NULL,
						 listener_input_destroy };

struct error *input_open_listener(const struct source_options *options, struct poller *poller,
				  struct source_input **out)
{
	struct listener_input *self;

	TRY_ALLOC(self = calloc(1, sizeof(*self)));
	self->input = (struct source_input){ &listener_type, SOURCE_LISTENER, options, poller };
	self->current.fd = self->next.fd = -1;
	self->give_up_ns = self->stop_ns = POLLER_NEVER;
	*out = &self->input;
	TRY(listener_create(options->name, options->messages, &self->listener));
	return poller_watch(poller, listener_fd(self->listener));
}
