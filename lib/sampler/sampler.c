#include "base/clock.h"
#include "base/file.h"
#include "sampler/sampler_state.h"

#define REFRESH_INTERVAL_NS (100 * NS_PER_MS)
#define TIDY_INTERVAL_NS (500 * NS_PER_MS)
/* An exited thread can take this long to give back a large memory, and is sampled meanwhile. */
#define EXIT_GRACE_NS NS_PER_S

static void release_state(struct thread_state *state)
{
	free(state->written.items);
	stack_memory_release(&state->memory);
	table_release(&state->counters);
	table_release(&state->sources);
	free(state->wait.stack.items);
	free(state);
}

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
	sampler->counters = TABLE_OF(uint64_t, struct value_row);
	TRY(walker_create(&(struct walker_options){ sampler->arch, options->files, release_state },
			  &sampler->walker));
	sampler->space = walker_space(sampler->walker);
	TRY(kernel_space_create(walker_objects(sampler->walker), sampler_is_live(sampler),
				&sampler->kernel));
	TRY(stack_writer_create(options->log, sampler->kernel, sampler_is_live(sampler),
				&sampler->stack_writer));
	*out = TAKE(sampler);
	return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	stack_writer_destroy(sampler->stack_writer);
	kernel_space_destroy(sampler->kernel);
	walker_destroy(sampler->walker);
	table_release(&sampler->counters);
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

const uint64_t *sampler_stack_ends(const struct sampler *sampler)
{
	return sampler->stack_ends;
}

static void rename_thread(struct thread *thread, const char *name)
{
	space_rename(thread, name);
	if (thread->state)
		thread->state->log_segment = 0;
}

/* For a thread whose birth we did not see. */
static void find_name(const struct sampler *sampler, struct thread *thread)
{
	SCOPED(buffer) name = { 0 };

	if (!thread->tid) {
		rename_thread(thread, "swapper");
	} else if (sampler_is_live(sampler) &&
		   error_absent(file_read(&name, "/proc/%u/comm", thread->tid)) && name.size) {
		name.bytes[name.size - 1] = 0;
		rename_thread(thread, (char *)name.bytes);
	}
}

struct error *sampler_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
			     struct thread **out)
{
	TRY(space_thread(sampler->space, pid, tid, out));

	struct thread *thread = *out;

	if (thread->state)
		return NULL;
	TRY_ALLOC(thread->state = calloc(1, sizeof(*thread->state)));
	thread->state->counters = thread->state->sources = TABLE_OF(uint64_t, struct value_row);
	if (!*thread->name)
		find_name(sampler, thread);
	return NULL;
}

struct error *sampler_add_thread(struct sampler *sampler, uint32_t pid, uint32_t tid,
				 const char *name)
{
	struct thread *thread;

	TRY(space_thread(sampler->space, pid, tid, &thread));
	rename_thread(thread, name);
	return thread->process->read_ns ? NULL : walker_read_maps(sampler->walker, thread);
}

static struct error *define_thread(struct sampler *sampler, struct thread *thread)
{
	struct thread_state *state = thread->state;
	const struct process *process = thread->process;
	uint32_t segment = log_writer_segment(sampler->options.log);
	const char *name = *thread->name ? thread->name : "[unknown]";

	if (state->log_segment == segment && strcmp(state->logged_process_name, process->name) == 0)
		return NULL;
	state->log_segment = segment;
	memcpy(state->logged_process_name, process->name, sizeof(process->name));
	return log_writer_thread(sampler->options.log,
				 &(struct log_thread){ process->pid, thread->tid, name,
						       *process->name ? process->name : name },
				 &state->log_id);
}

struct error *sampler_write(struct sampler *sampler, struct thread *thread,
			    const struct stack *stack, struct log_sample sample)
{
	if (sampler->is_dropping) {
		log_writer_totals(sampler->options.log)->dropped++;
		return NULL;
	}
	TRY(define_thread(sampler, thread));
	TRY(stack_writer_write(sampler->stack_writer, stack, &thread->state->written,
			       &sample.stack));
	sample.thread = thread->state->log_id;
	sample.time_ns -= MIN(sample.time_ns, sampler->options.start_ns);
	sampler->stack_ends[stack->end]++;
	return log_writer_sample(sampler->options.log, &sample);
}

/* The value that key had, which is then replaced if `replaces` or if it was 0. */
static struct error *exchange(struct table *table, uint64_t key, uint64_t value, bool replaces,
			      uint64_t *before)
{
	uint32_t id;

	TRY(table_intern(table, &key, &id, NULL));

	struct value_row *row = table_row(table, id);

	*before = row->value;
	if (replaces || !row->value)
		row->value = value;
	return NULL;
}

/* A sample for each counter of a group that has moved, with the change as its period. */
static struct error *write_counters(struct sampler *sampler, struct thread *thread,
				    const struct perf_record *record, struct log_sample sample)
{
	const struct sampler_event *events = sampler->options.events;
	const struct sampler_event *leader = &events[sample.event];
	struct table *last =
		leader->counts_by_thread ? &thread->state->counters : &sampler->counters;
	struct cursor counters = record->sample.counters;
	struct perf_counter counter;
	uint64_t before;

	for (; sample.event < sampler->options.event_count; sample.event++) {
		bool is_leader = &events[sample.event] == leader;

		if (!is_leader && &events[events[sample.event].leader] != leader)
			continue;
		if (!perf_next_counter(&counters, leader->attr->read_format, &counter))
			break;
		TRY(exchange(last,
			     counter.id ? counter.id : (uint64_t)record->cpu << 32 | sample.event,
			     counter.value, true, &before));
		sample.period = counter.value >= before ? counter.value - before : counter.value;
		if (sample.period || is_leader)
			TRY(sampler_write(sampler, thread, &sampler->stack, sample));
	}
	return NULL;
}

