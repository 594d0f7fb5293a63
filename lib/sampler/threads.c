#include "sampler/threads.h"

#include "base/clock.h"
#include "base/file.h"
#include "space/task.h"

/* A server's child sets its title (setproctitle) within this time of its fork. */
#define TITLE_DELAY_NS (200 * NS_PER_MS)

enum {
	PROBED_AT_A_TIME = 512
};

void thread_state_destroy(struct thread_state *state)
{
	stack_join_release(&state->join);
	TABLE_RELEASE(&state->counters);
	TABLE_RELEASE(&state->event_ids);
	free(state->wait.stack.items);
	free(state->deferred.items);
	free(state->deferred.frames.items);
	buffer_release(&state->deferred.branches);
	free(state);
}

void thread_rename(struct thread *thread, const char *name)
{
	if (strcmp(thread->name, name) == 0)
		return;
	space_rename(thread, name);
	if (thread->state)
		thread->state->log_segment = 0;
	/* A process's new name often comes with a new title, so its command line is read again. */
	if (thread->tid == thread->process->pid)
		thread->process->command_line_ns = 0;
}

static bool read_name(uint32_t tid, struct buffer *name)
{
	if (!error_absent(file_read(name, "/proc/%u/comm", tid)) || !name->size)
		return false;
	name->bytes[name->size - 1] = 0;
	return true;
}

/* For a thread that has had no PERF_RECORD_FORK or PERF_RECORD_COMM. */
static void find_name(const struct sampler *sampler, struct thread *thread)
{
	SCOPED(buffer) name = { 0 };

	if (!thread->tid)
		thread_rename(thread, "swapper");
	else if (sampler_is_live(sampler) && read_name(thread->tid, &name))
		thread_rename(thread, (char *)name.bytes);
}

struct error *threads_get(struct sampler *sampler, uint32_t pid, uint32_t tid, struct thread **out)
{
	TRY(space_thread(sampler->space, pid, tid, out));

	struct thread *thread = *out;

	if (thread->state)
		return NULL;
	TRY_ALLOC(thread->state = calloc(1, sizeof(*thread->state)));
	if (!*thread->name)
		find_name(sampler, thread);
	return NULL;
}

static bool command_line_is_due(const struct process *process, uint64_t time_ns)
{
	uint64_t settled_ns = process->started_ns + TITLE_DELAY_NS;

	return !process->command_line_ns ||
	       (process->command_line_ns < settled_ns && time_ns >= settled_ns);
}

struct error *threads_read_command_line(struct sampler *sampler, struct thread *thread,
					uint64_t time_ns)
{
	struct process *process = thread->process;
	SCOPED(buffer) line = { 0 };
	SCOPED(buffer) name = { 0 };

	if (!sampler_is_live(sampler) || sampler->options.leaves_out_command_lines ||
	    !command_line_is_due(process, time_ns))
		return NULL;

	objects_make_room(walker_objects(sampler->walker));

	bool is_read = task_read_command_line(thread->tid, &line);

	/* The file is empty until execve has set up the new stack, so it is worth another try. */
	if (is_read && !line.size && !process->has_run)
		return NULL;
	process->command_line_ns = clock_perf_ns();

	/* The records lag behind: a process with another name has gone on to another program. */
	if (!line.size || !read_name(process->pid, &name) ||
	    (*process->name && strcmp((char *)name.bytes, process->name) != 0))
		return NULL;
	return process_set_command_line(process, (char *)line.bytes);
}

struct error *threads_define(struct sampler *sampler, struct thread *thread, uint64_t time_ns)
{
	struct thread_state *state = thread->state;
	const struct process *process = thread->process;
	uint32_t segment = log_writer_segment(sampler->options.log);
	const char *name = *thread->name ? thread->name : "[unknown]";

	TRY(threads_read_command_line(sampler, thread, time_ns));
	if (state->log_segment == segment && state->logged_revision == process->revision)
		return NULL;
	state->log_segment = segment;
	state->logged_revision = process->revision;
	return log_writer_thread(sampler->options.log,
				 &(struct log_thread){ process->pid, thread->tid, name,
						       *process->name ? process->name : name,
						       process->command_line ?: "" },
				 &state->log_id);
}

void threads_find_vanished(struct sampler *sampler)
{
	size_t count = space_thread_count(sampler->space);

	for (size_t i = 0; i < MIN(count, PROBED_AT_A_TIME); i++) {
		const struct thread *thread =
			space_thread_at(sampler->space, sampler->next_probed++ % count);

		/* It is dated now, so that the records that are still on their way can use it. */
		if (!thread->exited_ns && task_is_gone(thread->tid))
			space_exit(sampler->space, thread->tid, clock_perf_ns());
	}
}
