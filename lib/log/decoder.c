#include "log/decoder.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "base/clock.h"
#include "base/text.h"
#include "log/definitions.h"

struct known_node {
	uint32_t frame;
	uint32_t depth;
};

struct decoder {
	ZSTD_DCtx *decompressor;
	struct buffer payload;
	struct cursor columns[COLUMNS];
	struct chain_ends chain_ends;

	/* The segment. */
	struct buffer header_bytes;
	struct log_header header;
	struct log_event events[LOG_MOST_EVENTS];
	uint64_t object_count;
	uint64_t thread_count;
	uint64_t attribute_count;
	ARRAY(struct callees) frames;
	ARRAY(struct known_node) nodes; /* the roots too */
	uint32_t fresh_frame;
	struct callees root_callees;
	struct sample_history history;
};

struct error *error_past_limit(const char *what, uint64_t limit)
{
	return error_hint(
		error_create("the log is past the limit of %s %s", text_count(limit).text, what),
		"pmcprof writes no such log; record it again");
}

#define PUSH_RECORD(array, ...)                                                                    \
	((array)->count < MOST_BLOCK_RECORDS                                                       \
		 ? ARRAY_PUSH(array, __VA_ARGS__)                                                  \
		 : error_past_limit("records of one kind in a block", MOST_BLOCK_RECORDS))

struct error *decoder_create(struct decoder **out)
{
	AUTO_FREE struct decoder *decoder = NULL;

	TRY_ALLOC(decoder = calloc(1, sizeof(*decoder)));
	TRY_ALLOC(decoder->decompressor = ZSTD_createDCtx());
	ZSTD_DCtx_setParameter(decoder->decompressor, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
	*out = TAKE(decoder);
	return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	ZSTD_freeDCtx(decoder->decompressor);
	buffer_release(&decoder->payload);
	buffer_release(&decoder->header_bytes);
	free(decoder->chain_ends.items);
	free(decoder->frames.items);
	free(decoder->nodes.items);
	free(decoder);
}

/* Leaves payload failed if the bytes are not what the body says. */
static struct error *decompress(struct decoder *decoder, struct cursor body, struct cursor *payload)
{
	uint64_t size = cursor_uleb(&body);

	if (size > LARGEST_PAYLOAD_BYTES)
		return error_past_limit("bytes in a decompressed block", LARGEST_PAYLOAD_BYTES);

	/* Room for one more byte reveals a payload that is longer than its stated size. */
	ZSTD_inBuffer in = { body.at, body.left, 0 };
	ZSTD_outBuffer out = { buffer_room(&decoder->payload, size + 1), size + 1, 0 };
	size_t result = 0;

	TRY_ALLOC(out.dst);
	while (in.pos < in.size && out.pos < out.size && !ZSTD_isError(result))
		result = ZSTD_decompressStream(decoder->decompressor, &out, &in);
	TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
	*payload = cursor_over(out.dst, size);
	if (body.failed || ZSTD_isError(result) || out.pos != size)
		cursor_fail(payload);
	return NULL;
}

static void split_columns(struct decoder *decoder, struct cursor *payload)
{
	uint64_t sizes[COLUMNS] = { 0 };
	uint64_t count = cursor_uleb(payload);

	for (uint64_t i = 0; i < count && !payload->failed; i++) {
		uint64_t size = cursor_uleb(payload);

		if (i < COLUMNS)
			sizes[i] = size;
	}
	for (size_t i = 0; i < COLUMNS; i++)
		decoder->columns[i] = cursor_part(payload, sizes[i]);
}

static struct error *start_segment(struct decoder *decoder)
{
	struct cursor *column = &decoder->columns[COLUMN_HEADER];

	decoder->object_count = 0;
	decoder->thread_count = 0;
	decoder->attribute_count = 0;
	decoder->frames.count = 0;
	decoder->nodes.count = 0;
	decoder->fresh_frame = 0;
	decoder->root_callees = (struct callees){ 0 };
	decoder->history = (struct sample_history){ 0 };
	TRY(ARRAY_RESIZE(&decoder->nodes, LOG_FIRST_NODE));

