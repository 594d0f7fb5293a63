#include "sampler/sample_stack.h"

#include "base/clock.h"
#include "sampler/skid.h"

#define REREAD_INTERVAL_NS NS_PER_S

/* A sample on its way to being a stack. */
struct stack_job {
	struct sampler *sampler;
	struct thread *thread;
	const struct perf_record *record;
	const struct perf_event_attr *attr;
	struct call_chain chain;
	struct stack *stack;
	struct stack_notes *notes;
};

static uint64_t first_address(struct cursor part)
{
	return cursor_host_u64(&part);
}

/* NULL if it cannot be unwound. */
static const struct arch *arch_of(const struct stack_job *job)
{
	return arch_of_process(job->sampler->arch, job->thread->process->word_bytes);
}

static struct skid_context skid_context_of(const struct sampler *sampler, struct process *process)
{
	return (struct skid_context){ arch_of_process(sampler->arch, process->word_bytes),
				      sampler->walker, sampler->kernel, process };
}

static struct error *add_address(struct sampler *sampler, struct process *process, uint64_t address,
				 struct stack *stack)
{
	struct frame frame;

	TRY(walker_locate(sampler->walker, process, address, 0, &frame));
	return ARRAY_PUSH(stack, frame);
}

/* *has_callers is false if the frames are only the sampled address, and none may follow it. */
static struct error *add_kernel_frames(const struct stack_job *job, bool *has_callers)
{
	struct kernel_space *kernel = job->sampler->kernel;
	struct skid_context context = skid_context_of(job->sampler, job->thread->process);
	struct cursor addresses = job->chain.kernel;
	struct stack *stack = job->stack;
	struct frame sampled, frame;

	TRY(kernel_space_locate(kernel, job->record->sample.ip, 0, &sampled));
	if (!addresses.left) {
		/* The interrupt of a precise sample came after the return to user space. */
		*has_callers = !skid_is_possible(job->sampler->arch, job->attr) ||
			       !job->chain.user.left || job->attr->exclude_callchain_kernel;
		return ARRAY_PUSH(stack, sampled);
	}
	while (addresses.left && stack->count < LOG_DEEPEST_STACK / 2) {
		TRY(kernel_space_locate(kernel, cursor_host_u64(&addresses),
					stack->count ? LOG_FRAME_RETURN : 0, &frame));
		TRY(ARRAY_PUSH(stack, frame));
	}
	*has_callers = true;
	if (job->attr->precise_ip)
		return skid_move_leaf(&context, &sampled, stack, has_callers);
	stack->items[0] = sampled;
	return NULL;
}

static bool is_in_kernel(const struct frame *frame)
{
	enum log_object_kind kind = frame->object->described.kind;

	return kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE;
}

struct error *sample_stack_add_chain(struct sampler *sampler, struct process *process,
				     const struct call_chain *chain,
				     const struct perf_event_attr *attr, struct stack *stack)
{
	struct skid_context context = skid_context_of(sampler, process);
	struct frame sampled = stack->items[0];
	bool is_user_sample = !is_in_kernel(&sampled);
	bool has_callers;

	/* The chain starts where the interrupt came, which is later than a precise address. */
	if (is_user_sample && attr->precise_ip)
		stack->count = 0;
	if (!is_user_sample || attr->precise_ip)
		TRY(add_address(sampler, process, first_address(chain->user), stack));
	TRY(call_chain_add_callers(sampler->walker, process, chain, call_chain_is_full(chain, attr),
				   stack));
	return is_user_sample ? skid_move_leaf(&context, &sampled, stack, &has_callers) : NULL;
}

static bool is_at_root(const struct stack *stack)
{
	return stack->end == LOG_STACK_WHOLE || stack->end == LOG_STACK_GUESSED;
}

/* The walk of the copy ended early. */
static struct error *go_beyond_copy(const struct stack_job *job, const struct registers *registers,
				    const struct stack_copy *copy)
{
	struct sampler *sampler = job->sampler;
	struct thread *thread = job->thread;

	if (sampler_is_live(sampler) && job->stack->end == LOG_STACK_CUT) {
		struct join_input input = {
			.walker = sampler->walker,
			.thread = thread,
			.registers = registers,
			.copy = copy,
			.wanted_bytes = job->attr->sample_stack_user,
			.time_ns = job->record->time_ns,
			.budget = &sampler->join_budget,
		};

		TRY(stack_join(&thread->state->join, &input, job->stack, &job->notes->was_joined));
	}
	/* The kernel's chain is checked only where the frame pointer points at its record. */
	if (is_at_root(job->stack) || !register_is_known(registers, arch_of(job)->fp) ||
	    arch_of(job)->frame_record_offset)
		return NULL;
	return call_chain_continue(sampler->walker, thread->process, &job->chain,
				   call_chain_is_full(&job->chain, job->attr),
				   registers->values[arch_of(job)->fp], copy, job->stack);
}

