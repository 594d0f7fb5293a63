/*
 * Linked into a program with `--wrap`, this makes one of the allocations of its own code fail.
 *
 *   FAIL_ALLOCATION=N          the Nth fails, counted from 1
 *   FAIL_ALLOCATION_LOG=FILE   gets the return address of that call, as an offset for addr2line
 */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses):
 * the linker's names */

extern const char __executable_start[];

static atomic_long countdown;
static const char *log_path;
static pid_t first_pid;

static bool fails_now(const char *caller)
{
	if (countdown <= 0 || getpid() != first_pid || --countdown != 0)
		return false;

	char line[32];
	int length = snprintf(line, sizeof(line), "%#tx\n", caller - __executable_start - 1);
	int fd = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (write(fd, line, length) != length)
		abort();
	close(fd);
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                           \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return fails_now(__builtin_return_address(0)) ? failure : __real_##name arguments; \
	}

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list list), (out, format, list))
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), (text, size))

__attribute__((constructor)) static void read_settings(void)
{
	countdown = strtol(getenv("FAIL_ALLOCATION") ?: "0", NULL, 10);
	log_path = getenv("FAIL_ALLOCATION_LOG") ?: "/dev/null";
	first_pid = getpid();
	json_set_alloc_funcs(__wrap_malloc, free);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */
