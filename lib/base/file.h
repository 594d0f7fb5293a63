/* Whole-file and whole-buffer I/O. */
#pragma once

#include "base/buffer.h"

/* Replaces contents with a small file, as in /proc or /sys. A NUL follows, outside its size. */
MUST_CHECK PRINTF_LIKE(2) struct error *file_read(struct buffer *contents, const char *path_format,
						  ...);
/* The decimal number that a small file begins with, or `otherwise`. */
PRINTF_LIKE(2) int64_t file_read_number(int64_t otherwise, const char *path_format, ...);

/* Writes all of the bytes. Returns 0 or an errno value. */
int file_write_all(int fd, const void *bytes, size_t size);

/* Opens path for results; NULL or "-" gives `otherwise`. */
MUST_CHECK struct error *file_open_output(const char *path, FILE *otherwise, FILE **out);
/* Flushes stream, closes it unless it is stdout or stderr, and reports any write that failed. */
MUST_CHECK struct error *file_close_output(FILE *stream, const char *path);

/* Creates a folder and those above it, as `mkdir -p` does. */
MUST_CHECK struct error *file_make_folders(const char *path);

/*
 * Fills a closed stdin, stdout or stderr with a descriptor that fails every read and write and is
 * closed at exec. Otherwise the next file that we open would take its place. Call it first in main.
 */
void file_reserve_standard_fds(void);

/* Lets this process open as many descriptors as its hard limit allows. */
void file_raise_descriptor_limit(void);
