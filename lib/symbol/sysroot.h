/* Makes a sysroot of the files that some frames need. */
#pragma once

#include "symbol/symbolizer.h"

/*
 * Copies each file under its id and, where that is a plain path, under the one that it was found
 * at. Nothing is written outside folder, whatever the paths are and whatever links it holds.
 * Says on `messages` what is missing, and how much was copied.
 */
MUST_CHECK struct error *sysroot_write(struct symbolizer *symbolizer,
				       const struct log_frame *frames, size_t frame_count,
				       const char *folder, FILE *messages);
