#include "space/space.h"

#include <string.h>

struct thread_by_id {
	uint32_t key;
	struct thread *thread;
};

struct process_by_id {
	uint32_t key;
	struct process *process;
};

struct space {
	TABLE(struct thread_by_id) threads;
	TABLE(struct process_by_id) processes;
	void (*release_state)(struct thread_state *);
	uint64_t unmap_count;
};

struct error *space_create(void (*release_state)(struct thread_state *), struct space **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct space){ .release_state = release_state };
	return NULL;
}

static struct process *find_process(const struct space *space, uint32_t pid)
{
	const struct process_by_id *row = TABLE_FIND(&space->processes, pid);

	return row ? row->process : NULL;
}

static void unmap_all(struct space *space, struct process *process)
{
	space->unmap_count += process->mappings.count || process->jit;
	process->mappings.count = 0;
	process->jit = NULL;
}

static void forget_state(struct space *space, struct thread *thread)
{
	if (thread->state)
		space->release_state(TAKE(thread->state));
}

static void drop_process_if_empty(struct space *space, struct process *process)
{
	if (process->thread_count)
		return;
	if (find_process(space, process->pid) == process)
		TABLE_REMOVE(&space->processes, process->pid);
	unmap_all(space, process);
	free(process->command_line);
	free(process->mappings.items);
	free(process);
}

static void remove_thread(struct space *space, struct thread *thread)
{
	forget_state(space, thread);
	TABLE_REMOVE(&space->threads, thread->tid);
	thread->process->live_thread_count -= !thread->exited_ns;
	thread->process->thread_count--;
	drop_process_if_empty(space, thread->process);
	free(thread);
}

void space_destroy(struct space *space)
{
	if (!space)
		return;
	while (space->threads.count)
		remove_thread(space, space_thread_at(space, space->threads.count - 1));
	TABLE_RELEASE(&space->threads);
	TABLE_RELEASE(&space->processes);
	free(space);
}

size_t space_thread_count(const struct space *space)
{
	return space->threads.count;
}

struct thread *space_thread_at(const struct space *space, size_t index)
{
	return space->threads.items[index].thread;
}

struct thread *space_find_thread(const struct space *space, uint32_t tid)
{
	const struct thread_by_id *row = TABLE_FIND(&space->threads, tid);

	return row ? row->thread : NULL;
}

static struct error *add_process(struct space *space, uint32_t pid, struct process **out)
{
	AUTO_FREE struct process *process = NULL;
	struct process_by_id *row;

	TRY_ALLOC(process = malloc(sizeof(*process)));
	*process = (struct process){ .pid = pid, .has_run = true };
	TRY(TABLE_INTERN(&space->processes, pid, &row, NULL));
	*out = row->process = TAKE(process);
	return NULL;
}

static struct error *add_thread(struct space *space, uint32_t pid, uint32_t tid,
				struct thread **out)
{
	AUTO_FREE struct thread *thread = NULL;
	struct process *process = find_process(space, pid);
	struct thread_by_id *row;

	TRY_ALLOC(thread = calloc(1, sizeof(*thread)));
	if (!process)
		TRY(add_process(space, pid, &process));

	struct error *error = TABLE_INTERN(&space->threads, tid, &row, NULL);

	if (error) {
		drop_process_if_empty(space, process);
		return error;
	}
	thread->tid = tid;
	thread->process = process;
	process->thread_count++;
	process->live_thread_count++;
	process->exited_ns = 0;
	*out = row->thread = TAKE(thread);
	return NULL;
}

struct error *space_thread(struct space *space, uint32_t pid, uint32_t tid, struct thread **out)
{
	*out = space_find_thread(space, tid);
	if (*out && (*out)->process->pid == pid)
		return NULL;
	if (*out)
		remove_thread(space, *out);
	return add_thread(space, pid, tid, out);
}

static struct error *inherit_process(struct process *child, const struct process *parent)
{
	TRY(ARRAY_RESIZE(&child->mappings, parent->mappings.count));
	for (size_t i = 0; i < parent->mappings.count; i++)
		child->mappings.items[i] = parent->mappings.items[i];
	child->jit = parent->jit;
	return parent->command_line ? process_set_command_line(child, parent->command_line) : NULL;
}

