/* Writes one recording to a folder as a series of parts. Each part is a log that reads alone. */
#pragma once

#include "log/folder.h"
#include "log/marker.h"
#include "log/writer.h"

struct log_series;

/* folder must outlive it. peer goes into the file names, and may be "". No file is made yet. */
MUST_CHECK struct error *log_series_create(struct log_folder *folder, const char *peer,
					   FILE *messages, struct log_series **out);
void log_series_destroy(struct log_series *series);
DEFINE_AUTO(log_series)

/* Appends a block. A new part is started, if one is due, where a segment starts. */
MUST_CHECK struct error *log_series_write(struct log_series *series,
					  const struct log_output *block);
/* Deletes all that was written. The next block must start a segment. */
MUST_CHECK struct error *log_series_discard(struct log_series *series);
/* Closes the last part. The code is ENOENT if someone deleted that part meanwhile. */
MUST_CHECK struct error *log_series_finish(struct log_series *series);

/* The path of the newest part, or NULL before the first block. */
const char *log_series_path(const struct log_series *series);
