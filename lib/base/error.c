#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"

/* Shared and never written, since there may be no memory left to make one. */
const struct error the_no_memory_error = {
	.message = "out of memory",
	.hint = "free some memory, or raise the limit (ulimit -v)",
	.code = ENOMEM,
};

/* Expands the variable arguments of the calling function; NULL if memory runs out. */
#define FORMAT_ARGUMENTS(format)                                                                   \
	({                                                                                         \
		va_list arguments;                                                                 \
		char *expanded;                                                                    \
		va_start(arguments, format);                                                       \
		if (vasprintf(&expanded, format, arguments) < 0)                                   \
			expanded = NULL;                                                           \
		va_end(arguments);                                                                 \
		expanded;                                                                          \
	})

static struct error *error_adopt(char *message, int code, bool is_usage)
{
	struct error *error = message ? malloc(sizeof(*error)) : NULL;

	if (!error) {
		free(message);
		return error_no_memory();
	}
	*error = (struct error){ .message = message, .code = code, .is_usage = is_usage };
	return error;
}

struct error *error_create(const char *format, ...)
{
	return error_adopt(FORMAT_ARGUMENTS(format), 0, false);
}

struct error *error_usage(const char *format, ...)
{
	return error_adopt(FORMAT_ARGUMENTS(format), 0, true);
}

struct error *error_system(int code, const char *format, ...)
{
	AUTO_FREE char *action = FORMAT_ARGUMENTS(format);

	TRY_ALLOC(action);
	return error_adopt(text_format("%s: %s", action, strerror(code)), code, false);
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	if (error != error_no_memory()) {
		char *hint = FORMAT_ARGUMENTS(format);

		free(error->hint);
		error->hint = hint;
	}
	return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
	if (!error || error == error_no_memory())
		return error;

	AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
	char *message = context ? text_format("%s: %s", context, error->message) : NULL;

	if (message) {
		free(error->message);
		error->message = message;
	}
	return error;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_destroy(second);
	return first;
}

void error_destroy(struct error *error)
{
	if (!error || error == error_no_memory())
		return;
	free(error->message);
	free(error->hint);
	free(error);
}

bool error_absent(struct error *error)
{
	bool is_absent = !error;

	error_destroy(error);
	return is_absent;
}

static void print_line(FILE *stream, const char *lead, const char *separator, const char *text)
{
	flockfile(stream);
	fprintf(stream, "%s%s", lead, separator);
	text_write(stream, text, "");
	fputc('\n', stream);
	fflush(stream);
	funlockfile(stream);
}

void error_print(const struct error *error, FILE *stream)
{
	if (!stream)
		return;
	print_line(stream, program_invocation_short_name, ": ", error->message);
	if (error->hint)
		print_line(stream, "", "  ", error->hint);
}

void notice(FILE *stream, const char *format, ...)
{
	if (!stream)
		return;

	AUTO_FREE char *text = FORMAT_ARGUMENTS(format);

	print_line(stream, program_invocation_short_name, ": ",
		   text ? text : error_no_memory()->message);
}
