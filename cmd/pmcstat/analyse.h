/* What is made of a log: text, top, or the files of -G, -F, -g, -m and -a. */
#pragma once

#include "pmcstat/measurement.h"

/* target is NULL for -R; otherwise the source is the pipe of a measurement that is under way. */
measurement_reader analyse;

/* Fails for what would fail only after the measurement or the source has been used up. */
MUST_CHECK struct error *analyse_check(const struct pmcstat_request *request);
