/* Finds the intact blocks in a stream, and accounts for all that is not one. */
#include "log/reader.h"

#include "log/decoder.h"

_Static_assert((int)LOG_IDENTIFY_BYTES == BLOCK_HEAD_BYTES, "a head identifies a log");

struct recording_state {
	uint64_t id;
	uint32_t next_sequence; /* after the last block that was decoded */
	bool can_continue;	/* the decoder holds the segment up to there */
	bool has_ended;
	struct log_totals totals;
	uint64_t samples_read;
};

struct log_reader {
	struct buffer input;
	size_t position;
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
	TRY(decoder_create(&reader->decoder));
	*out = TAKE(reader);
	return NULL;
}

void log_reader_destroy(struct log_reader *reader)
{
	if (!reader)
		return;
	buffer_release(&reader->input);
	decoder_destroy(reader->decoder);
	free(reader->block.objects.items);
	free(reader->block.threads.items);
	free(reader->block.symbols.items);
	free(reader->block.frames.items);
	free(reader->block.nodes.items);
	free(reader->block.samples.items);
	free(reader->block.counts.items);
	free(reader->block.event_counts.items);
	free(reader->block.lines.items);
	free(reader);
}

struct error *log_reader_feed(struct log_reader *reader, const void *bytes, size_t size)
{
	buffer_drop(&reader->input, reader->position);
	reader->position = 0;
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
	reader->position = reader->input.size;
}

struct log_status log_reader_status(const struct log_reader *reader)
{
	const struct recording_state *recording = &reader->recording;
	struct log_status status = reader->status;

	totals_add(&status.totals, &recording->totals);
	if (recording->totals.samples > recording->samples_read)
		status.missing += recording->totals.samples - recording->samples_read;
	status.has_ended = recording->has_ended;
	return status;
}

static void note_gap(struct log_reader *reader)
{
	reader->status.gaps += !reader->is_in_gap;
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

/* The next block may begin within this one's length. Looking there must not take quadratic time. */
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
	reader->recording = (struct recording_state){ .id = id };
	reader->has_recording = true;
}

static struct error *take_block(struct log_reader *reader, const struct block_head *head,
				const uint8_t *bytes, bool *was_decoded)
{
	struct recording_state *recording = &reader->recording;
	struct log_block *block = &reader->block;
	struct cursor body = cursor_over(bytes + BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES,
					 head->body_bytes - BLOCK_CHECKSUM_BYTES);

	if (!reader->has_recording || head->recording != recording->id)
		switch_recording(reader, head->recording);
	if (head->sequence < recording->next_sequence)
		return NULL;

	block->recording = head->recording;
	block->starts_segment = head->flags & BLOCK_STARTS_SEGMENT;
	block->ends_recording = head->flags & BLOCK_ENDS_RECORDING;
	block->totals = totals_read(&body);
	block->bytes = bytes;
	block->size_bytes = BLOCK_HEAD_BYTES + head->body_bytes;
	if (block->totals.samples >= recording->totals.samples)
		recording->totals = block->totals;
	recording->has_ended |= block->ends_recording;

	bool is_next = head->sequence == recording->next_sequence;

	if (block->starts_segment || (is_next && recording->can_continue)) {
		recording->can_continue = false;
		TRY(decoder_decode(reader->decoder, body, block, was_decoded));
	}
	if (!is_next || !*was_decoded)
		note_gap(reader);
	if (*was_decoded) {
		recording->can_continue = true;
		recording->next_sequence = head->sequence + 1;
		recording->samples_read += block->samples.count;
		reader->is_in_gap = false;
		reader->status.blocks++;
		reader->status.size_bytes += block->size_bytes;
	}
	return NULL;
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
