/* It polls, since inotify tells neither a write's time nor its size, and instances are rationed. */
#include "object/file_watcher.h"

#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "object/live_files.h"

/* A file is polled more rarely the longer it has been quiet. Its mtime dates the last write. */
#define SHORTEST_INTERVAL_NS (2 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (100 * NS_PER_MS)

enum {
	POLLS_PER_QUIET_TIME = 16,
	MOST_CHANGES = 4096
};

struct watched_file {
	LIST_ENTRY(watched_file) link;
	struct file_watcher *watcher;
	int fd;
	struct stat status;
	uint64_t polled_ns, changed_ns;
	struct file_changes changes;
};

struct file_watcher {
	pthread_mutex_t lock; /* for all but `thread` and `has_thread` */
	pthread_cond_t wake;
	LIST_HEAD(, watched_file) files;
	bool is_ending;
	pthread_t thread;
	bool has_thread;
};

static void poll_file(struct watched_file *file)
{
	struct file_changes *changes = &file->changes;
	uint64_t before_ns = clock_perf_ns();
	struct stat now;

	if (fstat(file->fd, &now) != 0)
		return;
	if (now.st_size != file->status.st_size ||
	    timespec_ns(now.st_mtim) != timespec_ns(file->status.st_mtim)) {
		struct file_change change = { now.st_size,
					      { file->polled_ns, clock_perf_ns() },
					      perf_time_of(now.st_mtim) };

		if (changes->count == MOST_CHANGES)
			change.window.earliest_ns =
				changes->items[--changes->count].window.earliest_ns;
		if (!error_absent(ARRAY_PUSH(changes, change)))
			return;
		file->status = now;
		file->changed_ns = before_ns;
	}
	file->polled_ns = before_ns;
}

static uint64_t next_poll_ns(const struct watched_file *file)
{
	uint64_t interval_ns = (file->polled_ns - file->changed_ns) / POLLS_PER_QUIET_TIME;

	return file->polled_ns + MIN(MAX(interval_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

static void *watch(void *argument)
{
	struct file_watcher *watcher = argument;

	pthread_mutex_lock(&watcher->lock);
	while (!watcher->is_ending) {
		uint64_t now_ns = clock_perf_ns();
		uint64_t wait_ns =
			LIST_EMPTY(&watcher->files) ? 3600 * NS_PER_S : LONGEST_INTERVAL_NS;
		struct watched_file *file;

		LIST_FOREACH(file, &watcher->files, link)
		{
			if (next_poll_ns(file) <= now_ns + SHORTEST_INTERVAL_NS / 2)
				poll_file(file);
			wait_ns =
				MIN(wait_ns, next_poll_ns(file) - MIN(now_ns, next_poll_ns(file)));
		}

		struct timespec until =
			timespec_of(clock_now_ns() + MAX(wait_ns, SHORTEST_INTERVAL_NS));

		pthread_cond_timedwait(&watcher->wake, &watcher->lock, &until);
	}
	pthread_mutex_unlock(&watcher->lock);
	return NULL;
}

struct error *file_watcher_create(struct file_watcher **out)
{
	pthread_condattr_t monotonic;

	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	pthread_mutex_init(&(*out)->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&(*out)->wake, &monotonic);
	pthread_condattr_destroy(&monotonic);
	return NULL;
}

void file_watcher_destroy(struct file_watcher *watcher)
{
	if (!watcher)
		return;
	pthread_mutex_lock(&watcher->lock);
	watcher->is_ending = true;
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->lock);
	if (watcher->has_thread)
		pthread_join(watcher->thread, NULL);
	pthread_cond_destroy(&watcher->wake);
	pthread_mutex_destroy(&watcher->lock);
	free(watcher);
}

struct error *watched_file_create(struct file_watcher *watcher, int fd, uint64_t since_ns,
				  struct watched_file **out)
{
	if (!watcher->has_thread)
		TRY(thread_start(&watcher->thread, "jit-maps", watch, watcher));
	watcher->has_thread = true;
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct watched_file){
		.watcher = watcher, .fd = fd, .polled_ns = since_ns, .changed_ns = since_ns
	};
	poll_file(*out);
	pthread_mutex_lock(&watcher->lock);
	LIST_INSERT_HEAD(&watcher->files, *out, link);
	pthread_cond_signal(&watcher->wake);
	pthread_mutex_unlock(&watcher->lock);
	return NULL;
}

void watched_file_destroy(struct watched_file *file)
{
	if (!file)
		return;
	pthread_mutex_lock(&file->watcher->lock);
	LIST_REMOVE(file, link);
	pthread_mutex_unlock(&file->watcher->lock);
	free(file->changes.items);
	free(file);
}

struct file_changes watched_file_take_changes(struct watched_file *file)
{
	pthread_mutex_lock(&file->watcher->lock);
	poll_file(file);

	struct file_changes changes = file->changes;

	file->changes = (struct file_changes){ 0 };
	pthread_mutex_unlock(&file->watcher->lock);
	return changes;
}
