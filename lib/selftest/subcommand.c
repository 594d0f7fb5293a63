#include "selftest/subcommand.h"

#include <errno.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"

void subcommand_result_release(struct subcommand_result *result)
{
	buffer_release(&result->output);
}

/* Returns 0 or an errno value. A child inherits the CPUs of the thread that starts it. */
static int spawn_on(const char *const *words, int cpu, int output_fd, int messages_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	cpu_set_t before, chosen;

	CPU_ZERO(&chosen);
	CPU_SET(cpu < 0 ? 0 : cpu, &chosen);
	if (cpu >= 0 && (sched_getaffinity(0, sizeof(before), &before) != 0 ||
			 sched_setaffinity(0, sizeof(chosen), &chosen) != 0))
		return errno;
	posix_spawn_file_actions_init(&actions);

	int code = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO)
			   ?: posix_spawn_file_actions_adddup2(&actions, messages_fd, STDERR_FILENO)
			   ?: posix_spawn(pid, words[0], &actions, NULL, (char *const *)words, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (cpu >= 0)
		sched_setaffinity(0, sizeof(before), &before);
	return code;
}

struct error *subcommand_run(const char *const *words, int cpu, FILE *transcript,
			     struct subcommand_result *result)
{
	AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
	AUTO_CLOSE int messages_fd = memfd_create("messages", MFD_CLOEXEC);
	SCOPED(buffer) messages = { 0 };
	int status = 0;
	pid_t pid = 0;
	int code = output_fd < 0 || messages_fd < 0
			   ? errno
			   : spawn_on(words, cpu, output_fd, messages_fd, &pid);

	if (code || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return error_system(code ?: errno, "cannot run %s", words[0]);
	result->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	TRY(file_read(&result->output, "/proc/self/fd/%d", output_fd));
	TRY(file_read(&messages, "/proc/self/fd/%d", messages_fd));
	fputs("  $", transcript);
	if (cpu >= 0)
		fprintf(transcript, " taskset -c %d", cpu);
	for (; *words; words++)
		fprintf(transcript, " %s", *words);
	fputc('\n', transcript);
	for (char *rest = (char *)messages.bytes, *line; (line = strsep(&rest, "\n"));)
		if (*line)
			fprintf(transcript, "    %s\n", line);
	if (result->status)
		fprintf(transcript, "    (status %d)\n", result->status);
	return NULL;
}
