/* Finds the intact blocks in a stream, and accounts for all that is not one. */
#include "log/reader.h"

#include "base/clock.h"
#include "base/saturating.h"
#include "log/decoder.h"
#include "log/marker.h"

/* A wait is written up to half a second after it began. The end of a segment writes all waits. */
#define LATE_IN_SEGMENT_NS (1500 * NS_PER_MS)
#define LATE_ACROSS_SEGMENTS_NS (50 * NS_PER_MS)
#define NOT_HOLDING SIZE_MAX

enum {
	MOST_HELD_BYTES = 16 << 20 /* a longer segment is decoded, whether it is needed or not */
};

_Static_assert((int)LOG_IDENTIFY_BYTES == BLOCK_HEAD_BYTES, "a head identifies a log");

struct recording_state {
	uint64_t id;
	uint32_t next_sequence; /* after the last block that was decoded */
	bool can_continue;	/* the decoder holds the segment up to there */
	bool has_blocks;
	bool has_ended;
	bool has_next_part;
	struct log_totals totals;    /* the newest */
	struct log_totals origin;    /* at the start of the first part that was read */
	struct log_totals uncounted; /* the same, or at the last block before the window */
	uint64_t samples_read;

	enum log_window_side side;
	uint64_t from_ns;
	uint64_t until_ns;
	uint64_t decoded_ns;	   /* of the last block that was decoded */
	uint32_t skipped_sequence; /* after the last block before the window */
	uint64_t earlier_gaps;	   /* in the status, when this recording began */
	bool segment_has_jit;	   /* its names may come as late as the segment's end */
};

struct log_reader {
	struct buffer input;
	size_t position;
	/*
	 * The undecoded start of a segment, kept in case the window begins in it; or NOT_HOLDING.
	 */
	size_t held_position;
	struct log_window window;
	bool is_finished;
	bool is_in_gap;
	bool is_in_cut_block;
	uint64_t fed_bytes;
	uint64_t bad_checksum_bytes;

	bool has_recording;
	struct recording_state recording;
	struct log_status status; /* totals and missing: of earlier recordings only */

	struct decoder *decoder;
	struct log_block block;
	struct log_header header; /* the decoder's, with its start moved to the origin */
};

bool log_identify(const void *bytes, size_t size, uint64_t *recording)
{
	struct block_head head;

	if (size < BLOCK_HEAD_BYTES || !block_read_head(bytes, &head))
		return false;
	*recording = head.recording;
	return true;
}

struct error *log_reader_create(struct log_reader **out)
{
	AUTO(log_reader) *reader = NULL;

	TRY_ALLOC(reader = calloc(1, sizeof(*reader)));
	reader->held_position = NOT_HOLDING;
	TRY(decoder_create(&reader->decoder));
	*out = TAKE(reader);
	return NULL;
}

void log_reader_free_buffers(struct log_reader *reader)
{
	buffer_release(&reader->input);
	decoder_destroy(TAKE(reader->decoder));
	free(reader->block.objects.items);
	free(reader->block.threads.items);
	free(reader->block.symbols.items);
	free(reader->block.frames.items);
	free(reader->block.nodes.items);
	free(reader->block.samples.items);
	free(reader->block.heap_changes.items);
	free(reader->block.counts.items);
	free(reader->block.event_counts.items);
	free(reader->block.lines.items);
	free(reader->block.attributes.items);
	free(reader->block.attribute_refs.items);
	reader->block = (struct log_block){ 0 };
	reader->position = 0;
}

void log_reader_destroy(struct log_reader *reader)
{
	if (!reader)
		return;
	log_reader_free_buffers(reader);
	free(reader);
}

struct error *log_reader_feed(struct log_reader *reader, const void *bytes, size_t size)
{
	size_t done = MIN(reader->position, reader->held_position);

	if (done)
		buffer_drop(&reader->input, done);
	reader->position -= done;
	if (reader->held_position != NOT_HOLDING)
		reader->held_position -= done;
	reader->fed_bytes += size;
	buffer_append(&reader->input, bytes, size);
	return buffer_check(&reader->input);
}

void log_reader_finish(struct log_reader *reader)
{
	reader->is_finished = true;
}

void log_reader_restart(struct log_reader *reader)
{
	reader->input.size = reader->position;
}

