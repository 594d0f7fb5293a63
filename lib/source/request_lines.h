/* Separates a device's requests from the rest of its stderr, wherever reads happen to end. */
#pragma once

#include "symbol/remote_rules.h"

/* Set the first three members, and zero the rest. */
struct request_lines {
	FILE *messages; /* gets all that is no request; may be NULL */
	void (*answer)(void *context, const char *request); /* without its mark and its newline */
	void *context;
	size_t held;
	char line[DEVICE_LONGEST_REQUEST]; /* what may yet turn out to be a request */
};

void request_lines_feed(struct request_lines *lines, const char *text, size_t size);
/* Passes on what is held. */
void request_lines_finish(struct request_lines *lines);

/* Reads KIND ID PATH. out->path points into text. */
bool request_parse_object(const char *text, struct log_object *out);
