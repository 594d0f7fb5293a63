/* Lines, ended by CR or LF, of a text file that may be large, slow or still growing. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum {
	LINE_READER_BYTES = 32768, /* a longer line is cut */
	LINE_READER_MOST_MIB = 1024
};

/* Set fd, which it does not own, and zero the rest. */
struct line_reader {
	int fd;
	bool is_complete; /* the file will grow no more, so its end also ends a line */
	bool is_skipping; /* the rest of a line that was cut */
	bool has_stop;	  /* for now, the file is taken to end at stop_bytes */
	uint64_t stop_bytes;
	uint64_t read_bytes;
	size_t first, end;
	char bytes[LINE_READER_BYTES + 1];
};

/* The next line without the blanks around it, valid until the next call; NULL at the end. */
MUST_CHECK struct error *line_reader_next(struct line_reader *reader, char **line);

/* Steps over a hexadecimal number, with or without 0x, and the blanks that must follow it. */
bool line_take_hex(char **line, uint64_t *value);
