/* The counters of a request, on their targets. */
#pragma once

#include "pmcstat/request.h"

struct measurement;

/*
 * Opens every counter; a command is held. Counts are printed to `text`. Without -O, entries for a
 * log go to a pipe. Call it before starting threads.
 */
MUST_CHECK struct error *measurement_create(const struct pmcstat_request *request, FILE *text,
					    struct measurement **out);
void measurement_destroy(struct measurement *measurement);
DEFINE_AUTO(measurement)

/* Measures until the target is over, and ends the log. *status is the command's. */
MUST_CHECK struct error *measurement_run(struct measurement *measurement, int *status);

/* Reads the log from the pipe that `source` names. */
typedef struct error *measurement_reader(const struct pmcstat_request *request, const char *source,
					 struct target *target, FILE *text);

/* The same on a thread of its own, while this thread calls read. */
MUST_CHECK struct error *measurement_run_and_read(struct measurement *measurement,
						  measurement_reader *read, int *status);
