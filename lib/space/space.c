#include "space/space.h"

#include <string.h>

struct row {
	uint32_t id;
	union {
		struct thread *thread;
		struct process *process;
	};
};

struct space {
	struct table threads;
	struct table processes;
	void (*release_state)(struct thread_state *);
};

struct error *space_create(void (*release_state)(struct thread_state *), struct space **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct space){
		.threads = TABLE_OF(uint32_t, struct row),
		.processes = TABLE_OF(uint32_t, struct row),
		.release_state = release_state,
	};
	return NULL;
}

static struct process *find_process(const struct space *space, uint32_t pid)
{
	const struct row *row = table_find(&space->processes, &pid);

	return row ? row->process : NULL;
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
		table_remove(&space->processes, &process->pid);
	free(process->mappings.items);
	free(process);
}

static void remove_thread(struct space *space, struct thread *thread)
{
	forget_state(space, thread);
	table_remove(&space->threads, &thread->tid);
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
	table_release(&space->threads);
	table_release(&space->processes);
	free(space);
}

size_t space_thread_count(const struct space *space)
{
	return space->threads.count;
}

struct thread *space_thread_at(const struct space *space, size_t index)
{
	return ((struct row *)table_row(&space->threads, index))->thread;
}

struct thread *space_find_thread(const struct space *space, uint32_t tid)
{
	const struct row *row = table_find(&space->threads, &tid);

	return row ? row->thread : NULL;
}

static struct error *add_row(struct table *table, struct row row)
{
	uint32_t index;

	TRY(table_intern(table, &row.id, &index, NULL));
	*(struct row *)table_row(table, index) = row;
	return NULL;
}

static struct error *add_process(struct space *space, uint32_t pid, struct process **out)
{
	AUTO_FREE struct process *process = NULL;

	TRY_ALLOC(process = malloc(sizeof(*process)));
	*process = (struct process){ .pid = pid, .has_run = true };
	TRY(add_row(&space->processes, (struct row){ pid, .process = process }));
	*out = TAKE(process);
	return NULL;
}

static struct error *add_thread(struct space *space, uint32_t pid, uint32_t tid,
				struct thread **out)
{
	AUTO_FREE struct thread *thread = NULL;
	struct process *process = find_process(space, pid);

	TRY_ALLOC(thread = calloc(1, sizeof(*thread)));
	if (!process)
		TRY(add_process(space, pid, &process));

	struct error *error = add_row(&space->threads, (struct row){ tid, .thread = thread });

	if (error) {
		drop_process_if_empty(space, process);
		return error;
	}
	thread->tid = tid;
	thread->process = process;
	process->thread_count++;
	*out = TAKE(thread);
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
	return NULL;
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
		table_remove(&space->processes, &pid);
	TRY(add_thread(space, pid, tid, &child));
	space_rename(child, parent->name);
	if (!is_process)
		return NULL;
	child->process->started_ns = time_ns;
	return inherit_process(child->process, parent->process);
}

void space_exec(struct thread *thread, uint64_t time_ns)
{
	struct process *process = thread->process;

	/* A thread that runs exec takes over the id of its main thread, which has then exited. */
	thread->exited_ns = 0;
	process->mappings.count = 0;
	process->started_ns = time_ns;
	process->has_run = false;
	process->jit = NULL;
}

void space_rename(struct thread *thread, const char *name)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	if (thread->tid == thread->process->pid)
		memcpy(thread->process->name, thread->name, sizeof(thread->name));
}

void space_exit(struct space *space, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = space_find_thread(space, tid);

	if (thread)
		thread->exited_ns = MAX(time_ns, 1);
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
