/* One recording at a collector: its blocks, each once, in a file of its own. */
#pragma once

#include "source/listener.h"

enum collected_state {
	COLLECTED_OPEN,	    /* more may come, on this connection or a later one */
	COLLECTED_ENDED,    /* what is sent again is dropped */
	COLLECTED_REJECTED, /* it cannot be read */
};

struct collected_log {
	struct connection connection; /* its fd is -1 while the recorder is away */
	enum collected_state state;
	const char *folder;
	FILE *messages;
	struct log_reader *reader; /* while it is open */
	struct log_status status;  /* once it is not */
	char *path;		   /* NULL before the first block */
	int fd;
};

/* folder must outlive it. */
MUST_CHECK struct error *collected_log_create(const char *folder, FILE *messages,
					      struct collected_log **out);
void collected_log_destroy(struct collected_log *log);
DEFINE_AUTO(collected_log)

/* Fails only if the file cannot be written: bytes that cannot be read reject the recording. */
MUST_CHECK struct error *collected_log_feed(struct collected_log *log, const void *bytes,
					    size_t size);
/* Closes the file, if it is still open, and says what it holds. */
void collected_log_close(struct collected_log *log);
