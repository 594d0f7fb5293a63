#include "inkernel/teacher.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "inkernel/rule_tables.h"
#include "object/moved_text.h"

/* Where the hot code outgrows the tables, copying is cheaper than teaching it over and over. */
#define SHORTEST_EPOCH_NS (2 * NS_PER_S)

enum {
	SWEEP_STEP = 64, /* this many more processes make it worth while to look for ended ones */
	LONGEST_NOTES_BYTES = 1024,
};

struct taught_mapping {
	struct mapping mapping; /* with no object, all that lies between two files */
	uint64_t serial;	/* of the first table that had it */
	uint64_t mark_address;
	uint64_t mark;
};

struct taught_process {
	uint32_t key; /* the pid */
	struct walk_process_key identity;
	uint64_t started_ns; /* as in struct process */
	uint64_t epoch;	     /* of the program's table; 0 if that is out of date */
	ARRAY(struct taught_mapping) mappings; /* sorted, with no overlaps */
};

struct teacher {
	struct walker *walker;
	struct rule_tables tables;
	int processes_fd;
	TABLE(struct taught_process) processes;
	size_t sweep_count; /* at which the next sweep is due */
	uint64_t serial;
	uint64_t epoch_ns;
	uint64_t freed_before_epoch; /* objects */
	struct walk_process table;
};

struct error *teacher_create(struct walker *walker, struct walk_tables *tables, int processes_fd,
			     struct teacher **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct teacher){ walker, { tables }, processes_fd, .sweep_count = SWEEP_STEP };
	return rule_tables_clear(&(*out)->tables);
}

void teacher_destroy(struct teacher *teacher)
{
	if (!teacher)
		return;
	ARRAY_EACH(taught, &teacher->processes)
		free(taught->mappings.items);
	TABLE_RELEASE(&teacher->processes);
	rule_tables_release(&teacher->tables);
	free(teacher);
}

static void forget_process(struct teacher *teacher, struct taught_process *taught)
{
	bpf_map_delete_elem(teacher->processes_fd, &taught->identity);
	free(taught->mappings.items);
	TABLE_REMOVE(&teacher->processes, taught->key);
}

/* Forgets the processes that have ended and, if too many live, some others. */
static void sweep(struct teacher *teacher)
{
	for (size_t i = teacher->processes.count; i-- > 0;) {
		struct taught_process *taught = &teacher->processes.items[i];

		if (!space_find_thread(walker_space(teacher->walker), taught->key))
			forget_process(teacher, taught);
	}
	for (size_t i = 0; teacher->processes.count > WALK_PROCESSES - SWEEP_STEP; i++)
		forget_process(teacher, &teacher->processes.items[i]);
	teacher->sweep_count = teacher->processes.count + SWEEP_STEP;
}

static bool is_for(const struct taught_process *taught, const struct walk_header *header)
{
	return taught && memcmp(&taught->identity, &header->process, sizeof(header->process)) == 0;
}

static struct error *enrol(struct teacher *teacher, uint32_t pid, const struct walk_header *header,
			   struct taught_process **out)
{
	*out = TABLE_FIND(&teacher->processes, pid);
	if (is_for(*out, header))
		return NULL;
	if (*out)
		forget_process(teacher, *out);
	if (teacher->processes.count >= teacher->sweep_count)
		sweep(teacher);
	TRY(TABLE_INTERN(&teacher->processes, pid, out, NULL));
	(*out)->identity = header->process;
	return NULL;
}

static size_t count_up_to(const struct taught_process *taught, uint64_t address)
{
	return array_count_up_to(taught->mappings.items, taught->mappings.count,
				 sizeof(struct taught_mapping), address);
}

static const struct taught_mapping *find_taught(const struct taught_process *taught,
						uint64_t address)
{
	size_t count = count_up_to(taught, address);

	return count && address < taught->mappings.items[count - 1].mapping.end
		       ? &taught->mappings.items[count - 1]
		       : NULL;
}