static struct error *add_unwound(const struct stack_job *job, const struct registers *registers)
{
	struct sampler *sampler = job->sampler;
	const struct perf_sample *sample = &job->record->sample;
	struct process *process = job->thread->process;
	struct stack *stack = job->stack;
	struct stack_copy copy = { registers->values[arch_of(job)->sp], sample->stack.at,
				   sample->stack.left, arch_of(job)->word_bytes == 4 };
	bool is_user_sample = !stack->count;

	if (is_user_sample && skid_is_possible(sampler->arch, job->attr)) {
		struct skid_context context = skid_context_of(sampler, process);

		return skid_walk(&context, sample->ip, first_address(job->chain.user), registers,
				 &copy, stack);
	}
	TRY(walk_pool_walk(sampler->walk_pool, process, registers, &copy, stack));
	stack_tops_note(&sampler->tops, job->thread->tid, stack, &copy);
	if (runtimes_need_copy(walker_runtimes(sampler->walker), process))
		stack_tops_ask_promptness(&sampler->tops, job->record->time_ns);
	if (!is_at_root(stack))
		TRY(go_beyond_copy(job, registers, &copy));
	if (is_user_sample && sample->ip && sample->ip != registers->pc)
		TRY(walker_locate(sampler->walker, process, sample->ip, 0, &stack->items[0]));
	return NULL;
}

/* `address` is 0 under a kernel sample that does not say where user space was left. */
static struct error *add_branch_stack(const struct stack_job *job, uint64_t address)
{
	struct sampler *sampler = job->sampler;
	struct process *process = job->thread->process;
	struct skid_context context = skid_context_of(sampler, process);
	struct cursor branches = job->record->sample.branches;
	struct stack *stack = job->stack;
	struct perf_branch newest;
	struct frame entered;

	perf_next_branch(&(struct cursor){ branches.at, branches.left }, &newest);
	TRY(add_address(sampler, process, address ?: newest.to, stack));
	TRY(call_chain_add_branches(sampler->walker, process, branches, stack));
	if (is_in_kernel(stack->items) || !skid_is_possible(sampler->arch, job->attr))
		return NULL;
	TRY(walker_locate(sampler->walker, process, newest.to, 0, &entered));
	return skid_check_entry(&context, &entered, stack);
}

static bool process_is_doubted(const struct sampler *sampler, const struct process *process)
{
	return MAX(process->read_ns, process->started_ns) < sampler->doubted_ns;
}

/* PERF_RECORD_MMAP can be lost, and mremap makes none. */
static struct error *catch_up_with_mappings(const struct stack_job *job, uint64_t address)
{
	struct process *process = job->thread->process;
	bool is_doubted = process_is_doubted(job->sampler, process);

	if (!sampler_is_live(job->sampler) ||
	    (!is_doubted && (job->record->time_ns < process->read_ns + REREAD_INTERVAL_NS ||
			     process_find(process, address))))
		return NULL;
	process->read_ns = clock_perf_ns();
	return walker_read_maps(job->sampler->walker, job->thread);
}

/* Whether a sample in the kernel has no user frames, so that its kernel frames are all it has. */
static bool has_root_in_kernel(const struct stack_job *job, uint64_t user_address)
{
	const struct perf_sample *sample = &job->record->sample;
	const struct process *process = job->thread->process;
	const struct perf_event_attr *attr = job->attr;

	/* A kernel thread, or one that has given up its address space on its way out. */
	if (!job->chain.user.left && !sample->register_abi)
		/* A kernel that cannot walk programs, as s390x's was, leaves an empty user part. */
		return job->chain.kernel.left && !job->chain.user.at &&
		       (!attr->exclude_callchain_user || attr->sample_type & PERF_SAMPLE_REGS_USER);
	/* enable_on_exec starts the event a little before the PERF_RECORD_COMM of that exec. */
	if (attr->enable_on_exec && !process->started_ns && !process->mappings.count &&
	    !sample->stack.left && job->chain.user.left <= sizeof(uint64_t))
		return job->chain.kernel.left;
	/* Until execve has set up the new program's registers, they are the old one's. */
	return !process->has_run && !sample->stack.left && !process_find(process, user_address);
}

