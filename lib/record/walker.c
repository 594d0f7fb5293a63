#include "record/walker.h"

#include "base/clock.h"
#include "space/proc_maps.h"

enum {
	CACHE_BITS = 12
};

struct cached_site {
	uint64_t address;
	uint64_t tag; /* the process's layout, and whether it is a return address; 0 if empty */
	struct site site;
};

struct walker {
	struct code_source source; /* first, so that its callbacks can find the walker */
	const struct arch *arch;
	struct space *space;
	struct objects *objects;

	struct process *process; /* being walked */
	struct error *error;	 /* from within a callback */
	struct cached_site cache[1 << CACHE_BITS];
};

static struct error *place(struct walker *walker, uint64_t address, bool is_return,
			   struct site *out)
{
	const struct mapping *mapping = process_find(walker->process, address - is_return);

	*out = (struct site){ .object = objects_unknown(walker->objects), .offset = address };
	if (!mapping)
		return NULL;
	out->kind = SITE_FILE;
	if (!mapping->object)
		return objects_for_jit(walker->objects, walker->process, &out->object);
	out->object = mapping->object;
	out->offset = address - mapping->start + mapping->offset;
	return NULL;
}

static struct error *describe(struct walker *walker, uint64_t address, bool is_return,
			      struct site *out)
{
	TRY(place(walker, address, is_return, out));
	return out->kind == SITE_UNMAPPED ? NULL
					  : object_describe_site(walker->arch, is_return, out);
}

static const struct site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	struct walker *walker = (struct walker *)source;
	uint64_t tag = walker->process->layout << 1 | is_return;
	struct cached_site *cached =
		&walker->cache[address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];

	if (cached->address != address || cached->tag != tag) {
		walker->error = error_first(walker->error,
					    describe(walker, address, is_return, &cached->site));
		cached->address = address;
		/* A forked child shares its parent's layout, but has generated code of its own. */
		cached->tag = cached->site.kind == SITE_GENERATED ? 0 : tag;
	}
	return &cached->site;
}

static bool read_code(struct code_source *source, struct code_window *code)
{
	const struct mapping *mapping =
		process_find(((struct walker *)source)->process, code->address);

	return mapping && object_read_code(mapping->object,
					   code->address - mapping->start + mapping->offset, code);
}

struct error *walker_create(const struct walker_options *options, struct walker **out)
{
	AUTO(walker) *walker = NULL;

	TRY_ALLOC(walker = calloc(1, sizeof(*walker)));
	walker->source = (struct code_source){ locate, read_code };
	walker->arch = options->arch;
	TRY(space_create(options->release_state, &walker->space));
	TRY(objects_create(options->files, &walker->objects));
	*out = TAKE(walker);
	return NULL;
}

void walker_destroy(struct walker *walker)
{
	if (!walker)
		return;
	space_destroy(walker->space);
	objects_destroy(walker->objects);
	free(walker);
}

struct space *walker_space(const struct walker *walker)
{
	return walker->space;
}

struct objects *walker_objects(const struct walker *walker)
{
	return walker->objects;
}

struct error *walker_map(struct walker *walker, struct thread *thread, const struct perf_map *map,
			 uint64_t time_ns)
{
	struct mapping mapping = { map->start, map->start + map->size, map->offset };
	struct object *jit;

	if (map->is_data)
		return NULL;
	TRY(objects_for_map(walker->objects, thread, map, time_ns, &mapping.object));
	/* Find where its JIT map will be while the process is still there to ask. */
	if (!mapping.object)
		TRY(objects_for_jit(walker->objects, thread->process, &jit));
	else if (mapping.object->described.kind == LOG_OBJECT_VDSO)
		mapping.offset = 0;
	return space_map(walker->space, thread->process, mapping);
}

struct error *walker_read_maps(struct walker *walker, struct thread *thread)
{
	SCOPED(proc_maps) maps = { 0 };
	struct perf_map map;

	if (!error_absent(proc_maps_read(&maps, thread->process->pid, thread->tid)) ||
	    !maps.text.size)
		return NULL;
	thread->process->read_ns = clock_now_ns();
	while (proc_maps_next(&maps, &map))
		TRY(walker_map(walker, thread, &map, thread->process->read_ns));
	return NULL;
}

struct error *walker_locate(struct walker *walker, struct process *process, uint64_t address,
			    uint32_t flags, struct frame *out)
{
	struct site site;

	walker->process = process;
	TRY(place(walker, address, flags & LOG_FRAME_RETURN, &site));
	*out = (struct frame){ site.object, site.offset, address, .flags = flags };
	return NULL;
}

struct error *walker_walk(struct walker *walker, struct process *process,
			  const struct registers *registers, const struct stack_copy *copy,
			  struct stack *stack)
{
	walker->process = process;

	struct error *error = unwind(walker->arch, &walker->source, registers, copy, stack);

	return error_first(TAKE(walker->error), error);
}

void walker_sweep(struct walker *walker)
{
	objects_sweep(walker->objects, walker->space);
	memset(walker->cache, 0, sizeof(walker->cache));
}
