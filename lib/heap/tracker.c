#include "heap/tracker.h"

#include <math.h>

#include "base/clock.h"
#include "base/saturating.h"
#include "base/text.h"
#include "heap/launch.h"
#include "sampler/walker.h"

/* A program that is still running gets this long to load its libraries. */
#define LONGEST_START_NS (2 * NS_PER_S)
/* More than any address space has, and small enough to be summed. */
#define LARGEST_BLOCK_BYTES (UINT64_C(1) << 48)

enum unseen_cause {
	UNSEEN_NOT_LOADED,
	UNSEEN_OWN_MALLOC,
	UNSEEN_GO,
	UNSEEN_CAUSES,
};

struct tracked_id {
	uint64_t key;
};

struct tracked_process {
	uint32_t key; /* the pid */
	char name[16];
	uint64_t started_ns;
	bool is_awaited; /* since its exec it has sent no start, nor been counted as unseen */
	bool is_unseen;
	TABLE(struct tracked_id) threads;
	TABLE(struct tracked_id) blocks; /* those in the log that are not freed */
};

struct heap_tracker {
	struct sampler *sampler;
	struct log_writer *log;
	uint32_t event;
	uint64_t start_ns;
	TABLE(struct tracked_process) processes;
	struct stack stack;
	ARRAY(struct log_heap_change) ended; /* with their programs, and not yet written */

	struct heap_losses reported;
	struct log_event_count count; /* since the last heap_tracker_account */
	struct {
		uint64_t count;
		char first_name[16];
	} unseen[UNSEEN_CAUSES];
};

struct error *heap_tracker_create(struct sampler *sampler, struct log_writer *log, uint32_t event,
				  uint64_t start_ns, struct heap_tracker **out)
{
	TRY_ALLOC(*out = malloc(sizeof(**out)));
	**out = (struct heap_tracker){ sampler, log, event, start_ns };
	return NULL;
}

void heap_tracker_destroy(struct heap_tracker *tracker)
{
	if (!tracker)
		return;
	ARRAY_EACH(process, &tracker->processes) {
		TABLE_RELEASE(&process->threads);
		TABLE_RELEASE(&process->blocks);
	}
	TABLE_RELEASE(&tracker->processes);
	free(tracker->stack.items);
	free(tracker->ended.items);
	free(tracker);
}

static void count_unseen(struct heap_tracker *tracker, struct tracked_process *process,
			 enum unseen_cause cause)
{
	process->is_awaited = false;
	if (process->is_unseen)
		return;
	process->is_unseen = true;
	if (!tracker->unseen[cause].count++)
		memcpy(tracker->unseen[cause].first_name, process->name, sizeof(process->name));
	log_writer_totals(tracker->log)->unseen_heaps++;
}

static uint64_t log_time(const struct heap_tracker *tracker, uint64_t time_ns)
{
	return saturating_sub(time_ns, tracker->start_ns);
}

/* The process has run exec, or has exited. */
static struct error *end_program(struct heap_tracker *tracker, struct tracked_process *process,
				 enum log_heap_change_kind kind, uint64_t time_ns)
{
	if (process->is_awaited)
		count_unseen(tracker, process, UNSEEN_NOT_LOADED);
	ARRAY_EACH(block, &process->blocks)
		TRY(ARRAY_PUSH(&tracker->ended,
			       (struct log_heap_change){ kind, .block = block->key,
							 .time_ns = log_time(tracker, time_ns) }));
	TABLE_RELEASE(&process->blocks);
	TABLE_RELEASE(&process->threads);
	*process = (struct tracked_process){ process->key };
	return NULL;
}

static struct error *add_thread(struct tracked_process *process, uint32_t tid)
{
	struct tracked_id *thread;

	return TABLE_INTERN(&process->threads, tid, &thread, NULL);
}

static struct error *add_exit(struct heap_tracker *tracker, const struct perf_record *record)
{
	struct tracked_process *process = TABLE_FIND(&tracker->processes, record->pid);

	if (!process)
		return NULL;
	TABLE_REMOVE(&process->threads, record->tid);
	if (process->threads.count)
		return NULL;
	TRY(end_program(tracker, process, LOG_HEAP_LEFT_AT_EXIT, record->time_ns));
	TABLE_REMOVE(&tracker->processes, record->pid);
	return NULL;
}