static struct error *add_walked_in_kernel(const struct stack_job *job)
{
	struct sampler *sampler = job->sampler;
	struct sampler_hooks *hooks = sampler->options.hooks;

	if (process_is_doubted(sampler, job->thread->process))
		TRY(catch_up_with_mappings(job, 0));
	return hooks->add_walked_frames(hooks, sampler, job->thread->process, job->record,
					job->stack);
}

static struct error *add_user_frames(const struct stack_job *job)
{
	struct sampler *sampler = job->sampler;
	const struct perf_sample *sample = &job->record->sample;
	struct process *process = job->thread->process;
	struct stack *stack = job->stack;
	bool is_under_kernel = stack->count > 0;
	bool has_registers = arch_of(job) && sample->register_abi;
	struct registers registers = { .pc = first_address(job->chain.user) };
	struct cursor values = sample->registers;

	if (has_registers)
		registers_load(&arch_of(job)->perf_order, job->attr->sample_regs_user, &values,
			       &registers);

	uint64_t address =
		is_under_kernel ? registers.pc ?: first_address(job->chain.user) : sample->ip;

	if (sampler->options.hooks && sample->raw.left)
		return add_walked_in_kernel(job);
	if (job->chain.is_deferred) {
		job->notes->is_deferred = true;
		job->notes->cookie = job->chain.cookie;
		stack->end = LOG_STACK_CUT;
		return is_under_kernel ? NULL : add_address(sampler, process, address, stack);
	}
	if (sample->branches.left &&
	    job->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && !sample->stack.left)
		return add_branch_stack(job, address);
	if (is_under_kernel && has_root_in_kernel(job, address)) {
		stack->end = LOG_STACK_WHOLE;
		return NULL;
	}
	if (is_under_kernel && !address)
		return NULL;
	TRY(catch_up_with_mappings(job, address));
	if (has_registers && job->attr->sample_type & PERF_SAMPLE_STACK_USER &&
	    register_is_known(&registers, arch_of(job)->sp))
		return add_unwound(job, &registers);
	if (!is_under_kernel || !job->chain.user.left)
		TRY(add_address(sampler, process, address, stack));
	if (!job->chain.user.left)
		return NULL;
	return sample_stack_add_chain(sampler, process, &job->chain, job->attr, stack);
}

struct error *sample_stack(struct sampler *sampler, struct thread *thread,
			   const struct perf_record *record, const struct sampler_event *event,
			   struct stack *stack, struct stack_notes *notes)
{
	struct stack_job job = {
		sampler, thread, record, event->attr, call_chain_split(record->sample.callchain),
		stack,	 notes
	};
	struct sampler_hooks *hooks = sampler->options.hooks;
	struct cursor runtime_payload = { 0 };
	bool has_callers;

	*notes = (struct stack_notes){ 0 };
	stack->count = 0;
	stack->end = LOG_STACK_NOT_WALKED;
	stack->was_walked_in_kernel = hooks && record->sample.raw.left;
	if (record->sample.register_abi)
		thread->process->word_bytes =
			record->sample.register_abi == PERF_SAMPLE_REGS_ABI_32 ? 4 : 8;
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		TRY(add_kernel_frames(&job, &has_callers));
		if (!has_callers || event->leaves_out_user_under_kernel)
			return NULL;
		break;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		thread->process->has_run = true;
		break;
	default: /* in a guest or a hypervisor, whose addresses mean nothing here */
		return ARRAY_PUSH(stack,
				  (struct frame){ objects_unknown(walker_objects(sampler->walker)),
						  record->sample.ip });
	}
	runtimes_set_time(walker_runtimes(sampler->walker), record->time_ns);
	TRY(add_user_frames(&job));
	if (hooks)
		TRY(hooks->finish_stack(hooks, sampler, thread, record, stack, &runtime_payload));
	if (stack->end == LOG_STACK_WHOLE && stack->count > 1 &&
	    stack->items[1].flags & LOG_FRAME_GUESS)
		stack->end = LOG_STACK_GUESSED;
	return runtimes_expand(walker_runtimes(sampler->walker), thread, runtime_payload, stack);
}
