/* Hands each of the kernel's records to the part that needs it, and does the periodic work. */
#include "base/clock.h"
#include "base/saturating.h"
#include "sampler/attributes.h"
#include "sampler/deferred.h"
#include "sampler/group_read.h"
#include "sampler/sample_stack.h"
#include "sampler/threads.h"
#include "sampler/waits.h"

#define JIT_REFRESH_INTERVAL_NS (100 * NS_PER_MS)
#define WAIT_PIECE_NS (500 * NS_PER_MS)
#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)

/* A thread is sampled after its PERF_RECORD_EXIT: briefly with user registers, then without. */
#define MAPPINGS_KEPT_NS (50 * NS_PER_MS)
#define THREADS_KEPT_NS NS_PER_S /* to free a large address space can take this long */

struct log_event sampler_describe(const struct perf_event_attr *attr, const char *name,
				  bool counts_time, uint32_t leader)
{
	return (struct log_event){
		.name = name,
		.unit = counts_time ? LOG_UNIT_NANOSECONDS : LOG_UNIT_EVENTS,
		.leader = leader,
		.type = attr->type,
		.config = { attr->config, attr->config1, attr->config2 },
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
		.excludes_user = attr->exclude_user,
		.excludes_kernel = attr->exclude_kernel,
		.precision = attr->precise_ip,
	};
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **out)
{
	AUTO(sampler) *sampler = NULL;

	TRY_ALLOC(sampler = calloc(1, sizeof(*sampler)));
	sampler->options = *options;
	sampler->arch = arch_find(options->arch);
	sampler->waits_start_ns = options->start_ns;
	TRY(walker_create(
		&(struct walker_options){ sampler->arch, options->files, thread_state_destroy },
		&sampler->walker));
	sampler->space = walker_space(sampler->walker);
	runtimes_use_kernel_walker(walker_runtimes(sampler->walker), options->hooks);
	TRY(walk_pool_create(sampler->arch, sampler->walker, &sampler->walk_pool));
	objects_supply_rules(walker_objects(sampler->walker), options->rule_supplier);
	TRY(kernel_space_create(walker_objects(sampler->walker), sampler_is_live(sampler),
				&sampler->kernel));
	TRY(stack_writer_create(options->log, sampler->kernel, sampler_is_live(sampler),
				&sampler->stack_writer));
	TRY(attribute_writer_create(sampler, &sampler->attributes));
	*out = TAKE(sampler);
	return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	attribute_writer_destroy(sampler->attributes);
	walk_pool_destroy(sampler->walk_pool);
	stack_writer_destroy(sampler->stack_writer);
	kernel_space_destroy(sampler->kernel);
	walker_destroy(sampler->walker);
	missing_rules_release(&sampler->missing_rules);
	TABLE_RELEASE(&sampler->counters);
	free(sampler->samples.items);
	free(sampler->stack.items);
	free(sampler);
}

void sampler_set_dropping(struct sampler *sampler, bool is_dropping)
{
	sampler->is_dropping = is_dropping;
}

void sampler_doubt_mappings(struct sampler *sampler, uint64_t time_ns)
{
	sampler->doubted_ns = time_ns;
}

const struct stack_tops *sampler_stack_tops(const struct sampler *sampler)
{
	return &sampler->tops;
}

struct walker *sampler_walker(const struct sampler *sampler)
{
	return sampler->walker;
}

struct walk_pool *sampler_walk_pool(const struct sampler *sampler)
{
	return sampler->walk_pool;
}

struct error *sampler_set_paused(struct sampler *sampler, bool is_paused, uint64_t time_ns)
{
	if (is_paused == sampler->is_paused)
		return NULL;
	if (is_paused)
		TRY(waits_write_all(sampler, time_ns));
	else
		sampler->waits_start_ns = MAX(sampler->waits_start_ns, time_ns);
	sampler->is_paused = is_paused;
	return NULL;
}

void sampler_reset(struct sampler *sampler, uint64_t time_ns)
{
	sampler->waits_start_ns = MAX(sampler->waits_start_ns, time_ns);
	missing_rules_release(&sampler->missing_rules);
	memset(sampler->stack_end_sums, 0, sizeof(sampler->stack_end_sums));
}

