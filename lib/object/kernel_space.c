#include "object/kernel_space.h"

#include <xxhash.h>

#include "base/text.h"
#include "symbol/running_kernel.h"

enum {
	CACHED_FRAMES = 1024,
	MOST_KSYMBOLS = 1 << 16
};

/* One for each path and id. */
struct kernel_object {
	uint64_t key;
	struct object *object;
};

/* What a PERF_RECORD_KSYMBOL has announced: a BPF program, or a trampoline. */
struct ksymbol {
	uint64_t start;
	uint64_t size;
	char *name;
};

struct cached_kernel_frame {
	struct frame frame;
	uint64_t revision; /* of what is loaded, for a frame outside the kernel proper */
};

struct kernel_space {
	struct objects *objects;
	struct running_kernel *running; /* NULL for a recording */
	TABLE(struct kernel_object) known;
	ARRAY(struct ksymbol) ksymbols;			 /* sorted, with no overlaps */
	struct cached_kernel_frame cache[CACHED_FRAMES]; /* of the running kernel, by address */

	struct process recorded;
	struct mapping core; /* also takes the addresses that nothing else holds */
};

struct error *kernel_space_create(struct objects *objects, bool is_live, struct kernel_space **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->objects = objects;
	return is_live ? running_kernel_create(&(*out)->running) : NULL;
}

void kernel_space_destroy(struct kernel_space *kernel)
{
	if (!kernel)
		return;
	running_kernel_destroy(kernel->running);
	TABLE_RELEASE(&kernel->known);
	ARRAY_EACH(symbol, &kernel->ksymbols)
		free(symbol->name);
	free(kernel->ksymbols.items);
	free(kernel->recorded.mappings.items);
	free(kernel);
}

struct objects *kernel_space_objects(const struct kernel_space *kernel)
{
	return kernel->objects;
}

static size_t count_ksymbols_up_to(const struct kernel_space *kernel, uint64_t address)
{
	return array_count_up_to(kernel->ksymbols.items, kernel->ksymbols.count,
				 sizeof(struct ksymbol), address);
}

struct error *kernel_space_ksymbol(struct kernel_space *kernel, uint64_t address, uint64_t size,
				   const char *name, bool is_removed)
{
	AUTO_FREE char *copy = NULL;

	if (!size || size > ~address)
		return NULL;
	TRY_ALLOC(copy = strdup(name));
	TRY(ARRAY_RESERVE(&kernel->ksymbols, kernel->ksymbols.count + 1));

	struct ksymbol *all = kernel->ksymbols.items;
	size_t end = count_ksymbols_up_to(kernel, address + size - 1), first = end;

	while (first && all[first - 1].start + all[first - 1].size > address)
		free(all[--first].name);

	size_t added = !is_removed && *name && kernel->ksymbols.count < MOST_KSYMBOLS;

	memmove(all + first + added, all + end, (kernel->ksymbols.count - end) * sizeof(*all));
	if (added)
		all[first] = (struct ksymbol){ address, size, TAKE(copy) };
	kernel->ksymbols.count += first + added - end;
	return NULL;
}

static bool find_ksymbol(const struct kernel_space *kernel, uint64_t address,
			 struct kernel_place *out)
{
	size_t count = kernel->ksymbols.count ? count_ksymbols_up_to(kernel, address) : 0;
	const struct ksymbol *symbol = count ? &kernel->ksymbols.items[count - 1] : NULL;

	if (!symbol || address - symbol->start >= symbol->size)
		return false;
	*out = kernel_place_of_bpf(symbol->name, symbol->start, symbol->size);
	return true;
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

static struct error *locate_in(struct kernel_space *kernel, const struct kernel_place *place,
			       struct frame *frame)
{
	const struct log_object *described = &place->object;
	uint64_t key = XXH3_64bits_withSeed(described->path, strlen(described->path),
					    XXH3_64bits(&described->id, sizeof(described->id)));
	struct kernel_object *row;

	TRY(TABLE_INTERN(&kernel->known, key, &row, NULL));
	if (!row->object)
		TRY(objects_add_lasting(kernel->objects, described, &row->object));
	frame->object = row->object;
	frame->offset = frame->address - place->base;
	return NULL;
}

static bool still_holds(struct kernel_space *kernel, const struct cached_kernel_frame *cached,
			const struct frame *wanted)
{
	return cached->frame.object && cached->frame.address == wanted->address &&
	       cached->frame.flags == wanted->flags &&
	       (cached->frame.object->described.kind == LOG_OBJECT_KERNEL ||
		cached->revision == running_kernel_revision(kernel->running));
}

struct error *kernel_space_locate(struct kernel_space *kernel, uint64_t address, uint32_t flags,
				  struct frame *out)
{
	struct cached_kernel_frame *cached = &kernel->cache[address / 4 % CACHED_FRAMES];
	struct kernel_place place;

	*out = (struct frame){ .address = address, .flags = flags };
	if (find_ksymbol(kernel, frame_lookup(out, address), &place))
		return locate_in(kernel, &place, out);
	if (!kernel->running)
		return locate_recorded(kernel, frame_lookup(out, address), out);
	if (still_holds(kernel, cached, out)) {
		*out = cached->frame;
		return NULL;
	}
	TRY(running_kernel_find(kernel->running, frame_lookup(out, address), &place));
	TRY(locate_in(kernel, &place, out));
	/* An address without a name may be in something that has just been loaded. */
	if (place.name || running_kernel_why_nameless(kernel->running))
		*cached = (struct cached_kernel_frame){ *out, place.object.kind == LOG_OBJECT_KERNEL
								      ? 0
								      : running_kernel_revision(
										kernel->running) };
	return NULL;
}

struct error *kernel_space_find_symbol(struct kernel_space *kernel, const struct frame *frame,
				       struct elf_symbol *out)
{
	const struct log_object *described = &frame->object->described;
	uint64_t address = frame_lookup(frame, frame->address);
	struct kernel_place place = { 0 };

	if (!find_ksymbol(kernel, address, &place) && kernel->running)
		TRY(running_kernel_find(kernel->running, address, &place));
	*out = (struct elf_symbol){ place.start - place.base, place.size, place.name };
	/* The frame of a long wait may be older than what is at its address now. */
	if (place.name &&
	    (frame->address - place.base != frame->offset ||
	     strcmp(place.object.path, described->path) != 0 ||
	     (place.object.id.kind && !object_id_equal(&place.object.id, &described->id))))
		out->name = NULL;
	return NULL;
}

void kernel_space_warn(const struct kernel_space *kernel, FILE *stream)
{
	const char *why = kernel->running ? running_kernel_why_nameless(kernel->running) : NULL;

	if (why)
		fprintf(stream, "  kernel frames have no names, since %s\n", why);
}