void log_reader_set_window(struct log_reader *reader, const struct log_window *window)
{
	reader->window = *window;
}

struct log_position log_reader_position(const struct log_reader *reader)
{
	const struct recording_state *recording = &reader->recording;

	return (struct log_position){ recording->id, recording->side, recording->from_ns };
}

struct log_status log_reader_status(const struct log_reader *reader)
{
	const struct recording_state *recording = &reader->recording;
	struct log_status status = reader->status;
	struct log_totals counted = recording->totals;

	log_totals_subtract(&counted, &recording->uncounted);
	counted.time_ns = saturating_sub(recording->totals.time_ns, recording->origin.time_ns);
	totals_add(&status.totals, &counted);
	status.missing += saturating_sub(counted.samples, recording->samples_read);
	status.has_ended = recording->has_ended;
	status.has_next_part = recording->has_next_part;
	return status;
}

static void note_gap(struct log_reader *reader)
{
	reader->status.gaps += !reader->is_in_gap && reader->recording.side != LOG_WINDOW_AFTER;
	reader->is_in_gap = true;
}

/* Moves past at least `least` bytes, to where a block may begin. */
static void skip_bytes(struct log_reader *reader, size_t least)
{
	const uint8_t *from = reader->input.bytes + reader->position + least;
	size_t left = reader->input.size - reader->position - least;
	const uint8_t *magic = memchr(from, (uint8_t)BLOCK_MAGIC[0], left);

	reader->position = magic ? (size_t)(magic - reader->input.bytes) : reader->input.size;
	if (!reader->is_in_cut_block)
		note_gap(reader);
}

/* A log that stops short is cut, not damaged, unless blocks turn out to follow. */
static void skip_cut_block(struct log_reader *reader)
{
	reader->is_in_cut_block = !reader->recording.has_ended;
	skip_bytes(reader, 1);
}

/*
 * The next block may begin inside this one, if bytes were lost. Searching there means checksumming
 * bytes again, so it is given up once that would take quadratic time.
 */
static void skip_damaged_block(struct log_reader *reader, size_t size)
{
	reader->bad_checksum_bytes += size;
	skip_bytes(reader, reader->bad_checksum_bytes > 4 * reader->fed_bytes ? size : 1);
}

static struct error *check_head(const struct block_head *head)
{
	if (head->version > LOG_FORMAT_VERSION)
		return error_hint(error_create("the log has format version %u, which is newer than "
					       "this pmcprof's %d",
					       head->version, LOG_FORMAT_VERSION),
				  "read it with a newer pmcprof");
	if (head->body_bytes > LARGEST_BODY_BYTES)
		return error_past_limit("bytes in a block", LARGEST_BODY_BYTES);
	return NULL;
}

/* Steps over the next intact block and gives its bytes, or NULL. */
static struct error *find_block(struct log_reader *reader, struct block_head *head,
				const uint8_t **out)
{
	for (*out = NULL; reader->position < reader->input.size;) {
		const uint8_t *bytes = reader->input.bytes + reader->position;
		size_t left = reader->input.size - reader->position;
		size_t size = BLOCK_HEAD_BYTES;

		if (memcmp(bytes, BLOCK_MAGIC, MIN(left, BLOCK_MAGIC_BYTES)) != 0 ||
		    (left >= size && !block_read_head(bytes, head))) {
			skip_bytes(reader, 1);
			continue;
		}
		if (left >= size) {
			TRY(check_head(head));
			size += head->body_bytes;
		}
		if (left < size && !reader->is_finished)
			break;
		if (left < size) {
			skip_cut_block(reader);
		} else if (!block_is_intact(bytes, head)) {
			skip_damaged_block(reader, size);
		} else {
			if (reader->is_in_cut_block)
				note_gap(reader);
			reader->is_in_cut_block = false;
			reader->position += size;
			*out = bytes;
			break;
		}
	}
	return NULL;
}

static void switch_recording(struct log_reader *reader, uint64_t id)
{
	if (reader->has_recording && !reader->recording.has_ended)
		note_gap(reader);
	reader->status = log_reader_status(reader);
	reader->recording =
		(struct recording_state){ .id = id, .earlier_gaps = reader->status.gaps };
	reader->has_recording = true;
	reader->held_position = NOT_HOLDING;
}