struct error *sampler_add_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
				 const char *name)
{
	struct thread *thread;

	TRY(space_thread(sampler->space, pid, tid, &thread));
	thread_rename(thread, name);
	if (thread->process->read_ns)
		return NULL;
	TRY(walker_read_maps(sampler->walker, thread));
	return sampler->attributes ? attribute_writer_read_maps(sampler->attributes, thread) : NULL;
}

struct error *sampler_set_command_line(struct sampler *sampler, uint32_t pid,
				       const char *command_line)
{
	struct thread *thread;

	TRY(space_thread(sampler->space, pid, pid, &thread));
	return process_set_command_line(thread->process, command_line);
}

/* Of the two copies of an event that a thread may have, the first that is seen counts. */
static struct error *is_repeat(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record, uint32_t event, bool *out)
{
	struct last_value *first;

	*out = false;
	if (!sampler->options.events[event].may_repeat)
		return NULL;
	TRY(TABLE_INTERN(&thread->state->event_ids, (uint64_t)record->cpu << 32 | event, &first,
			 NULL));
	first->value = first->value ?: record->id;
	*out = first->value != record->id;
	return NULL;
}

static struct error *add_sample(struct sampler *sampler, struct thread *thread,
				const struct perf_record *record, uint32_t event)
{
	struct walked_sample sample = {
		.event = event,
		.pid = record->pid,
		.tid = record->tid,
		.cpu = record->cpu,
		.time_ns = record->time_ns,
		.period = record->sample.period,
		.stack = &sampler->stack,
		.attributes = { record->sample.branches, record->sample.address,
				record->sample.weight, record->sample.data_source },
	};
	struct stack_notes notes = { 0 };

	/* It runs, so if it was thought to wait, its PERF_RECORD_SWITCH was lost. */
	thread->state->wait.kind = WAIT_NONE;
	if (!sampler->is_dropping && !sampler->is_paused)
		TRY(sample_stack(sampler, thread, record, &sampler->options.events[event],
				 &sampler->stack, &notes));
	log_writer_totals(sampler->options.log)->joined += notes.was_joined;
	sampler->samples.count = 0;
	if (record->sample.counters.left)
		TRY(group_read_expand(sampler, thread, record->sample.counters, sample,
				      &sampler->samples));
	else
		TRY(ARRAY_PUSH(&sampler->samples, sample));
	ARRAY_EACH(each, &sampler->samples)
		TRY(notes.is_deferred ? deferred_hold(sampler, thread, each, notes.cookie)
				      : sampler_add_walked(sampler, each));
	return NULL;
}

/* It is given the form of the kernel's samples, so that it is walked exactly as they are. */
struct error *sampler_walk_copy(struct sampler *sampler, const struct walked_sample *sample,
				const struct own_stack_copy *copy, struct stack *stack)
{
	struct perf_event_attr attr = { .sample_type =
						PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
					.sample_stack_user = copy->bytes.left };
	struct perf_record record = {
		PERF_KIND_SAMPLE,
		PERF_RECORD_MISC_USER,
		sample->pid,
		sample->tid,
		sample->cpu,
		sample->time_ns,
		.sample = { copy->pc, .stack = copy->bytes,
			    .register_abi = sizeof(void *) == 4 ? PERF_SAMPLE_REGS_ABI_32
								: PERF_SAMPLE_REGS_ABI_64 },
	};
	const struct arch *arch = sampler->arch;
	struct stack_notes notes;
	struct thread *thread;
	uint64_t values[3];
	size_t count = 0;

	for (size_t bit = 0; arch && bit < arch->perf_order.count && count < COUNT_OF(values);
	     bit++) {
		uint8_t number = arch->perf_order.numbers[bit];

		if (number != PC_REGISTER && number != arch->sp && number != arch->fp)
			continue;
		attr.sample_regs_user |= UINT64_C(1) << bit;
		values[count++] = number == PC_REGISTER ? copy->pc
				  : number == arch->sp	? copy->sp
							: copy->fp;
	}
	record.sample.registers = cursor_over(values, count * sizeof(*values));
	TRY(threads_get(sampler, sample->pid, sample->tid, &thread));
	return sample_stack(sampler, thread, &record, &(struct sampler_event){ &attr }, stack,
			    &notes);
}

