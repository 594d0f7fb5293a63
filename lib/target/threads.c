#include "target/threads.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"

uint32_t threads_process_of(uint32_t tid)
{
	static const char label[] = "\nTgid:";
	SCOPED(buffer) status = { 0 };

	if (!error_absent(file_read(&status, "/proc/%u/status", tid)))
		return 0;

	const char *line = strstr((char *)status.bytes, label);

	return line ? strtoul(line + strlen(label), NULL, 10) : 0;
}

/* `lives` stays false for a thread that is gone. Running out of descriptors must not look so. */
static struct error *read_stat(struct target_thread *thread, bool *lives)
{
	SCOPED(buffer) stat = { 0 };
	AUTO(error) *error = file_read(&stat, "/proc/%u/task/%u/stat", thread->pid, thread->tid);

	if (error && (error->code == EMFILE || error->code == ENOMEM))
		return error_hint(TAKE(error), "raise the limits (ulimit -n, ulimit -v)");
	if (error)
		return NULL;

	/* The name may hold any byte, brackets too, but nothing after it does. */
	const char *open = strchr((char *)stat.bytes, '(');
	const char *close = strrchr((char *)stat.bytes, ')');

	if (!open || !close || close < open || !close[1])
		return NULL;
	snprintf(thread->name, sizeof(thread->name), "%.*s", (int)(close - open - 1), open + 1);
	*lives = close[2] != 'Z' && close[2] != 'X';
	return NULL;
}

bool threads_describe(struct target_thread *thread)
{
	bool lives = false;

	return error_absent(read_stat(thread, &lives)) && lives;
}

static struct error *add_if_living(uint32_t pid, uint32_t tid, struct target_threads *threads)
{
	struct target_thread thread = { .pid = pid, .tid = tid };
	bool lives = false;

	TRY(read_stat(&thread, &lives));
	return lives ? ARRAY_PUSH(threads, thread) : NULL;
}

struct error *threads_add_one(uint32_t tid, struct target_threads *threads)
{
	return add_if_living(threads_process_of(tid), tid, threads);
}

static struct error *list_numbers(const char *path, struct id_list *numbers)
{
	DIR *folder = opendir(path);
	struct error *error = NULL;

	if (!folder && (errno == EMFILE || errno == ENOMEM))
		return error_hint(error_system(errno, "cannot list %s", path),
				  "raise the limits (ulimit -n, ulimit -v)");
	if (!folder)
		return NULL;
	for (struct dirent *entry; !error && (entry = readdir(folder));) {
		uint32_t number = strtoul(entry->d_name, NULL, 10);

		if (number)
			error = ARRAY_PUSH(numbers, number);
	}
	closedir(folder);
	return error;
}

static struct error *list_tids(uint32_t pid, struct id_list *tids)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_numbers(path, tids);
}

struct error *threads_add_process(uint32_t pid, struct target_threads *threads)
{
	AUTO_ARRAY struct id_list tids = { 0 };

	TRY(list_tids(pid, &tids));
	ARRAY_EACH(tid, &tids)
		TRY(add_if_living(pid, *tid, threads));
	return NULL;
}

struct error *threads_add_ids(uint32_t pid, struct target_threads *threads)
{
	AUTO_ARRAY struct id_list tids = { 0 };

	TRY(list_tids(pid, &tids));
	ARRAY_EACH(tid, &tids)
		TRY(ARRAY_PUSH(threads, (struct target_thread){ pid, *tid }));
	return NULL;
}

struct error *threads_add_all(struct target_threads *threads)
{
	AUTO_ARRAY struct id_list pids = { 0 };

	TRY(list_numbers("/proc", &pids));
	ARRAY_EACH(pid, &pids)
		TRY(threads_add_process(*pid, threads));
	return NULL;
}

bool threads_process_lives(uint32_t pid)
{
	AUTO_ARRAY struct id_list tids = { 0 };

	if (threads_describe(&(struct target_thread){ .pid = pid, .tid = pid }))
		return true;
	/* A main thread that has exited stays, as a zombie; the others vanish. */
	return !error_absent(list_tids(pid, &tids)) || tids.count > 1;
}
