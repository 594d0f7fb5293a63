#include "object/kernel_space.h"

#include "base/text.h"
#include "symbol/running_kernel.h"

struct live_row {
	const struct log_object *described;
	struct object *object;
};

enum {
	CACHED_FRAMES = 1024
};

struct kernel_space {
	struct objects *objects;
	struct running_kernel *running; /* NULL for a recording */
	struct table live_objects;
	struct frame cache[CACHED_FRAMES]; /* of live ones, by address */

	struct process recorded;
	struct mapping core; /* also takes the addresses that nothing else holds */
};

struct error *kernel_space_create(struct objects *objects, bool is_live, struct kernel_space **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct kernel_space){ objects, NULL, TABLE_OF(void *, struct live_row) };
	return is_live ? running_kernel_create(&(*out)->running) : NULL;
}

void kernel_space_destroy(struct kernel_space *kernel)
{
	if (!kernel)
		return;
	running_kernel_destroy(kernel->running);
	table_release(&kernel->live_objects);
	free(kernel->recorded.mappings.items);
	free(kernel);
}

/* perf names the kernel's mapping after a symbol, and gives that symbol's address as its offset. */
static struct error *map_core(struct kernel_space *kernel, const struct perf_map *map)
{
	const char *anchor = map->offset ? map->path + strlen(LOG_KERNEL_PATH) : "";
	struct log_object described = { LOG_OBJECT_KERNEL, LOG_KERNEL_PATH, map->id,
					.anchor = anchor };

	kernel->core.start = *anchor ? map->offset : 0;
	return objects_add_lasting(kernel->objects, &described, &kernel->core.object);
}

struct error *kernel_space_map(struct kernel_space *kernel, const struct perf_map *map)
{
	struct mapping mapping = { map->start, map->start + map->size };

	if (text_starts_with(map->path, LOG_KERNEL_PATH))
		return map_core(kernel, map);
	TRY(objects_add_lasting(kernel->objects,
				&(struct log_object){ LOG_OBJECT_MODULE, map->path, map->id },
				&mapping.object));
	return process_map(&kernel->recorded, mapping);
}

static struct error *locate_recorded(struct kernel_space *kernel, uint64_t lookup,
				     struct frame *frame)
{
	const struct mapping *module = process_find(&kernel->recorded, lookup);
	const struct mapping *mapping = module ? module : &kernel->core;

	if (!mapping->object)
		TRY(map_core(kernel, &(struct perf_map){ .path = LOG_KERNEL_PATH }));
	frame->object = mapping->object;
	frame->offset = frame->address - mapping->start;
	return NULL;
}

static struct error *locate_live(struct kernel_space *kernel, uint64_t lookup, struct frame *frame)
{
	struct kernel_place place;
	uint32_t id;

	TRY(running_kernel_find(kernel->running, lookup, &place));
	TRY(table_intern(&kernel->live_objects, &place.object, &id, NULL));

	struct live_row *row = table_row(&kernel->live_objects, id);

	if (!row->object)
		TRY(objects_add_lasting(kernel->objects, place.object, &row->object));
	frame->object = row->object;
	frame->offset = frame->address - place.base;
	return NULL;
}

struct error *kernel_space_locate(struct kernel_space *kernel, uint64_t address, uint32_t flags,
				  struct frame *out)
{
	struct frame *cached = &kernel->cache[address / 4 % CACHED_FRAMES];

	*out = (struct frame){ .address = address, .flags = flags };
	if (!kernel->running)
		return locate_recorded(kernel, frame_lookup(out, address), out);
	if (!cached->object || cached->address != address || cached->flags != flags) {
		TRY(locate_live(kernel, frame_lookup(out, address), out));
		*cached = *out;
	}
	*out = *cached;
	return NULL;
}

struct error *kernel_space_find_symbol(struct kernel_space *kernel, const struct frame *frame,
				       struct elf_symbol *out)
{
	struct kernel_place place = { 0 };

	if (kernel->running)
		TRY(running_kernel_find(kernel->running, frame_lookup(frame, frame->address),
					&place));
	*out = (struct elf_symbol){ place.start - place.base, place.size, place.name };
	return NULL;
}
