#include "probe/tracer.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define INITIAL_PID_NAMESPACE 0xeffffffc /* PROC_PID_INIT_INO */

enum {
	MOST_SHARDS = 16
};

static const _Alignas(8) unsigned char image[] = {
#include "probe/calls_bpf_bytes.h"
};

struct error *tracer_check_privilege(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	if (sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN))
		return NULL;
	return error_hint(error_create("cannot trace calls: uprobes need CAP_SYS_ADMIN"),
			  "run it as root; `pmcprof record` shows where time goes without that");
}

/* All zeroes for the initial namespace, in which every thread has a TID. */
static struct stat pid_namespace_of(uint32_t tid)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%u/ns/pid", tid);
	if (stat(path, &status) || status.st_ino == INITIAL_PID_NAMESPACE)
		return (struct stat){ 0 };
	return status;
}

struct error *tracer_check_namespace(uint32_t tid)
{
	ino_t own = pid_namespace_of(getpid()).st_ino;

	if (!own || own == pid_namespace_of(tid).st_ino)
		return NULL;
	return error_hint(error_create("cannot tell the threads of %u apart: it is in a PID "
				       "namespace nested in this one",
				       tid),
			  "run pmcprof on the host, or in the same container");
}

static struct bpf_program *program_named(const struct tracer *tracer, const char *name)
{
	return bpf_object__find_program_by_name(tracer->object, name);
}

static void size_map(struct tracer *tracer, const char *name, size_t entries)
{
	bpf_map__set_max_entries(bpf_object__find_map_by_name(tracer->object, name),
				 MAX(entries, 1));
}

static struct error *load(struct tracer *tracer, const struct tracer_options *options)
{
	size_t counted_threads = options->event_count ? PROBE_COUNTED_THREADS : 0;
	struct bpf_program *program = program_named(tracer, "on_probe");
	struct bpf_program *waiter = program_named(tracer, "await_counters");

	bpf_program__set_expected_attach_type(program, attach_type(&tracer->attachments));
	bpf_program__set_expected_attach_type(waiter, attach_type(&tracer->attachments));
	bpf_program__set_autoload(waiter, options->event_count);
	size_map(tracer, "rows", tracer->row_capacity);
	size_map(tracer, "thread_rows", options->per_thread ? PROBE_THREAD_ROWS : 0);
	size_map(tracer, "chosen_threads", options->tids->count);
	size_map(tracer, "counters", counted_threads * PROBE_MOST_EVENTS);
	size_map(tracer, "counter_slots", 2 * counted_threads);
	if (bpf_object__load(tracer->object))
		return error_hint(error_system(errno, "the kernel refused the BPF program"),
				  "it needs Linux 6.1 or later, with CONFIG_DEBUG_INFO_BTF and not "
				  "locked down; in a container, the host's CAP_SYS_ADMIN");
	tracer->program_fd = bpf_program__fd(program);
	return NULL;
}

static void *map_into_memory(const struct tracer *tracer, const char *name, size_t size,
			     int protection)
{
	void *memory = mmap(NULL, size, protection, MAP_SHARED, tracer_map_fd(tracer, name), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

struct error *tracer_create(const struct tracer_options *options, struct tracer **out)
{
	AUTO(tracer) *tracer = calloc(1, sizeof(*tracer));
	size_t shard_count = MIN(MAX(libbpf_num_possible_cpus(), 1), MOST_SHARDS);

	TRY_ALLOC(tracer);
	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	tracer->attachments.uses_uprobe_multi =
		options->may_use_uprobe_multi && attach_has_uprobe_multi();
	tracer->row_capacity = shard_count * options->function_count +
			       (options->per_thread ? PROBE_THREAD_ROWS : 0);
	tracer->object = bpf_object__open_mem(image, sizeof(image), NULL);
	if (!tracer->object)
		return error_system(errno, "cannot read the BPF program");
	TRY(load(tracer, options));

	TRY_ALLOC(tracer->control = map_into_memory(tracer, "controls", sizeof(*tracer->control),
						    PROT_READ | PROT_WRITE));
	TRY_ALLOC(tracer->rows = map_into_memory(
			  tracer, "rows", tracer->row_capacity * sizeof(*tracer->rows), PROT_READ));
	tracer->control->function_count = options->function_count;
	tracer->control->shard_count = shard_count;
	*out = TAKE(tracer);
	return NULL;
}

void tracer_destroy(struct tracer *tracer)
{
	attachments_release(&tracer->attachments);
	if (tracer->control)
		munmap((void *)tracer->control, sizeof(*tracer->control));
	if (tracer->rows)
		munmap((void *)tracer->rows, tracer->row_capacity * sizeof(*tracer->rows));
	bpf_object__close(tracer->object);
	free(tracer);
}

struct error *tracer_configure(struct tracer *tracer, const struct tracer_options *options)
{
	volatile struct probe_control *control = tracer->control;
	struct stat namespace = pid_namespace_of(getpid());

	control->namespace_device = namespace.st_dev;
	control->namespace_inode = namespace.st_ino;
	ARRAY_EACH(tid, options->tids)
		if (bpf_map_update_elem(tracer_map_fd(tracer, "chosen_threads"), tid, tid, BPF_ANY))
			return error_system(errno, "cannot choose thread %u", *tid);
	control->has_chosen_threads = options->tids->count > 0;
	control->per_thread = options->per_thread;
	control->event_count = options->event_count;
	return NULL;
}

struct error *tracer_attach(struct tracer *tracer, uint32_t tid, int file_fd,
			    const struct uprobes *probes)
{
	AUTO_ARRAY struct uprobes instructions = { 0 };
	AUTO_ARRAY struct uprobes returns = { 0 };
	AUTO_ARRAY struct uprobes entries = { 0 };
	struct attach_target place = { tracer->program_fd, tid, file_fd };

	ARRAY_EACH(probe, probes) {
		struct uprobes *kind =
			probe->cookie.actions & PROBE_RETURNED ? &returns : &instructions;

		TRY(ARRAY_PUSH(kind, *probe));
		if (tracer->control->event_count && (probe->cookie.actions & PROBE_ENTER))
			TRY(ARRAY_PUSH(&entries, *probe));
	}
	TRY(attach_uprobes(&tracer->attachments, place, &returns));
	TRY(attach_uprobes(&tracer->attachments, place, &instructions));

	/* Of the programs on one instruction, the kernel runs the newest first. */
	place.program_fd = bpf_program__fd(program_named(tracer, "await_counters"));
	return attach_uprobes(&tracer->attachments, place, &entries);
}

int tracer_map_fd(const struct tracer *tracer, const char *name)
{
	return bpf_object__find_map_fd_by_name(tracer->object, name);
}

size_t tracer_row_count(const struct tracer *tracer)
{
	const volatile struct probe_control *control = tracer->control;
	size_t count = control->shard_count * control->function_count + control->thread_rows_taken;

	return MIN(count, tracer->row_capacity);
}
