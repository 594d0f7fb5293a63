/* --split and --keep, for `record` and `collect`. */
#pragma once

#include "cli/flags.h"

/* Fills a struct log_rotation. */
extern const struct flag rotation_flags[];