struct error *heap_tracker_add_record(struct heap_tracker *tracker,
				      const struct perf_record *record)
{
	bool is_exec = record->kind == PERF_KIND_NAME && record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct tracked_process *process;

	if (record->kind == PERF_KIND_EXIT)
		return add_exit(tracker, record);
	if (record->kind != PERF_KIND_FORK && !is_exec)
		return NULL;
	TRY(TABLE_INTERN(&tracker->processes, record->pid, &process, NULL));
	if (is_exec) {
		TRY(end_program(tracker, process, LOG_HEAP_FREED, record->time_ns));
		snprintf(process->name, sizeof(process->name), "%s", record->name);
		process->started_ns = record->time_ns;
		process->is_awaited = true;
	}
	return add_thread(process, record->tid);
}

static bool runs_go(const struct heap_tracker *tracker, uint32_t tid)
{
	const struct thread *thread =
		space_find_thread(walker_space(sampler_walker(tracker->sampler)), tid);

	if (thread)
		ARRAY_EACH(mapping, &thread->process->mappings) {
			struct elf_file *file =
				mapping->object ? object_file(mapping->object) : NULL;

			if (file && heap_file_is_go(file))
				return true;
		}
	return false;
}

static void add_start(struct heap_tracker *tracker, struct tracked_process *process,
		      const struct heap_message *message)
{
	process->is_awaited = false;
	if (message->kind == HEAP_MESSAGE_START_BYPASSED)
		count_unseen(tracker, process, UNSEEN_OWN_MALLOC);
	else if (runs_go(tracker, message->tid))
		count_unseen(tracker, process, UNSEEN_GO);
}

static struct error *is_of_allocator(const struct frame *frame, bool *out)
{
	struct elf_symbol function = { 0 };

	*out = strcmp(basename(frame->object->described.path), HEAP_LIBRARY) == 0;
	if (*out || frame->object->described.kind != LOG_OBJECT_FILE)
		return NULL;
	TRY(object_find_symbol(frame->object, frame_lookup(frame, frame->offset), &function));
	*out = function.name &&
	       (text_starts_with(function.name, "_Znw") || text_starts_with(function.name, "_Zna"));
	return NULL;
}

/* A stack ends in the function that called malloc or operator new. */
static struct error *drop_allocator_frames(struct stack *stack)
{
	size_t dropped = 0;

	for (bool drops = true; dropped + 1 < stack->count; dropped++) {
		TRY(is_of_allocator(&stack->items[dropped], &drops));
		if (!drops)
			break;
	}
	stack->count -= dropped;
	memmove(stack->items, stack->items + dropped, stack->count * sizeof(*stack->items));
	return NULL;
}

/* Its size, divided by the chance that a block of that size is sampled. */
static uint64_t weight_of(const struct heap_message *message)
{
	double size = (double)message->size_bytes;

	return llround(size / -expm1(-size / message->interval_bytes));
}

static struct error *add_allocation(struct heap_tracker *tracker, struct tracked_process *process,
				    const struct heap_message *message, struct cursor copy)
{
	struct log_heap_change change = { LOG_HEAP_ALLOCATED, .block = message->block,
					  .size_bytes = message->size_bytes };
	struct walked_sample sample = {
		.event = tracker->event,
		.pid = message->pid,
		.tid = message->tid,
		.cpu = message->cpu,
		.time_ns = message->time_ns,
		.period = weight_of(message),
		.stack = &tracker->stack,
		.heap_change = &change,
	};
	const struct log_totals *totals = log_writer_totals(tracker->log);
	struct log_totals before = *totals;
	struct tracked_id *block;

	TRY(sampler_walk_copy(
		tracker->sampler, &sample,
		&(struct own_stack_copy){ message->pc, message->sp, message->fp, copy },
		&tracker->stack));
	TRY(drop_allocator_frames(&tracker->stack));
	TRY(sampler_add_walked(tracker->sampler, &sample));
	if (totals->dropped > before.dropped)
		tracker->count.count += sample.period;
	if (totals->samples == before.samples)
		return NULL;
	tracker->count.count += sample.period;
	tracker->count.sampled += sample.period;
	return TABLE_INTERN(&process->blocks, message->block, &block, NULL);
}

