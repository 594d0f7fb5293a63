#include "sampler/walker.h"

#include <sys/uio.h>
#include <xxhash.h>

#include "base/clock.h"
#include "object/mappings.h"
#include "object/site.h"

enum {
	SITE_CACHE_BITS = 12,
	LINE_CACHE_BITS = 9,
	LINE_BYTES = 512,
};

/* Generated code may be overwritten without any record of it, so it is read again this often. */
#define GENERATED_CODE_LIFE_NS (250 * NS_PER_MS)

/* A piece of an object's code, and enough of the next for an instruction that spans both. */
struct code_line {
	const struct object *object;
	uint64_t offset;
	uint64_t expires_ns; /* 0: it is from a file, and lasts */
	uint32_t version;
	uint32_t size;
	uint8_t *bytes;
};

struct walker {
	struct code_source source;  /* first, so that its callbacks can find the walker */
	const struct arch *machine; /* source.arch is that of the process being walked */
	struct space *space;
	struct objects *objects;
	struct runtimes *runtimes;

	struct process *process; /* being walked */
	uint64_t now_ns;	 /* 0 until it is needed in this walk */
	struct mapping nearby;	 /* the last that was found; a caller is usually in it too */
	struct code_site uncached;

	/* By object and offset, so that every process with that object gains from them. */
	struct code_site sites[2][1 << SITE_CACHE_BITS];
	struct code_line lines[1 << LINE_CACHE_BITS];
	uint64_t site_expires_ns[2][1 << SITE_CACHE_BITS]; /* for generated code */
	uint8_t line_bytes[1 << LINE_CACHE_BITS][LINE_BYTES + LONGEST_INSN_BYTES];
};

static size_t cache_slot(const struct object *object, uint64_t offset, unsigned bits)
{
	return (offset + (uintptr_t)object) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static void enter_process(struct walker *walker, struct process *process)
{
	walker->process = process;
	walker->source.arch =
		arch_of_process(walker->machine, process->word_bytes) ?: walker->machine;
	walker->now_ns = 0;
	walker->nearby = (struct mapping){ 0 };
}

static uint64_t now_ns(struct walker *walker)
{
	if (!walker->now_ns)
		walker->now_ns = clock_now_ns();
	return walker->now_ns;
}

/* For callbacks of the unwinder, whose addresses may have THUMB_CODE. */
static uint64_t plain(const struct walker *walker, uint64_t address)
{
	return arch_plain_address(walker->source.arch, address);
}

/* Sets `nearby` to the mapping that holds address. Generated code gets its process's JIT object. */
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
		code_fail(&walker->source,
			  objects_for_jit(walker->objects, walker->process, &nearby->object));
	}
	return true;
}

static struct code_site place(struct walker *walker, uint64_t address, bool is_return)
{
	const struct mapping *mapping = &walker->nearby;

	if (!find_mapping(walker, address - is_return))
		return (struct code_site){ NULL, objects_unknown(walker->objects), address,
					   .kind = CODE_UNMAPPED };
	return (struct code_site){ NULL, mapping->object,
				   address - mapping->start + mapping->offset, .kind = CODE_FILE };
}

/* Generated code, or a file that is out of reach. What was read before outlives the process. */
static void read_line_from_process(struct walker *walker, uint64_t address, struct code_line *line)
{
	size_t size = MIN(sizeof(walker->line_bytes[0]), walker->nearby.end - address);
	struct iovec local = { line->bytes, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };
	ssize_t count = address == (uintptr_t)address
				? process_vm_readv(walker->process->pid, &local, 1, &remote, 1, 0)
				: 0;

	line->expires_ns = now_ns(walker) + GENERATED_CODE_LIFE_NS;
	if (count > 0) {
		line->size = count;
		line->version = XXH3_64bits(line->bytes, line->size);
	}
}

static void read_line_from_file(struct elf_file *file, struct code_line *line)
{
	/* The file may end within the line. */
	for (line->size = LINE_BYTES + LONGEST_INSN_BYTES; line->size;
	     line->size -= LONGEST_INSN_BYTES)
		if (elf_file_read(file, line->offset, line->bytes, line->size))
			break;
}

/* The line around a mapped address, for which find_mapping has been called. */
static const struct code_line *find_line(struct walker *walker, uint64_t address, uint64_t offset)
{
	struct object *object = walker->nearby.object;
	uint64_t start = offset - offset % LINE_BYTES;
	size_t slot = cache_slot(object, start, LINE_CACHE_BITS);
	struct code_line *line = &walker->lines[slot];

	if (line->object != object || line->offset != start)
		*line = (struct code_line){ object, start, .bytes = walker->line_bytes[slot] };
	else if (!line->expires_ns || now_ns(walker) < line->expires_ns)
		return line;

	struct elf_file *file = object_file(object);

	if (file)
		read_line_from_file(file, line);
	if ((!line->size || line->expires_ns) && objects_are_live(walker->objects))
		read_line_from_process(walker, address - offset % LINE_BYTES, line);
	return line;
}

static struct cursor read_code(struct code_source *source, uint64_t code_address)
{
	struct walker *walker = (struct walker *)source;
	uint64_t address = plain(walker, code_address);
	struct code_site site = place(walker, address, false);

	if (site.kind == CODE_UNMAPPED)
		return (struct cursor){ .failed = true };

	const struct code_line *line = find_line(walker, address, site.offset);
	struct cursor code = cursor_over(line->bytes, line->size);

