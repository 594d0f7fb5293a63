#include "record/encoder.h"

#include <sys/utsname.h>

#include "base/clock.h"

/* Starting the tables afresh costs size; damage costs the rest of a segment. */
#define DEFAULT_SEGMENT_NS (120 * NS_PER_S)

struct encoder {
	pthread_mutex_t lock; /* over the log */
	struct log_writer *log;
	struct sampler *sampler;
	struct sink *sink;
	ARRAY(struct sampler_event) events;
	struct perf_event_attr tracking_attr;

	uint64_t start_ns;
	uint64_t segment_ns;
	uint64_t block_due_ns;
	uint64_t segment_due_ns;
	bool is_dropping;
};

static struct error *flush(struct encoder *encoder, enum log_flush kind, uint64_t now_ns)
{
	struct log_output block;

	if (kind != LOG_FLUSH_BLOCK) {
		TRY(sampler_settle(encoder->sampler, now_ns));
		encoder->segment_due_ns = now_ns + encoder->segment_ns;
	}
	encoder->block_due_ns = now_ns + sink_flush_interval_ns(encoder->sink);
	TRY(log_writer_flush(encoder->log, kind, &block));
	return sink_write(encoder->sink, &block);
}

static struct error *open_log(struct encoder *encoder, const struct record_plan *plan,
			      const struct record_options *options)
{
	AUTO_ARRAY ARRAY(struct log_event) events = { 0 };
	const struct sampling *first = options->sampling_count ? options->samplings : NULL;
	struct utsname system;

	ARRAY_EACH(planned, plan) {
		TRY(ARRAY_PUSH(&events, planned_event_for_log(planned)));
		TRY(ARRAY_PUSH(&encoder->events, planned_event_for_sampler(planned)));
	}
	uname(&system);
	encoder->start_ns = clock_now_ns();

	struct log_header header = {
		.host = system.nodename,
		.kernel = system.release,
		.arch = arch_native() ? arch_native()->name : system.machine,
		.command = options->description
				   ?: first ? target_description(first->target)
					    : "",
		.unwind = unwind_mode_names[first ? sampling_unwind_mode(first) : UNWIND_NONE],
		.start_unix_ns = clock_read_ns(CLOCK_REALTIME),
		.events = events.items,
		.event_count = events.count,
	};

	TRY(log_writer_create(&header, &encoder->log));
	return sampler_create(&(struct sampler_options){ encoder->log,
							 arch_native() ? header.arch : "",
							 encoder->events.items,
							 encoder->events.count, encoder->start_ns },
			      &encoder->sampler);
}

struct error *encoder_create(const struct record_plan *plan, const struct record_options *options,
			     struct sink *sink, struct encoder **out)
{
	struct encoder *encoder;

	TRY_ALLOC(*out = encoder = malloc(sizeof(*encoder)));
	*encoder = (struct encoder){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.sink = sink,
		.tracking_attr = rings_idle_attr(),
		.segment_ns = options->segment_ns ?: DEFAULT_SEGMENT_NS,
	};
	TRY(open_log(encoder, plan, options));
	encoder->segment_due_ns = encoder->start_ns + encoder->segment_ns;
	return flush(encoder, LOG_FLUSH_BLOCK, encoder->start_ns);
}

void encoder_destroy(struct encoder *encoder)
{
	if (!encoder)
		return;
	sampler_destroy(encoder->sampler);
	log_writer_destroy(encoder->log);
	free(encoder->events.items);
	free(encoder);
}

struct sampler *encoder_sampler(const struct encoder *encoder)
{
	return encoder->sampler;
}

static struct error *flush_if_full(struct encoder *encoder, uint64_t now_ns)
{
	if (log_writer_segment_is_full(encoder->log))
		return flush(encoder, LOG_FLUSH_SEGMENT, now_ns);
	return log_writer_block_is_full(encoder->log) ? flush(encoder, LOG_FLUSH_BLOCK, now_ns)
						      : NULL;
}

static struct error *add_records(struct encoder *encoder, const struct batch *batch)
{
	for (size_t at = 0; at < batch->size_bytes;) {
		struct batch_entry entry;
		struct perf_record record;

		memcpy(&entry, batch->bytes + at, sizeof(entry));
		at += sizeof(entry);

		const struct perf_event_attr *attr =
			entry.event == SAMPLER_NO_EVENT ? &encoder->tracking_attr
							: encoder->events.items[entry.event].attr;

		if (perf_record_decode(batch->bytes + at, entry.size_bytes, attr, &record)) {
			TRY(sampler_add(encoder->sampler, &record, entry.event));
			TRY(flush_if_full(encoder, record.time_ns));
		} else {
			log_writer_totals(encoder->log)->lost_records++;
		}
		at += entry.size_bytes;
	}
	return NULL;
}

static struct error *add_batch(struct encoder *encoder, const struct batch *batch)
{
	struct log_totals *totals = log_writer_totals(encoder->log);

	encoder->is_dropping = sink_is_full(encoder->sink);
	sampler_set_dropping(encoder->sampler, encoder->is_dropping);
	totals->lost += batch->lost_samples;
	totals->lost_records += batch->lost_records;
	TRY(add_records(encoder, batch));
	if (batch->may_lack_mappings)
		sampler_doubt_mappings(encoder->sampler, batch->until_ns);
	TRY(sampler_tick(encoder->sampler, batch->until_ns));
	if (encoder->is_dropping)
		return NULL;
	if (batch->until_ns >= encoder->segment_due_ns)
		return flush(encoder, LOG_FLUSH_SEGMENT, batch->until_ns);
	return batch->until_ns >= encoder->block_due_ns
		       ? flush(encoder, LOG_FLUSH_BLOCK, batch->until_ns)
		       : NULL;
}

struct error *encoder_run(struct encoder *encoder, struct batches *batches)
{
	uint64_t until_ns = encoder->start_ns;
	struct error *error = NULL;

	for (bool has_ended = false; !has_ended && !error;) {
		struct batch *batch = batches_take_ready(batches);

		has_ended = !batch;
		until_ns = batch ? batch->until_ns : until_ns;
		pthread_mutex_lock(&encoder->lock);
		error = batch ? add_batch(encoder, batch) : flush(encoder, LOG_FLUSH_END, until_ns);
		pthread_mutex_unlock(&encoder->lock);
		if (batch)
			batches_put_empty(batches, batch);
	}
	return error;
}

struct error *encoder_add_count(struct encoder *encoder, const struct log_count *count)
{
	struct log_count dated = *count;
	struct error *error = NULL;

	dated.time_ns = clock_now_ns() - encoder->start_ns;
	pthread_mutex_lock(&encoder->lock);
	if (encoder->is_dropping)
		log_writer_totals(encoder->log)->lost_records++;
	else
		error = log_writer_count(encoder->log, &dated);
	if (!error && log_writer_block_is_full(encoder->log))
		error = flush(encoder, LOG_FLUSH_BLOCK, clock_now_ns());
	pthread_mutex_unlock(&encoder->lock);
	return error;
}

void encoder_summarize(struct encoder *encoder, struct record_summary *summary)
{
	summary->totals = *log_writer_totals(encoder->log);
	memcpy(summary->stack_ends, sampler_stack_ends(encoder->sampler),
	       sizeof(summary->stack_ends));
}