/* A child of fork also frees its copies of its parent's blocks, which stay the parent's. */
static struct error *add_free(struct heap_tracker *tracker, struct tracked_process *process,
			      const struct heap_message *message)
{
	if (!TABLE_FIND(&process->blocks, message->block))
		return NULL;
	TABLE_REMOVE(&process->blocks, message->block);
	return log_writer_heap_change(
		tracker->log,
		&(struct log_heap_change){ LOG_HEAP_FREED, .block = message->block,
					   .time_ns = log_time(tracker, message->time_ns) });
}

struct error *heap_tracker_add_message(struct heap_tracker *tracker, struct cursor bytes)
{
	const uint8_t *head = cursor_bytes(&bytes, sizeof(struct heap_message));
	struct heap_message message;

	if (!head)
		return NULL;
	memcpy(&message, head, sizeof(message));

	struct tracked_process *process = TABLE_FIND(&tracker->processes, message.pid);

	if (process && message.kind == HEAP_MESSAGE_FREE)
		return add_free(tracker, process, &message);
	if (process && message.kind <= HEAP_MESSAGE_START_BYPASSED)
		add_start(tracker, process, &message);
	if (message.kind != HEAP_MESSAGE_ALLOCATION)
		return NULL;
	/* In a PID namespace of its own, a process has other ids than the kernel's records give. */
	if (process && TABLE_FIND(&process->threads, message.tid) &&
	    message.time_ns >= process->started_ns && message.interval_bytes &&
	    message.size_bytes && message.size_bytes < LARGEST_BLOCK_BYTES)
		return add_allocation(tracker, process, &message, bytes);
	log_writer_totals(tracker->log)->lost++;
	tracker->count.count +=
		MAX(MIN(message.size_bytes, LARGEST_BLOCK_BYTES), message.interval_bytes);
	return NULL;
}

bool heap_tracker_next_release(struct heap_tracker *tracker, struct log_heap_change *out)
{
	if (!tracker->ended.count)
		return false;
	*out = tracker->ended.items[--tracker->ended.count];
	return true;
}

static uint64_t newly_lost(uint64_t now, uint64_t *reported)
{
	uint64_t more = saturating_sub(now, *reported);

	*reported += more;
	return more;
}

struct log_event_count heap_tracker_account(struct heap_tracker *tracker, struct heap_losses losses,
					    uint64_t time_ns)
{
	struct log_totals *totals = log_writer_totals(tracker->log);
	struct log_event_count count = tracker->count;

	ARRAY_EACH(process, &tracker->processes)
		if (process->is_awaited && time_ns > process->started_ns + LONGEST_START_NS)
			count_unseen(tracker, process, UNSEEN_NOT_LOADED);
	totals->lost += newly_lost(losses.samples, &tracker->reported.samples);
	totals->lost_frees += newly_lost(losses.frees, &tracker->reported.frees);
	count.count += newly_lost(losses.bytes, &tracker->reported.bytes);
	count.event = tracker->event;
	tracker->count = (struct log_event_count){ 0 };
	return count;
}

void heap_tracker_warn(const struct heap_tracker *tracker, FILE *stream)
{
	static const char *const causes[UNSEEN_CAUSES] = {
		[UNSEEN_NOT_LOADED] =
			"it did not load the heap library, as it is static, setuid or "
			"another user's, or lost LD_PRELOAD; try -e page-faults",
		[UNSEEN_OWN_MALLOC] = "it has a malloc of its own built in; link the allocator "
				      "dynamically, or try -e page-faults",
		[UNSEEN_GO] = "Go does not allocate with malloc; use Go's own heap profile",
	};

	for (size_t cause = 0; stream && cause < UNSEEN_CAUSES; cause++) {
		uint64_t count = tracker->unseen[cause].count;

		if (!count)
			continue;
		fputs("  allocations are missing for ", stream);
		text_write(stream, tracker->unseen[cause].first_name, "");
		if (count > 1)
			fprintf(stream, " and %s more", text_count(count - 1).text);
		fprintf(stream, ": %s\n", causes[cause]);
	}
}
