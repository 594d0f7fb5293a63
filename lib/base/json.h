/* What Jansson needs to carry untrusted names. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* A JSON string of any bytes, with invalid UTF-8 written as \xNN; NULL if memory runs out. */
json_t *json_text(const char *text);

/* Appends item, which it takes. A NULL item means that memory ran out. */
MUST_CHECK struct error *json_append(json_t *array, json_t *item);
/* Sets a member to value, which it takes. A NULL value means that memory ran out. */
MUST_CHECK struct error *json_set(json_t *object, const char *key, json_t *value);

/* Writes value, which it takes, as one line of ASCII. A NULL value means that memory ran out. */
MUST_CHECK struct error *json_write_line(json_t *value, FILE *stream);
