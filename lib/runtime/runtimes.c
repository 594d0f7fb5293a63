/* Finds the processes that map a runtime, and calls that runtime for their samples. */
#include "sampler/runtimes.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/exports.h"
#include "runtime/runtime.h"

#define ATTACH_INTERVAL_NS NS_PER_MS

struct attached_process {
	struct runtime_process process;
	uint64_t tried_ns;
	bool is_alive; /* during a sweep */
};

struct attached_row {
	uint32_t key; /* a pid */
	struct attached_process *attached;
};

struct runtimes {
	struct step_hook hook; /* first, so that its callback can find the rest */
	struct runtime_context context;
	TABLE(struct attached_row) processes;
	void *shared[MOST_RUNTIMES]; /* by row of the table */
	bool has_seen_any;
	struct runtime_process *walked;
	bool is_first_step;
};

static enum step_result take_step(struct step_hook *hook, struct unwinder *unwinder,
				  struct stack *stack)
{
	struct runtimes *runtimes = (struct runtimes *)hook;
	struct runtime_step step = { unwinder, stack, runtimes->is_first_step, STEP_DECLINED };
	struct error *error = runtimes->walked->runtime->step(runtimes->walked, &step);

	runtimes->is_first_step = false;
	code_fail(unwinder->code, error);
	return error ? STEP_FAILED : step.result;
}

struct error *runtimes_create(const struct arch *arch, struct objects *objects,
			      struct runtimes **out)
{
	*out = NULL;
	if (!arch || !objects_are_live(objects))
		return NULL;
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct runtimes){ { take_step }, { arch } };
	return managed_functions_create(objects, &(*out)->context.functions);
}

void runtimes_use_kernel_walker(struct runtimes *runtimes, struct sampler_hooks *hooks)
{
	if (runtimes)
		runtimes->context.kernel_walker = hooks;
}

/* Whether the name is in the file's own, or in its #! line. */
static bool mentions(const char *program, const char *name)
{
	AUTO_FCLOSE FILE *file = fopen(program, "re");
	char line[256];

	return strstr(basename(program), name) ||
	       (file && fgets(line, sizeof(line), file) && text_starts_with(line, "#!") &&
		strstr(line, name));
}

struct error *runtimes_expect(struct runtimes *runtimes, const char *program)
{
	for (size_t row = 0; runtimes && program && runtime_table[row]; row++)
		if (runtime_table[row]->prepare && mentions(program, runtime_table[row]->name))
			TRY(runtime_table[row]->prepare(
				&(struct runtime_process){ runtime_table[row], &runtimes->context,
							   .shared = &runtimes->shared[row] }));
	return NULL;
}

static void detach(struct attached_process *attached)
{
	if (attached && attached->process.state)
		attached->process.runtime->detach(&attached->process);
	free(attached);
}

void runtimes_destroy(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	ARRAY_EACH(row, &runtimes->processes)
		detach(row->attached);
	for (size_t row = 0; runtime_table[row]; row++)
		if (runtimes->shared[row])
			runtime_table[row]->release_shared(runtimes->shared[row]);
	TABLE_RELEASE(&runtimes->processes);
	managed_functions_destroy(runtimes->context.functions);
	names_release(&runtimes->context.notices);
	free(runtimes);
}

static const struct runtime *runtime_of_object(const struct arch *arch, struct object *object)
{
	if (object->has_sought_runtime || object->described.kind != LOG_OBJECT_FILE)
		return object->runtime;
	object->has_sought_runtime = true;

	struct elf_file *file = object_file(object);

	if (!file || elf_file_header(file)->e_machine != arch->elf_machine)
		return NULL;

	struct export_tables tables = exports_locate(file);
	struct exported_symbol symbol;

	for (const struct runtime *const *row = runtime_table; *row && !object->runtime; row++)
		if (exports_lookup(file, &tables, (*row)->marker, &symbol)) {
			object->runtime = *row;
			object->described.folding = (*row)->folding;
		}
	return object->runtime;
}

/* The loader first maps a whole file at once, so only a mapping of its code tells the bias. */
static bool find_load_bias(const struct mapping *mapping, uint64_t *out)
{
	size_t count;
	const GElf_Phdr *segments = elf_file_segments(mapping->object->file, &count);

	for (const GElf_Phdr *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    mapping->offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < mapping->offset + (mapping->end - mapping->start)) {
			*out = mapping->start - mapping->offset + segment->p_offset -
			       segment->p_vaddr;
			return true;
		}
	return false;
}

static struct attached_process *find_attached(const struct runtimes *runtimes,
					      const struct process *process)
{
	const struct attached_row *row = TABLE_FIND(&runtimes->processes, process->pid);

	return row && row->attached && row->attached->process.started_ns == process->started_ns
		       ? row->attached
		       : NULL;
}

static struct error *try_attach(struct attached_process *attached)
{
	struct runtime_process *process = &attached->process;

	if (process->state || process->is_refused)
		return NULL;

	uint64_t now_ns = clock_now_ns();

	if (now_ns < attached->tried_ns + ATTACH_INTERVAL_NS)
		return NULL;
	attached->tried_ns = now_ns;
	return process->runtime->attach(process);
}

