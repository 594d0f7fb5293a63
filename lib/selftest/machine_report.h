#pragma once

#include "perf/pmu.h"

/* What a bug report needs to know of this machine: processor, kernel, PMUs and settings. */
void machine_report_write(const struct pmus *cores, FILE *stream);