	cursor_bytes(&code, site.offset - line->offset);
	return code;
}

/* A hash of the code around an address; it stays as it was if that can no longer be read. */
static void update_version(struct walker *walker, uint64_t address, struct code_site *site)
{
	if (!find_mapping(walker, address))
		return;

	const struct code_line *line = find_line(walker, address, site->offset);

	if (line->size)
		site->version = line->version;
}

static const struct code_site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	struct walker *walker = (struct walker *)source;
	struct code_site site = place(walker, plain(walker, address), is_return);

	/* The same bytes are other code in another instruction set, and get another slot. */
	site.version = address != plain(walker, address) ? 2 : source->arch != walker->machine;

	size_t slot =
		cache_slot(site.object, site.offset + site.version * THUMB_CODE, SITE_CACHE_BITS);
	struct code_site *cached = &walker->sites[is_return][slot];
	uint64_t *expires_ns = &walker->site_expires_ns[is_return][slot];

	if (site.kind == CODE_UNMAPPED) {
		walker->uncached = site;
		return &walker->uncached;
	}

	bool is_new = cached->offset != site.offset || cached->object != site.object;

	if (is_new) {
		code_fail(source, site_describe(source, address, is_return, &site));
		*cached = site;
	}
	if (cached->kind == CODE_GENERATED && (is_new || now_ns(walker) >= *expires_ns)) {
		update_version(walker, plain(walker, address), cached);
		*expires_ns = now_ns(walker) + GENERATED_CODE_LIFE_NS;
	}
	return cached;
}

static struct code_extent find_function(struct code_source *source, uint64_t address)
{
	struct walker *walker = (struct walker *)source;
	struct code_site site = place(walker, plain(walker, address), false);
	struct code_extent extent = { 0 };

	if (site.kind != CODE_UNMAPPED)
		code_fail(source, site_find_function(source->arch, site.object, site.offset,
						     address, &extent));
	return extent;
}

struct error *walker_create(const struct walker_options *options, struct walker **out)
{
	AUTO(walker) *walker = NULL;

	TRY_ALLOC(walker = calloc(1, sizeof(*walker)));
	walker->source = (struct code_source){ options->arch, locate, read_code, find_function };
	walker->machine = options->arch;
	TRY(code_facts_create(&walker->source.facts));
	TRY(space_create(options->release_state, &walker->space));
	TRY(objects_create(options->files, &walker->objects));
	TRY(runtimes_create(options->arch, walker->objects, &walker->runtimes));
	*out = TAKE(walker);
	return NULL;
}

void walker_destroy(struct walker *walker)
{
	if (!walker)
		return;
	runtimes_destroy(walker->runtimes);
	space_destroy(walker->space);
	objects_destroy(walker->objects);
	code_facts_destroy(walker->source.facts);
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

struct runtimes *walker_runtimes(const struct walker *walker)
{
	return walker->runtimes;
}

struct error *walker_map(struct walker *walker, struct thread *thread, const struct perf_map *map,
			 uint64_t time_ns)
{
	TRY(objects_map(walker->objects, thread, map, time_ns));
	return runtimes_detect(walker->runtimes, thread->process);
}

struct error *walker_read_maps(struct walker *walker, struct thread *thread)
{
	TRY(objects_read_maps(walker->objects, thread));
	return runtimes_detect(walker->runtimes, thread->process);
}

struct error *walker_locate(struct walker *walker, struct process *process, uint64_t address,
			    uint32_t flags, struct frame *out)
{
	enter_process(walker, process);
	if (walker->machine)
		address = plain(walker, arch_code_address(walker->source.arch, address));

	struct code_site site = place(walker, address, flags & LOG_FRAME_RETURN);

	*out = (struct frame){ site.object, site.offset, address, .flags = flags };
	return TAKE(walker->source.error);
}

struct error *walker_walk(struct walker *walker, struct process *process,
			  const struct registers *registers, const struct stack_copy *copy,
			  struct stack *stack)
{
	enter_process(walker, process);
	TRY(runtimes_begin_walk(walker->runtimes, process, &walker->source.hook));

	struct error *error = unwind(&walker->source, registers, copy, stack);

	return error_first(TAKE(walker->source.error), error);
}

struct error *walker_check_call(struct walker *walker, struct process *process,
				const struct frame *caller, const struct frame *callee,
				enum call_check *out)
{
	enter_process(walker, process);
	*out = unwind_check_call(&walker->source, caller, callee);
	return TAKE(walker->source.error);
}

uint64_t walker_call_target(struct walker *walker, struct process *process,
			    const struct frame *caller)
{
	enter_process(walker, process);
	return call_target(&walker->source, caller->address);
}

struct error *walker_frame_pointer_use(struct walker *walker, struct process *process,
				       const struct frame *frame, enum frame_pointer_use *out)
{
	enter_process(walker, process);
	*out = unwind_frame_pointer_use(&walker->source, frame);
	return TAKE(walker->source.error);
}

struct code_source *walker_code(struct walker *walker, struct process *process)
{
	enter_process(walker, process);
	return &walker->source;
}

void walker_sweep(struct walker *walker)
{
	runtimes_sweep(walker->runtimes, walker->space);
	objects_sweep(walker->objects, walker->space);
	code_facts_forget(walker->source.facts);
	memset(walker->sites, 0, sizeof(walker->sites));
	memset(walker->lines, 0, sizeof(walker->lines));
}
