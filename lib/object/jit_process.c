#include "object/jit_process.h"

#include <errno.h>

#include "base/clock.h"
#include "object/jit_home.h"

enum {
	/* Ancestors beyond these lend no names, so that a chain of forks holds a bounded memory. */
	MOST_ANCESTORS = 16
};

struct jit_process {
	struct jit_context *context;
	unsigned references;
	struct jit_process *parent;
	unsigned ancestors;
	uint64_t started_ns;
	struct jit_home home;
	bool has_ended;
	struct jit_progress progress;
	uint64_t inherited_version; /* the sum of its ancestors' versions */

	struct jit_history dump_history;
	struct jitdump *dump;
	bool has_dump_failed;

	struct jit_history map_history;
	struct jit_map *map;
	int map_fd; /* map's, or -1 */
	struct watched_file *watched_map;
	bool is_map_done;
};

struct error *jit_process_create(struct jit_context *context, uint32_t pid, uint64_t started_ns,
				 struct jit_process *parent, struct jit_process **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct jit_process){ context, .references = 1, .started_ns = started_ns,
				      .home = { pid, pid, .tmp_fd = -1 }, .map_fd = -1 };
	if (context->watcher)
		(*out)->home = jit_home_find(pid, parent ? &parent->home : NULL);
	if (parent && parent->ancestors < MOST_ANCESTORS) {
		(*out)->parent = jit_process_hold(parent);
		(*out)->ancestors = parent->ancestors + 1;
	}
	return NULL;
}

struct jit_process *jit_process_hold(struct jit_process *process)
{
	process->references++;
	return process;
}

void jit_process_drop(struct jit_process *process)
{
	if (!process || --process->references)
		return;
	jit_process_drop(process->parent);
	watched_file_destroy(process->watched_map);
	jit_map_destroy(process->map);
	jitdump_destroy(process->dump);
	jit_history_release(&process->map_history);
	jit_history_release(&process->dump_history);
	jit_home_release(&process->home);
	free(process);
}

uint32_t jit_process_pid(const struct jit_process *process)
{
	return process->home.pid;
}

uint32_t jit_process_own_pid(const struct jit_process *process)
{
	return process->home.own_pid;
}

struct error *jit_process_add_dump(struct jit_process *process, int fd)
{
	if (!process->dump)
		return jitdump_create(fd, &process->dump_history, &process->dump);
	close(fd);
	return NULL;
}

void jit_process_end(struct jit_process *process)
{
	process->has_ended = true;
}

bool jit_process_has_ended(const struct jit_process *process)
{
	return process->has_ended;
}

static struct error *seek_live_map(struct jit_process *process)
{
	int fd = jit_home_open_map(&process->home, process->started_ns, process->map_fd);

	/* It is tried again at the next update. */
	if (fd < 0 && errno == EMFILE && !process->map && !process->context->first_failure)
		process->context->first_failure =
			error_system(EMFILE, "perf-%u.map", process->home.own_pid);
	if (fd < 0)
		return NULL;
	watched_file_destroy(TAKE(process->watched_map));
	if (process->map)
		jit_map_replace(process->map, fd);
	else
		TRY(jit_map_create(fd, &process->map_history, &process->map));
	process->map_fd = fd;
	return watched_file_create(process->context->watcher, fd,
				   process->progress.checked_ns ?: process->started_ns,
				   &process->watched_map);
}

static struct error *update_live_map(struct jit_process *process, uint64_t *budget_bytes)
{
	TRY(seek_live_map(process));
	if (!process->map)
		return NULL;

	AUTO_ARRAY struct file_changes changes = watched_file_take_changes(process->watched_map);

	ARRAY_EACH(change, &changes)
		TRY(jit_map_note(process->map, *change));
	if (process->has_ended)
		jit_map_end(process->map);
	process->progress.version += changes.count;
	return jit_map_read(process->map, budget_bytes);
}