/* The process has that part of that file there now. */
static bool is_current(const struct process *process, const struct mapping *mapping)
{
	const struct mapping *now = process_find(process, mapping->start);

	return now && mapping->object && now->object == mapping->object &&
	       now->end >= mapping->end &&
	       now->offset - now->start == mapping->offset - mapping->start;
}

/* Drops the files that are no longer mapped, and the gaps between files that overlap `file`. */
static void drop_stale(struct taught_process *taught, const struct process *process,
		       const struct mapping *file)
{
	size_t kept = 0;

	ARRAY_EACH(each, &taught->mappings) {
		const struct mapping *mapping = &each->mapping;

		if (mapping->object ? is_current(process, mapping)
				    : mapping->end <= file->start || mapping->start >= file->end)
			taught->mappings.items[kept++] = *each;
	}
	if (kept < taught->mappings.count)
		taught->epoch = 0;
	taught->mappings.count = kept;
}

/* A failure leaves the program's table as it was, which teacher_add_frames allows for. */
static void publish(struct teacher *teacher, struct taught_process *taught,
		    const struct process *process)
{
	struct walk_process *table = &teacher->table;

	if (taught->epoch == teacher->tables.shared->epoch)
		return;
	drop_stale(taught, process, &(struct mapping){ 0 });
	table->serial = ++teacher->serial;
	table->epoch = teacher->tables.shared->epoch;
	table->count = 0;
	ARRAY_EACH(each, &taught->mappings) {
		const struct mapping *mapping = &each->mapping;
		struct walk_mapping *out = &table->mappings[table->count++];
		uint64_t reach = 0;

		*out = (struct walk_mapping){ mapping->start,	  mapping->end, mapping->offset, 0,
					      each->mark_address, each->mark };
		if (mapping->object)
			out->directory =
				rule_tables_directory(&teacher->tables, mapping->object, &reach);
		if (mapping->offset >= reach)
			out->directory = 0;
		if (out->directory)
			out->end = out->start + MIN(out->end - out->start, reach - mapping->offset);
	}
	if (bpf_map_update_elem(teacher->processes_fd, &taught->identity, table, BPF_ANY) == 0)
		taught->epoch = table->epoch;
}

/* By its build id, the program notices at once if another library has taken this one's place. */
static void find_mark(struct taught_mapping *taught)
{
	const struct mapping *mapping = &taught->mapping;
	const struct object_id *id = &mapping->object->described.id;
	struct elf_file *file = object_file(mapping->object);
	uint8_t notes[LONGEST_NOTES_BYTES];
	uint64_t link_address;
	size_t count;

	if (!file || id->kind != OBJECT_ID_BUILD || id->size < sizeof(taught->mark) ||
	    is_never_unmapped(file))
		return;

	const GElf_Phdr *segments = elf_file_segments(file, &count);

	if (!elf_file_address_of(file, mapping->offset, &link_address))
		link_address = mapping->offset + elf_file_link_bias(file);
	for (size_t i = 0; i < count && !taught->mark_address; i++) {
		size_t size = MIN(segments[i].p_filesz, sizeof(notes));
		const uint8_t *found =
			segments[i].p_type == PT_NOTE &&
					elf_file_read(file, segments[i].p_offset, notes, size)
				? memmem(notes, size, id->bytes, id->size)
				: NULL;

		if (found)
			taught->mark_address = mapping->start - link_address + segments[i].p_vaddr +
					       (found - notes);
	}
	memcpy(&taught->mark, id->bytes, sizeof(taught->mark));
}

/* Generated code comes in many mappings, so all between the files on either side counts as one. */
static struct mapping gap_around(const struct process *process, const struct mapping *generated)
{
	const struct mapping *first = process->mappings.items;
	const struct mapping *end = first + process->mappings.count;
	const struct mapping *low = generated, *high = generated;

	while (low > first && !low[-1].object)
		low--;
	while (high < end && !high->object)
		high++;
	return (struct mapping){ low > first ? low[-1].end : 0,
				 high < end ? high->start : UINT64_MAX };
}