static struct error *add_for_event(struct sampler *sampler, const struct perf_record *record,
				   uint32_t event)
{
	struct thread *thread;
	bool repeats;

	if (event >= sampler->options.event_count)
		return NULL;

	bool is_off_cpu = sampler->options.events[event].is_off_cpu;

	if (record->kind == PERF_KIND_SWITCH && !is_off_cpu)
		return NULL;
	TRY(threads_get(sampler, record->pid, record->tid, &thread));
	TRY(is_repeat(sampler, thread, record, event, &repeats));
	if (repeats)
		return NULL;
	if (record->kind == PERF_KIND_SWITCH)
		return waits_add_switch(sampler, thread, record, event);
	return (is_off_cpu ? waits_add_sample : add_sample)(sampler, thread, record, event);
}

static struct error *add_deferred_chain(struct sampler *sampler, const struct perf_record *record)
{
	struct thread *thread = space_find_thread(sampler->space, record->tid);

	return thread && thread->state ? deferred_complete(sampler, thread, record) : NULL;
}

static struct error *add_map(struct sampler *sampler, const struct perf_record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct thread *thread;

	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	if (mode == PERF_RECORD_MISC_KERNEL || record->pid == PERF_NO_ID)
		return kernel_space_map(sampler->kernel, &record->map);
	TRY(space_thread(sampler->space, record->pid, record->tid, &thread));
	/* A short-lived process may have gone by the time that its first sample gets here. */
	TRY(threads_read_command_line(sampler, thread, record->time_ns));
	TRY(walker_map(sampler->walker, thread, &record->map, record->time_ns));
	if (sampler->options.hooks)
		sampler->options.hooks->note_map(sampler->options.hooks, thread->process,
						 &record->map);
	return NULL;
}

static struct error *add_name(struct sampler *sampler, const struct perf_record *record)
{
	bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct thread *thread;

	TRY(space_thread(sampler->space, record->pid, record->tid, &thread));
	if (is_exec) {
		TRY(deferred_give_up(sampler, thread));
		space_exec(sampler->space, thread, record->time_ns);
		if (thread->state)
			stack_join_release(&thread->state->join);
	}
	thread_rename(thread, record->name);
	return NULL;
}

