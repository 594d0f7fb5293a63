/* Errors are values. A function that can fail returns NULL, or an error that its caller owns. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define NEW_ERROR __attribute__((warn_unused_result, returns_nonnull))

struct error {
	char *message; /* the cause */
	char *hint;    /* the cure, or NULL */
	int code;      /* an errno value, or 0 */
	bool is_usage; /* the command line is wrong: status 2 */
};

NEW_ERROR PRINTF_LIKE(1) struct error *error_create(const char *format, ...);
NEW_ERROR PRINTF_LIKE(1) struct error *error_usage(const char *format, ...);
/* Ends the message with ": " and the text for code. */
NEW_ERROR PRINTF_LIKE(2) struct error *error_system(int code, const char *format, ...);

/* Inline, so that static analysis sees that a failed allocation is never a success. */
NEW_ERROR static inline struct error *error_no_memory(void)
{
	extern const struct error the_no_memory_error;

	return (struct error *)&the_no_memory_error;
}

/* Sets the cure of error and returns it. */
NEW_ERROR PRINTF_LIKE(2) struct error *error_hint(struct error *error, const char *format, ...);
/* Puts "CONTEXT: " before the message and returns error. NULL stays NULL. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_context(struct error *error, const char *format, ...);
/* Returns first if it is set, and then frees second. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

/* Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_AUTO(error)

/* Frees error and tells whether there was none: for steps whose failure is an answer. */
bool error_absent(struct error *error);

/* Prints "PROGRAM: cause", and the cure on a second line, with untrusted bytes escaped. */
void error_print(const struct error *error, FILE *stream);

/* Prints one line, "PROGRAM: text", with untrusted bytes escaped. A NULL stream is silence. */
PRINTF_LIKE(2) void notice(FILE *stream, const char *format, ...);

#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *tried_ = (call);                                                     \
		if (__builtin_expect(tried_ != NULL, 0))                                           \
			return tried_;                                                             \
	} while (0)

/* For calls that return NULL when memory runs out: `TRY_ALLOC(copy = strdup(name));`. */
#define TRY_ALLOC(pointer)                                                                         \
	do {                                                                                       \
		if (__builtin_expect(!(pointer), 0))                                               \
			return error_no_memory();                                                  \
	} while (0)
