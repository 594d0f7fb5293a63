/* FOLDER/before and FOLDER/after, which hold a log for each run and so are SOURCEs. */
#pragma once

#include "report/diff.h"

/* Set lock_fd to -1 and leave the rest zero. */
struct kept_logs {
	int lock_fd;
	char *folders[DIFF_SIDES];
	char *paths[DIFF_SIDES]; /* of the pair that was named last */
};

/* Creates and locks the folder, and deletes the logs of an earlier comparison, but nothing else. */
MUST_CHECK struct error *kept_logs_open(struct kept_logs *logs, const char *folder);
void kept_logs_release(struct kept_logs *logs);

MUST_CHECK struct error *kept_logs_name_pair(struct kept_logs *logs, size_t number);
/* Deletes the logs of the pair that was named last. */
void kept_logs_discard_pair(const struct kept_logs *logs);