static struct error *add_fork(struct sampler *sampler, const struct perf_record *record)
{
	/* perf sets this flag in the records that it synthesizes for threads that already ran. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	TRY(deferred_give_up(sampler, space_find_thread(sampler->space, record->tid)));
	return space_fork(sampler->space, record->parent.pid, record->parent.tid, record->pid,
			  record->tid, record->time_ns);
}

static struct error *add_record(struct sampler *sampler, const struct perf_record *record,
				uint32_t event)
{
	struct log_totals *totals = log_writer_totals(sampler->options.log);

	switch (record->kind) {
	case PERF_KIND_SAMPLE:
	case PERF_KIND_SWITCH:
		return add_for_event(sampler, record, event);
	case PERF_KIND_DEFERRED_CHAIN:
		return add_deferred_chain(sampler, record);
	case PERF_KIND_MAP:
		return add_map(sampler, record);
	case PERF_KIND_KSYMBOL:
		return kernel_space_ksymbol(sampler->kernel, record->ksymbol.address,
					    record->ksymbol.size, record->ksymbol.name,
					    record->ksymbol.is_removed);
	case PERF_KIND_NAME:
		return add_name(sampler, record);
	case PERF_KIND_FORK:
		return add_fork(sampler, record);
	case PERF_KIND_EXIT:
		space_exit(sampler->space, record->tid, record->time_ns);
		return NULL;
	case PERF_KIND_LOST:
		*(event == SAMPLER_NO_EVENT ? &totals->lost_records : &totals->lost) +=
			record->lost;
		return NULL;
	case PERF_KIND_THROTTLE:
		totals->throttled++;
		return NULL;
	default:
		return NULL;
	}
}

struct error *sampler_add(struct sampler *sampler, const struct perf_record *record, uint32_t event)
{
	TRY(add_record(sampler, record, event));
	return sampler->attributes ? attribute_writer_see(sampler->attributes, record) : NULL;
}

static void want_objects_of(const struct stack *stack)
{
	ARRAY_EACH(frame, stack)
		frame->object->is_wanted = true;
}

static struct error *sweep_objects(struct sampler *sampler)
{
	TRY(stack_writer_refresh(sampler->stack_writer));
	for (size_t i = 0; i < space_thread_count(sampler->space); i++) {
		const struct thread_state *state = space_thread_at(sampler->space, i)->state;

		if (state) {
			want_objects_of(&state->join.callers);
			want_objects_of(&state->wait.stack);
			want_objects_of(&state->deferred.frames);
		}
	}
	walk_pool_finish(sampler->walk_pool);
	walker_sweep(sampler->walker);
	return NULL;
}

static struct error *release_exited(struct sampler *sampler, uint64_t time_ns)
{
	for (size_t i = 0; i < space_thread_count(sampler->space); i++) {
		struct thread *thread = space_thread_at(sampler->space, i);
		struct thread_state *state = thread->state;

		if (!state)
			continue;
		stack_join_expire(&state->join, time_ns);
		if (thread->exited_ns && thread->exited_ns <= time_ns) {
			TRY(deferred_give_up(sampler, thread));
			stack_join_release(&state->join);
			state->wait.kind = WAIT_NONE;
			state->wait.stack.count = 0;
		}
	}
	space_unmap_exited(sampler->space, saturating_sub(time_ns, MAPPINGS_KEPT_NS));
	space_reap(sampler->space, saturating_sub(time_ns, THREADS_KEPT_NS));
	return NULL;
}

/* An object that was in use since one sweep outlasts the next, so each unmapping takes two. */
static bool has_files_to_close(struct sampler *sampler)
{
	uint64_t unmap_count = space_unmap_count(sampler->space);

	if (unmap_count != sampler->swept_unmap_count)
		sampler->sweeps_due = 2;
	sampler->swept_unmap_count = unmap_count;
	if (!sampler->sweeps_due || !sampler_is_live(sampler))
		return false;
	sampler->sweeps_due--;
	return true;
}

static bool is_due(uint64_t *last_ns, uint64_t interval_ns, uint64_t time_ns)
{
	if (time_ns < *last_ns + interval_ns)
		return false;
	*last_ns = time_ns;
	return true;
}

struct error *sampler_tick(struct sampler *sampler, uint64_t time_ns)
{
	struct log_totals *totals = log_writer_totals(sampler->options.log);
	bool needs_sweep = objects_need_sweep(walker_objects(sampler->walker));

	totals->time_ns = MAX(totals->time_ns, saturating_sub(time_ns, sampler->options.start_ns));
	if (is_due(&sampler->waits_written_ns, WAIT_PIECE_NS, time_ns))
		TRY(waits_write_all(sampler, time_ns));
	if (is_due(&sampler->refreshed_ns, JIT_REFRESH_INTERVAL_NS, time_ns))
		TRY(stack_writer_refresh(sampler->stack_writer));
	if (is_due(&sampler->swept_ns, SWEEP_INTERVAL_NS, time_ns)) {
		if (sampler_is_live(sampler))
			threads_find_vanished(sampler);
		TRY(release_exited(sampler, time_ns));
		needs_sweep |= has_files_to_close(sampler);
	}
	return needs_sweep ? sweep_objects(sampler) : NULL;
}

struct error *sampler_settle(struct sampler *sampler, uint64_t time_ns)
{
	sampler->waits_written_ns = sampler->refreshed_ns = 0;
	return sampler_tick(sampler, time_ns);
}

struct error *sampler_finish(struct sampler *sampler)
{
	for (size_t i = 0; i < space_thread_count(sampler->space); i++)
		TRY(deferred_give_up(sampler, space_thread_at(sampler->space, i)));
	return stack_writer_finish(sampler->stack_writer);
}

void sampler_warn(const struct sampler *sampler, FILE *stream)
{
	missing_rules_warn(&sampler->missing_rules, sampler->options.rule_supplier, stream);
	stack_writer_warn(sampler->stack_writer, stream);
	runtimes_warn(walker_runtimes(sampler->walker), stream);
}
