/* One recording at a collector: its blocks, each once, in a file or a series of parts. */
#pragma once

#include "log/series.h"
#include "source/listener.h"

enum collected_state {
	COLLECTED_OPEN,	    /* more may come, on this connection or a later one */
	COLLECTED_ENDED,    /* what is sent again is dropped */
	COLLECTED_REJECTED, /* it cannot be read */
};

/* Where a collector writes. */
struct collector_output {
	const char *folder_path;
	struct log_folder *rotated_folder; /* with --split or --keep; otherwise NULL */
	FILE *messages;
};

struct collected_log {
	struct connection connection; /* its fd is -1 while the recorder is disconnected */
	uint64_t disconnected_ns;     /* when that last happened */
	enum collected_state state;
	const struct collector_output *output;
	struct log_reader *reader; /* while it is open */
	struct log_status status;  /* once it is not */
	char *path;		   /* of the file or the newest part; NULL before the first block */
	bool has_failed;	   /* its file was deleted while it was open */
	int fd;
	struct log_series *series; /* instead of fd, in a rotated folder */
};

/* output must outlive it. */
MUST_CHECK struct error *collected_log_create(const struct collector_output *output,
					      struct collected_log **out);
void collected_log_destroy(struct collected_log *log);
DEFINE_AUTO(collected_log)

/* Fails only if the file cannot be written: bytes that cannot be read reject the recording. */
MUST_CHECK struct error *collected_log_feed(struct collected_log *log, const void *bytes,
					    size_t size);
/* Closes the file, if it is still open, and prints what it holds. */
void collected_log_close(struct collected_log *log);
