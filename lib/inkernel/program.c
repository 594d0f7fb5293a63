#include "inkernel/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/thread.h"
#include "inkernel/kernel_types.h"
#include "perf/ring.h"
#include "unwind/arch.h"

#define NEEDS "it needs Linux 6.1 or later, with CONFIG_DEBUG_INFO_BTF and not locked down"

static const _Alignas(8) unsigned char image[] = {
#include "inkernel/walk_bpf_bytes.h"
};

/* A PERF_COUNT_SW_BPF_OUTPUT event. It samples nothing by itself. */
struct walk_output {
	int fd;
	uint64_t id;
};

struct walk_cpu {
	int ring_fd; /* not ours; -1 if the CPU is not sampled */
	struct walk_output outputs[WALK_OUTPUT_KINDS];
};

struct walk_program {
	uint64_t longest_walk_ns;
	int jump_fd; /* the map through which the stub finds the program */
	int stub_fd;
	pthread_t loader;
	bool has_begun_loading;
	bool has_loader;
	bool forgoes_walks;
	struct perf_event_attr output_attrs[WALK_OUTPUT_KINDS];

	pthread_mutex_t lock; /* over the rest */
	struct bpf_object *object;
	struct walk_tables *tables;
	uint64_t lost_by_closed;
	size_t cpu_count;
	struct walk_cpu cpus[];
};

/* libbpf would first load programs of its own to probe the kernel, which takes longer than this. */
static int call_bpf(enum bpf_cmd command, const union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static struct error *explain_refusal(int code)
{
	return error_hint(error_system(code, "the kernel refused the BPF program"), "%s",
			  code == EPERM ? "run as root, or with CAP_BPF and CAP_PERFMON; in a "
					  "container, those of the host"
					: NEEDS);
}

static struct error *load_stub(struct walk_program *program)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = BPF_MAP_TYPE_PROG_ARRAY;
	attr.key_size = attr.value_size = sizeof(uint32_t);
	attr.max_entries = 1;
	program->jump_fd = call_bpf(BPF_MAP_CREATE, &attr);
	if (program->jump_fd < 0)
		return explain_refusal(errno);

	/* bpf_tail_call(context, map, 0); return 1; */
	const struct bpf_insn code[] = {
		{ BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = program->jump_fd },
		{ 0 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1 },
		{ BPF_JMP | BPF_EXIT },
	};

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_PERF_EVENT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = COUNT_OF(code);
	attr.license = (uintptr_t) "Dual BSD/GPL";
	strcpy(attr.prog_name, "pmcprof_stub");
	program->stub_fd = call_bpf(BPF_PROG_LOAD, &attr);
	return program->stub_fd < 0 ? explain_refusal(errno) : NULL;
}

static struct perf_event_attr output_attr(enum walk_output_kind kind)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_RAW |
			       (kind == WALK_OUTPUT_KERNEL_CHAIN ? PERF_SAMPLE_CALLCHAIN : 0),
		.read_format = PERF_FORMAT_LOST,
		.exclude_callchain_user = true,
	};

	ring_apply_format(&attr);
	return attr;
}

struct error *walk_program_create(uint64_t longest_walk_ns, struct walk_program **out)
{
	size_t cpu_count = MAX(libbpf_num_possible_cpus(), 0);
	struct walk_program *program;

	if (access(KERNEL_TYPES_PATH, R_OK) != 0)
		return error_hint(error_system(errno, "cannot read " KERNEL_TYPES_PATH), NEEDS);
	TRY_ALLOC(*out = program = malloc(sizeof(*program) + cpu_count * sizeof(*program->cpus)));
	*program =
		(struct walk_program){ longest_walk_ns, -1, -1, .lock = PTHREAD_MUTEX_INITIALIZER,
				       .cpu_count = cpu_count };
	for (size_t cpu = 0; cpu < cpu_count; cpu++)
		program->cpus[cpu] = (struct walk_cpu){ -1, { { -1 }, { -1 } } };
	for (size_t kind = 0; kind < WALK_OUTPUT_KINDS; kind++)
		program->output_attrs[kind] = output_attr(kind);
	return load_stub(program);
}

void walk_program_destroy(struct walk_program *program)
{
	if (!program)
		return;
	if (program->has_loader)
		pthread_join(program->loader, NULL);
	for (size_t cpu = 0; cpu < program->cpu_count; cpu++)
		for (size_t kind = 0; kind < WALK_OUTPUT_KINDS; kind++)
			cleanup_close(&program->cpus[cpu].outputs[kind].fd);
	if (program->tables)
		munmap(program->tables, sizeof(*program->tables));
	bpf_object__close(program->object);
	cleanup_close(&program->stub_fd);
	cleanup_close(&program->jump_fd);
	free(program);
}

