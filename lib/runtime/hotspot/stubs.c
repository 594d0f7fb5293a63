#include "runtime/hotspot/stubs.h"

enum {
	MOST_ROUTINES = 2048,
	MOST_PADDING_WORDS = 16,
};

/* StubCodeDesc, which gHotSpotVMStructs leaves out. */
struct stub_code_desc {
	uint64_t next, group, name, begin, end;
};

void hotspot_stubs_release(struct hotspot_stubs *stubs)
{
	free(stubs->stubs.items);
	free(stubs->entries.items);
}

static struct hotspot_routine find_routine(const struct hotspot_routines *routines,
					   uint64_t address)
{
	ARRAY_EACH(routine, routines)
		if (address >= routine->start && address < routine->end)
			return *routine;
	return (struct hotspot_routine){ 0 };
}

struct error *hotspot_stub_at(struct hotspot_stubs *stubs, uint64_t address,
			      struct hotspot_routine *out)
{
	struct stub_code_desc stub = { 0 };

	*out = find_routine(&stubs->stubs, address);
	if (!out->start && stubs->list_address)
		stub.next = memory_u64(stubs->memory, stubs->list_address);
	if (!stub.next || stub.next == stubs->newest)
		return NULL;
	stubs->newest = stub.next;
	stubs->stubs.count = 0;
	while (stub.next && stubs->stubs.count < MOST_ROUTINES &&
	       memory_read(stubs->memory, stub.next, &stub, sizeof(stub))) {
		/* The VM is still writing this one. */
		if (!stub.end)
			stubs->newest = 0;
		TRY(ARRAY_PUSH(&stubs->stubs,
			       (struct hotspot_routine){ stub.begin, stub.end, stub.name }));
	}
	*out = find_routine(&stubs->stubs, address);
	return NULL;
}

/* Zeroes align a codelet's code, to a boundary that depends on the processor. */
static uint64_t skip_padding(struct target_memory *memory, uint64_t address)
{
	for (size_t i = 0; i < MOST_PADDING_WORDS && !memory_u64(memory, address); i++)
		address += sizeof(uint64_t);
	return address;
}

static struct error *read_entries(struct hotspot_stubs *stubs)
{
	static const char wanted[] = "method entry point";
	const struct hotspot_fields *at = &stubs->layout->at;
	struct target_memory *memory = stubs->memory;
	uint64_t queue = memory_u64(memory, at->interpreter_code);
	uint64_t codelet = memory_u64(memory, queue + at->queue_buffer);
	uint64_t end = codelet + memory_u32(memory, queue + at->queue_end);
	char description[sizeof(wanted) - 1];

	for (size_t i = 0; i < MOST_ROUTINES && codelet < end; i++) {
		struct hotspot_routine entry = {
			codelet + at->codelet_bytes,
			codelet + memory_u32(memory, codelet + at->codelet_size),
			memory_u64(memory, codelet + at->codelet_description),
		};

		if (memory_read(memory, entry.name, description, sizeof(description)) &&
		    memcmp(description, wanted, sizeof(description)) == 0) {
			entry.start = skip_padding(memory, entry.start);
			TRY(ARRAY_PUSH(&stubs->entries, entry));
		}
		codelet = entry.end;
	}
	return NULL;
}

struct error *hotspot_entry_at(struct hotspot_stubs *stubs, uint64_t address,
			       struct hotspot_routine *out)
{
	if (!stubs->has_read_entries)
		TRY(read_entries(stubs));
	stubs->has_read_entries = true;
	*out = find_routine(&stubs->entries, address);
	return NULL;
}