static void note_totals(struct recording_state *recording, const struct log_block_info *info)
{
	if (info->totals.samples >= recording->totals.samples)
		recording->totals = info->totals;
	if (recording->has_next_part)
		recording->has_ended = false;
	recording->has_next_part = info->kind == LOG_MARKER_ENDS_PART && !recording->has_ended;
	recording->has_ended |= info->ends_recording || recording->has_next_part;
}

static void note_before_window(struct recording_state *recording, const struct log_block_info *info)
{
	recording->uncounted = recording->totals;
	recording->skipped_sequence = MAX(recording->skipped_sequence, info->next_sequence);
}

static void take_marker(struct recording_state *recording, const struct log_block_info *info)
{
	if (!recording->has_blocks && info->kind == LOG_MARKER_STARTS_PART) {
		recording->origin = recording->uncounted = info->totals;
		recording->origin.time_ns -= info->totals.time_ns % NS_PER_US;
		recording->next_sequence = info->next_sequence;
	}
	note_totals(recording, info);
	if (recording->side == LOG_WINDOW_BEFORE && info->totals.time_ns < recording->from_ns)
		note_before_window(recording, info);
}

/* Turns the window into times of this recording, now that its first block is known. */
static void place_window(struct log_reader *reader, uint64_t start_unix_ns,
			 const struct log_block_info *first)
{
	const struct log_window *window = &reader->window;
	struct recording_state *recording = &reader->recording;
	uint64_t origin_ns = recording->origin.time_ns;

	recording->from_ns = saturating_sub(window->from_unix_ns, start_unix_ns);
	recording->until_ns = UINT64_MAX;
	if (window->from_ns)
		recording->from_ns =
			MAX(recording->from_ns, saturating_add(origin_ns, window->from_ns));
	if (window->until_ns)
		recording->until_ns = saturating_add(origin_ns, window->until_ns);
	if (window->until_unix_ns)
		recording->until_ns = MIN(recording->until_ns,
					  saturating_sub(window->until_unix_ns, start_unix_ns));
	recording->side =
		first->totals.time_ns < recording->from_ns ? LOG_WINDOW_BEFORE : LOG_WINDOW_INSIDE;
	if (recording->side == LOG_WINDOW_BEFORE)
		note_before_window(recording, first);
}

/* Damage in segments that are skipped is of no consequence. */
static void forget_gaps(struct log_reader *reader)
{
	reader->status.gaps = reader->recording.earlier_gaps;
	reader->is_in_gap = false;
}

/*
 * Whether a block should be decoded now. A block depends on the earlier ones of its segment, so
 * those are held, and read again once it turns out that the window begins in their segment.
 */
static bool reaches_window(struct log_reader *reader, const struct log_block_info *info,
			   size_t position)
{
	struct recording_state *recording = &reader->recording;
	bool starts_segment = info->kind == LOG_BLOCK_STARTS_SEGMENT;
	size_t held = starts_segment ? position : MIN(reader->held_position, position);

	if (starts_segment)
		forget_gaps(reader);
	if (info->totals.time_ns < recording->from_ns) {
		if (starts_segment)
			recording->next_sequence = info->next_sequence - 1;
		note_totals(recording, info);
		note_before_window(recording, info);
		reader->held_position = held;
		if (position - held <= MOST_HELD_BYTES)
			return false;
		recording->from_ns = info->totals.time_ns + 1;
	} else if (starts_segment) {
		recording->next_sequence =
			MAX(recording->next_sequence,
			    MIN(recording->skipped_sequence, info->next_sequence - 1));
	}
	recording->side = LOG_WINDOW_INSIDE;
	reader->held_position = NOT_HOLDING;
	if (held == position)
		return true;
	forget_gaps(reader);
	reader->position = held;
	return false;
}

static bool follows_window(const struct recording_state *recording,
			   const struct log_block_info *info)
{
	uint64_t past_ns = saturating_sub(recording->decoded_ns, recording->until_ns);

	if (info->kind == LOG_BLOCK_STARTS_SEGMENT)
		return past_ns >= LATE_ACROSS_SEGMENTS_NS;
	return past_ns >= LATE_IN_SEGMENT_NS && !recording->segment_has_jit;
}