static uint64_t lost_by(const struct walk_output *output)
{
	uint64_t value_and_lost[2];

	return output->fd >= 0 && read(output->fd, value_and_lost, sizeof(value_and_lost)) > 0
		       ? value_and_lost[1]
		       : 0;
}

/* If this fails, the program finds no output on that CPU and lets its samples through. */
static void open_output(struct walk_program *program, uint32_t cpu, enum walk_output_kind kind)
{
	struct walk_output *output = &program->cpus[cpu].outputs[kind];
	struct perf_event_attr attr = program->output_attrs[kind];
	int map_fd = bpf_object__find_map_fd_by_name(program->object, "outputs");
	uint32_t index = cpu * WALK_OUTPUT_KINDS + kind;
	uint64_t id;

	bpf_map_delete_elem(map_fd, &index);
	program->lost_by_closed += lost_by(output);
	cleanup_close(&output->fd);
	output->fd = perf_try_open(&attr, &(struct perf_place){ -1, (int)cpu, -1, -1 });
	if (output->fd < 0 ||
	    ioctl(output->fd, PERF_EVENT_IOC_SET_OUTPUT, program->cpus[cpu].ring_fd) != 0 ||
	    ioctl(output->fd, PERF_EVENT_IOC_ID, &id) != 0)
		return;
	__atomic_store_n(&output->id, id, __ATOMIC_RELEASE);
	bpf_map_update_elem(map_fd, &index, &output->fd, BPF_ANY);
}

static void open_outputs(struct walk_program *program, uint32_t cpu)
{
	if (!program->object || program->cpus[cpu].ring_fd < 0)
		return;
	for (size_t kind = 0; kind < WALK_OUTPUT_KINDS; kind++)
		open_output(program, cpu, kind);
}

static uint32_t signal_offset_of(const struct arch *arch, unsigned number)
{
	const uint8_t *place = memchr(arch->signal_order.numbers, number, arch->signal_order.count);

	return arch->signal_offset +
	       (place ? place - arch->signal_order.numbers : 0) * sizeof(uint64_t);
}

static struct walk_settings settings_for(const struct walk_program *program)
{
	const struct arch *arch = arch_native();
	bool has_link = arch->link != NO_REGISTER;
	/* The first thread's stack lies at the top of the address space. */
	unsigned spare_bits = __builtin_clzll((uintptr_t)program_invocation_name);

	return (struct walk_settings){
		.plain_sample_type = program->forgoes_walks ? 0 : WALK_PLAIN_SAMPLE_TYPE,
		.address_mask = arch->address_bits[0] ? UINT64_MAX >> spare_bits : UINT64_MAX,
		.longest_walk_ns = program->longest_walk_ns,
		.signal_pc = signal_offset_of(arch, PC_REGISTER),
		.signal_sp = signal_offset_of(arch, arch->sp),
		.signal_fp = signal_offset_of(arch, arch->fp),
		.signal_link = signal_offset_of(arch, has_link ? arch->link : arch->fp),
		.signal_result = signal_offset_of(arch, WALK_RESULT_REGISTER),
		.signal_call = signal_offset_of(arch, WALK_CALL_REGISTER),
	};
}

static struct error *find_members(struct walk_settings *settings)
{
	const struct kernel_member members[] = {
		{ "task_struct", "mm", &settings->task_mm },
		{ "task_struct", "group_leader", &settings->task_group_leader },
		{ "task_struct", "start_time", &settings->task_start_time },
		{ "task_struct", "self_exec_id", &settings->task_self_exec_id },
		{ "perf_event", "parent", &settings->event_parent },
		{ "perf_event", "attr", &settings->event_attr },
		{ "perf_event", "rb", &settings->event_rb },
		{ "perf_event", "id", &settings->event_id },
	};

	return kernel_types_find(KERNEL_TYPES_PATH, members, COUNT_OF(members));
}

static void cleanup_object(struct bpf_object **object)
{
	bpf_object__close(*object);
}

struct error *walk_program_load(struct walk_program *program)
{
	__attribute__((cleanup(cleanup_object))) struct bpf_object *object = NULL;
	struct walk_settings settings = settings_for(program);