static struct error *is_repeat(struct sampler *sampler, struct thread *thread,
			       const struct perf_record *record, uint32_t event, bool *out)
{
	uint64_t source = 0;

	if (sampler->options.events[event].may_repeat)
		TRY(exchange(&thread->state->sources, (uint64_t)record->cpu << 32 | event,
			     record->id, false, &source));
	*out = source && source != record->id;
	return NULL;
}

static struct error *add_sample(struct sampler *sampler, struct thread *thread,
				const struct perf_record *record, uint32_t event)
{
	struct log_sample sample = { record->time_ns, record->sample.period, event,
				     .cpu = record->cpu };
	bool was_joined = false;

	/* It runs, so if it was thought to wait, the record of its waking was lost. */
	thread->state->wait.is_blocked = false;
	if (!sampler->is_dropping)
		TRY(sample_stack(sampler, thread, record, &sampler->options.events[event],
				 &sampler->stack, &was_joined));
	log_writer_totals(sampler->options.log)->joined += was_joined;
	if (record->sample.counters.left)
		return write_counters(sampler, thread, record, sample);
	return sampler_write(sampler, thread, &sampler->stack, sample);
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
	TRY(sampler_thread(sampler, record->pid, record->tid, &thread));
	TRY(is_repeat(sampler, thread, record, event, &repeats));
	if (repeats)
		return NULL;
	if (record->kind == PERF_KIND_SWITCH)
		return wait_note_switch(sampler, thread, record);
	return (is_off_cpu ? wait_note_sample : add_sample)(sampler, thread, record, event);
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
	return walker_map(sampler->walker, thread, &record->map, record->time_ns);
}

static struct error *add_name(struct sampler *sampler, const struct perf_record *record)
{
	struct thread *thread;

	TRY(space_thread(sampler->space, record->pid, record->tid, &thread));
	rename_thread(thread, record->name);
	if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		space_exec(thread, record->time_ns);
		if (thread->state)
			stack_memory_release(&thread->state->memory);
	}
	return NULL;
}

static struct error *add_fork(struct sampler *sampler, const struct perf_record *record)
{
	/* perf marks so the forks that it makes up for threads that were already running. */
	if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	return space_fork(sampler->space, record->parent.pid, record->parent.tid, record->pid,
			  record->tid, record->time_ns);
}

struct error *sampler_add(struct sampler *sampler, const struct perf_record *record, uint32_t event)
{
	struct log_totals *totals = log_writer_totals(sampler->options.log);

	switch (record->kind) {
	case PERF_KIND_SAMPLE:
	case PERF_KIND_SWITCH:
		return add_for_event(sampler, record, event);
	case PERF_KIND_MAP:
		return add_map(sampler, record);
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

static void want_objects_of(const struct stack *stack)
{
	ARRAY_EACH(frame, stack)
		frame->object->is_wanted = true;
}

static void sweep(struct sampler *sampler)
{
	for (size_t i = 0; i < space_thread_count(sampler->space); i++) {
		const struct thread_state *state = space_thread_at(sampler->space, i)->state;

		if (state) {
			want_objects_of(&state->memory.recent);
			want_objects_of(&state->wait.stack);
		}
	}
	stack_writer_want_objects(sampler->stack_writer);
	walker_sweep(sampler->walker);
}

static struct error *write_waits(struct sampler *sampler, uint64_t time_ns)
{
	for (size_t i = 0; i < space_thread_count(sampler->space); i++) {
		struct thread *thread = space_thread_at(sampler->space, i);

		if (thread->state && !thread->exited_ns)
			TRY(wait_write(sampler, thread, time_ns));
	}
	return NULL;
}

struct error *sampler_tick(struct sampler *sampler, uint64_t time_ns)
{
	struct log_totals *totals = log_writer_totals(sampler->options.log);

	totals->time_ns = MAX(totals->time_ns, time_ns - MIN(time_ns, sampler->options.start_ns));
	if (time_ns >= sampler->tidied_ns + TIDY_INTERVAL_NS) {
		sampler->tidied_ns = time_ns;
		TRY(write_waits(sampler, time_ns));
		space_reap(sampler->space, time_ns - MIN(time_ns, EXIT_GRACE_NS));
	}
	if (time_ns >= sampler->refreshed_ns + REFRESH_INTERVAL_NS) {
		sampler->refreshed_ns = time_ns;
		TRY(stack_writer_refresh(sampler->stack_writer));
	}
	if (objects_need_sweep(walker_objects(sampler->walker)))
		sweep(sampler);
	return NULL;
}

struct error *sampler_settle(struct sampler *sampler, uint64_t time_ns)
{
	sampler->tidied_ns = sampler->refreshed_ns = 0;
	return sampler_tick(sampler, time_ns);
}
