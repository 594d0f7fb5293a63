#include "symbol/jit_map.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "symbol/line_reader.h"

/* A large snapshot takes several writes. What comes this soon after the first is part of it. */
#define SNAPSHOT_WRITE_NS NS_PER_S

enum {
	FINGERPRINT_BYTES = 32768
};

struct jit_map {
	struct jit_history *history;
	ARRAY(struct file_change) changes;
	size_t first_unread; /* in changes */
	uint64_t fingerprint;
	bool is_replaced;
	bool has_ended;
	struct time_window last_change; /* of the last that was read to its end */
	bool ended_in_mid_line;
	struct time_window snapshot; /* from the write before it, until it is surely complete */
	struct line_reader lines;
};

struct error *jit_map_create(int fd, struct jit_history *history, struct jit_map **out)
{
	AUTO_CLOSE int owned = fd;

	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->history = history;
	(*out)->lines.fd = take_fd(&owned);
	return NULL;
}

void jit_map_destroy(struct jit_map *map)
{
	if (!map)
		return;
	close(map->lines.fd);
	free(map->changes.items);
	free(map);
}

void jit_map_replace(struct jit_map *map, int fd)
{
	close(map->lines.fd);
	map->lines.fd = fd;
	map->is_replaced = true;
}

struct error *jit_map_note(struct jit_map *map, struct file_change change)
{
	return ARRAY_PUSH(&map->changes, change);
}

void jit_map_end(struct jit_map *map)
{
	map->has_ended = true;
}

/* A hash of both ends of what has been read. It changes if the file is rewritten. */
static uint64_t take_fingerprint(const struct jit_map *map)
{
	uint8_t bytes[FINGERPRINT_BYTES];
	uint64_t size = MIN(map->lines.read_bytes, sizeof(bytes));
	uint64_t starts[] = { 0, map->lines.read_bytes - size };
	uint64_t hash = 0;

	for (size_t i = 0; i < COUNT_OF(starts) && size; i++) {
		ssize_t got = pread(map->lines.fd, bytes, size, (off_t)starts[i]);

		hash = XXH3_64bits_withSeed(bytes, MAX(got, 0), hash);
	}
	return hash;
}

/* A snapshot says nothing of when its functions came, other than after the file's last lines. */
static struct error *start_over(struct jit_map *map)
{
	struct file_change first = map->changes.items[map->first_unread];
	struct file_change *last = &map->changes.items[map->changes.count - 1];

	map->is_replaced = map->ended_in_mid_line = false;
	map->first_unread = map->changes.count - 1;
	map->snapshot = (struct time_window){ map->last_change.latest_ns,
					      last->window.latest_ns + SNAPSHOT_WRITE_NS };
	map->lines = (struct line_reader){ .fd = map->lines.fd };
	if (lseek(map->lines.fd, 0, SEEK_SET) != 0)
		return error_system(errno, "cannot read it again");
	return jit_history_start_snapshot(map->history, first.window.latest_ns);
}

static struct time_window arrival_of_line(const struct jit_map *map, struct file_change change)
{
	struct time_window window = change.window;
	bool is_last =
		map->lines.read_bytes == change.size_bytes && map->lines.first == map->lines.end;

	if (window.earliest_ns < map->snapshot.latest_ns) {
		window.earliest_ns = map->snapshot.earliest_ns;
	} else if (map->ended_in_mid_line) {
		/* The writer has a buffer, and may have held these lines since it last flushed. */
		window.earliest_ns = map->last_change.earliest_ns;
	} else if (is_last &&
		   window.latest_ns - change.modified_ns <= window.latest_ns - window.earliest_ns) {
		window.earliest_ns = change.modified_ns;
	}
	return window;
}

/* Leaves some of the budget unless it stops short of the change's end. */
static struct error *read_change(struct jit_map *map, struct file_change change,
				 uint64_t *budget_bytes)
{
	struct line_reader *lines = &map->lines;
	uint64_t start = lines->read_bytes;
	uint64_t wanted = change.size_bytes - MIN(start, change.size_bytes);

	lines->stop_bytes = start + MIN(wanted, *budget_bytes);
	lines->has_stop = true;
	lines->is_complete = map->has_ended && wanted < *budget_bytes &&
			     map->first_unread + 1 == map->changes.count;
	*budget_bytes -= MIN(wanted, *budget_bytes);
	for (;;) {
		struct elf_symbol function = { 0 };
		char *line;

		TRY(line_reader_next(lines, &line));
		if (!line)
			return NULL;
		if (!line_take_hex(&line, &function.address) ||
		    !line_take_hex(&line, &function.size) || !*line)
			continue;
		function.name = line;
		TRY(jit_history_add(map->history, function, arrival_of_line(map, change), 0));
	}
}

struct error *jit_map_read(struct jit_map *map, uint64_t *budget_bytes)
{
	if (map->has_ended && !map->changes.count && map->lines.first < map->lines.end)
		TRY(jit_map_note(map,
				 (struct file_change){ map->lines.read_bytes, map->last_change }));
	if (!map->changes.count)
		return NULL;
	if (map->is_replaced || take_fingerprint(map) != map->fingerprint)
		TRY(start_over(map));
	for (; map->first_unread < map->changes.count; map->first_unread++) {
		struct file_change change = map->changes.items[map->first_unread];
		uint64_t tick_after_ns = change.modified_ns + FILE_CLOCK_TICK_NS;

		if (change.modified_ns && tick_after_ns > change.window.earliest_ns)
			change.window.latest_ns = MIN(change.window.latest_ns, tick_after_ns);
		TRY(read_change(map, change, budget_bytes));
		if (!*budget_bytes)
			break;
		map->last_change = change.window;
		map->ended_in_mid_line = map->lines.first < map->lines.end;
		map->history->settled_ns = change.window.earliest_ns < map->snapshot.latest_ns
						   ? map->snapshot.earliest_ns
						   : change.window.earliest_ns;
	}
	if (map->first_unread == map->changes.count)
		map->first_unread = map->changes.count = 0;
	map->fingerprint = take_fingerprint(map);
	return NULL;
}

struct error *jit_map_read_whole(int fd, struct jit_history *history)
{
	AUTO(jit_map) *map = NULL;
	uint64_t budget_bytes = UINT64_MAX;
	struct stat status;

	TRY(jit_map_create(fd, history, &map));
	if (fstat(fd, &status) != 0)
		return error_system(errno, "cannot read it");
	TRY(jit_map_note(map, (struct file_change){ status.st_size, ANY_TIME }));
	jit_map_end(map);
	return jit_map_read(map, &budget_bytes);
}

struct phrase jit_map_path(uint32_t pid)
{
	struct phrase path;

	snprintf(path.text, sizeof(path.text), "/tmp/perf-%u.map", pid);
	return path;
}

int jit_map_open_recorded(const struct root *root, uint32_t pid)
{
	AUTO_CLOSE int fd = pid ? root_open_file(root, jit_map_path(pid).text) : -1;
	struct stat status;

	/* Anyone can put a file of that name in this machine's /tmp. */
	if (fd < 0 || fstat(fd, &status) != 0 ||
	    (!root->sysroot && geteuid() != 0 && status.st_uid != 0 && status.st_uid != geteuid()))
		return -1;
	return take_fd(&fd);
}
