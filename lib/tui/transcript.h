/*
 * What would go to stderr while top has the screen: warnings, the recorder's messages and its
 * command's output. Any thread may write to it.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
	TRANSCRIPT_LINES = 10000,	/* the newest are kept */
	TRANSCRIPT_LONGEST_LINE = 1024, /* bytes; a longer line is folded */
};

struct transcript_line {
	char text[TRANSCRIPT_LONGEST_LINE + 1];
};

struct transcript;

/* Until transcript_hold, all goes straight on to `destination`. */
MUST_CHECK struct error *transcript_create(FILE *destination, struct transcript **out);
void transcript_destroy(struct transcript *transcript);
DEFINE_AUTO(transcript)

/* The transcript owns it. */
FILE *transcript_stream(const struct transcript *transcript);

void transcript_hold(struct transcript *transcript);
/* Passes on what was held back, and all that follows. */
void transcript_pass_on(struct transcript *transcript);

/* How many lines were ever held, an unfinished one included. */
uint64_t transcript_count(struct transcript *transcript);
/* A line by its number, from 0; empty if it is no longer kept. */
struct transcript_line transcript_line(struct transcript *transcript, uint64_t number);