/* The first mapping of a runtime's code, or NULL. */
static const struct mapping *find_runtime(struct runtimes *runtimes, const struct process *process,
					  uint64_t *load_bias)
{
	ARRAY_EACH(mapping, &process->mappings)
		if (mapping->object && runtime_of_object(runtimes->context.arch, mapping->object) &&
		    find_load_bias(mapping, load_bias))
			return mapping;
	return NULL;
}

/* *out is NULL for a process without a runtime. */
static struct error *detect(struct runtimes *runtimes, struct process *process,
			    struct attached_process **out)
{
	const struct mapping *mapping;
	struct attached_row *row;
	uint64_t load_bias;

	*out = find_attached(runtimes, process);
	if (*out)
		return try_attach(*out);
	mapping = find_runtime(runtimes, process, &load_bias);
	if (!mapping)
		return NULL;
	runtimes->has_seen_any = true;
	TRY(TABLE_INTERN(&runtimes->processes, process->pid, &row, NULL));
	detach(TAKE(row->attached));
	TRY_ALLOC(*out = row->attached = malloc(sizeof(**out)));
	**out = (struct attached_process){
		{ mapping->object->runtime, &runtimes->context, process->pid, mapping->object,
		  load_bias, memory_of_process(process->pid), .started_ns = process->started_ns }
	};
	for (size_t i = 0; runtime_table[i]; i++)
		if (runtime_table[i] == mapping->object->runtime)
			(*out)->process.shared = &runtimes->shared[i];
	return try_attach(*out);
}

struct error *runtimes_detect(struct runtimes *runtimes, struct process *process)
{
	if (!runtimes)
		return NULL;

	struct attached_process *attached = find_attached(runtimes, process);

	/* The next chance may be a whole batch of samples away. */
	if (attached)
		attached->tried_ns = 0;
	return detect(runtimes, process, &attached);
}

/* *out is NULL unless the process has a runtime that is ready. A forked child is found here. */
static struct error *find_ready(struct runtimes *runtimes, struct process *process,
				struct runtime_process **out)
{
	struct attached_process *attached = NULL;

	if (runtimes && runtimes->has_seen_any)
		TRY(detect(runtimes, process, &attached));
	*out = attached && attached->process.state && !attached->process.is_refused
		       ? &attached->process
		       : NULL;
	return NULL;
}

void runtimes_sweep(struct runtimes *runtimes, const struct space *space)
{
	if (!runtimes || !runtimes->processes.count)
		return;
	for (size_t i = 0; i < space_thread_count(space); i++) {
		struct process *process = space_thread_at(space, i)->process;
		struct attached_process *attached = find_attached(runtimes, process);

		/* A child that has had no sample yet keeps alive what it shares with its parent. */
		if (!attached && process->pid == space_thread_at(space, i)->tid)
			error_destroy(detect(runtimes, process, &attached));
		if (attached && process->mappings.count)
			attached->is_alive = true;
	}
	for (size_t i = runtimes->processes.count; i-- > 0;) {
		struct attached_row row = runtimes->processes.items[i];

		if (row.attached && row.attached->is_alive) {
			row.attached->is_alive = false;
			row.attached->process.object->is_wanted = true;
			continue;
		}
		detach(row.attached);
		TABLE_REMOVE(&runtimes->processes, row.key);
	}
}

static bool needs_copy(const struct runtime *runtime)
{
	return runtime->step && !runtime->step_is_optional;
}

bool runtimes_need_copy(struct runtimes *runtimes, const struct process *process)
{
	uint64_t load_bias;

	if (!runtimes || !runtimes->has_seen_any)
		return false;

	const struct attached_process *attached = find_attached(runtimes, process);

	if (attached)
		return needs_copy(attached->process.runtime) && !attached->process.is_refused;

	const struct mapping *mapping = find_runtime(runtimes, process, &load_bias);

	return mapping && needs_copy(mapping->object->runtime);
}

void runtimes_set_time(struct runtimes *runtimes, uint64_t time_ns)
{
	if (runtimes)
		runtimes->context.time_ns = time_ns;
}

struct error *runtimes_begin_walk(struct runtimes *runtimes, struct process *process,
				  struct step_hook **out)
{
	struct runtime_process *ready;

	*out = NULL;
	TRY(find_ready(runtimes, process, &ready));
	if (!ready || !ready->runtime->step)
		return NULL;
	runtimes->walked = ready;
	runtimes->is_first_step = true;
	*out = &runtimes->hook;
	return NULL;
}

struct error *runtimes_expand(struct runtimes *runtimes, struct thread *thread,
			      struct cursor payload, struct stack *stack)
{
	struct runtime_process *ready;

	TRY(find_ready(runtimes, thread->process, &ready));
	return ready && ready->runtime->expand
		       ? ready->runtime->expand(ready, thread, payload, stack)
		       : NULL;
}

struct error *runtimes_expand_blocked(struct runtimes *runtimes, struct thread *thread,
				      struct stack *stack)
{
	struct runtime_process *ready;

	TRY(find_ready(runtimes, thread->process, &ready));
	return ready && ready->runtime->expand_blocked
		       ? ready->runtime->expand_blocked(ready, thread, stack)
		       : NULL;
}

void runtimes_warn(const struct runtimes *runtimes, FILE *stream)
{
	for (size_t id = 0; runtimes && stream && id < runtimes->context.notices.table.count;
	     id++) {
		fputs("  ", stream);
		text_write(stream, names_text(&runtimes->context.notices, id), "");
		fputc('\n', stream);
	}
}
