#include "cli/finish.h"

#include <errno.h>

#include "base/file.h"

enum {
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2
};

int cli_finish(struct error *error, int status, const char *help)
{
	AUTO(error) *failure = error_first(error, file_close_output(stdout, NULL));

	/* A reader that has seen enough, such as head, is no failure. */
	if (!failure || failure->code == EPIPE)
		return status;
	if (failure->is_usage && !failure->hint)
		failure = error_hint(failure, "see `%s`", help);
	error_print(failure, stderr);
	return failure->is_usage ? STATUS_USAGE : status ? status : STATUS_FAILURE;
}
