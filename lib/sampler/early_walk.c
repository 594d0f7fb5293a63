#include "sampler/early_walk.h"

#include <stdatomic.h>

struct early_walker {
	struct code_source source; /* first, so that its callbacks can find the walker */
	const struct shared_sites *sites;

	struct early_walk *walk;
	enum early_outcome outcome;
	struct mapping nearby; /* the last that was found; a caller is usually in it too */
	struct code_site site;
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

/* Once the walk is in vain, nothing is mapped and nothing can be read, which ends it quickly. */
static const struct code_site *locate(struct code_source *source, uint64_t address, bool is_return)
{
	static const struct code_site unmapped = { .kind = CODE_UNMAPPED };
	struct early_walker *walker = (struct early_walker *)source;
	const struct mapping *mapping = &walker->nearby;

	if (walker->outcome != EARLY_WALKED || !find_mapping(walker, address - is_return)) {
		give_up(walker);
		return &unmapped;
	}
	walker->site.object = mapping->object;
	walker->site.offset = address - mapping->start + mapping->offset;
	if (shared_sites_find(walker->sites, is_return, &walker->site))
		return &walker->site;
	walker->outcome = EARLY_LACKED_SITE;
	walker->walk->lacked_address = address;
	walker->walk->lacked_is_return = is_return;
	return &unmapped;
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
	if (locate(&walker->source, registers.pc, false)->kind == CODE_UNMAPPED)
		return walker->outcome;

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
	atomic_store_explicit(&walk->outcome, walk_record(walker, walk), memory_order_release);
}