	program->has_begun_loading = true;
	TRY(find_members(&settings));
	if (!getenv("LIBBPF_LOG_LEVEL"))
		libbpf_set_print(NULL);
	object = bpf_object__open_mem(image, sizeof(image), NULL);
	if (!object ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &settings,
				       sizeof(settings)) ||
	    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "outputs"),
				     program->cpu_count * WALK_OUTPUT_KINDS) ||
	    bpf_object__load(object))
		return explain_refusal(errno);

	int fd = bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample"));
	void *tables = mmap(NULL, sizeof(*program->tables), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_object__find_map_fd_by_name(object, "rule_tables"), 0);

	if (tables == MAP_FAILED)
		return error_system(errno, "cannot map the BPF program's tables");
	pthread_mutex_lock(&program->lock);
	program->tables = tables;
	program->object = TAKE(object);
	for (uint32_t cpu = 0; cpu < program->cpu_count; cpu++)
		open_outputs(program, cpu);
	pthread_mutex_unlock(&program->lock);
	return bpf_map_update_elem(program->jump_fd, &(uint32_t){ 0 }, &fd, BPF_ANY)
		       ? explain_refusal(errno)
		       : NULL;
}

static void *run_loader(void *program)
{
	error_destroy(walk_program_load(program));
	return NULL;
}

void walk_program_load_later(struct walk_program *program)
{
	if (program->has_loader || program->has_begun_loading)
		return;
	program->has_loader =
		error_absent(thread_start(&program->loader, "pmcprof-load", run_loader, program));
}

void walk_program_forgo_walks(struct walk_program *program)
{
	program->forgoes_walks = true;
}

static struct error *load_now(struct walk_program *program)
{
	if (program->has_loader)
		pthread_join(program->loader, NULL);
	program->has_loader = false;
	return program->object ? NULL : walk_program_load(program);
}

static int program_fd(const struct bpf_object *object)
{
	return bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample"));
}

struct error *walk_program_add_reader(struct walk_program *program,
				      const struct walk_reader *reader, struct bpf_object **out)
{
	__attribute__((cleanup(cleanup_object))) struct bpf_object *object = NULL;

	TRY(load_now(program));
	object = bpf_object__open_mem(reader->image, reader->image_bytes, NULL);
	if (!object ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"),
				       reader->settings, reader->settings_bytes) ||
	    bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "payloads"),
			      walk_program_map_fd(program, "payloads")) ||
	    bpf_object__load(object) ||
	    bpf_map_update_elem(bpf_object__find_map_fd_by_name(object, "next_program"),
				&(uint32_t){ 0 }, &(int){ program_fd(program->object) }, BPF_ANY) ||
	    bpf_map_update_elem(program->jump_fd, &(uint32_t){ 0 }, &(int){ program_fd(object) },
				BPF_ANY))
		return explain_refusal(errno);
	*out = TAKE(object);
	return NULL;
}

bool walk_program_attach(struct walk_program *program, int event_fd)
{
	return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program->stub_fd) == 0;
}

void walk_program_set_ring(struct walk_program *program, uint32_t cpu, int ring_fd)
{
	if (cpu >= program->cpu_count)
		return;
	pthread_mutex_lock(&program->lock);
	if (program->cpus[cpu].ring_fd != ring_fd) {
		program->cpus[cpu].ring_fd = ring_fd;
		open_outputs(program, cpu);
	}
	pthread_mutex_unlock(&program->lock);
}

void walk_program_renew_cpu(struct walk_program *program, uint32_t cpu)
{
	if (cpu >= program->cpu_count)
		return;
	pthread_mutex_lock(&program->lock);
	open_outputs(program, cpu);
	pthread_mutex_unlock(&program->lock);
}

const struct perf_event_attr *walk_program_find_layout(const struct walk_program *program,
						       uint32_t cpu, uint64_t id)
{
	for (size_t kind = 0; cpu < program->cpu_count && kind < WALK_OUTPUT_KINDS; kind++)
		if (id == __atomic_load_n(&program->cpus[cpu].outputs[kind].id, __ATOMIC_ACQUIRE))
			return &program->output_attrs[kind];
	return NULL;
}

uint64_t walk_program_lost(struct walk_program *program)
{
	pthread_mutex_lock(&program->lock);

	uint64_t lost = program->lost_by_closed;

	for (size_t cpu = 0; cpu < program->cpu_count; cpu++)
		for (size_t kind = 0; kind < WALK_OUTPUT_KINDS; kind++)
			lost += lost_by(&program->cpus[cpu].outputs[kind]);
	pthread_mutex_unlock(&program->lock);
	return lost;
}

size_t walk_program_cpu_count(const struct walk_program *program)
{
	return program->cpu_count;
}

struct walk_tables *walk_program_tables(struct walk_program *program)
{
	pthread_mutex_lock(&program->lock);

	struct walk_tables *tables = program->tables;

	pthread_mutex_unlock(&program->lock);
	return tables;
}

int walk_program_map_fd(struct walk_program *program, const char *name)
{
	pthread_mutex_lock(&program->lock);

	int fd = bpf_object__find_map_fd_by_name(program->object, name);

	pthread_mutex_unlock(&program->lock);
	return fd;
}