static struct error *read_recorded_map(struct jit_process *process)
{
	const struct root *root = process->context->root;
	int fd = root ? jit_map_open_recorded(root, process->home.pid) : -1;

	process->is_map_done = true;
	return fd < 0 ? NULL : jit_map_read_whole(fd, &process->map_history);
}

/* A file that cannot be read costs its further names, and must not cost the recording. */
static struct error *keep_failure(struct jit_process *process, struct error *error, bool is_dump)
{
	if (!error || error->code == ENOMEM)
		return error;
	*(is_dump ? &process->has_dump_failed : &process->is_map_done) = true;
	process->context->first_failure =
		error_first(process->context->first_failure,
			    error_context(error, is_dump ? "jit-%u.dump" : "perf-%u.map",
					  process->home.own_pid));
	return NULL;
}

static struct error *update(struct jit_process *process, uint64_t *budget_bytes)
{
	bool is_live = process->context->watcher;
	uint64_t now_ns = is_live ? clock_perf_ns() : UINT64_MAX;
	struct jit_progress *progress = &process->progress;
	/* Records are written while the file is being read. */
	struct time_window lifetime = { process->started_ns, is_live ? now_ns + NS_PER_S : now_ns };

	if (process->dump && !process->has_dump_failed)
		TRY(keep_failure(process,
				 jitdump_read(process->dump, lifetime,
					      process->context->has_monotonic_clock, budget_bytes),
				 true));
	if (!process->is_map_done)
		TRY(keep_failure(process,
				 is_live ? update_live_map(process, budget_bytes)
					 : read_recorded_map(process),
				 false));
	/* The files of an ended process are read once more, and then its pid may be another's. */
	process->is_map_done |= process->has_ended && *budget_bytes;
	progress->checked_ns = now_ns;
	progress->settled_ns = MIN(process->dump ? process->dump_history.settled_ns : UINT64_MAX,
				   process->map ? process->map_history.settled_ns : UINT64_MAX);
	return NULL;
}

static uint64_t count_changes(const struct jit_process *process)
{
	return process->dump_history.arrivals.count + process->map_history.arrivals.count;
}

struct error *jit_process_update(struct jit_process *process, uint64_t budget_bytes)
{
	uint64_t inherited = 0;

	if (!process->context->watcher)
		budget_bytes = UINT64_MAX;
	for (struct jit_process *at = process; at; at = at->parent) {
		uint64_t before = count_changes(at);

		TRY(update(at, &budget_bytes));
		at->progress.version += count_changes(at) - before;
		inherited += at == process ? 0 : at->progress.version;
	}
	process->progress.version += inherited != process->inherited_version;
	process->inherited_version = inherited;
	process->progress.is_behind = !budget_bytes;
	return NULL;
}

const struct jit_progress *jit_process_progress(const struct jit_process *process)
{
	return &process->progress;
}

struct jit_match jit_process_find(const struct jit_process *process, uint64_t address,
				  uint64_t time_ns)
{
	struct jit_match match = jit_history_find(&process->dump_history, address, time_ns);

	if (match.verdict == JIT_UNLISTED)
		match = jit_history_find(&process->map_history, address, time_ns);
	if (!process->parent || (match.verdict != JIT_UNLISTED && match.earliest_ns <= time_ns))
		return match;

	/* What the parent has generated since the fork is not in this process. */
	struct jit_match inherited =
		jit_process_find(process->parent, address, process->started_ns);

	if (inherited.verdict == JIT_UNLISTED || inherited.earliest_ns > process->started_ns)
		return match;
	inherited.is_last = match.verdict == JIT_UNLISTED;
	return inherited;
}

bool jit_process_find_line(struct jit_process *process, const struct jit_match *match,
			   uint64_t address, struct log_line *out)
{
	while (process && match->history != &process->dump_history)
		process = process->parent;
	return process && jitdump_find_line(process->dump, match, address, out);
}
