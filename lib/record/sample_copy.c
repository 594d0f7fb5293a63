#include "record/sample_copy.h"

#include "perf/record.h"
#include "unwind/arch.h"

enum {
	USUAL_LEAD_BYTES = 1536 /* all of a sample before its stack, with a full call chain */
};

/* Makes `out` hold the first `wanted` bytes of the next record, given that it has *copied. */
static void copy_up_to(const struct ring *ring, size_t wanted, uint8_t *out, size_t *copied)
{
	if (wanted > *copied)
		ring_copy(ring, ring->tail + *copied, out + *copied, wanted - *copied);
	*copied = MAX(*copied, wanted);
}

/* With no bytes yet. */
static struct stack_copy stack_of(const struct perf_sample *sample,
				  const struct perf_event_attr *attr)
{
	bool is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32;
	const struct arch *arch =
		arch_of_process(arch_native(), is_32_bit ? 4 : 8) ?: arch_native();
	struct registers registers = { 0 };
	struct cursor values = sample->registers;

	registers_load(&arch->perf_order, attr->sample_regs_user, &values, &registers);
	return (struct stack_copy){ registers.values[arch->sp], .is_32_bit = is_32_bit };
}

size_t sample_copy(const struct ring *ring, size_t size, const struct perf_event_attr *attr,
		   const struct stack_tops *tops, uint8_t *out)
{
	struct perf_record record;
	size_t tail_bytes = perf_sample_tail_bytes(attr);
	size_t copied = 0;
	uint64_t used;

	ring_copy(ring, ring->tail + size - tail_bytes - sizeof(used), &used, sizeof(used));
	copy_up_to(ring, MIN(size, USUAL_LEAD_BYTES), out, &copied);

	size_t stack = copied < size ? perf_sample_decode_lead(out, copied, attr, &record) : 0;

	if (!stack || used > size - stack - tail_bytes - sizeof(used)) {
		copy_up_to(ring, size, out, &copied);
		return size;
	}

	struct stack_copy part = stack_of(&record.sample, attr);

	part.bytes = out + stack;
	part.size = stack_tops_guess(tops, record.tid, part.start, used);
	copy_up_to(ring, stack + part.size, out, &copied);
	if (stack_tops_confirm(tops, record.tid, &part))
		used = part.size;

	uint64_t room = MAX(roundup(used, 8), 8);

	copy_up_to(ring, stack + room, out, &copied);
	memcpy(out + stack - sizeof(room), &room, sizeof(room));
	memcpy(out + stack + room, &used, sizeof(used));
	copied = stack + room + sizeof(used);
	if (tail_bytes)
		ring_copy(ring, ring->tail + size - tail_bytes, out + copied, tail_bytes);
	return copied + tail_bytes;
}
