#include "target/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"

enum {
	FIRST_LISTING_BYTES = 32 << 10,
	LONGEST_ENTRY_BYTES = 64, /* of a dirent64 whose name is a number */
	DOT_ENTRIES = 2,
	MOST_LISTINGS = 1000,
};

static bool is_out_of_resources(int code)
{
	return code == EMFILE || code == ENFILE || code == ENOMEM;
}

uint32_t threads_process_of(uint32_t tid)
{
	static const char label[] = "\nTgid:";
	SCOPED(buffer) status = { 0 };

	if (!error_absent(file_read(&status, "/proc/%u/status", tid)))
		return 0;

	const char *line = strstr((char *)status.bytes, label);

	return line ? strtoul(line + strlen(label), NULL, 10) : 0;
}

struct error *threads_read_status(uint32_t pid, uint32_t tid, struct thread_status *status)
{
	SCOPED(buffer) stat = { 0 };
	AUTO(error) *error = file_read(&stat, "/proc/%u/task/%u/stat", pid, tid);

	*status = (struct thread_status){ 0 };
	if (error && is_out_of_resources(error->code))
		return error_hint(TAKE(error), "raise the limits (ulimit -n, ulimit -v)");
	if (error)
		return NULL;

	/* The name may hold any byte, brackets too, but nothing after it does. */
	const char *open = strchr((char *)stat.bytes, '(');
	const char *close = strrchr((char *)stat.bytes, ')');

	if (!open || !close || close < open || !close[1] || !close[2])
		return NULL;
	snprintf(status->name, sizeof(status->name), "%.*s", (int)(close - open - 1), open + 1);
	status->state = close[2];
	status->parent_pid = strtoul(close + 3, NULL, 10);
	return NULL;
}

int64_t threads_run_time_ns(uint32_t pid, uint32_t tid)
{
	return file_read_number(-1, "/proc/%u/task/%u/schedstat", pid, tid);
}

bool threads_describe(struct target_thread *thread)
{
	struct thread_status status;

	if (!error_absent(threads_read_status(thread->pid, thread->tid, &status)) || !status.state)
		return false;
	memcpy(thread->name, status.name, sizeof(thread->name));
	return thread_status_is_alive(&status);
}

static struct error *add_if_living(uint32_t pid, uint32_t tid, struct target_threads *threads)
{
	struct target_thread thread = { .pid = pid, .tid = tid };
	struct thread_status status;

	TRY(threads_read_status(pid, tid, &status));
	memcpy(thread.name, status.name, sizeof(thread.name));
	return thread_status_is_alive(&status) ? ARRAY_PUSH(threads, thread) : NULL;
}

struct error *threads_add_one(uint32_t tid, struct target_threads *threads)
{
	struct thread_status status;

	/* This tells a lack of resources, which threads_process_of cannot, from a thread's end. */
	TRY(threads_read_status(tid, tid, &status));
	return add_if_living(threads_process_of(tid), tid, threads);
}

/* What one getdents call gave of a folder in /proc. */
struct listing {
	struct id_list *numbers;
	int64_t end_position;
	bool has_more; /* a signal ends the call early */
};

static struct error *list_at_once(int fd, struct listing *listing)
{
	SCOPED(buffer) entries = { 0 };
	size_t room = FIRST_LISTING_BYTES;
	struct dirent64 head;
	ssize_t size;

	for (;; room *= 4) {
		TRY_ALLOC(buffer_room(&entries, room));
		lseek(fd, 0, SEEK_SET);
		size = getdents64(fd, entries.bytes, room);
		if (size < (ssize_t)(room - LONGEST_ENTRY_BYTES))
			break;
	}
	listing->has_more = getdents64(fd, &head, sizeof(head)) > 0;
	listing->numbers->count = 0;
	for (ssize_t at = 0; at < size; at += head.d_reclen) {
		const char *entry = (const char *)entries.bytes + at;
		uint32_t number = strtoul(entry + offsetof(struct dirent64, d_name), NULL, 10);

		memcpy(&head, entry, offsetof(struct dirent64, d_name));
		listing->end_position = head.d_off;
		if (number)
			TRY(ARRAY_PUSH(listing->numbers, number));
	}
	return NULL;
}

/*
 * The kernel ends a listing of threads, with no sign, if the one that it has reached exits. A
 * further call resumes by position, which skips some. That thread is either the last entry, or it
 * has no entry (or one called 0, before Linux 5.16) and has still taken up a position.
 */
static bool has_all_threads(int fd, const struct listing *listing)
{
	const struct id_list *tids = listing->numbers;
	char last[16];

	snprintf(last, sizeof(last), "%u", tids->items[tids->count - 1]);
	return listing->end_position == (int64_t)(DOT_ENTRIES + tids->count) &&
	       faccessat(fd, last, F_OK, 0) == 0;
}

static struct error *list_numbers(const char *path, bool is_of_threads, struct id_list *numbers)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct listing listing = { numbers };

	if (fd < 0 && is_out_of_resources(errno))
		return error_hint(error_system(errno, "cannot list %s", path),
				  "raise the limits (ulimit -n, ulimit -v)");
	if (fd < 0)
		return NULL;
	for (int i = 0; i < MOST_LISTINGS; i++) {
		TRY(list_at_once(fd, &listing));
		if (listing.has_more)
			continue;
		if (!is_of_threads || !numbers->count || has_all_threads(fd, &listing))
			return NULL;
	}
	return error_hint(error_create("cannot list %s: threads come and go too fast", path),
			  "start the program as a command, or name its cgroup");
}

struct error *threads_list_pids(struct id_list *pids)
{
	return list_numbers("/proc", false, pids);
}

static struct error *list_tids(uint32_t pid, struct id_list *tids)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_numbers(path, true, tids);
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

	TRY(threads_list_pids(&pids));
	ARRAY_EACH(pid, &pids)
		TRY(threads_add_process(*pid, threads));
	return NULL;
}

bool threads_thread_lives(uint32_t tid)
{
	struct thread_status status;

	return !error_absent(threads_read_status(tid, tid, &status)) ||
	       thread_status_is_alive(&status);
}

bool threads_process_lives(uint32_t pid)
{
	AUTO_ARRAY struct id_list tids = { 0 };

	if (threads_thread_lives(pid))
		return true;
	/* A main thread that has exited stays, as a zombie; the others vanish. */
	return !error_absent(list_tids(pid, &tids)) || tids.count > 1;
}
