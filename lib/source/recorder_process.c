#include "source/recorder_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

enum {
	REAP_POLL_MS = 2,
	TERMINATE_MS = 2000,
};

static const char *const record_words[] = { "record", "--until-stdin-closes", "-o", "-", NULL };

struct argument_list {
	ARRAY_MEMBERS(const char *);
};

static struct error *add_words(struct argument_list *words, const char *const *more)
{
	for (; *more; more++)
		TRY(ARRAY_PUSH(words, *more));
	return NULL;
}

/* Inside single quotes, fish still interprets \ and csh !. So they are escaped outside, like '. */
static void append_quoted(struct buffer *line, const char *word)
{
	buffer_append(line, "'", 1);
	for (; *word; word++) {
		if (strchr("'\\!", *word))
			buffer_append(line, (char[]){ '\'', '\\', *word, '\'' }, 4);
		else
			buffer_append(line, word, 1);
	}
	buffer_append(line, "'", 1);
}

/* ssh hands the remote shell one line. The ~/ of the program is left for it to expand. */
static struct error *make_shell_line(const struct argument_list *words, struct buffer *line)
{
	buffer_append(line, "exec", 4);
	for (size_t i = 0; i < words->count; i++) {
		size_t home = i == 0 && text_starts_with(words->items[i], "~/") ? 2 : 0;

		buffer_append(line, " ~/", 1 + home);
		append_quoted(line, words->items[i] + home);
	}
	buffer_append(line, "", 1);
	return buffer_check(line);
}

static int spawn(const char *const *words, bool is_ssh, const int standard_fds[3], pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked;
	sigset_t usual;
	int code = 0;

	/*
	 * Ctrl-C must not cut the log short, so it reaches us alone. ssh keeps the terminal to ask
	 * for a password, and has the signal blocked instead.
	 */
	sigemptyset(&blocked);
	if (is_ssh)
		sigaddset(&blocked, SIGINT);
	sigemptyset(&usual);
	sigaddset(&usual, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setsigdefault(&attributes, &usual);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      (is_ssh ? 0 : POSIX_SPAWN_SETSID));
	posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3 && !code; fd++)
		code = posix_spawn_file_actions_adddup2(&actions, standard_fds[fd], fd);
	if (!code)
		code = posix_spawnp(pid, words[0], &actions, &attributes, (char *const *)words,
				    environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return code;
}

static struct error *make_pipe(int *read_fd, int *write_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_system(errno, "cannot make a pipe for the recorder");
	*read_fd = ends[0];
	*write_fd = ends[1];
	return NULL;
}

static struct error *start_words(const char *const *words, bool is_ssh,
				 struct recorder_process *process)
{
	AUTO_CLOSE int its_stdin = -1;
	AUTO_CLOSE int its_stdout = -1;
	AUTO_CLOSE int its_stderr = -1;

	TRY(make_pipe(&its_stdin, &process->stdin_fd));
	TRY(make_pipe(&process->log_fd, &its_stdout));
	TRY(make_pipe(&process->message_fd, &its_stderr));
	fcntl(process->log_fd, F_SETFL, O_NONBLOCK);
	fcntl(process->message_fd, F_SETFL, O_NONBLOCK);

	int code =
		spawn(words, is_ssh, (int[]){ its_stdin, its_stdout, its_stderr }, &process->pid);
	struct error *error = code ? error_system(code, "cannot run %s", words[0]) : NULL;

	if (is_ssh && code == ENOENT)
		return error_hint(error, "install an ssh client, and put it on your PATH");
	return error;
}

static struct error *start_ssh(const char *host, const struct argument_list *words,
			       struct recorder_process *process)
{
	SCOPED(buffer) line = { 0 };

	if (!*host || *host == '-')
		return error_hint(
			error_usage("'%s' is not the name of a host", host),
			"write --ssh [USER@]HOST, and put ssh's options in ~/.ssh/config");
	TRY(make_shell_line(words, &line));
	/* -T: a terminal at the other end would change the bytes of the log. */
	return start_words((const char *[]){ "ssh", "-T", "--", host, (char *)line.bytes, NULL },
			   true, process);
}

struct error *recorder_process_start(const struct recorder_command *command,
				     struct recorder_process *process)
{
	AUTO_ARRAY struct argument_list words = { 0 };
	AUTO_FREE char *own_path = NULL;
	const char *program = command->program;

	*process = (struct recorder_process){ .stdin_fd = -1, .log_fd = -1, .message_fd = -1 };
	/* Resolve the link, since the recorder's messages begin with its argv[0]. */
	if (!program && !command->host)
		program = own_path = realpath("/proc/self/exe", NULL);
	TRY(ARRAY_PUSH(&words, program ?: "pmcprof"));
	TRY(add_words(&words, record_words));
	if (command->is_quiet)
		TRY(ARRAY_PUSH(&words, "--quiet"));
	TRY(add_words(&words, command->arguments));
	if (command->host)
		return start_ssh(command->host, &words, process);
	TRY(ARRAY_PUSH(&words, NULL));
	return start_words(words.items, false, process);
}

bool recorder_process_has_ended(struct recorder_process *process)
{
	int status = 0;

	if (process->pid && waitpid(process->pid, &status, WNOHANG) != 0) {
		process->pid = 0;
		process->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return !process->pid;
}

void recorder_process_stop(struct recorder_process *process)
{
	cleanup_close(&process->stdin_fd);
	process->stdin_fd = -1;
}

static bool ends_within(struct recorder_process *process, uint64_t time_ns)
{
	uint64_t deadline_ns = clock_now_ns() + time_ns;

	while (!recorder_process_has_ended(process) && clock_now_ns() < deadline_ns)
		poll(NULL, 0, REAP_POLL_MS);
	return !process->pid;
}

void recorder_process_end(struct recorder_process *process, uint64_t timeout_ns)
{
	recorder_process_stop(process);
	cleanup_close(&process->log_fd);
	process->log_fd = -1;
	if (!ends_within(process, timeout_ns)) {
		kill(process->pid, SIGTERM);
		if (!ends_within(process, TERMINATE_MS * NS_PER_MS)) {
			kill(process->pid, SIGKILL);
			ends_within(process, TERMINATE_MS * NS_PER_MS);
		}
	}
	cleanup_close(&process->message_fd);
	process->message_fd = -1;
}