	decoder->header_bytes.size = 0;
	buffer_append(&decoder->header_bytes, column->at, column->left);
	TRY(buffer_check(&decoder->header_bytes));
	column->at = decoder->header_bytes.bytes;
	decoder->header = header_read(column, decoder->events);
	return NULL;
}

/* `names` is NULL for the functions that have none. */
static struct error *read_symbols(const struct decoder *decoder, struct cursor *ranges,
				  struct cursor *names, struct log_block *block)
{
	while (ranges->left) {
		struct log_symbol symbol = { .object =
						     bounded_read(ranges, decoder->object_count) };

		symbol.offset = cursor_uleb(ranges);
		symbol.size = cursor_uleb(ranges);
		symbol.name = names ? name_read(names) : "";
		TRY(PUSH_RECORD(&block->symbols, symbol));
	}
	return NULL;
}

static struct error *read_definitions(struct decoder *decoder, struct log_block *block)
{
	struct cursor *columns = decoder->columns;

	for (; columns[COLUMN_OBJECTS].left; decoder->object_count++)
		TRY(PUSH_RECORD(&block->objects, object_read(&columns[COLUMN_OBJECTS])));
	for (; columns[COLUMN_THREADS].left; decoder->thread_count++)
		TRY(PUSH_RECORD(&block->threads, thread_read(&columns[COLUMN_THREADS])));
	while (columns[COLUMN_COUNTS].left)
		TRY(PUSH_RECORD(&block->counts, count_read(&columns[COLUMN_COUNTS])));
	while (columns[COLUMN_EVENT_COUNTS].left)
		TRY(PUSH_RECORD(&block->event_counts,
				event_count_read(&columns[COLUMN_EVENT_COUNTS],
						 decoder->header.event_count)));
	while (columns[COLUMN_LINES].left)
		TRY(PUSH_RECORD(&block->lines,
				line_read(&columns[COLUMN_LINES], decoder->object_count)));
	TRY(read_symbols(decoder, &columns[COLUMN_SYMBOLS], &columns[COLUMN_SYMBOL_NAMES], block));
	return read_symbols(decoder, &columns[COLUMN_FUNCTION_RANGES], NULL, block);
}

static struct error *read_frames(struct decoder *decoder, struct log_block *block)
{
	for (struct cursor *in = &decoder->columns[COLUMN_FRAME_OBJECTS]; in->left;) {
		uint64_t tagged = bounded_read(in, decoder->object_count << FRAME_FLAG_BITS);
		struct log_frame frame = {
			.offset = cursor_uleb(&decoder->columns[COLUMN_FRAME_OFFSETS]),
			.object = tagged >> FRAME_FLAG_BITS,
			.flags = tagged % (1 << FRAME_FLAG_BITS),
		};

		TRY(PUSH_RECORD(&block->frames, frame));
	}
	if (decoder->frames.count + block->frames.count > MOST_SEGMENT_RECORDS)
		return error_past_limit("frames in a segment", MOST_SEGMENT_RECORDS);
	return ARRAY_RESIZE(&decoder->frames, decoder->frames.count + block->frames.count);
}

static struct error *read_frame_ranges(struct cursor *in, struct log_block *block)
{
	for (size_t next = 0; in->left; next++) {
		next += bounded_read(in, block->frames.count - next);
		if (in->failed)
			break;

		const struct log_frame *frame = &block->frames.items[next];
		struct log_symbol symbol = { frame->object, frame->offset - cursor_uleb(in) };

		symbol.size = cursor_uleb(in);
		symbol.name = "";
		TRY(PUSH_RECORD(&block->symbols, symbol));
	}
	return NULL;
}

static uint32_t read_node_frame(struct decoder *decoder, uint32_t parent)
{
	struct cursor *codes = &decoder->columns[COLUMN_NODE_CODES];
	struct callees *callees =
		parent < LOG_FIRST_NODE
			? &decoder->root_callees
			: &decoder->frames.items[decoder->nodes.items[parent].frame];
	uint64_t code = bounded_read(codes, NODE_CODE_RECENT + RECENT_CALLEES);
	uint64_t frame = decoder->fresh_frame;

	if (code == NODE_CODE_LISTED)
		frame = cursor_uleb(&decoder->columns[COLUMN_NODE_FRAMES]);
	else if (code >= NODE_CODE_RECENT)
		frame = (uint64_t)callees->frames[code - NODE_CODE_RECENT] - 1;
	if (frame >= decoder->frames.count) {
		cursor_fail(codes);
		return 0;
	}
	callees_promote(callees, frame);
	decoder->fresh_frame = MAX(decoder->fresh_frame, frame + 1);
	return frame;
}

static struct error *read_chain(struct decoder *decoder, struct log_block *block)
{
	struct cursor *columns = decoder->columns;
	uint32_t parent = bounded_read(&columns[COLUMN_CHAIN_PARENTS], decoder->nodes.count);
	uint64_t length = cursor_uleb(&columns[COLUMN_CHAIN_LENGTHS]);
	uint32_t depth = decoder->nodes.items[parent].depth;

