#include "sampler/early_walk.h"

#include <stdatomic.h>

enum {
	CACHE_BITS = 10
};

struct early_walker {
	struct code_source source; /* first, so that its callbacks can find the walker */
	const struct shared_sites *sites;

	struct early_walk *walk;
	enum early_outcome outcome;
	struct mapping nearby; /* the last that was found; a caller is usually in it too */
	struct code_site cache[2][1 << CACHE_BITS]; /* by is_return; denser than the shared sites */
};

static bool find_mapping(struct early_walker *walker, uint64_t address)
{
	const struct early_walk *walk = walker->walk;
	struct mapping *nearby = &walker->nearby;

	if (address - nearby->start >= nearby->end - nearby->start) {
		size_t count = array_count_up_to(walk->mappings, walk->mapping_count,
						 sizeof(struct mapping), address);

		*nearby = count ? walk->mappings[count - 1] : (struct mapping){ 0 };
	}
	return address < nearby->end && nearby->object;
}

static void give_up(struct early_walker *walker)
{
	if (walker->outcome == EARLY_WALKED)
		walker->outcome = EARLY_GAVE_UP;
}

/* Once the walk is in vain, every address is a root, which ends it at once. */
static const struct code_site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	static const struct code_site end = { .kind = CODE_ROOT };
	struct early_walker *walker = (struct early_walker *)source;
	const struct mapping *mapping = &walker->nearby;

	if (walker->outcome != EARLY_WALKED || !find_mapping(walker, address - is_return)) {
		give_up(walker);
		return &end;
	}

	uint64_t offset = address - mapping->start + mapping->offset;
	struct code_site *site =
		&walker->cache[is_return][offset * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];

	if (site->offset == offset && site->object == mapping->object)
		return site;
	*site = (struct code_site){ .object = mapping->object, .offset = offset };
	if (shared_sites_find(walker->sites, is_return, site))
		return site;
	site->object = NULL;
	walker->outcome = EARLY_LACKED_SITE;
	walker->walk->lacked_address = address;
	walker->walk->lacked_is_return = is_return;
	return &end;
}

static struct cursor read_code(struct code_source *source, uint64_t address)
{
	give_up((struct early_walker *)source);
	return (struct cursor){ .failed = true };
}

static struct code_extent find_function(struct code_source *source, uint64_t address)
{
	give_up((struct early_walker *)source);
	return (struct code_extent){ 0 };
}

struct error *early_walker_create(const struct arch *arch, const struct shared_sites *sites,
				  struct early_walker **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct early_walker){ { arch, locate, read_code, find_function }, sites };
	return code_facts_create(&(*out)->source.facts);
}

void early_walker_destroy(struct early_walker *walker)
{
	if (walker)
		code_facts_destroy(walker->source.facts);
	free(walker);
}

void early_walker_forget(struct early_walker *walker)
{
	memset(walker->cache, 0, sizeof(walker->cache));
	code_facts_forget(walker->source.facts);
}

static enum early_outcome walk_record(struct early_walker *walker, struct early_walk *walk)
{
	const struct arch *arch = walker->source.arch;
	struct registers registers = { 0 };
	struct perf_record record;

	if (!perf_record_decode(walk->record, walk->size_bytes, walk->attr, &record) ||
	    record.sample.register_abi != PERF_SAMPLE_REGS_ABI_64 || !record.sample.stack.left)
		return EARLY_GAVE_UP;
	registers_load(&arch->perf_order, walk->attr->sample_regs_user, &record.sample.registers,
		       &registers);

	struct stack_copy copy = { registers.values[arch->sp], record.sample.stack.at,
				   record.sample.stack.left };

	walker->walk = walk;
	walker->outcome = EARLY_WALKED;
	walker->nearby = (struct mapping){ 0 };
	walk->stack.count = 0;

	struct error *error = unwind(&walker->source, &registers, &copy, &walk->stack);

	/* The sampler will walk it again, and report the error if it recurs. */
	if (!error_absent(error_first(TAKE(walker->source.error), error)) ||
	    (walk->stack.end != LOG_STACK_WHOLE && walk->stack.end != LOG_STACK_CUT))
		give_up(walker);
	/* What it has concluded from code that it could not read is wrong. */
	if (walker->outcome != EARLY_WALKED)
		code_facts_forget(walker->source.facts);
	return walker->outcome;
}

void early_walker_run(struct early_walker *walker, struct early_walk *walk)
{
	/* It works on a copy, since the sampler reads this cache line while it waits. */
	struct early_walk own = { walk->record,	  walk->size_bytes,    walk->attr,
				  walk->mappings, walk->mapping_count, .stack = walk->stack };
	enum early_outcome outcome = walk_record(walker, &own);

	walk->stack = own.stack;
	walk->lacked_address = own.lacked_address;
	walk->lacked_is_return = own.lacked_is_return;
	atomic_store_explicit(&walk->outcome, outcome, memory_order_release);
}
