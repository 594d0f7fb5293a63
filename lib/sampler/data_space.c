#include "sampler/data_space.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/text.h"
#include "elf/variables.h"
#include "space/proc_maps.h"

#define REREAD_INTERVAL_NS NS_PER_S
#define EXITED_KEPT_NS NS_PER_S

enum {
	BELOW_STACK_POINTER_BYTES = 256, /* the red zone, and what an instruction is pushing */
	STACK_GROWTH_BYTES = 8 << 20,
};

struct mapping_name {
	const char *key;
	struct object *object; /* it has only a path */
};

struct object_variables {
	uint64_t key; /* a hash of the object's path and id */
	struct elf_variables *variables;
};

struct data_space {
	struct space *space;
	struct names names;
	TABLE(struct mapping_name) mapping_names;
	TABLE(struct object_variables) objects;
	uint64_t reaped_ns;
	bool is_live;
};

struct error *data_space_create(bool is_live, struct data_space **out)
{
	TRY_ALLOC(*out = calloc(1, sizeof(**out)));
	(*out)->is_live = is_live;
	return space_create(NULL, &(*out)->space);
}

void data_space_destroy(struct data_space *data)
{
	if (!data)
		return;
	space_destroy(data->space);
	ARRAY_EACH(row, &data->mapping_names)
		if (row->object)
			object_destroy(row->object);
	ARRAY_EACH(row, &data->objects)
		elf_variables_destroy(row->variables);
	TABLE_RELEASE(&data->mapping_names);
	TABLE_RELEASE(&data->objects);
	names_release(&data->names);
	free(data);
}

static const char *name_of(const struct mapping *mapping)
{
	return mapping ? mapping->object->described.path : "[unknown]";
}

static bool is_called(const struct mapping *mapping, const char *name)
{
	return strcmp(name_of(mapping), name) == 0;
}

static struct error *add_map(struct data_space *data, struct process *process,
			     const struct perf_map *map)
{
	const char *name = map->path;
	struct mapping_name *row;

	if (!*name || strcmp(name, "//anon") == 0)
		name = "[anon]";
	else if (text_starts_with(name, "[stack:"))
		name = "[stack]";
	TRY(names_keep(&data->names, name, &name));
	TRY(TABLE_INTERN(&data->mapping_names, name, &row, NULL));
	if (!row->object)
		TRY(object_create(&(struct log_object){ LOG_OBJECT_UNKNOWN, name, .anchor = "" },
				  &row->object));
	return process_map(process, (struct mapping){ map->start, map->start + map->size,
						      map->offset, row->object });
}

struct error *data_space_see(struct data_space *data, const struct perf_record *record)
{
	struct thread *thread;

	if (record->pid == PERF_NO_ID)
		return NULL;
	if (record->kind == PERF_KIND_FORK && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
		return space_fork(data->space, record->parent.pid, record->parent.tid, record->pid,
				  record->tid, record->time_ns);
	if (record->kind == PERF_KIND_EXIT) {
		space_exit(data->space, record->tid, record->time_ns);
		if (record->time_ns > data->reaped_ns + EXITED_KEPT_NS) {
			space_reap(data->space, data->reaped_ns);
			data->reaped_ns = record->time_ns;
		}
	} else if (record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
		TRY(space_thread(data->space, record->pid, record->tid, &thread));
		space_exec(data->space, thread, record->time_ns);
	} else if (record->kind == PERF_KIND_MAP) {
		TRY(space_thread(data->space, record->pid, record->tid, &thread));
		return add_map(data, thread->process, &record->map);
	}
	return NULL;
}

struct error *data_space_read_maps(struct data_space *data, uint32_t pid, uint32_t tid)
{
	SCOPED(proc_maps) maps = { 0 };
	struct thread *thread;
	struct perf_map map;

	if (!error_absent(proc_maps_read(&maps, pid, tid)))
		return NULL;
	TRY(space_thread(data->space, pid, tid, &thread));
	while (proc_maps_next_any(&maps, &map))
		if (!process_find(thread->process, map.start))
			TRY(add_map(data, thread->process, &map));
	return NULL;
}

/* mremap makes no record, and records may be lost. */
static struct error *reread_maps(struct data_space *data, const struct thread *thread)
{
	struct process *process = thread->process;
	uint64_t now_ns = clock_perf_ns();

