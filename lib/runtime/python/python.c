/* CPython. Its frames lie on the heap, so BPF reads them at the sample: see frames.bpf.c. */
#include "runtime/python/python.h"

#include "runtime/exports.h"
#include "runtime/python/blocked.h"
#include "runtime/python/layouts.h"
#include "runtime/python/merge.h"
#include "runtime/python/spaces.h"
#include "runtime/python/trampolines.h"

enum {
	FIRST_MINOR_WITH_TRAMPOLINES = 12,
	/* Fewer samples without Python's frames than this are not worth a notice. */
	TOLERATED_SAMPLES = 20,
};

struct python_process {
	unsigned minor;
	struct python_space space;
	struct python_run *run; /* NULL without BPF */
	struct python_interpreter interpreter;
	struct python_trampolines trampolines;
	struct stack scratch;
	uint64_t unread_samples;
};

/* As PY_VERSION_HEX. Before 3.11 no variable holds it, but each release added functions. */
static uint32_t read_version(const struct runtime_process *process)
{
	uint64_t address = runtime_symbol(process, "Py_Version");
	uint64_t version = 0;

	if (address)
		return runtime_read_file(process, address, &version, sizeof(version)) ? version : 0;
	if (runtime_symbol(process, "PyIter_Send"))
		return 0x030a00f0;
	return runtime_symbol(process, "PyCMethod_New") ? 0x030900f0 : 0;
}

static struct error *refuse(struct runtime_process *process, uint32_t version, const char *remark)
{
	char name[80] = "CPython before 3.9";

	if (version)
		snprintf(name, sizeof(name), "%sCPython %u.%u%s",
			 (version & 0xf0) == 0xf0 ? "" : "a pre-release of ", version >> 24,
			 version >> 16 & 0xff, remark);
	return runtime_refuse(process, name);
}

/* The recording goes on without BPF's part in it. */
static struct error *tell_of_failure(struct runtime_process *process, struct error *failure)
{
	AUTO(error) *error = failure;

	if (!error || error == error_no_memory())
		return TAKE(error);
	return runtime_notice(process, "Python's frames cannot be read: %s", error->message);
}

static struct error *load_bpf(struct runtime_process *process)
{
	struct python_runs *runs = NULL;

	if (*process->shared || !process->context->kernel_walker)
		return NULL;

	struct error *error = python_runs_create(process->context->kernel_walker, &runs);

	*process->shared = runs;
	return tell_of_failure(process, error);
}

static struct error *start_bpf(struct runtime_process *process, struct python_space_key key,
			       const struct python_space *space)
{
	struct python_process *python = process->state;

	TRY(load_bpf(process));

	struct error *error = python_runs_join(*process->shared, process, key, space, python->minor,
					       &python->run);

	if (error && python->run)
		python_runs_leave(*process->shared, TAKE(python->run));
	return tell_of_failure(process, error);
}

static struct error *attach(struct runtime_process *process)
{
	struct elf_file *file = object_file(process->object);
	uint64_t debug_offsets[PYTHON_DEBUG_WORDS] = { 0 };
	struct python_space space = { runtime_symbol(process, "_PyRuntime") };
	uint32_t version = read_version(process);
	struct python_space_key key = { 0 };
	struct exported_symbol interpreter;
	struct python_process *python;

	if (space.runtime)
		runtime_read_file(process, space.runtime, debug_offsets, sizeof(debug_offsets));
	if (!space.runtime || !python_find_layout(version, debug_offsets, &space.layout) ||
	    !exports_find(file, "_PyEval_EvalFrameDefault", &interpreter))
		return refuse(process, version, "");
	/* Until 3.13, that option makes the head of each object longer. */
	if (version < 0x030d0000 && runtime_symbol(process, "_Py_ForgetReference"))
		return refuse(process, version, " built with Py_TRACE_REFS");
	if (process->context->kernel_walker && !python_read_space_key(process->pid, &key))
		return NULL;
	TRY_ALLOC(process->state = python = calloc(1, sizeof(*python)));
	python->minor = version >> 16 & 0xff;
	python->space = space;
	interpreter.address += process->load_bias;
	python->interpreter = (struct python_interpreter){ process->context->arch, process->object,
							   interpreter.address,
							   interpreter.address + interpreter.size };
	if (!process->context->kernel_walker)
		return NULL;
	/* The kernel hides those addresses from whoever may not trace the process. */
	return key.start_stack ? start_bpf(process, key, &space)
			       : runtime_refuse_unreadable(process);
}

static void detach(struct runtime_process *process)
{
	struct python_process *python = process->state;

	if (python->run)
		python_runs_leave(*process->shared, python->run);
	TABLE_RELEASE(&python->trampolines);
	free(python->scratch.items);
	free(python);
}

static void release_shared(void *shared)
{
	python_runs_destroy(shared);
}

static struct error *step(struct runtime_process *process, struct runtime_step *frame)
{
	struct python_process *python = process->state;

	return python_trampolines_step(&python->trampolines, process, frame);
}

static struct error *explain_native_stacks(struct runtime_process *process)
{
	const struct python_process *python = process->state;

	if (python->trampolines.count)
		return NULL;
	return runtime_notice(process,
			      "Python's frames are missing: record with --unwind auto and without "
			      "--heap, as root or with CAP_BPF and CAP_PERFMON; or %s -X perf",
			      python->minor < FIRST_MINOR_WITH_TRAMPOLINES
				      ? "use Python 3.12 or later, with"
				      : "start Python with");
}

static struct error *expand(struct runtime_process *process, const struct thread *thread,
			    struct cursor payload, struct stack *stack)
{
	struct python_process *python = process->state;
	bool was_read = python->run && payload.left;

	if (thread->process->jit)
		TRY(python_trampolines_replace(&python->trampolines, process, was_read, stack));
	if (!python->run && ++python->unread_samples == TOLERATED_SAMPLES)
		return explain_native_stacks(process);
	if (!python->run || (!was_read && python->trampolines.count))
		return NULL;
	python->run->codes.memory = process->memory;
	TRY(python_runs_update(*process->shared, python->run));
	return python_merge(&python->interpreter, &python->run->codes, payload, &python->scratch,
			    stack);
}

static struct error *expand_blocked(struct runtime_process *process, const struct thread *thread,
				    struct stack *stack)
{
	struct python_process *python = process->state;
	AUTO_FREE struct walk_payload *payload = malloc(sizeof(*payload));
	SCOPED(python_codes)
	codes = { .layout = python->space.layout,
		  .minor = python->minor,
		  .functions = process->context->functions,
		  .memory = process->memory };

	TRY_ALLOC(payload);
	TRY(python_read_blocked(&codes, python->space.runtime, thread->tid, stack->items[0].sp,
				payload));
	if (thread->process->jit)
		TRY(python_trampolines_replace(&python->trampolines, process, payload->count,
					       stack));
	if (!payload->count)
		return NULL;
	return python_merge(&python->interpreter, &codes,
			    cursor_over(payload->words, payload->count * sizeof(*payload->words)),
			    &python->scratch, stack);
}

const struct runtime runtime_python = {
	.name = PYTHON_RUNTIME_NAME,
	.marker = "PyEval_EvalFrameEx", /* every version has it, so that old ones get a notice */
	.folding = LOG_FOLD_CALLEES,
	.prepare = load_bpf,
	.attach = attach,
	.detach = detach,
	.release_shared = release_shared,
	.step = step,
	.step_is_optional = true,
	.expand = expand,
	.expand_blocked = expand_blocked,
};