	if (length > LOG_DEEPEST_STACK - depth)
		return error_past_limit("frames in a stack", LOG_DEEPEST_STACK);
	if (decoder->nodes.count + length > MOST_SEGMENT_RECORDS)
		return error_past_limit("stack nodes in a segment", MOST_SEGMENT_RECORDS);
	if (!length)
		cursor_fail(&columns[COLUMN_CHAIN_PARENTS]);
	for (; length; length--) {
		uint32_t frame = read_node_frame(decoder, parent);

		if (columns[COLUMN_NODE_CODES].failed)
			return NULL;
		TRY(PUSH_RECORD(&block->nodes, (struct log_node){ parent, frame }));
		parent = decoder->nodes.count;
		TRY(ARRAY_PUSH(&decoder->nodes, (struct known_node){ frame, ++depth }));
	}
	return ARRAY_PUSH(&decoder->chain_ends, parent);
}

static uint32_t read_stack(struct decoder *decoder)
{
	struct cursor *in = &decoder->columns[COLUMN_SAMPLE_STACKS];
	uint32_t stack = bounded_read(in, decoder->nodes.count);

	if (stack == STACK_CODE_CHAIN)
		stack = chain_ends_next(&decoder->chain_ends);
	else if (stack == STACK_CODE_REPEAT)
		stack = decoder->history.stack;
	if (stack < LOG_FIRST_NODE)
		cursor_fail(in);
	chain_ends_pass(&decoder->chain_ends, stack);
	return decoder->history.stack = stack;
}

static struct log_sample read_sample(struct decoder *decoder)
{
	struct cursor *places = &decoder->columns[COLUMN_SAMPLE_PLACES];
	struct log_sample sample = { .event = bounded_read(places, decoder->header.event_count) };

	sample.thread = bounded_read(places, decoder->thread_count);
	sample.cpu = cpu_read(places);
	sample.stack = read_stack(decoder);

	uint64_t *time_us = &decoder->history.times_us[sample.cpu % TIME_LANES];
	uint64_t *period = &decoder->history.periods[sample.event];

	*time_us += (uint64_t)cursor_sleb(&decoder->columns[COLUMN_SAMPLE_TIMES]);
	*period += (uint64_t)cursor_sleb(&decoder->columns[COLUMN_SAMPLE_PERIODS]);
	sample.time_ns = *time_us * NS_PER_US;
	sample.period = *period;
	return sample;
}

static struct error *read_attribute_refs(struct cursor *column, size_t count, uint64_t id_bound,
					 struct log_block *block)
{
	size_t first = block->attribute_refs.count;
	struct cursor in = *column; /* a copy can stay in registers */

	if (count > MOST_BLOCK_RECORDS - first)
		return error_past_limit("records of one kind in a block", MOST_BLOCK_RECORDS);
	TRY(ARRAY_RESERVE(&block->attribute_refs, first + count));

