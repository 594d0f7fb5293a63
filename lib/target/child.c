#include "target/child.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "perf/ring.h"
#include "target/target.h"

#define CANNOT_RUN "cannot run the command "

enum {
	STATUS_NOT_RUNNABLE = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128,
	LONGEST_SCRIPT_LINE = 256, /* the kernel reads no more of a #! line */
	DYING_MS = 100,		   /* for children that were killed along with the command */
};

int target_failure_status(const struct error *error)
{
	if (!error || !text_starts_with(error->message, CANNOT_RUN))
		return 0;
	return error->code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}

static struct error *cannot_run(const char *name, int code)
{
	struct error *error = error_system(code, CANNOT_RUN "'%s'", name);

	if (code == EACCES)
		return error_hint(error, "make it executable (chmod +x), or name its interpreter");
	if (code == ENOENT && !strchr(name, '/') && access(name, X_OK) == 0)
		return error_hint(error, "it is not in PATH; for the one in this folder write ./%s",
				  name);
	return error_hint(error,
			  "check its name and PATH, and that it is a program for this machine");
}

/* 0, or why exec would refuse the file. */
static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
	return access(path, X_OK) == 0 ? 0 : errno;
}

static struct error *find_program(const char *name, char **out)
{
	const char *folder = getenv("PATH") ?: _PATH_DEFPATH;
	int code = ENOENT;

	if (strchr(name, '/')) {
		if ((code = check_program(name)))
			return cannot_run(name, code);
		TRY_ALLOC(*out = strdup(name));
		return NULL;
	}
	for (bool has_more = *name; has_more;) {
		int length = (int)strcspn(folder, ":");
		AUTO_FREE char *path =
			text_format("%.*s/%s", length ?: 1, length ? folder : ".", name);

		TRY_ALLOC(path);

		int found = check_program(path);

		if (!found) {
			*out = TAKE(path);
			return NULL;
		}
		if (found == EACCES && access(path, F_OK) == 0)
			code = EACCES;
		has_more = folder[length];
		folder += length + has_more;
	}
	return cannot_run(name, code);
}

static struct error *check_interpreter(const char *name, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[LONGEST_SCRIPT_LINE + 1] = "";

	if (fd < 0 || read(fd, line, LONGEST_SCRIPT_LINE) < 2 || !text_starts_with(line, "#!"))
		return NULL;

	char *interpreter = line + 2 + strspn(line + 2, " \t");

	interpreter[strcspn(interpreter, " \t\n")] = 0;

	int code = *interpreter ? check_program(interpreter) : 0;

	if (!code)
		return NULL;
	return error_hint(
		error_system(code, CANNOT_RUN "'%s': its interpreter '%s'", name, interpreter),
		strchr(interpreter, '\r') ? "save the script with LF line endings, not CRLF"
					  : "install that, or correct the script's first line");
}

static _Noreturn void wait_and_exec(int gate, const char *path, char **command,
				    const struct child_setting *setting)
{
	char go;

	if (setting->sends_stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	setrlimit(RLIMIT_NOFILE, &setting->descriptors);
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, &setting->mask, NULL);
		if (setting->before_exec)
			setting->before_exec(setting->before_exec_context);
		execvp(path, command);

		int code = errno;

		send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_FOUND);
}

struct error *child_hold(struct child *child, char **command, const struct child_setting *setting)
{
	AUTO_FREE char *path = NULL;
	int ends[2];

	TRY(find_program(command[0], &path));
	assert(path);
	TRY(check_interpreter(command[0], path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_system(errno, "cannot prepare to run %s", command[0]);

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_hint(error_system(errno, "cannot start a process"),
				  "check the limit on processes (ulimit -u) and free memory");
	if (pid == 0) {
		close(ours);
		wait_and_exec(theirs, path, command, setting);
	}
	/* If our parent left SIGCHLD ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	*child = (struct child){ .pid = pid,
				 .gate = take_fd(&ours),
				 .tracker_fd = -1,
				 .name = command[0],
				 .path = TAKE(path) };
	return NULL;
}

struct error *child_let_run(struct child *child)
{
	AUTO_CLOSE int gate = take_fd(&child->gate);
	int code;

	/*
	 * A child that was killed while it was held takes no byte, and its status tells the rest.
	 */
	if (gate < 0 || send(gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(recv(gate, &code, sizeof(code), MSG_WAITALL)) != sizeof(code))
		return NULL;

	struct error *error = cannot_run(child->name, code);

	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->has_ended = true;
	child->status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
	if (code == ENOENT)
		return error_hint(error,
				  "its dynamic loader is missing: is it built for this system?");
	return error;
}

static bool reap(struct child *child, int flags)
{
	int status = 0;

	if (!child->has_ended && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) != 0) {
		child->has_ended = true;
		child->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
						    : WEXITSTATUS(status);
	}
	return child->has_ended;
}

bool child_has_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

void child_abandon(struct child *child)
{
	if (!child->pid || child->gate < 0)
		return;
	close(take_fd(&child->gate));
	if (!child->has_ended)
		kill(child->pid, SIGKILL);
	reap(child, 0);
	child->status = 0;
}

void child_release(struct child *child)
{
	if (child->pid)
		cleanup_close(&child->tracker_fd);
	free(child->path);
}

/* The event is bound to a CPU only because an inherited one cannot be mapped otherwise. */
void child_track_descendants(struct child *child, uint32_t cpu)
{
	struct perf_event_attr attr = ring_dummy_attr();

	attr.inherit = true;
	child->tracker_fd =
		perf_try_open(&attr, &(struct perf_place){ child->pid, (int)cpu, -1, -1 });
}

/* A mapped event gives POLLHUP once its thread and all that inherited it have exited. */
bool child_left_descendants(const struct child *child)
{
	void *page = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, child->tracker_fd, 0);

	if (page == MAP_FAILED)
		return false;

	bool has_hung_up = poll(&(struct pollfd){ .fd = child->tracker_fd }, 1, DYING_MS) != 0;

	munmap(page, getpagesize());
	return !has_hung_up;
}