static void move_to_origin(struct log_reader *reader)
{
	const struct log_totals *origin = &reader->recording.origin;
	struct log_block *block = &reader->block;

	log_totals_subtract(&block->totals, origin);
	if (!origin->time_ns)
		return;
	reader->header = *block->header;
	reader->header.start_unix_ns += origin->time_ns;
	block->header = &reader->header;
	ARRAY_EACH(sample, &block->samples)
		sample->time_ns = saturating_sub(sample->time_ns, origin->time_ns);
	ARRAY_EACH(change, &block->heap_changes)
		change->time_ns = saturating_sub(change->time_ns, origin->time_ns);
	ARRAY_EACH(count, &block->counts)
		count->time_ns = saturating_sub(count->time_ns, origin->time_ns);
}

static void note_decoded(struct log_reader *reader, const struct log_block_info *info)
{
	struct recording_state *recording = &reader->recording;
	const struct log_block *block = &reader->block;

	if (recording->side == LOG_WINDOW_UNKNOWN)
		place_window(reader, block->header->start_unix_ns, info);
	recording->can_continue = true;
	recording->next_sequence = info->next_sequence;
	recording->decoded_ns = info->totals.time_ns;
	if (info->totals.time_ns >= recording->from_ns)
		recording->samples_read += block->samples.count;
	recording->segment_has_jit &= !block->starts_segment;
	ARRAY_EACH(object, &block->objects)
		recording->segment_has_jit |= object->kind == LOG_OBJECT_JIT;
	reader->is_in_gap = false;
	reader->status.blocks++;
	reader->status.size_bytes += block->size_bytes;
	move_to_origin(reader);
}

static struct error *decode_block(struct log_reader *reader, const struct block_head *head,
				  const struct log_block_info *info, const uint8_t *bytes,
				  bool *was_decoded)
{
	struct recording_state *recording = &reader->recording;
	struct log_block *block = &reader->block;
	struct cursor body = cursor_over(bytes + BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES,
					 head->body_bytes - BLOCK_CHECKSUM_BYTES);
	bool is_next = head->sequence == recording->next_sequence;

	block->recording = head->recording;
	block->starts_segment = info->kind == LOG_BLOCK_STARTS_SEGMENT;
	block->ends_recording = info->ends_recording;
	block->totals = totals_read(&body);
	block->bytes = bytes;
	block->size_bytes = BLOCK_HEAD_BYTES + head->body_bytes;
	note_totals(recording, info);
	if (block->starts_segment || (is_next && recording->can_continue)) {
		recording->can_continue = false;
		TRY(decoder_decode(reader->decoder, body, block, was_decoded));
	}
	if (!is_next || !*was_decoded)
		note_gap(reader);
	if (*was_decoded)
		note_decoded(reader, info);
	return NULL;
}

static struct error *take_block(struct log_reader *reader, const struct block_head *head,
				const uint8_t *bytes, bool *was_decoded)
{
	struct recording_state *recording = &reader->recording;
	struct log_block_info info;

	if (!reader->has_recording || head->recording != recording->id)
		switch_recording(reader, head->recording);
	if (head->sequence < recording->next_sequence || recording->side == LOG_WINDOW_AFTER)
		return NULL;
	if (!log_peek(bytes, BLOCK_HEAD_BYTES + head->body_bytes, &info)) {
		note_gap(reader);
		return NULL;
	}
	if (log_is_marker(&info))
		take_marker(recording, &info);
	recording->has_blocks = true;
	if (log_is_marker(&info) || (recording->side == LOG_WINDOW_BEFORE &&
				     !reaches_window(reader, &info, bytes - reader->input.bytes)))
		return NULL;
	if (recording->side == LOG_WINDOW_INSIDE && follows_window(recording, &info)) {
		recording->side = LOG_WINDOW_AFTER;
		recording->has_ended = true;
		recording->has_next_part = false;
		return NULL;
	}
	return decode_block(reader, head, &info, bytes, was_decoded);
}

struct error *log_reader_next(struct log_reader *reader, const struct log_block **out)
{
	*out = NULL;
	for (bool was_decoded = false; !was_decoded;) {
		struct block_head head = { 0 };
		const uint8_t *bytes;

		TRY(find_block(reader, &head, &bytes));
		if (!bytes)
			return NULL;
		TRY(take_block(reader, &head, bytes, &was_decoded));
	}
	*out = &reader->block;
	return NULL;
}
