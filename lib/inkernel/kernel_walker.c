/* Puts the BPF program's records together with the samples that they belong to. */
#include "inkernel/kernel_walker.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "inkernel/program.h"
#include "inkernel/teacher.h"

#define LONGEST_WALK_NS (500 * NS_PER_US)
#define LEAST_WALK_LIMIT_NS (25 * NS_PER_US)
/* The ordinary sample follows its note in the same interrupt, but a virtual CPU may be held up. */
#define NOTE_LIFE_NS (100 * NS_PER_MS)

enum {
	/* Of the program's records: the header, id, address, thread, time and CPU come first. */
	FIXED_LEAD_BYTES = 6 * sizeof(uint64_t),
	RAW_LEAD_BYTES = 2 * sizeof(uint32_t), /* its size, and walk_record's padding */
	COPIES_BEFORE_LOADING = 32,
	/* A stack that is cut after this much of it is deeper than the copy. */
	DEEP_COPY_BYTES = 32 << 10,
};

/* What the program has said of the sample that is in progress on a CPU. */
struct walk_note {
	bool is_open;
	uint32_t tid;
	uint64_t ip;
	uint64_t time_ns;
	struct walk_header header;
	struct buffer runtime;
	struct buffer frames;
};

struct kernel_walker {
	struct sampler_hooks hooks; /* first, so that they can find the rest */
	struct walk_program *program;
	struct perf_event_attr lead_attr; /* the fields that all of its records begin with */
	struct teacher *teacher;	  /* from the program's first record on */
	uint64_t copies;
	bool serves_only_runtimes;
	ARRAY(struct walk_note) notes; /* by CPU */
};

static struct error *need_teacher(struct kernel_walker *walker, struct sampler *sampler)
{
	if (walker->teacher)
		return NULL;
	return teacher_create(sampler_walker(sampler), walk_program_tables(walker->program),
			      walk_program_map_fd(walker->program, "processes"), &walker->teacher);
}

/* NULL if the program said nothing of this sample. */
static struct walk_note *take_note(struct kernel_walker *walker, const struct perf_record *record)
{
	struct walk_note *note =
		record->cpu < walker->notes.count ? &walker->notes.items[record->cpu] : NULL;

	if (!note || !note->is_open)
		return NULL;
	note->is_open = false;
	return note->tid == record->tid && note->header.event_id == record->id &&
			       note->ip == record->sample.ip &&
			       record->time_ns < note->time_ns + NOTE_LIFE_NS
		       ? note
		       : NULL;
}

static struct error *add_walked_frames(struct sampler_hooks *hooks, struct sampler *sampler,
				       struct process *process, const struct perf_record *record,
				       struct stack *stack)
{
	struct kernel_walker *walker = (struct kernel_walker *)hooks;
	const struct walk_note *note = &walker->notes.items[record->cpu];

	TRY(need_teacher(walker, sampler));
	return teacher_add_frames(walker->teacher, process, &note->header,
				  cursor_over(note->frames.bytes, note->frames.size), stack);
}

static struct error *finish_stack(struct sampler_hooks *hooks, struct sampler *sampler,
				  struct thread *thread, const struct perf_record *record,
				  const struct stack *stack, struct cursor *runtime_payload)
{
	struct kernel_walker *walker = (struct kernel_walker *)hooks;
	const struct walk_note *note = take_note(walker, record);

	if (!walker->serves_only_runtimes && record->sample.stack.left &&
	    (++walker->copies == COPIES_BEFORE_LOADING ||
	     (stack->end == LOG_STACK_CUT && record->sample.stack.left >= DEEP_COPY_BYTES)))
		walk_program_load_later(walker->program);
	if (!note)
		return NULL;
	TRY(need_teacher(walker, sampler));
	if (note->header.outcome >= WALK_ASKS)
		TRY(teacher_answer(walker->teacher, thread->process, &note->header, stack,
				   record->time_ns));
	*runtime_payload = cursor_over(note->runtime.bytes, note->runtime.size);
	return NULL;
}

static void note_map(struct sampler_hooks *hooks, struct process *process,
		     const struct perf_map *map)
{
	struct kernel_walker *walker = (struct kernel_walker *)hooks;

	if (walker->teacher)
		teacher_note_map(walker->teacher, process, map);
}

static struct error *set_up(struct kernel_walker *walker,
			    const struct kernel_walker_options *options)
{
	uint64_t half_period_ns = NS_PER_S / 2 / MAX(options->rate_hz, 1);

	walker->hooks = (struct sampler_hooks){ add_walked_frames, finish_stack, note_map };
	walker->lead_attr.sample_type = PERF_SAMPLE_IP;
	ring_apply_format(&walker->lead_attr);
	TRY(walk_program_create(MAX(MIN(half_period_ns, LONGEST_WALK_NS), LEAST_WALK_LIMIT_NS),
				&walker->program));
	TRY(ARRAY_RESIZE(&walker->notes, walk_program_cpu_count(walker->program)));
	walker->serves_only_runtimes = options->serves_only_runtimes;
	if (options->serves_only_runtimes)
		walk_program_forgo_walks(walker->program);
	return options->loads_at_once ? walk_program_load(walker->program) : NULL;
}

