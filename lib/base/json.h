/*
 * All JSON is written here. Build a small document as Jansson values and pass it to
 * json_write_line; write a large one piece by piece through a json_stream.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* A JSON string of any bytes, with invalid UTF-8 written as \xNN; NULL if memory runs out. */
json_t *json_text(const char *text);
/* The same with all that text_write escapes as \xNN: for readers that print names as they are. */
json_t *json_printable(const char *text);

/* Appends item, which it takes. A NULL item means that memory ran out. */
MUST_CHECK struct error *json_append(json_t *array, json_t *item);
/* Sets a member to value, which it takes. A NULL value means that memory ran out. */
MUST_CHECK struct error *json_set(json_t *object, const char *key, json_t *value);

/* Writes value, which it takes, as one line of ASCII. A NULL value means that memory ran out. */
MUST_CHECK struct error *json_write_line(json_t *value, FILE *stream);

/*
 * One line of JSON that is never held in memory. Set the first members and leave the rest zero.
 * In the calls below, `key` is a literal inside an object, and NULL anywhere else.
 */
struct json_stream {
	FILE *file;
	bool is_compact; /* no space after commas and colons */
	bool is_in_html; /* "<" is escaped, so that no string can end a <script> element */
	bool has_items;
	bool failed;	  /* memory ran out; json_stream_finish reports it */
	uint64_t nesting; /* a bit for each open level, innermost lowest: set for an object */
};

void json_stream_object(struct json_stream *stream, const char *key);
void json_stream_array(struct json_stream *stream, const char *key);
/* Closes the innermost object or array. */
void json_stream_close(struct json_stream *stream);
/* Ends the line. The stream can then take another. */
MUST_CHECK struct error *json_stream_finish(struct json_stream *stream);

/* These two take their value, which is NULL if memory ran out. */
void json_stream_value(struct json_stream *stream, const char *key, json_t *value);
/* Adds the members of a non-empty object to the open one. */
void json_stream_members(struct json_stream *stream, json_t *object);

/* Numbers without an allocation each. The second writes value / 10^decimals exactly. */
void json_stream_unsigned(struct json_stream *stream, const char *key, uint64_t value);
void json_stream_decimal(struct json_stream *stream, const char *key, uint64_t value,
			 unsigned decimals);

/* For a value that is written many times: encodes it once. Takes value; NULL if memory runs out. */
char *json_encode(json_t *value);
void json_stream_encoded(struct json_stream *stream, const char *key, const char *encoded);
