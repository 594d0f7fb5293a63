#include "source/recorder_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "source/device_requests.h"

enum {
	REAP_POLL_MS = 2,
	TERMINATE_MS = 2000,
	STATUS_USAGE = 2,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

static const char *const record_words[] = { "record", "--until-stdin-closes", "-o", "-", NULL };

static struct error *add_words(struct argument_list *words, const char *const *more)
{
	for (; *more; more++)
		TRY(ARRAY_PUSH(words, *more));
	return NULL;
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

/* Unlike a pipe, it can be shut down while another thread is writing to it. */
static struct error *make_socket_pair(int *read_fd, int *write_fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_system(errno, "cannot make a socket for ssh");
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

	TRY((is_ssh ? make_socket_pair : make_pipe)(&its_stdin, &process->stdin_fd));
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

static struct error *start_ssh(const struct ssh_options *ssh, enum ssh_job job,
			       const struct argument_list *arguments,
			       struct recorder_process *process)
{
	SCOPED(ssh_line) line = { 0 };

	TRY(ssh_line_make(ssh, job, arguments, &line));
	TRY(start_words(line.words.items, true, process));
	return device_requests_start(process->requests, take_fd(&process->message_fd),
				     fcntl(process->stdin_fd, F_DUPFD_CLOEXEC, 0));
}

static struct error *add_rule_flags(struct argument_list *words, const struct rule_places *rules)
{
	if (rules->sysroot)
		TRY(add_words(words, (const char *[]){ "--sysroot", rules->sysroot, NULL }));
	for (size_t i = 0; i < rules->folders.count; i++)
		TRY(add_words(words,
			      (const char *[]){ "--symbols", rules->folders.paths[i], NULL }));
	return NULL;
}

#define NO_PROCESS ((struct recorder_process){ .stdin_fd = -1, .log_fd = -1, .message_fd = -1 })

struct error *recorder_process_start(const struct recorder_command *command, FILE *messages,
				     struct recorder_process *process)
{
	const struct ssh_options *ssh = &command->ssh;
	bool has_rules = rule_places_are_set(&command->rules);
	AUTO_ARRAY struct argument_list words = { 0 };
	/* Resolve the link, since the recorder's messages begin with its argv[0]. */
	AUTO_FREE char *own_path = realpath("/proc/self/exe", NULL);

	*process = NO_PROCESS;
	if (!ssh->host)
		TRY(ARRAY_PUSH(&words, own_path ?: "pmcprof"));
	TRY(add_words(&words, record_words));
	if (command->is_quiet)
		TRY(ARRAY_PUSH(&words, "--quiet"));
	if (!ssh->host)
		TRY(add_rule_flags(&words, &command->rules));
	TRY(add_words(&words, command->arguments));
	if (!ssh->host) {
		TRY(ARRAY_PUSH(&words, NULL));
		return start_words(words.items, false, process);
	}
	TRY(device_requests_create(ssh, has_rules ? &command->rules : NULL, messages,
				   &process->requests));
	return start_ssh(ssh, has_rules ? SSH_RECORD_WITH_RULES : SSH_RECORD, &words, process);
}

struct error *recorder_process_start_printing(const struct ssh_options *ssh,
					      const struct argument_list *arguments, FILE *messages,
					      struct recorder_process *process)
{
	*process = NO_PROCESS;
	TRY(device_requests_create(ssh, NULL, messages, &process->requests));
	return start_ssh(ssh, SSH_PRINT, arguments, process);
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
	if (process->requests)
		shutdown(process->stdin_fd, SHUT_WR);
	cleanup_close(&process->stdin_fd);
	process->stdin_fd = -1;
}

bool recorder_process_await(struct recorder_process *process, uint64_t time_ns)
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
	if (!recorder_process_await(process, timeout_ns)) {
		kill(process->pid, SIGTERM);
		if (!recorder_process_await(process, TERMINATE_MS * NS_PER_MS)) {
			kill(process->pid, SIGKILL);
			recorder_process_await(process, TERMINATE_MS * NS_PER_MS);
		}
	}
	cleanup_close(&process->message_fd);
	process->message_fd = -1;
	if (process->requests)
		error_destroy(device_requests_finish(TAKE(process->requests)));
}

struct error *recorder_process_explain(struct recorder_process *process,
				       const struct ssh_options *ssh)
{
	const char *host = ssh->host;
	int status = process->status;

	if (process->requests)
		TRY(device_requests_finish(TAKE(process->requests)));
	if (host && status == SSH_STATUS_FAILED)
		return ssh_explain_failure(ssh);

	struct error *error =
		error_create("the recorder%s%s ended with status %d before it sent a log",
			     host ? " on " : "", host ?: "", status);

	error->is_usage = status == STATUS_USAGE;
	if (ssh->program && (status == STATUS_NOT_FOUND || status == STATUS_CANNOT_RUN))
		return error_hint(error, "if it is pmcprof that cannot be run there, leave out "
					 "--remote-program, and one is uploaded");
	return error;
}