	struct log_attribute_ref *refs = block->attribute_refs.items + first;

	for (size_t i = 0; i < count; i++) {
		uint64_t tagged = bounded_read(&in, id_bound << 1);

		refs[i] = (struct log_attribute_ref){
			tagged >> 1, tagged & 1 ? bounded_read(&in, UINT64_C(1) << 32) : 0
		};
	}
	block->attribute_refs.count += count;
	*column = in;
	return NULL;
}

static struct error *read_attributes(struct decoder *decoder, struct log_block *block)
{
	struct cursor *in = &decoder->columns[COLUMN_ATTRIBUTES];

	block->attributes.count = block->attribute_refs.count = 0;
	for (; in->left; decoder->attribute_count++)
		TRY(PUSH_RECORD(&block->attributes, attribute_read(in, decoder->frames.count)));
	if (decoder->attribute_count > MOST_SEGMENT_RECORDS)
		return error_past_limit("attributes in a segment", MOST_SEGMENT_RECORDS);
	in = &decoder->columns[COLUMN_SAMPLE_ATTRIBUTES];
	for (size_t next = 0; in->left; next++) {
		next += bounded_read(in, block->samples.count - next);
		if (in->failed)
			break;

		struct log_sample *sample = &block->samples.items[next];

		sample->first_attribute = block->attribute_refs.count;
		sample->attribute_count = bounded_read(in, in->left);
		TRY(read_attribute_refs(in, sample->attribute_count, decoder->attribute_count,
					block));
	}
	return NULL;
}

static struct error *read_heap_changes(struct decoder *decoder, struct log_block *block)
{
	struct cursor *in = &decoder->columns[COLUMN_HEAP_CHANGES];
	struct sample_history *history = &decoder->history;

	block->heap_changes.count = 0;
	for (size_t next = 0; in->left;) {
		struct log_heap_change change = { bounded_read(in, LOG_HEAP_CHANGE_KINDS) };

		change.block = history->heap_block += (uint64_t)cursor_sleb(in);
		if (change.kind == LOG_HEAP_ALLOCATED) {
			change.sample = next + bounded_read(in, block->samples.count - next);
			change.size_bytes = cursor_uleb(in);
			next = change.sample + 1;
		} else {
			history->heap_end_us += (uint64_t)cursor_sleb(in);
			change.time_ns = history->heap_end_us * NS_PER_US;
		}
		TRY(PUSH_RECORD(&block->heap_changes, change));
	}
	return NULL;
}

struct error *decoder_decode(struct decoder *decoder, struct cursor body, struct log_block *block,
			     bool *is_valid)
{
	struct cursor *columns = decoder->columns;
	struct cursor payload = { 0 };

	block->objects.count = block->threads.count = block->symbols.count = 0;
	block->frames.count = block->nodes.count = block->samples.count = block->counts.count = 0;
	block->event_counts.count = block->lines.count = 0;
	block->header = &decoder->header;
	decoder->chain_ends.count = decoder->chain_ends.passed = 0;

	if (block->starts_segment)
		ZSTD_DCtx_reset(decoder->decompressor, ZSTD_reset_session_only);
	TRY(decompress(decoder, body, &payload));
	split_columns(decoder, &payload);
	if (block->starts_segment)
		TRY(start_segment(decoder));
	TRY(read_definitions(decoder, block));
	TRY(read_frames(decoder, block));
	TRY(read_frame_ranges(&columns[COLUMN_FRAME_RANGES], block));
	while (columns[COLUMN_CHAIN_PARENTS].left && !columns[COLUMN_NODE_CODES].failed)
		TRY(read_chain(decoder, block));
	while (columns[COLUMN_SAMPLE_PLACES].left)
		TRY(PUSH_RECORD(&block->samples, read_sample(decoder)));
	TRY(read_attributes(decoder, block));
	TRY(read_heap_changes(decoder, block));

	*is_valid = !payload.failed;
	for (size_t i = 0; i < COLUMNS; i++)
		*is_valid &= !columns[i].failed;
	return NULL;
}
