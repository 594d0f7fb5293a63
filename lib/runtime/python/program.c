#include "runtime/python/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "inkernel/kernel_types.h"
#include "inkernel/kernel_walker.h"

static const _Alignas(8) unsigned char image[] = {
#include "runtime/python/frames_bpf_bytes.h"
};

struct python_program {
	struct bpf_object *object;
	struct ring_buffer *definitions;
	int spaces_fd;
	/* During python_program_drain. */
	python_visitor *visit;
	void *context;
	struct error *error;
};

DEFINE_AUTO(python_program)

static struct error *find_members(struct python_settings *settings)
{
	const struct kernel_member members[] = {
		{ "task_struct", "mm", &settings->task_mm },
		{ "task_struct", "thread", &settings->task_thread },
#ifdef __aarch64__
		{ "thread_struct", "uw", &settings->thread_pointer }, /* starts with tp_value */
#else
		{ "thread_struct", "fsbase", &settings->thread_pointer },
#endif
		/* mm_struct starts with an anonymous struct that has its members. */
		{ "", "start_code", &settings->mm_start_code },
		{ "", "start_stack", &settings->mm_start_stack },
	};

	return kernel_types_find_small(KERNEL_TYPES_PATH, members, COUNT_OF(members));
}

static int take_definition(void *context, void *bytes, size_t size)
{
	struct python_program *program = context;

	program->error = program->visit(program->context, cursor_over(bytes, size));
	return program->error ? -ECANCELED : 0;
}

struct error *python_program_create(struct sampler_hooks *hooks, struct python_program **out)
{
	AUTO(python_program) *program = NULL;
	struct python_settings settings;

	TRY(find_members(&settings));
	TRY_ALLOC(program = calloc(1, sizeof(*program)));
	TRY(kernel_walker_add_reader(
		hooks, &(struct walk_reader){ image, sizeof(image), &settings, sizeof(settings) },
		&program->object));
	program->spaces_fd = bpf_object__find_map_fd_by_name(program->object, "python_spaces");
	program->definitions =
		ring_buffer__new(bpf_object__find_map_fd_by_name(program->object, "python_codes"),
				 take_definition, program, NULL);
	if (!program->definitions)
		return error_system(errno, "cannot map a BPF ring buffer");
	*out = TAKE(program);
	return NULL;
}

void python_program_destroy(struct python_program *program)
{
	if (!program)
		return;
	ring_buffer__free(program->definitions);
	bpf_object__close(program->object);
	free(program);
}

struct error *python_program_put(struct python_program *program, const struct python_space_key *key,
				 const struct python_space *space)
{
	if (bpf_map_update_elem(program->spaces_fd, key, space, BPF_ANY) == 0)
		return NULL;
	return errno == E2BIG
		       ? error_create("more than %d Python programs run at once", PYTHON_SPACES)
		       : error_system(errno, "cannot update a BPF map");
}

void python_program_remove(struct python_program *program, const struct python_space_key *key)
{
	bpf_map_delete_elem(program->spaces_fd, key);
}

struct error *python_program_drain(struct python_program *program, python_visitor *visit,
				   void *context)
{
	program->visit = visit;
	program->context = context;
	ring_buffer__consume(program->definitions);
	return TAKE(program->error);
}
