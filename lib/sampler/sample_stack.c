/* From one sample's address, call chain, registers and stack bytes to its frames. */
#include <sys/uio.h>

#include "base/clock.h"
#include "sampler/sampler_state.h"

#define REREAD_INTERVAL_NS NS_PER_S

struct chains {
	struct cursor kernel;
	struct cursor user;
	size_t length; /* in addresses, of both */
};

static struct chains split_chain(struct cursor chain)
{
	struct chains chains = { 0 };
	struct cursor *part = NULL;

	while (chain.left) {
		uint64_t entry = cursor_u64(&chain);

		if (entry < PERF_CONTEXT_MAX) {
			chains.length++;
			if (part)
				part->left += sizeof(entry);
			continue;
		}
		part = entry == PERF_CONTEXT_KERNEL ? &chains.kernel
		       : entry == PERF_CONTEXT_USER ? &chains.user
						    : NULL;
		if (part)
			*part = cursor_over(chain.at, 0);
	}
	return chains;
}

static struct error *add_kernel_frames(struct sampler *sampler, uint64_t ip, struct cursor chain,
				       struct stack *stack)
{
	struct frame frame;

	/* A precise event's address is better than the chain's first, which is the interrupt's. */
	cursor_u64(&chain);
	TRY(kernel_space_locate(sampler->kernel, ip, 0, &frame));
	TRY(ARRAY_PUSH(stack, frame));
	while (chain.left && stack->count < LOG_DEEPEST_STACK / 2) {
		TRY(kernel_space_locate(sampler->kernel, cursor_u64(&chain), LOG_FRAME_RETURN,
					&frame));
		TRY(ARRAY_PUSH(stack, frame));
	}
	return NULL;
}

static struct error *add_address(struct sampler *sampler, struct process *process, uint64_t address,
				 struct stack *stack)
{
	struct frame frame;

	TRY(walker_locate(sampler->walker, process, address, 0, &frame));
	return ARRAY_PUSH(stack, frame);
}

/* The kernel follows whatever the frame pointer holds, so the chain is good only while it is code.
 */
static struct error *add_callers(struct sampler *sampler, struct process *process,
				 struct cursor chain, bool is_full, struct stack *stack)
{
	struct frame frame;

	stack->end = LOG_STACK_FRAME_POINTER;
	while (chain.left && stack->count < LOG_DEEPEST_STACK) {
		uint64_t address = cursor_u64(&chain);

		if (!process_find(process, address - 1))
			return NULL;
		TRY(walker_locate(sampler->walker, process, address, LOG_FRAME_RETURN, &frame));
		TRY(ARRAY_PUSH(stack, frame));
	}
	if (is_full || chain.left)
		stack->end = LOG_STACK_CUT;
	return NULL;
}

/* Reads the frames' return addresses from the running thread. */
static bool thread_has_frames(void *context, const struct frame *frames, size_t count)
{
	enum {
		BATCH = 256,
		SIGNATURE_SHIFT = 28
	};
	const struct thread *thread = context;
	struct iovec slots[BATCH];
	uint64_t expected[BATCH];
	uint64_t found[BATCH];

	for (size_t next = 0; next < count;) {
		size_t batch = 0;

		for (; next < count && batch < BATCH; next++)
			if (frames[next].slot) {
				slots[batch] =
					(struct iovec){ (void *)(uintptr_t)frames[next].slot, 8 };
				expected[batch++] = frames[next].address;
			}

		struct iovec local = { found, batch * 8 };

		if (process_vm_readv(thread->tid, &local, 1, slots, batch, 0) !=
		    (ssize_t)local.iov_len)
			return false;
		for (size_t i = 0; i < batch; i++)
			if ((found[i] ^ expected[i]) << SIGNATURE_SHIFT)
				return false;
	}
	return true;
}

