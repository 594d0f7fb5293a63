#include "runtime/hotspot/epochs.h"

#include "base/clock.h"

enum {
	MOST_COUNTERS = 2048
};

/* The VM adds to it before it frees a class. */
static uint64_t find_unloaded_classes(struct target_memory *memory, const struct hotspot_fields *at)
{
	static const char wanted[] = "java.cls.unloadedClasses";
	uint64_t prologue = memory_u64(memory, at->counters);
	uint64_t entry = prologue + memory_u32(memory, prologue + at->counters_first);
	uint32_t count = memory_u32(memory, prologue + at->counters_count);
	char name[sizeof(wanted)];

	for (uint32_t i = 0; prologue && i < MIN(count, MOST_COUNTERS); i++) {
		if (memory_string(memory, entry + memory_u32(memory, entry + at->counter_name),
				  name, sizeof(name)) &&
		    strcmp(name, wanted) == 0)
			return entry + memory_u32(memory, entry + at->counter_data);
		entry += memory_u32(memory, entry + at->counter_length);
	}
	return 0;
}

bool hotspot_epochs_read(const struct hotspot_epochs *epochs, struct hotspot_reading *out)
{
	const struct hotspot_fields *at = &epochs->layout->at;
	struct target_memory *memory = epochs->memory;
	uint64_t heap;

	/* Without its counter, any code may have been freed between any two readings. */
	*out = (struct hotspot_reading){ .code = epochs->after.code + 1,
					 .compilation = UINT32_MAX };
	if (epochs->code_address &&
	    (!memory_read(memory, epochs->code_address, &out->code, sizeof(out->code)) ||
	     !memory_read(memory, epochs->compilation_address, &out->compilation,
			  sizeof(out->compilation))))
		return false;
	if (epochs->classes_address)
		return memory_read(memory, epochs->classes_address, &out->classes,
				   sizeof(out->classes));
	if (!memory_read(memory, at->java_heap, &heap, sizeof(heap)))
		return false;
	out->classes = heap ? memory_u32(memory, heap + at->collections) : 0;
	return true;
}

void hotspot_epochs_enclose(struct hotspot_epochs *epochs, uint64_t time_ns)
{
	struct hotspot_reading now;

	if (time_ns < epochs->after.time_ns)
		return;
	if (!hotspot_epochs_read(epochs, &now))
		now = (struct hotspot_reading){ .code = epochs->after.code + 1,
						.classes = epochs->after.classes + 1 };
	now.time_ns = clock_perf_ns();
	epochs->before = epochs->after;
	epochs->after = now;
}

void hotspot_epochs_start(struct hotspot_epochs *epochs, bool is_new_vm)
{
	epochs->classes_address = find_unloaded_classes(epochs->memory, &epochs->layout->at);
	hotspot_epochs_enclose(epochs, 0);
	epochs->before = is_new_vm ? (struct hotspot_reading){ 0 } : epochs->after;
}
