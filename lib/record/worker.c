#include "record/worker.h"

#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "heap/tracker.h"
#include "record/drain.h"
#include "record/event_counts.h"

/* A new segment repeats its definitions, which costs size; damage costs the rest of a segment. */
#define DEFAULT_SEGMENT_NS (120 * NS_PER_S)

enum {
	/* One thread walks for more busy CPUs than this, at the default rate. */
	CPUS_PER_WALKING_THREAD = 8
};

struct record_worker {
	struct record_worker_options options;
	pthread_mutex_t lock; /* over the log */
	struct log_writer *log;
	struct sampler *sampler;
	struct heap_tracker *heap; /* or NULL */
	ARRAY(struct log_event) log_events;
	ARRAY(struct sampler_event) sampler_events;
	struct event_counts counts;
	struct perf_event_attr side_band_attr;
	unsigned least_pool_threads, most_pool_threads;

	struct log_totals totals_at_reset;
	uint64_t start_ns;
	uint64_t block_due_ns;
	uint64_t segment_due_ns;
	bool is_dropping;
	bool has_sampled; /* it was not paused throughout */
};

static struct error *flush(struct record_worker *worker, enum log_flush kind, uint64_t now_ns)
{
	struct sink *sink = worker->options.sink;
	struct log_output block;

	if (kind != LOG_FLUSH_BLOCK) {
		TRY(sampler_settle(worker->sampler, now_ns));
		worker->segment_due_ns =
			now_ns + (worker->options.record->segment_ns ?: DEFAULT_SEGMENT_NS);
	}
	worker->block_due_ns = now_ns + sink_flush_interval_ns(sink);
	if (worker->heap)
		event_counts_add_reading(
			&worker->counts,
			heap_tracker_account(worker->heap,
					     heap_channel_losses(worker->options.events->heap),
					     now_ns));
	TRY(event_counts_write(&worker->counts, worker->log));
	TRY(log_writer_flush(worker->log, kind, &block));
	return sink_write(sink, &block);
}

static struct error *describe_events(struct record_worker *worker)
{
	ARRAY_EACH(sampled, worker->options.events) {
		TRY(ARRAY_PUSH(&worker->log_events, sampled_event_for_log(sampled)));
		TRY(ARRAY_PUSH(&worker->sampler_events, sampled_event_for_sampler(sampled)));
	}
	/*
	 * Time in the run queue is an event of the log, but comes from the off-CPU event's records.
	 */
	for (size_t i = 0; i < worker->sampler_events.count; i++) {
		struct log_event run_queue = worker->log_events.items[i];

		if (!worker->sampler_events.items[i].is_off_cpu)
			continue;
		run_queue.name = LOG_RUN_QUEUE_EVENT;
		run_queue.leader = worker->log_events.count;
		worker->sampler_events.items[i].run_queue_event = run_queue.leader;
		TRY(ARRAY_PUSH(&worker->log_events, run_queue));
	}
	return event_counts_init(&worker->counts, worker->log_events.items,
				 worker->log_events.count);
}

static const char *describe_target(const struct record_options *options)
{
	const struct target *target = options->sampling_count ? options->samplings->target : NULL;

	if (options->description || !target)
		return options->description ?: "";
	if (options->leaves_out_command_lines && target_kind(target) == TARGET_COMMAND)
		return target_program(target);
	return target_description(target);
}

static struct error *open_log(struct record_worker *worker)
{
	const struct record_options *options = worker->options.record;
	const struct sampling *first = options->sampling_count ? options->samplings : NULL;
	struct utsname system;

	uname(&system);
	worker->start_ns = clock_perf_ns();

	struct log_header header = {
		.host = system.nodename,
		.kernel = system.release,
		.arch = arch_native() ? arch_native()->name : system.machine,
		.command = describe_target(options),
		.unwind = unwind_mode_names[first ? sampling_unwind_mode(first) : UNWIND_NONE],
		.walker = walker_choice_names[options->walker],
		.start_unix_ns = clock_read_ns(CLOCK_REALTIME),
		.events = worker->log_events.items,
		.event_count = worker->log_events.count,
	};