struct error *kernel_walker_create(const struct kernel_walker_options *options,
				   struct kernel_walker **out)
{
	AUTO(kernel_walker) *walker = NULL;

	TRY_ALLOC(walker = calloc(1, sizeof(*walker)));
	TRY(set_up(walker, options));
	*out = TAKE(walker);
	return NULL;
}

void kernel_walker_destroy(struct kernel_walker *walker)
{
	if (!walker)
		return;
	teacher_destroy(walker->teacher);
	walk_program_destroy(walker->program);
	ARRAY_EACH(note, &walker->notes) {
		buffer_release(&note->runtime);
		buffer_release(&note->frames);
	}
	free(walker->notes.items);
	free(walker);
}

static bool takes_program(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER && attr->type != PERF_TYPE_TRACEPOINT;
}

bool kernel_walker_suits(const struct perf_event_attr *attr)
{
	return takes_program(attr) && !attr->precise_ip &&
	       !(attr->sample_type & ~(uint64_t)WALK_PLAIN_SAMPLE_TYPE);
}

void kernel_walker_attach(struct kernel_walker *walker, int fd, const struct perf_event_attr *attr,
			  const struct ring *ring)
{
	if (walker && ring && takes_program(attr) && walk_program_attach(walker->program, fd))
		walk_program_set_ring(walker->program, ring->cpu, ring->fd);
}

void kernel_walker_renew_cpu(struct kernel_walker *walker, uint32_t cpu)
{
	if (walker)
		walk_program_renew_cpu(walker->program, cpu);
}

uint64_t kernel_walker_lost(struct kernel_walker *walker)
{
	return walker ? walk_program_lost(walker->program) : 0;
}

static bool is_sample(const struct walk_header *header)
{
	return header->outcome == WALK_WHOLE || header->outcome == WALK_CUT;
}

bool kernel_walker_peek(const struct kernel_walker *walker, const struct ring *ring,
			const struct ring_entry *entry, struct kernel_walker_record *out)
{
	const struct perf_event_attr *layout =
		walker ? walk_program_find_layout(walker->program, ring->cpu, entry->id) : NULL;
	uint64_t position = ring->tail + FIXED_LEAD_BYTES;
	struct walk_header header;
	uint64_t depth;

	if (!layout)
		return false;
	if (layout->sample_type & PERF_SAMPLE_CALLCHAIN) {
		ring_copy(ring, position, &depth, sizeof(depth));
		position += (1 + depth) * sizeof(depth);
	}
	ring_copy(ring, position + RAW_LEAD_BYTES, &header, sizeof(header));
	*out = (struct kernel_walker_record){ header.event_id, is_sample(&header),
					      header.outcome >= WALK_ASKS,
					      header.outcome == WALK_ASKS_URGENTLY };
	return true;
}

struct sampler_hooks *kernel_walker_hooks(struct kernel_walker *walker)
{
	return walker ? &walker->hooks : NULL;
}

struct error *kernel_walker_add_reader(struct sampler_hooks *hooks,
				       const struct walk_reader *reader, struct bpf_object **out)
{
	return walk_program_add_reader(((struct kernel_walker *)hooks)->program, reader, out);
}

struct error *kernel_walker_decode(struct kernel_walker *walker, const void *bytes, size_t size,
				   struct perf_record *out)
{
	perf_record_peek(bytes, size, &walker->lead_attr, out);

	/* Its event has been replaced only if its CPU has gone offline and come back since. */
	const struct perf_event_attr *layout =
		walk_program_find_layout(walker->program, out->cpu, out->id);
	struct cursor in = layout && perf_record_decode(bytes, size, layout, out)
				   ? out->sample.raw
				   : (struct cursor){ 0 };
	const uint8_t *lead = cursor_bytes(&in, sizeof(uint32_t) + sizeof(struct walk_header));

	if (in.failed) {
		*out = (struct perf_record){ PERF_KIND_LOST, .time_ns = out->time_ns, .lost = 1 };
		return NULL;
	}

	struct walk_note *note = &walker->notes.items[out->cpu];
	struct walk_header *header = &note->header;

	memcpy(header, lead + sizeof(uint32_t), sizeof(*header));

	struct cursor runtime = cursor_part(&in, header->runtime_words * sizeof(uint64_t));

	if (!header->earlier_frame_words)
		note->frames.size = 0;

	/* The drain drops records when the sampler is far behind. */
	bool lacks_piece = note->frames.size != header->earlier_frame_words * sizeof(uint64_t);

	note->runtime.size = 0;
	buffer_append(&note->runtime, runtime.at, runtime.left);
	buffer_append(&note->frames, in.at, in.left);
	if (note->runtime.failed || note->frames.failed)
		return error_no_memory();
	note->is_open = header->outcome != WALK_GOES_ON;
	note->tid = out->tid;
	note->ip = out->sample.ip;
	note->time_ns = out->time_ns;
	out->id = header->event_id;
	out->sample.period = header->period;
	if (!is_sample(header))
		out->kind = PERF_KIND_OTHER;
	else if (lacks_piece)
		*out = (struct perf_record){ PERF_KIND_LOST, .time_ns = note->time_ns, .lost = 1 };
	return NULL;
}