struct error *space_fork(struct space *space, uint32_t parent_pid, uint32_t parent_tid,
			 uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	struct thread *parent;
	struct thread *child = space_find_thread(space, tid);
	bool is_process = pid != parent_pid;

	if (tid == parent_tid)
		return NULL;
	TRY(space_thread(space, parent_pid, parent_tid, &parent));
	if (child)
		remove_thread(space, child);
	/* Exited threads of an earlier owner of the id keep the process that they had. */
	if (is_process)
		TABLE_REMOVE(&space->processes, pid);
	TRY(add_thread(space, pid, tid, &child));
	space_rename(child, parent->name);
	child->forked_ns = time_ns;
	if (!is_process)
		return NULL;
	child->process->started_ns = time_ns;
	return inherit_process(child->process, parent->process);
}

void space_exec(struct space *space, struct thread *thread, uint64_t time_ns)
{
	struct process *process = thread->process;

	/* A thread that runs exec takes over the id of its main thread, which has then exited. */
	process->live_thread_count += thread->exited_ns != 0;
	thread->exited_ns = process->exited_ns = 0;
	unmap_all(space, process);
	process->started_ns = time_ns;
	process->has_run = false;
	free(TAKE(process->command_line));
	process->command_line_ns = 0;
	process->revision++;
}

void space_rename(struct thread *thread, const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	if (thread->tid != thread->process->pid || strcmp(thread->process->name, thread->name) == 0)
		return;
	memcpy(thread->process->name, thread->name, sizeof(thread->name));
	thread->process->revision++;
}

struct error *process_set_command_line(struct process *process, const char *text)
{
	char *copy;

	if (process->command_line && strcmp(process->command_line, text) == 0)
		return NULL;
	TRY_ALLOC(copy = strdup(text));
	free(process->command_line);
	process->command_line = copy;
	process->revision++;
	return NULL;
}

void space_exit(struct space *space, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = space_find_thread(space, tid);

	if (!thread)
		return;
	thread->process->live_thread_count -= !thread->exited_ns;
	thread->exited_ns = MAX(time_ns, 1);
	if (!thread->process->live_thread_count)
		thread->process->exited_ns = thread->exited_ns;
}

void space_unmap_exited(struct space *space, uint64_t time_ns)
{
	ARRAY_EACH(row, &space->threads) {
		struct process *process = row->thread->process;

		if (process->exited_ns && process->exited_ns < time_ns)
			unmap_all(space, process);
	}
}

uint64_t space_unmap_count(const struct space *space)
{
	return space->unmap_count;
}

void space_reap(struct space *space, uint64_t time_ns)
{
	for (size_t i = space->threads.count; i-- > 0;) {
		struct thread *thread = space_thread_at(space, i);

		if (thread->exited_ns && thread->exited_ns < time_ns)
			remove_thread(space, thread);
	}
}

static size_t count_starting_by(const struct process *process, uint64_t address)
{
	return array_count_up_to(process->mappings.items, process->mappings.count,
				 sizeof(struct mapping), address);
}

const struct mapping *process_find(const struct process *process, uint64_t address)
{
	size_t count = count_starting_by(process, address);
	const struct mapping *mapping = count ? &process->mappings.items[count - 1] : NULL;

	return mapping && address < mapping->end ? mapping : NULL;
}

struct error *process_map(struct process *process, struct mapping mapping)
{
	if (mapping.end <= mapping.start)
		return NULL;
	TRY(ARRAY_RESERVE(&process->mappings, process->mappings.count + 2));

	struct mapping *all = process->mappings.items;
	const struct mapping *below = process_find(process, mapping.start);
	const struct mapping *above = process_find(process, mapping.end - 1);
	size_t first = count_starting_by(process, mapping.start) - (below != NULL);
	size_t end = count_starting_by(process, mapping.end - 1);
	struct mapping pieces[3];
	size_t count = 0;

	if (below && below->start < mapping.start) {
		pieces[count] = *below;
		pieces[count++].end = mapping.start;
	}
	pieces[count++] = mapping;
	if (above && above->end > mapping.end) {
		pieces[count] = *above;
		pieces[count].offset += mapping.end - above->start;
		pieces[count++].start = mapping.end;
	}
	memmove(all + first + count, all + end, (process->mappings.count - end) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	process->mappings.count = process->mappings.count - (end - first) + count;
	return NULL;
}