	TRY(log_writer_create(&header, &worker->log));
	return sampler_create(
		&(struct sampler_options){
			.log = worker->log,
			.arch = arch_native() ? header.arch : "",
			.events = worker->sampler_events.items,
			.event_count = worker->sampler_events.count,
			.start_ns = worker->start_ns,
			.hooks = kernel_walker_hooks(worker->options.events->kernel_walker),
			.leaves_out_command_lines = options->leaves_out_command_lines,
			.rule_supplier = options->rule_supplier,
		},
		&worker->sampler);
}

static void choose_pool_threads(struct record_worker *worker)
{
	const char *asked = getenv("PMCPROF_UNWIND_THREADS");
	size_t most = worker->options.events->cpus.count / CPUS_PER_WALKING_THREAD;
	cpu_set_t ours;
	uint64_t count;

	if (sched_getaffinity(0, sizeof(ours), &ours) == 0)
		most = MIN(most, (size_t)CPU_COUNT(&ours) - 1);
	worker->most_pool_threads = most;
	if (!asked)
		return;
	if (error_absent(parse_count(asked, 1, WALK_POOL_MOST_THREADS + 1, &count)))
		worker->least_pool_threads = worker->most_pool_threads = count - 1;
	else
		notice(worker->options.record->messages,
		       "ignoring PMCPROF_UNWIND_THREADS, which must be a number from 1 to %d",
		       WALK_POOL_MOST_THREADS + 1);
}

struct error *record_worker_create(const struct record_worker_options *options,
				   struct record_worker **out)
{
	struct record_worker *worker;

	TRY_ALLOC(*out = worker = malloc(sizeof(*worker)));
	*worker = (struct record_worker){
		.options = *options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.side_band_attr = ring_dummy_attr(),
		.has_sampled = !record_starts_paused(options->record),
	};
	choose_pool_threads(worker);
	TRY(describe_events(worker));
	TRY(open_log(worker));
	ARRAY_EACH(sampled, options->events)
		if (sampled->is_heap)
			TRY(heap_tracker_create(worker->sampler, worker->log, sampled->leader,
						worker->start_ns, &worker->heap));
	for (size_t i = 0; i < options->record->sampling_count; i++)
		TRY(runtimes_expect(walker_runtimes(sampler_walker(worker->sampler)),
				    target_program(options->record->samplings[i].target)));
	if (!worker->has_sampled)
		TRY(sampler_set_paused(worker->sampler, true, worker->start_ns));
	worker->segment_due_ns =
		worker->start_ns + (options->record->segment_ns ?: DEFAULT_SEGMENT_NS);
	return flush(worker, LOG_FLUSH_BLOCK, worker->start_ns);
}

void record_worker_destroy(struct record_worker *worker)
{
	if (!worker)
		return;
	heap_tracker_destroy(worker->heap);
	sampler_destroy(worker->sampler);
	log_writer_destroy(worker->log);
	event_counts_release(&worker->counts);
	free(worker->log_events.items);
	free(worker->sampler_events.items);
	free(worker);
}

struct sampler *record_worker_sampler(const struct record_worker *worker)
{
	return worker->sampler;
}

static struct error *flush_if_full(struct record_worker *worker, uint64_t now_ns)
{
	if (log_writer_segment_is_full(worker->log))
		return flush(worker, LOG_FLUSH_SEGMENT, now_ns);
	return log_writer_block_is_full(worker->log) ? flush(worker, LOG_FLUSH_BLOCK, now_ns)
						     : NULL;
}

static struct error *follow_heap(struct record_worker *worker, const struct perf_record *record)
{
	struct log_heap_change release;

	TRY(heap_tracker_add_record(worker->heap, record));
	while (heap_tracker_next_release(worker->heap, &release)) {
		TRY(log_writer_heap_change(worker->log, &release));
		TRY(flush_if_full(worker, record->time_ns));
	}
	return NULL;
}

static struct error *add_heap_message(struct record_worker *worker, struct cursor bytes)
{
	TRY(heap_tracker_add_message(worker->heap, bytes));
	return flush_if_full(worker, worker->start_ns + log_writer_totals(worker->log)->time_ns);
}

