#include "sampler/walker.h"

#include "base/clock.h"
#include "space/proc_maps.h"

enum {
	CACHE_BITS = 12,
	CODE_CACHE_BITS = 9
};

struct cached_code {
	const struct object *object;
	uint64_t offset;
	bool is_readable;
	struct code_window window;
};

struct walker {
	struct code_source source; /* first, so that its callbacks can find the walker */
	const struct arch *arch;
	struct space *space;
	struct objects *objects;

	struct process *process; /* being walked */
	struct error *error;	 /* from within a callback */
	struct mapping nearby;	 /* the last that was found; a caller is usually in it too */
	struct site unmapped;
	/* By object and offset, so that every process with that object gains from it. */
	struct site cache[2][1 << CACHE_BITS];
	/* A scan looks at the same return addresses in sample after sample. */
	struct cached_code code_cache[1 << CODE_CACHE_BITS];
};

static size_t cache_slot(const struct object *object, uint64_t offset, unsigned bits)
{
	return (offset + (uintptr_t)object) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static void enter_process(struct walker *walker, struct process *process)
{
	walker->process = process;
	walker->nearby = (struct mapping){ 0 };
}

/* Makes `nearby` the mapping that holds address, with generated code as an object like any other.
 */
static bool find_mapping(struct walker *walker, uint64_t address)
{
	struct mapping *nearby = &walker->nearby;

	if (address - nearby->start < nearby->end - nearby->start)
		return true;

	const struct mapping *found = process_find(walker->process, address);

	if (!found)
		return false;
	*nearby = *found;
	if (!nearby->object) {
		nearby->offset = nearby->start;
		nearby->object = objects_unknown(walker->objects);
		walker->error =
			error_first(walker->error, objects_for_jit(walker->objects, walker->process,
								   &nearby->object));
	}
	return true;
}

static struct site place(struct walker *walker, uint64_t address, bool is_return)
{
	const struct mapping *mapping = &walker->nearby;

	if (!find_mapping(walker, address - is_return))
		return (struct site){ NULL, objects_unknown(walker->objects), address,
				      SITE_UNMAPPED };
	return (struct site){ NULL, mapping->object, address - mapping->start + mapping->offset,
			      SITE_FILE };
}

static const struct site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	struct walker *walker = (struct walker *)source;
	struct site site = place(walker, address, is_return);
	struct site *cached =
		&walker->cache[is_return][cache_slot(site.object, site.offset, CACHE_BITS)];

	if (site.kind == SITE_UNMAPPED) {
		walker->unmapped = site;
		return &walker->unmapped;
	}
	if (cached->offset != site.offset || cached->object != site.object) {
		*cached = site;
		walker->error = error_first(walker->error,
					    object_describe_site(walker->arch, is_return, cached));
	}
	return cached;
}

static bool read_code(struct code_source *source, struct code_window *code)
{
	struct walker *walker = (struct walker *)source;
	const struct mapping *mapping = process_find(walker->process, code->address);

	if (!mapping || !mapping->object)
		return false;

	uint64_t offset = code->address - mapping->start + mapping->offset;
	struct cached_code *cached =
		&walker->code_cache[cache_slot(mapping->object, offset, CODE_CACHE_BITS)];

	if (cached->object != mapping->object || cached->offset != offset) {
		cached->object = mapping->object;
		cached->offset = offset;
		cached->is_readable = object_read_code(mapping->object, offset, &cached->window);
	}
	memcpy(code->bytes, cached->window.bytes, sizeof(code->bytes));
	return cached->is_readable;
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
	return process_map(thread->process, mapping);
}

struct error *walker_read_maps(struct walker *walker, struct thread *thread)
{
	SCOPED(proc_maps) maps = { 0 };
	struct perf_map map;

	if (!error_absent(proc_maps_read(&maps, thread->process->pid, thread->tid)) ||
	    !maps.text.size)
		return NULL;
	thread->process->read_ns = clock_perf_ns();
	while (proc_maps_next(&maps, &map))
		TRY(walker_map(walker, thread, &map, thread->process->read_ns));
	return NULL;
}

struct error *walker_locate(struct walker *walker, struct process *process, uint64_t address,
			    uint32_t flags, struct frame *out)
{
	enter_process(walker, process);

	struct site site = place(walker, address, flags & LOG_FRAME_RETURN);

	*out = (struct frame){ site.object, site.offset, address, .flags = flags };
	return TAKE(walker->error);
}

struct error *walker_walk(struct walker *walker, struct process *process,
			  const struct registers *registers, const struct stack_copy *copy,
			  struct stack *stack)
{
	enter_process(walker, process);

	struct error *error = unwind(walker->arch, &walker->source, registers, copy, stack);

	return error_first(TAKE(walker->error), error);
}

struct error *walker_check_call(struct walker *walker, struct process *process,
				const struct frame *caller, const struct frame *callee,
				enum call_check *out)
{
	enter_process(walker, process);
	*out = unwind_check_call(walker->arch, &walker->source, caller, callee);
	return TAKE(walker->error);
}

uint64_t walker_call_target(struct walker *walker, struct process *process,
			    const struct frame *caller)
{
	struct code_window window = { .address = caller->address };
	uint64_t target = 0;

	enter_process(walker, process);
	if (read_code(&walker->source, &window))
		walker->arch->follows_call(&window, &target);
	return target;
}

struct error *walker_frame_pointer_use(struct walker *walker, struct process *process,
				       const struct frame *frame, enum frame_pointer_use *out)
{
	enter_process(walker, process);
	*out = unwind_frame_pointer_use(walker->arch, &walker->source, frame);
	return TAKE(walker->error);
}

void walker_sweep(struct walker *walker)
{
	objects_sweep(walker->objects, walker->space);
	memset(walker->cache, 0, sizeof(walker->cache));
	memset(walker->code_cache, 0, sizeof(walker->code_cache));
}
