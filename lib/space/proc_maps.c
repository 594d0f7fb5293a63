#include "space/proc_maps.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

#include "base/file.h"

struct error *proc_maps_read(struct proc_maps *maps, uint32_t pid, uint32_t tid)
{
	maps->position = 0;
	return file_read(&maps->text, "/proc/%u/task/%u/maps", pid, tid);
}

void proc_maps_release(struct proc_maps *maps)
{
	buffer_release(&maps->text);
}

/* A newline is the one character that the kernel escapes in a path. */
static const char *unescape(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012")); at++) {
		*at = '\n';
		memmove(at + 1, at + 4, strlen(at + 4) + 1);
	}
	return path;
}

static bool parse_line(char *line, bool takes_data, struct perf_map *out)
{
	const char *permissions = strchr(line, ' ');
	uint64_t end;
	unsigned major;
	unsigned minor;
	int length = 0;

	*out = (struct perf_map){ 0 };
	if (!permissions || strnlen(permissions, 5) < 5 || (permissions[3] != 'x' && !takes_data) ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &out->start, &end, &out->offset, &major, &minor, &out->inode, &length) != 6)
		return false;
	out->size = end - out->start;
	out->is_data = permissions[3] != 'x';
	out->is_shared = permissions[4] == 's';
	out->device = makedev(major, minor);
	out->path = line[length] ? unescape(line + length) : "//anon";
	return true;
}

static bool next_line(struct proc_maps *maps, bool takes_data, struct perf_map *out)
{
	while (maps->position < maps->text.size) {
		char *line = (char *)maps->text.bytes + maps->position;
		char *end = strchrnul(line, '\n');

		*end = 0;
		maps->position += end - line + 1;
		if (parse_line(line, takes_data, out))
			return true;
	}
	return false;
}

bool proc_maps_next(struct proc_maps *maps, struct perf_map *out)
{
	return next_line(maps, false, out);
}

bool proc_maps_next_any(struct proc_maps *maps, struct perf_map *out)
{
	return next_line(maps, true, out);
}