static struct error *teach_mapping(struct teacher *teacher, struct taught_process *taught,
				   const struct process *process, uint64_t address)
{
	const struct taught_mapping *known = find_taught(taught, address);
	const struct mapping *mapping = process_find(process, address);

	if (!mapping || (known && (mapping->object ? is_current(process, &known->mapping)
						   : !known->mapping.object)))
		return NULL;

	struct taught_mapping added = { mapping->object ? *mapping : gap_around(process, mapping),
					teacher->serial + 1 };
	size_t kept = 0;

	if (mapping->object)
		find_mark(&added);
	ARRAY_EACH(each, &taught->mappings)
		if (each->mapping.end <= added.mapping.start ||
		    each->mapping.start >= added.mapping.end)
			taught->mappings.items[kept++] = *each;
	if (kept == WALK_MAPPINGS)
		taught->mappings.items[teacher->serial % WALK_MAPPINGS] =
			taught->mappings.items[--kept];
	taught->mappings.count = kept;
	taught->epoch = 0;
	TRY(ARRAY_PUSH(&taught->mappings, added));
	return array_sort_by_key(taught->mappings.items, taught->mappings.count, sizeof(added));
}

static struct error *teach_frame(struct teacher *teacher, struct taught_process *taught,
				 struct process *process, const struct frame *frame, bool is_asked)
{
	enum log_object_kind kind = frame->object->described.kind;

	if (kind == LOG_OBJECT_KERNEL || kind == LOG_OBJECT_MODULE)
		return NULL;
	TRY(teach_mapping(teacher, taught, process, frame_lookup(frame, frame->address)));
	if (kind != LOG_OBJECT_FILE && kind != LOG_OBJECT_VDSO)
		return NULL;
	return rule_tables_teach(&teacher->tables, walker_code(teacher->walker, process), frame,
				 is_asked);
}

/* A file that other processes have run in will be needed here too, so do not wait to be asked. */
static struct error *teach_if_used(struct teacher *teacher, struct taught_process *taught,
				   const struct process *process, const struct mapping *mapping)
{
	if (!mapping->object || mapping->object->taught.epoch != teacher->tables.shared->epoch ||
	    taught->mappings.count >= WALK_MAPPINGS / 2)
		return NULL;
	return teach_mapping(teacher, taught, process, mapping->start);
}

/* For a process whose runtime takes part in each walk: all of its addresses become one gap. */
static struct error *leave_to_copy(struct teacher *teacher, struct taught_process *taught,
				   const struct process *process)
{
	const struct taught_mapping everything = { { 0, UINT64_MAX } };

	if (taught->mappings.count != 1 ||
	    memcmp(taught->mappings.items, &everything, sizeof(everything)) != 0)
		taught->epoch = 0;
	taught->mappings.count = 0;
	TRY(ARRAY_PUSH(&taught->mappings, everything));
	publish(teacher, taught, process);
	return NULL;
}

/* The rules of a freed object stay in the tables. Each is taken to be as small as they come. */
static bool are_tables_mostly_dead(const struct teacher *teacher)
{
	enum {
		LEAST_FREED_OBJECTS = 128,
		LEAST_OBJECT_WORDS = 256
	};
	uint64_t freed =
		objects_freed_count(walker_objects(teacher->walker)) - teacher->freed_before_epoch;

	return freed >= LEAST_FREED_OBJECTS &&
	       freed * LEAST_OBJECT_WORDS > teacher->tables.used_words / 2;
}

struct error *teacher_answer(struct teacher *teacher, struct process *process,
			     const struct walk_header *header, const struct stack *stack,
			     uint64_t time_ns)
{
	struct taught_process *taught;
	struct frame asked;

	if ((teacher->tables.is_full || are_tables_mostly_dead(teacher)) &&
	    time_ns >= teacher->epoch_ns + SHORTEST_EPOCH_NS) {
		teacher->epoch_ns = time_ns;
		teacher->freed_before_epoch = objects_freed_count(walker_objects(teacher->walker));
		TRY(rule_tables_clear(&teacher->tables));
	}
	TRY(enrol(teacher, process->pid, header, &taught));
	taught->started_ns = process->started_ns;
	if (runtimes_need_copy(walker_runtimes(teacher->walker), process))
		return leave_to_copy(teacher, taught, process);
	if (!taught->mappings.count)
		ARRAY_EACH(mapping, &process->mappings)
			TRY(teach_if_used(teacher, taught, process, mapping));
	TRY(walker_locate(teacher->walker, process, header->asked_address,
			  header->asked_is_return ? LOG_FRAME_RETURN : 0, &asked));
	TRY(teach_frame(teacher, taught, process, &asked, true));
	ARRAY_EACH(frame, stack)
		if (frame == stack->items || frame->address != frame[-1].address)
			TRY(teach_frame(teacher, taught, process, frame, false));
	publish(teacher, taught, process);
	return NULL;
}