	if (process->read_ns && now_ns < process->read_ns + REREAD_INTERVAL_NS)
		return NULL;
	process->read_ns = now_ns;
	return data_space_read_maps(data, process->pid, thread->tid);
}

static size_t count_starting_by(const struct process *process, uint64_t address)
{
	return array_count_up_to(process->mappings.items, process->mappings.count,
				 sizeof(struct mapping), address);
}

/* The fault that grows a stack is sampled before the kernel reports the larger mapping. */
static const struct mapping *find_mapping(const struct process *process, uint64_t address)
{
	const struct mapping *found = process_find(process, address);
	size_t next = count_starting_by(process, address);

	if (found || next == process->mappings.count)
		return found;
	found = &process->mappings.items[next];
	return is_called(found, "[stack]") && found->start - address < STACK_GROWTH_BYTES ? found
											  : NULL;
}

/* A thread's stack is anonymous memory, and the kernel may have merged it with a neighbour. */
static bool is_among_frames(const struct stack *stack, const struct mapping *mapping,
			    uint64_t address)
{
	uint64_t lowest = UINT64_MAX, highest = 0;

	ARRAY_EACH(frame, stack) {
		if (frame->sp < mapping->start || frame->sp >= mapping->end)
			continue;
		lowest = MIN(lowest, frame->sp);
		highest = MAX(highest, frame->sp);
	}
	return address <= highest && address + BELOW_STACK_POINTER_BYTES >= lowest;
}

static struct error *variables_of(struct data_space *data, struct object *object,
				  const struct elf_variables **out)
{
	const struct log_object *described = &object->described;
	uint64_t key = XXH3_64bits_withSeed(described->path, strlen(described->path),
					    XXH3_64bits(described->id.bytes, described->id.size));
	struct object_variables *row;
	bool is_new;

	TRY(TABLE_INTERN(&data->objects, key, &row, &is_new));
	if (is_new && object_file(object)) {
		bool is_stripped = !elf_file_section(object->file, ".symtab", NULL);
		struct elf_file *debug_file = is_stripped ? object_debug_file(object) : NULL;

		TRY(elf_variables_load(object_file(object), debug_file, &row->variables));
	}
	*out = row->variables;
	return NULL;
}

/* An object's data lies at a fixed distance from its code. Its .bss is anonymous memory. */
static struct error *try_object(struct data_space *data, const struct mapping *code,
				const struct mapping *mapping, uint64_t address,
				struct data_place *out, bool *is_found)
{
	struct object *object = code->object;
	uint64_t offset = address - code->start + code->offset;
	const struct elf_variables *variables;

	if (!object ||
	    (mapping && name_of(mapping)[0] != '[' && !is_called(mapping, object->described.path)))
		return NULL;
	TRY(variables_of(data, object, &variables));
	if (!variables || !elf_variables_span(variables, offset))
		return NULL;
	*is_found = true;
	TRY(names_keep(&data->names, object->described.path, &out->mapping));
	out->variable = elf_variables_find(variables, offset) ?: "";
	if (!*out->variable && !elf_variables_are_complete(variables))
		out->frame = (struct frame){ object, offset };
	return NULL;
}

struct error *data_space_locate(struct data_space *data, struct thread *thread,
				const struct stack *stack, uint64_t address, struct data_place *out)
{
	const struct process *code = thread->process;
	size_t above = count_starting_by(code, address);
	bool is_in_object = false;
	struct thread *own;

	TRY(space_thread(data->space, code->pid, thread->tid, &own));
	if (data->is_live && !find_mapping(own->process, address))
		TRY(reread_maps(data, own));

	const struct mapping *mapping = find_mapping(own->process, address);

	*out = (struct data_place){ name_of(mapping), "" };
	for (size_t i = above ? above - 1 : 0; i <= above && i < code->mappings.count; i++)
		if (!is_in_object)
			TRY(try_object(data, &code->mappings.items[i], mapping, address, out,
				       &is_in_object));
	if (!is_in_object && is_called(mapping, "[anon]") &&
	    is_among_frames(stack, mapping, address))
		out->mapping = "[stack]";
	return NULL;
}
