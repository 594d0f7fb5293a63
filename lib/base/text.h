/* Untrusted names made safe to show, and numbers made easy to read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

static inline bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A new formatted string, or NULL if memory runs out. */
PRINTF_LIKE(1) char *text_format(const char *format, ...);

/*
 * Writes text as printable UTF-8. Control characters, marks that change the direction of text,
 * invalid bytes and the ASCII characters in `special` become \xNN. Returns the columns taken.
 */
size_t text_write(FILE *stream, const char *text, const char *special);
/* The same in exactly `columns` columns: padded with spaces, or cut. */
void text_write_fitted(FILE *stream, const char *text, size_t columns);
/* Takes a line of progress off a terminal, at once. */
void text_erase_line(FILE *stream);
/* What text_write would write, as a new string; NULL if memory runs out. */
char *text_escape(const char *text, const char *special);
/* The columns that text_write would take. */
size_t text_columns(const char *text);
/* A new copy of text in which only invalid UTF-8 is escaped: for formats that quote the rest. */
char *text_valid_utf8(const char *text);

/* A short text returned by value, for use as an argument: `text_size(n).text`. */
struct phrase {
	char text[32];
};

struct phrase text_count(uint64_t count);      /* 1,234,567 */
struct phrase text_size(uint64_t size_bytes);  /* 1.2 MiB */
struct phrase text_duration(uint64_t time_ns); /* 1.23 ms */

/* part as a percentage of whole; 0 if whole is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