static struct error *follow_map(struct teacher *teacher, const struct process *process,
				const struct perf_map *map)
{
	struct taught_process *taught = TABLE_FIND(&teacher->processes, process->pid);
	const struct mapping *mapped = process_find(process, map->start);

	if (!taught || !mapped)
		return NULL;
	if (taught->started_ns != process->started_ns) {
		forget_process(teacher, taught);
		return NULL;
	}
	if (runtimes_need_copy(walker_runtimes(teacher->walker), process))
		return leave_to_copy(teacher, taught, process);
	drop_stale(taught, process, mapped->object ? mapped : &(struct mapping){ 0 });
	TRY(teach_if_used(teacher, taught, process, mapped));
	if (!taught->epoch)
		publish(teacher, taught, process);
	return NULL;
}

/* If memory runs out here, the program only has to ask again. */
void teacher_note_map(struct teacher *teacher, const struct process *process,
		      const struct perf_map *map)
{
	error_destroy(follow_map(teacher, process, map));
}

/* Reads the next frame, given the one before. */
static void read_frame(struct cursor *in, struct frame *frame)
{
	uint64_t word = cursor_u64(in);
	uint64_t rise = word >> WALK_ADDRESS_BITS;
	uint64_t sp = rise == WALK_LONG_FRAME ? cursor_u64(in) : frame->sp + rise * sizeof(word);

	frame->address = word & ((UINT64_C(1) << WALK_ADDRESS_BITS) - 1);
	frame->sp = sp & ~WALK_NAMES_ITSELF;
	frame->flags = sp & WALK_NAMES_ITSELF ? 0 : LOG_FRAME_RETURN;
}

/* The mapping at an address, if the table of that serial had it as it is now; or else NULL. */
static const struct mapping *find_proved(const struct taught_process *taught,
					 const struct process *process, uint64_t serial,
					 uint64_t address)
{
	const struct taught_mapping *known = taught ? find_taught(taught, address) : NULL;

	return known && known->serial <= serial && is_current(process, &known->mapping)
		       ? &known->mapping
		       : NULL;
}

struct error *teacher_add_frames(struct teacher *teacher, struct process *process,
				 const struct walk_header *header, struct cursor frames,
				 struct stack *stack)
{
	struct taught_process *taught = TABLE_FIND(&teacher->processes, process->pid);
	const struct mapping *mapping = NULL;
	struct frame frame = { 0 };

	if (!is_for(taught, header))
		taught = NULL;
	TRY(ARRAY_RESERVE(stack, stack->count + frames.left / sizeof(uint64_t)));
	stack->end = LOG_STACK_CUT;
	stack->frame_pointer = stack->missing_slot = 0;
	while (frames.left && stack->count < LOG_DEEPEST_STACK) {
		read_frame(&frames, &frame);

		uint64_t address = frame_lookup(&frame, frame.address);

		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping = find_proved(taught, process, header->serial, address);
		if (!mapping) {
			/* Its address is true, since the step to it was. Its caller's is not. */
			TRY(walker_locate(teacher->walker, process, frame.address, frame.flags,
					  &stack->items[stack->count++]));
			if (taught) {
				taught->epoch = 0;
				publish(teacher, taught, process);
			}
			return NULL;
		}
		frame.object = mapping->object;
		frame.offset = frame.address - mapping->start + mapping->offset;
		stack->items[stack->count++] = frame;
	}
	if (!frames.left && header->outcome == WALK_WHOLE)
		stack->end = LOG_STACK_WHOLE;
	return NULL;
}
