#include "cli/pager.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/buffer.h"

/* Small systems have no less. */
#define DEFAULT_PAGER "command -v less >/dev/null && exec less; exec cat"

enum {
	DEFAULT_ROWS = 24,
	DEFAULT_COLUMNS = 80,
};

struct paged_output {
	const char *command;
	struct winsize screen;
	struct buffer held;  /* until it is longer than the screen */
	size_t rows, column; /* that it takes */
	FILE *pipe;
};

static bool fills_screen(struct paged_output *output, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] == '\n' || ++output->column > output->screen.ws_col) {
			output->rows++;
			output->column = bytes[i] != '\n';
		}
	return output->rows >= output->screen.ws_row;
}

static bool start_pager(struct paged_output *output)
{
	/* The flags that git gives it. */
	if (setenv("LESS", "FRX", false) != 0)
		return false;
	output->pipe =
		popen(output->command, "we"); // NOLINT(cert-env33-c): $PAGER is a shell command
	if (!output->pipe)
		return false;
	/* The terminal is the pager's now. When the user leaves it, writes fail with EPIPE. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	fwrite(output->held.bytes, 1, output->held.size, output->pipe);
	return true;
}

static ssize_t write_paged(void *cookie, const char *bytes, size_t size)
{
	struct paged_output *output = cookie;

	if (output->pipe) {
		if (!ferror(output->pipe))
			fwrite(bytes, 1, size, output->pipe);
		return (ssize_t)size;
	}
	buffer_append(&output->held, bytes, size);
	if (output->held.failed || (fills_screen(output, bytes, size) && !start_pager(output)))
		return 0;
	return (ssize_t)size;
}

static int close_paged(void *cookie)
{
	struct paged_output *output = cookie;

	if (output->pipe)
		pclose(output->pipe);
	else if (output->held.size)
		fwrite(output->held.bytes, 1, output->held.size, stdout);
	buffer_release(&output->held);
	free(output);
	return fflush(stdout);
}

struct error *pager_open(bool is_off, struct pager *out)
{
	const char *command = getenv("PMCPROF_PAGER") ?: getenv("PAGER") ?: DEFAULT_PAGER;
	struct paged_output *output;
	struct winsize screen;

	*out = (struct pager){ stdout, stderr, SIZE_MAX };
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) != 0)
		return NULL;
	screen.ws_row = screen.ws_row ?: DEFAULT_ROWS;
	out->columns = screen.ws_col = screen.ws_col ?: DEFAULT_COLUMNS;
	if (is_off || !command[strspn(command, " \t")])
		return NULL;
	TRY_ALLOC(output = malloc(sizeof(*output)));
	*output = (struct paged_output){ command, screen };

	FILE *stream = fopencookie(
		output, "w", (cookie_io_functions_t){ .write = write_paged, .close = close_paged });

	if (!stream) {
		free(output);
		return error_no_memory();
	}
	out->out = stream;
	if (isatty(STDERR_FILENO))
		out->warnings = stream;
	return NULL;
}

struct error *pager_close(struct pager *pager, struct error *error)
{
	if (pager->out == stdout)
		return error;

	bool has_failed = ferror(pager->out);

	has_failed |= fclose(pager->out) != 0;
	pager->out = stdout;
	pager->warnings = stderr;
	if (error || !has_failed)
		return error;
	return error_hint(error_system(errno, "cannot write through the pager"), "add --no-pager");
}
