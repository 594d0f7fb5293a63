#include "object/mappings.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/text.h"
#include "object/moved_text.h"
#include "space/proc_maps.h"

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon",	  "[anon",     "[heap]", "[stack",
						"/anon_hugepage", "/dev/zero", "/SYSV" };

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

/* Leaves out->object NULL for generated code. */
static struct error *identify(struct objects *objects, struct thread *thread,
			      const struct perf_map *map, uint64_t time_ns, struct mapping *out)
{
	struct file_origin origin = { *map, thread->tid, time_ns };
	/* A runtime maps its jitdump file only so that profilers learn of it. */
	bool is_dump = fnmatch("jit-[0-9]*.dump*", basename(map->path), 0) == 0;
	struct object *jit;

	*out = (struct mapping){ map->start, map->start + map->size };
	if (!is_dump && !is_anonymous(map->path))
		TRY(objects_for_file(objects, &origin, thread->process->pid, out));
	if (out->object)
		return NULL;
	/* Find where its JIT map will be while the process is still there to ask. */
	TRY(objects_for_jit(objects, thread->process, &jit));
	origin.time_ns = UINT64_MAX;

	int fd = is_dump ? objects_open_mapped(objects, &origin) : -1;

	return fd < 0 ? NULL : jit_process_add_dump(jit->jit, fd);
}

/* If `of_file` shows that `anonymous` holds moved text, maps that as its file's. */
static struct error *restore_from(struct objects *objects, struct thread *thread,
				  const struct perf_map *of_file, const struct perf_map *anonymous)
{
	struct file_origin origin = { *of_file, thread->tid, clock_perf_ns() };
	struct mapping neighbour;
	struct perf_map moved;

	if (!of_file->path || !anonymous->path || !are_neighbours(of_file, anonymous))
		return NULL;
	TRY(objects_for_file(objects, &origin, thread->process->pid, &neighbour));
	origin.map.offset = neighbour.offset;
	if (!neighbour.object || !object_file(neighbour.object) ||
	    !find_moved_text(neighbour.object->file, &origin.map, anonymous, &moved))
		return NULL;
	return process_map(thread->process, (struct mapping){ moved.start, moved.start + moved.size,
							      moved.offset, neighbour.object });
}

/* The other segments of a file whose text has been moved are still mapped on either side of it. */
static struct error *restore_moved_text(struct objects *objects, struct thread *thread)
{
	SCOPED(proc_maps) maps = { 0 };
	struct perf_map map, last_file = { 0 }, last_anonymous = { 0 };

	if (!error_absent(proc_maps_read(&maps, thread->process->pid, thread->tid)))
		return NULL;
	while (proc_maps_next_any(&maps, &map)) {
		const struct mapping *known = process_find(thread->process, map.start);

		if (!map.is_data && known && !known->object) {
			TRY(restore_from(objects, thread, &last_file, &map));
			last_anonymous = map;
		} else if (map.path[0] == '/' && !map.is_shared && !is_anonymous(map.path)) {
			TRY(restore_from(objects, thread, &map, &last_anonymous));
			last_anonymous.path = NULL;
			last_file = map;
		}
	}
	return NULL;
}

/* The first mapping of a file that generated code would replace, cut to that; or a NULL object. */
static struct mapping find_covered_file(const struct process *process, struct mapping generated)
{
	const struct mapping *all = process->mappings.items;
	size_t count = process->mappings.count;
	size_t first = array_count_up_to(all, count, sizeof(*all), generated.start);

	for (size_t i = first ? first - 1 : 0; i < count && all[i].start < generated.end; i++) {
		uint64_t start = MAX(all[i].start, generated.start);

		if (all[i].object && all[i].end > generated.start)
			return (struct mapping){ start, MIN(all[i].end, generated.end),
						 all[i].offset + start - all[i].start,
						 all[i].object };
	}
	return (struct mapping){ 0 };
}

struct error *objects_map(struct objects *objects, struct thread *thread,
			  const struct perf_map *map, uint64_t time_ns)
{
	struct mapping mapping, covered = { 0 };

	if (map->is_data)
		return NULL;
	TRY(identify(objects, thread, map, time_ns, &mapping));
	if (!mapping.object)
		covered = find_covered_file(thread->process, mapping);
	TRY(process_map(thread->process, mapping));
	if (!covered.object || !object_file(covered.object))
		return NULL;
	if (is_never_unmapped(covered.object->file))
		return process_map(thread->process, covered);
	return objects_are_live(objects) ? restore_moved_text(objects, thread) : NULL;
}

struct error *objects_read_maps(struct objects *objects, struct thread *thread)
{
	SCOPED(proc_maps) maps = { 0 };
	struct perf_map map;

	objects_make_room(objects);
	if (!error_absent(proc_maps_read(&maps, thread->process->pid, thread->tid)) ||
	    !maps.text.size)
		return NULL;
	thread->process->read_ns = clock_perf_ns();
	while (proc_maps_next(&maps, &map))
		TRY(objects_map(objects, thread, &map, thread->process->read_ns));
	return thread->process->jit ? restore_moved_text(objects, thread) : NULL;
}
