/* The bytes behind a source. The struct of each kind of input begins with a source_input. */
#pragma once

#include "source/log_files.h"
#include "source/poller.h"
#include "source/source.h"

enum {
	INPUT_FOLLOW_MS = 100, /* how often a growing file is read again */
	INPUT_CHUNK_BYTES = 64 << 10,
	INPUT_SILENCE_S = 2, /* a recorder sends four blocks a second, even while idle */
	INPUT_TIMEOUT_S = 5, /* for a recorder to return, or to end when it is asked to */
};

/* The name of a source that reads stdin. Compare the pointer: a file may have that name too. */
extern const char input_stdin_name[];

enum input_event {
	INPUT_NOTHING,	     /* read again when the poller is readable, or at wake_ns */
	INPUT_BYTES,	     /* read again at once; the size may be 0 */
	INPUT_DISCONTINUITY, /* what follows does not continue what came before */
	INPUT_END,
};

struct input_chunk {
	enum input_event event;
	const uint8_t *bytes; /* valid until the next read */
	size_t size;
	uint64_t wake_ns;
};

struct source_input {
	const struct input_type *type;
	enum source_kind kind;
	const struct source_options *options;
	struct poller *poller;
	const struct log_reader *reader; /* of the bytes; set before each read */
	bool has_writer;
	int exit_status;
};

struct input_type {
	/* Never waits. chunk is preset to INPUT_NOTHING and POLLER_NEVER. */
	struct error *(*read)(struct source_input *input, struct input_chunk *chunk);
	/* Makes an INPUT_END come soon. */
	void (*stop)(struct source_input *input);
	struct error *(*rewind)(struct source_input *input); /* for SOURCE_FILE */
	void (*destroy)(struct source_input *input);
};

/* options and poller outlive the input. *out is set, and must be destroyed, on failure too. */
MUST_CHECK struct error *input_open_file(const struct source_options *options,
					 struct poller *poller, struct source_input **out);
/* files must outlive the input too. */
MUST_CHECK struct error *input_open_files(const struct source_options *options,
					  const struct log_file *files, size_t count,
					  struct poller *poller, struct source_input **out);
MUST_CHECK struct error *input_open_listener(const struct source_options *options,
					     struct poller *poller, struct source_input **out);
MUST_CHECK struct error *input_open_recorder(const struct source_options *options,
					     const struct recorder_command *command,
					     struct poller *poller, struct source_input **out);

/* Whether the file that was read to its end through fd is still being written. */
bool input_file_may_grow(int fd);
NEW_ERROR struct error *input_refuse_open(const char *name, int code);