static struct error *add_record(struct record_worker *worker, struct batch_entry entry,
				const uint8_t *bytes)
{
	bool has_event = entry.event != SAMPLER_NO_EVENT;
	struct sampler_event *event = has_event ? &worker->sampler_events.items[entry.event] : NULL;
	struct perf_record record;

	if (entry.kind == BATCH_WALK || entry.kind == BATCH_CPU_WIDE_WALK) {
		TRY(kernel_walker_decode(worker->options.events->kernel_walker, bytes,
					 entry.size_bytes, &record));
	} else if (!perf_record_decode(bytes, entry.size_bytes,
				       event ? event->attr : &worker->side_band_attr, &record)) {
		log_writer_totals(worker->log)->lost_records++;
		return NULL;
	}
	/* A thread's samples now come with another id, which does not make them repeats. */
	if (event && (entry.kind == BATCH_CPU_WIDE_SAMPLE || entry.kind == BATCH_CPU_WIDE_WALK))
		event->may_repeat = false;
	if (event && record.kind == PERF_KIND_SAMPLE && !worker->is_dropping)
		event_counts_add_sample(&worker->counts, entry.event, record.sample.period);
	TRY(sampler_add(worker->sampler, &record, entry.event));
	if (worker->heap)
		TRY(follow_heap(worker, &record));
	return flush_if_full(worker, record.time_ns);
}

static void add_event_count(struct record_worker *worker, const uint8_t *bytes)
{
	struct log_event_count count;

	memcpy(&count, bytes, sizeof(count));
	if (worker->options.events->items[count.event].is_heap)
		return;
	event_counts_add_reading(&worker->counts, count);
	if (!event_counts_newly_miss_short_threads(&worker->counts, count.event))
		return;

	struct drain_request request = { DRAIN_SAMPLE_CPU_WIDE, .event = count.event };

	file_write_all(worker->options.request_fd, &request, sizeof(request));
}

static struct log_totals totals_since_reset(const struct record_worker *worker)
{
	struct log_totals totals = *log_writer_totals(worker->log);

	log_totals_subtract(&totals, &worker->totals_at_reset);
	return totals;
}

static struct error *reset(struct record_worker *worker, uint64_t time_ns)
{
	TRY(flush(worker, LOG_FLUSH_SEGMENT, time_ns));
	if (!sink_discard(worker->options.sink)) {
		notice(worker->options.record->messages,
		       "cannot reset: what has gone to a pipe or a socket cannot be taken back");
		return NULL;
	}
	worker->totals_at_reset = *log_writer_totals(worker->log);
	event_counts_reset(&worker->counts);
	sampler_reset(worker->sampler, time_ns);
	return NULL;
}

static struct error *snapshot(struct record_worker *worker, uint64_t time_ns)
{
	TRY(sampler_settle(worker->sampler, time_ns));
	TRY(flush(worker, LOG_FLUSH_BLOCK, time_ns));

	struct log_totals totals = totals_since_reset(worker);

	notice(worker->options.record->messages, "%s samples so far, %s lost",
	       text_count(totals.samples).text, text_count(totals.lost + totals.dropped).text);
	return NULL;
}

static struct error *obey(struct record_worker *worker, const uint8_t *bytes)
{
	struct batch_order dated;

	memcpy(&dated, bytes, sizeof(dated));
	worker->has_sampled |= dated.order == ORDER_RESUME;
	if (dated.order == ORDER_SNAPSHOT)
		return snapshot(worker, dated.time_ns);
	if (dated.order == ORDER_RESET)
		return reset(worker, dated.time_ns);
	return sampler_set_paused(worker->sampler, dated.order == ORDER_PAUSE, dated.time_ns);
}

static struct error *add_entries(struct record_worker *worker, const struct batch *batch)
{
	struct batch_entry entry;

	for (size_t at = 0; at < batch->size_bytes; at += sizeof(entry) + entry.size_bytes) {
		const uint8_t *contents = batch->bytes + at + sizeof(entry);

		memcpy(&entry, batch->bytes + at, sizeof(entry));
		if (entry.kind == BATCH_COUNT)
			add_event_count(worker, contents);
		else if (entry.kind == BATCH_ORDER)
			TRY(obey(worker, contents));
		else if (entry.kind == BATCH_HEAP)
			TRY(add_heap_message(worker, cursor_over(contents, entry.size_bytes)));
		else
			TRY(add_record(worker, entry, contents));
	}
	return NULL;
}