static struct error *add_unwound(struct sampler *sampler, struct thread *thread,
				 const struct perf_record *record,
				 const struct registers *registers, struct stack *stack,
				 bool *was_joined)
{
	const struct perf_sample *sample = &record->sample;
	struct stack_copy copy = { registers->values[sampler->arch->sp], sample->stack.at,
				   sample->stack.left };
	size_t first = stack->count;

	TRY(walker_walk(sampler->walker, thread->process, registers, &copy, stack));
	stack_tops_note(&sampler->tops, thread->tid, stack, &copy);
	TRY(stack_join(&thread->state->memory, stack, first, record->time_ns,
		       sampler_is_live(sampler) ? thread_has_frames : NULL, thread, was_joined));
	if (!first && sample->ip && sample->ip != registers->pc)
		TRY(walker_locate(sampler->walker, thread->process, sample->ip, 0,
				  &stack->items[0]));
	return NULL;
}

/* Records of mappings can be lost, and mremap makes none. */
static struct error *catch_up_with_mappings(struct sampler *sampler, struct thread *thread,
					    uint64_t address, uint64_t time_ns)
{
	struct process *process = thread->process;
	uint64_t known_ns = MAX(process->read_ns, process->started_ns);
	bool is_doubted = known_ns < sampler->doubted_ns;

	if (!sampler_is_live(sampler) ||
	    (!is_doubted &&
	     (time_ns < process->read_ns + REREAD_INTERVAL_NS || process_find(process, address))))
		return NULL;
	process->read_ns = clock_now_ns();
	return walker_read_maps(sampler->walker, thread);
}

static struct error *add_user_frames(struct sampler *sampler, struct thread *thread,
				     const struct perf_record *record,
				     const struct perf_event_attr *attr, struct chains chains,
				     struct stack *stack, bool *was_joined)
{
	const struct perf_sample *sample = &record->sample;
	struct process *process = thread->process;
	bool is_under_kernel = stack->count > 0;
	bool has_chain = chains.user.left;
	struct registers registers = { .pc = cursor_u64(&chains.user) };
	struct cursor values = sample->registers;
	bool has_registers = sampler->arch && sample->register_abi;

	if (has_registers)
		registers_load(&sampler->arch->perf_order, attr->sample_regs_user, &values,
			       &registers);

	/* A kernel thread, or one that has given up its memory, has its root in the kernel. */
	if (is_under_kernel && !has_chain && !sample->register_abi) {
		if (chains.kernel.left &&
		    (!attr->exclude_callchain_user || attr->sample_type & PERF_SAMPLE_REGS_USER))
			stack->end = LOG_STACK_WHOLE;
		return NULL;
	}
	/* Until exec has set up the new program's registers, they are the old one's. */
	if (is_under_kernel && !process->has_run && !sample->stack.left &&
	    !process_find(process, registers.pc)) {
		stack->end = LOG_STACK_WHOLE;
		return NULL;
	}

	uint64_t address = is_under_kernel ? registers.pc : sample->ip;

	if (is_under_kernel && !address)
		return NULL;
	TRY(catch_up_with_mappings(sampler, thread, address, record->time_ns));
	if (has_registers && sample->register_abi == PERF_SAMPLE_REGS_ABI_64 &&
	    attr->sample_type & PERF_SAMPLE_STACK_USER &&
	    register_is_known(&registers, sampler->arch->sp))
		return add_unwound(sampler, thread, record, &registers, stack, was_joined);
	TRY(add_address(sampler, process, address, stack));
	if (!has_chain)
		return NULL;

	size_t most = attr->sample_max_stack ? attr->sample_max_stack : PERF_MAX_STACK_DEPTH;

	return add_callers(sampler, process, chains.user, chains.length == most, stack);
}

struct error *sample_stack(struct sampler *sampler, struct thread *thread,
			   const struct perf_record *record, const struct sampler_event *event,
			   struct stack *stack, bool *was_joined)
{
	struct chains chains = split_chain(record->sample.callchain);
	uint64_t ip = record->sample.ip;

	*was_joined = false;
	stack->count = 0;
	stack->end = LOG_STACK_NOT_WALKED;
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		TRY(add_kernel_frames(sampler, ip, chains.kernel, stack));
		if (event->leaves_out_user_under_kernel)
			return NULL;
		break;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		thread->process->has_run = true;
		break;
	default: /* in a guest or a hypervisor, whose addresses mean nothing here */
		return ARRAY_PUSH(
			stack,
			(struct frame){ objects_unknown(walker_objects(sampler->walker)), ip });
	}
	return add_user_frames(sampler, thread, record, event->attr, chains, stack, was_joined);
}