static struct error *walk_ahead(struct record_worker *worker, const struct batch *batch,
				unsigned threads)
{
	struct walk_pool *pool = sampler_walk_pool(worker->sampler);
	struct batch_entry entry;

	/* The other threads wait for this, and the drain wrote the bytes on another CPU. */
	for (size_t i = 0; i < batch->listed_count; i++) {
		__builtin_prefetch(batch->bytes + batch->listed[i]);
		__builtin_prefetch(batch->bytes + batch->listed[i] + PERF_RECORD_LEAD_BYTES);
	}
	for (size_t i = 0; i < batch->listed_count; i++) {
		const uint8_t *bytes = batch->bytes + batch->listed[i];

		memcpy(&entry, bytes, sizeof(entry));
		TRY(walk_pool_offer(pool, bytes + sizeof(entry), entry.size_bytes,
				    worker->sampler_events.items[entry.event].attr));
	}
	return walk_pool_start(pool, threads);
}

/* Each batch that is waiting behind this one calls in one more thread. */
static struct error *add_entries_with_help(struct record_worker *worker, const struct batch *batch,
					   size_t waiting)
{
	unsigned threads = MAX(MIN(waiting, worker->most_pool_threads), worker->least_pool_threads);

	if (!threads || worker->is_dropping)
		return add_entries(worker, batch);

	struct error *error = walk_ahead(worker, batch, threads) ?: add_entries(worker, batch);

	walk_pool_finish(sampler_walk_pool(worker->sampler));
	return error;
}

static struct error *add_batch(struct record_worker *worker, const struct batch *batch,
			       size_t waiting)
{
	struct log_totals *totals = log_writer_totals(worker->log);

	worker->is_dropping = sink_is_full(worker->options.sink);
	sampler_set_dropping(worker->sampler, worker->is_dropping);
	totals->lost += batch->lost_samples;
	totals->lost_records += batch->lost_records;
	TRY(add_entries_with_help(worker, batch, waiting));
	if (batch->may_lack_mappings)
		sampler_doubt_mappings(worker->sampler, batch->until_ns);
	TRY(sampler_tick(worker->sampler, batch->until_ns));
	if (worker->is_dropping)
		return NULL;
	if (sink_segment_is_due(worker->options.sink, totals->time_ns) ||
	    batch->until_ns >= worker->segment_due_ns)
		return flush(worker, LOG_FLUSH_SEGMENT, batch->until_ns);
	return batch->until_ns >= worker->block_due_ns
		       ? flush(worker, LOG_FLUSH_BLOCK, batch->until_ns)
		       : NULL;
}

static struct error *end_log(struct record_worker *worker, uint64_t time_ns)
{
	TRY(sampler_finish(worker->sampler));
	return flush(worker, LOG_FLUSH_END, time_ns);
}

struct error *record_worker_run(struct record_worker *worker, struct batches *batches)
{
	uint64_t until_ns = worker->start_ns;
	struct error *error = NULL;

	for (bool has_ended = false; !has_ended && !error;) {
		struct batch *batch = batches_take_ready(batches);

		has_ended = !batch;
		until_ns = batch ? batch->until_ns : until_ns;
		pthread_mutex_lock(&worker->lock);
		error = batch ? add_batch(worker, batch, batches_waiting(batches))
			      : end_log(worker, until_ns);
		pthread_mutex_unlock(&worker->lock);
		if (batch)
			batches_put_empty(batches, batch);
	}
	return error;
}

struct error *record_worker_add_count(struct record_worker *worker, const struct log_count *count)
{
	struct log_count dated = *count;
	struct error *error = NULL;

	dated.time_ns = clock_perf_ns() - worker->start_ns;
	pthread_mutex_lock(&worker->lock);
	if (worker->is_dropping)
		log_writer_totals(worker->log)->lost_records++;
	else
		error = log_writer_count(worker->log, &dated);
	if (!error && log_writer_block_is_full(worker->log))
		error = flush(worker, LOG_FLUSH_BLOCK, clock_perf_ns());
	pthread_mutex_unlock(&worker->lock);
	return error;
}

void record_worker_summarize(struct record_worker *worker, struct record_summary *summary)
{
	AUTO_FCLOSE FILE *warnings =
		fmemopen(summary->missing_names, sizeof(summary->missing_names) - 1, "w");

	if (worker->heap)
		heap_tracker_warn(worker->heap, warnings);
	sampler_warn(worker->sampler, warnings);
	summary->has_only_heap = worker->heap && worker->log_events.count == 1;
	summary->totals = totals_since_reset(worker);
	summary->was_never_resumed = !worker->has_sampled;
	sampler_stack_shares(worker->sampler, summary->stack_percent);
	event_counts_list_gaps(&worker->counts, summary);
}
