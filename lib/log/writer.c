#include "log/writer.h"

#include <sys/random.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/saturating.h"
#include "base/table.h"
#include "log/definitions.h"

enum {
	COMPRESSION_LEVEL = 3,
	WINDOW_LOG = 18,
	HASH_LOG = 14,
	SKIPPING_WINDOW_LOG = 13,
	SKIPPING_HASH_LOG = 8,
	/*
	 * A column this long is compressed as a zstd block of its own, with its own entropy tables.
	 */
	OWN_TABLES_BYTES = 96,

	FULL_BLOCK_BYTES = 256 << 10,
	/* Readers hold 16 bytes for each attribute of a block, and these should stay in cache. */
	FULL_ATTRIBUTE_BYTES = 24 << 10,
	FULL_SEGMENT_RECORDS = 250000,

	/* Few stacks have more new nodes than this. */
	PREFETCHED_NODES = 8,
};

struct interned_frame {
	struct log_frame key;
	struct callees callees;
};

/*
 * A node is known by a hash of all its frames, so a stack is found without a look-up for each of
 * them. Two stacks of a full segment share a key in fewer than one of 10^12 segments.
 */
struct node_key {
	WITHOUT_PADDING(uint32_t hash_low; uint32_t hash_high; uint32_t offset;)
};

/* Its id is LOG_FIRST_NODE plus its row. */
struct interned_node {
	struct node_key key;
	uint32_t frame;
};

struct written_symbol_key {
	WITHOUT_PADDING(uint64_t offset; uint64_t size; uint64_t name_and_object_hash;)
};

struct written_symbol {
	struct written_symbol_key key;
};

struct written_attribute {
	struct log_attribute key;
};

struct log_writer {
	struct buffer header;
	ZSTD_CCtx *compressor;
	bool skips_compression;
	struct block_head head;
	struct log_totals totals;
	uint32_t segment;
	struct buffer output;
	ARRAY(struct node_key) keys; /* of the stack in hand */

	/* The segment. */
	uint32_t object_count;
	uint32_t thread_count;
	TABLE(struct written_symbol) symbols;
	TABLE(struct interned_frame) frames;
	TABLE(struct interned_node) nodes;
	TABLE(struct written_attribute) attributes;
	uint32_t fresh_frame;
	struct callees root_callees;
	struct sample_history history;

	/* The block. */
	struct buffer columns[COLUMNS];
	struct chain_ends chain_ends;
	uint32_t chain_length; /* of the open chain, or 0 */
	uint64_t block_samples;
	size_t first_unranged_frame; /* of the block, and after the last in COLUMN_FRAME_RANGES */
	uint64_t attributed_samples; /* up to the last that has attributes */
	uint64_t heap_samples;	     /* up to the last that is an allocation */
};

static void start_segment(struct log_writer *writer)
{
	writer->segment++;
	writer->head.flags = BLOCK_STARTS_SEGMENT;
	writer->object_count = 0;
	writer->thread_count = 0;
	TABLE_CLEAR(&writer->symbols);
	TABLE_CLEAR(&writer->frames);
	TABLE_CLEAR(&writer->nodes);
	TABLE_CLEAR(&writer->attributes);
	writer->fresh_frame = 0;
	writer->root_callees = (struct callees){ 0 };
	writer->history = (struct sample_history){ 0 };
	ZSTD_CCtx_reset(writer->compressor, ZSTD_reset_session_only);
	buffer_append(&writer->columns[COLUMN_HEADER], writer->header.bytes, writer->header.size);
}

struct error *log_writer_create(const struct log_header *header, struct log_writer **out)
{
	AUTO(log_writer) *writer = NULL;

	if (header->event_count > LOG_MOST_EVENTS)
		return error_hint(error_create("a log holds at most %d events", LOG_MOST_EVENTS),
				  "name fewer events");
	TRY_ALLOC(writer = calloc(1, sizeof(*writer)));
	TRY_ALLOC(writer->compressor = ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_hashLog, HASH_LOG);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_chainLog, HASH_LOG);
	writer->head.version = LOG_FORMAT_VERSION;

	/* A device that has just booted may have no entropy yet; the clock must then do. */
	uint64_t entropy = 0;

	if (getrandom(&entropy, sizeof(entropy), GRND_NONBLOCK) < 0)
		entropy = clock_read_ns(CLOCK_REALTIME);
	writer->head.recording = entropy ^ ((uint64_t)getpid() << 40);

	header_write(&writer->header, header);
	TRY(buffer_check(&writer->header));
	start_segment(writer);
	*out = TAKE(writer);
	return NULL;
}

void log_writer_skip_compression(struct log_writer *writer)
{
	writer->skips_compression = true;
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, ZSTD_minCLevel());
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, SKIPPING_WINDOW_LOG);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_hashLog, SKIPPING_HASH_LOG);
}

void log_writer_destroy(struct log_writer *writer)
{
	if (!writer)
		return;
	buffer_release(&writer->header);
	buffer_release(&writer->output);
	ZSTD_freeCCtx(writer->compressor);
	TABLE_RELEASE(&writer->symbols);
	TABLE_RELEASE(&writer->frames);
	TABLE_RELEASE(&writer->nodes);
	free(writer->keys.items);
	TABLE_RELEASE(&writer->attributes);
	for (size_t i = 0; i < COLUMNS; i++)
		buffer_release(&writer->columns[i]);
	free(writer->chain_ends.items);
	free(writer);
}

uint32_t log_writer_segment(const struct log_writer *writer)
{
	return writer->segment;
}

struct log_totals *log_writer_totals(struct log_writer *writer)
{
	return &writer->totals;
}

struct error *log_writer_object(struct log_writer *writer, const struct log_object *object,
				uint32_t *id)
{
	object_write(&writer->columns[COLUMN_OBJECTS], object);
	*id = writer->object_count++;
	return buffer_check(&writer->columns[COLUMN_OBJECTS]);
}

struct error *log_writer_thread(struct log_writer *writer, const struct log_thread *thread,
				uint32_t *id)
{
	thread_write(&writer->columns[COLUMN_THREADS], thread);
	*id = writer->thread_count++;
	return buffer_check(&writer->columns[COLUMN_THREADS]);
}

struct error *log_writer_count(struct log_writer *writer, const struct log_count *count)
{
	count_write(&writer->columns[COLUMN_COUNTS], count);
	return buffer_check(&writer->columns[COLUMN_COUNTS]);
}

struct error *log_writer_event_count(struct log_writer *writer, const struct log_event_count *count)
{
	event_count_write(&writer->columns[COLUMN_EVENT_COUNTS], count);
	return buffer_check(&writer->columns[COLUMN_EVENT_COUNTS]);
}

struct error *log_writer_line(struct log_writer *writer, const struct log_line *line)
{
	line_write(&writer->columns[COLUMN_LINES], line);
	return buffer_check(&writer->columns[COLUMN_LINES]);
}

/* A function is usually written right after a frame in it, and takes half the bytes from there. */
static bool write_range_at_frame(struct log_writer *writer, const struct log_symbol *symbol)
{
	struct buffer *column = &writer->columns[COLUMN_FRAME_RANGES];
	size_t count = writer->frames.count;
	const struct log_frame *frame =
		count > writer->first_unranged_frame ? &writer->frames.items[count - 1].key : NULL;

	if (!frame || frame->object != symbol->object ||
	    frame->offset - symbol->offset > symbol->size)
		return false;
	buffer_uleb(column, count - 1 - writer->first_unranged_frame);
	buffer_uleb(column, frame->offset - symbol->offset);
	buffer_uleb(column, symbol->size);
	writer->first_unranged_frame = count;
	return true;
}

struct error *log_writer_symbol(struct log_writer *writer, const struct log_symbol *symbol)
{
	struct buffer *ranges =
		&writer->columns[*symbol->name ? COLUMN_SYMBOLS : COLUMN_FUNCTION_RANGES];
	struct written_symbol_key key = {
		symbol->offset,
		symbol->size,
		XXH3_64bits(symbol->name, strlen(symbol->name)) + symbol->object,
	};
	struct written_symbol *row;
	bool is_new;

	TRY(TABLE_INTERN(&writer->symbols, key, &row, &is_new));
	if (!is_new || (!*symbol->name && write_range_at_frame(writer, symbol)))
		return NULL;
	buffer_uleb(ranges, symbol->object);
	buffer_uleb(ranges, symbol->offset);
	buffer_uleb(ranges, symbol->size);
	if (*symbol->name)
		buffer_string(&writer->columns[COLUMN_SYMBOL_NAMES], symbol->name,
			      LOG_LONGEST_NAME);
	return NULL;
}

struct error *log_writer_frame(struct log_writer *writer, const struct log_frame *frame,
			       uint32_t *id, bool *is_new)
{
	struct interned_frame *row;
	bool was_added;

	TRY(TABLE_INTERN(&writer->frames, *frame, &row, &was_added));
	*id = row - writer->frames.items;
	if (was_added) {
		buffer_uleb(&writer->columns[COLUMN_FRAME_OBJECTS],
			    (uint64_t)frame->object << FRAME_FLAG_BITS | frame->flags);
		buffer_uleb(&writer->columns[COLUMN_FRAME_OFFSETS], frame->offset);
	}
	if (is_new)
		*is_new = was_added;
	return NULL;
}

struct error *log_writer_attribute(struct log_writer *writer, const struct log_attribute *attribute,
				   uint32_t *id)
{
	struct written_attribute *row;
	bool is_new;

	TRY(TABLE_INTERN(&writer->attributes, *attribute, &row, &is_new));
	*id = row - writer->attributes.items;
	if (is_new)
		attribute_write(&writer->columns[COLUMN_ATTRIBUTES], attribute);
	return NULL;
}

void log_writer_attach(struct log_writer *writer, const struct log_attribute_ref *refs,
		       size_t count)
{
	struct buffer *column = &writer->columns[COLUMN_SAMPLE_ATTRIBUTES];

	if (!count)
		return;
	buffer_uleb(column, writer->block_samples - writer->attributed_samples);
	buffer_uleb(column, count);

	uint8_t *room = buffer_room(column, count * 2 * LONGEST_LEB_BYTES);
	size_t size = 0;

	for (size_t i = 0; room && i < count; i++) {
		struct log_attribute_ref ref = refs[i];

		size += uleb_put(room + size, (uint64_t)ref.id << 1 | (ref.latency != 0));
		if (ref.latency)
			size += uleb_put(room + size, ref.latency);
	}
	column->size += size;
	writer->attributed_samples = writer->block_samples + 1;
}

struct error *log_writer_heap_change(struct log_writer *writer,
				     const struct log_heap_change *change)
{
	struct buffer *column = &writer->columns[COLUMN_HEAP_CHANGES];
	struct sample_history *history = &writer->history;

	buffer_uleb(column, change->kind);
	buffer_sleb(column, (int64_t)(change->block - history->heap_block));
	history->heap_block = change->block;
	if (change->kind == LOG_HEAP_ALLOCATED) {
		buffer_uleb(column, writer->block_samples - writer->heap_samples);
		buffer_uleb(column, change->size_bytes);
		writer->heap_samples = writer->block_samples + 1;
	} else {
		buffer_sleb(column, (int64_t)(change->time_ns / NS_PER_US - history->heap_end_us));
		history->heap_end_us = change->time_ns / NS_PER_US;
		writer->totals.time_ns = MAX(writer->totals.time_ns, change->time_ns);
	}
	return buffer_check(column);
}

static void close_chain(struct log_writer *writer)
{
	if (writer->chain_length)
		buffer_uleb(&writer->columns[COLUMN_CHAIN_LENGTHS], writer->chain_length);
	writer->chain_length = 0;
}

static struct callees *callees_of(struct log_writer *writer, uint32_t node)
{
	if (node < LOG_FIRST_NODE)
		return &writer->root_callees;

	uint32_t frame = writer->nodes.items[node - LOG_FIRST_NODE].frame;

	return &writer->frames.items[frame].callees;
}

static void write_node_frame(struct log_writer *writer, struct log_node node)
{
	struct buffer *codes = &writer->columns[COLUMN_NODE_CODES];
	unsigned place = callees_promote(callees_of(writer, node.parent), node.frame);

	if (node.frame == writer->fresh_frame) {
		buffer_uleb(codes, NODE_CODE_FRESH);
	} else if (place < RECENT_CALLEES) {
		buffer_uleb(codes, NODE_CODE_RECENT + place);
	} else {
		buffer_uleb(codes, NODE_CODE_LISTED);
		buffer_uleb(&writer->columns[COLUMN_NODE_FRAMES], node.frame);
	}
	writer->fresh_frame = MAX(writer->fresh_frame, node.frame + 1);
}

static uint64_t mix(uint64_t value)
{
	value *= 0x9e3779b97f4a7c15;
	return value ^ value >> 32;
}

/* The recording's id is random, so no program can aim at a collision. */
static struct node_key key_of(const struct log_writer *writer, uint32_t node)
{
	uint64_t hash = writer->head.recording + node;

	return node < LOG_FIRST_NODE ? (struct node_key){ hash, hash >> 32 }
				     : writer->nodes.items[node - LOG_FIRST_NODE].key;
}

static struct node_key key_of_callee(struct node_key caller, const struct log_frame *frame)
{
	uint64_t own = mix(mix((uint64_t)frame->object << 32 | frame->flags) + frame->offset);
	uint64_t hash = mix(((uint64_t)caller.hash_high << 32 | caller.hash_low) ^ own);

	return (struct node_key){ hash, hash >> 32, frame->offset };
}

struct error *log_writer_find_stack(struct log_writer *writer, const struct log_frame *frames,
				    size_t count, uint32_t *node, size_t *depth)
{
	struct node_key key = key_of(writer, *node);

	TRY(ARRAY_RESERVE(&writer->keys, count));

	struct node_key *keys = writer->keys.items;

	for (size_t i = 0; i < count; i++)
		keys[i] = key = key_of_callee(key, &frames[i]);
	for (size_t i = saturating_sub(count, PREFETCHED_NODES); i < count; i++)
		TABLE_PREFETCH(&writer->nodes, keys[i]);
	for (*depth = count; *depth; --*depth) {
		const struct interned_node *known = TABLE_FIND(&writer->nodes, keys[*depth - 1]);

		if (known) {
			*node = LOG_FIRST_NODE + (known - writer->nodes.items);
			break;
		}
		TABLE_PREFETCH(&writer->frames, frames[*depth - 1]);
		if (*depth > PREFETCHED_NODES)
			TABLE_PREFETCH(&writer->nodes, keys[*depth - 1 - PREFETCHED_NODES]);
	}
	return NULL;
}

struct error *log_writer_node(struct log_writer *writer, struct log_node node, uint32_t *id)
{
	struct node_key key =
		key_of_callee(key_of(writer, node.parent), &writer->frames.items[node.frame].key);
	struct chain_ends *ends = &writer->chain_ends;
	struct interned_node *row;
	bool is_new;

	TRY(TABLE_INTERN(&writer->nodes, key, &row, &is_new));
	*id = LOG_FIRST_NODE + (row - writer->nodes.items);
	if (!is_new)
		return NULL;
	row->frame = node.frame;
	if (!writer->chain_length || node.parent != *id - 1) {
		close_chain(writer);
		buffer_uleb(&writer->columns[COLUMN_CHAIN_PARENTS], node.parent);
		TRY(ARRAY_PUSH(ends, 0));
	}
	writer->chain_length++;
	ends->items[ends->count - 1] = *id;
	write_node_frame(writer, node);
	return NULL;
}

struct error *log_writer_sample(struct log_writer *writer, const struct log_sample *sample)
{
	struct buffer *columns = writer->columns;
	struct sample_history *history = &writer->history;
	uint32_t cpu = sample->cpu < LOG_MOST_CPUS ? sample->cpu : LOG_NO_CPU;
	uint64_t *last_us = &history->times_us[cpu % TIME_LANES];
	uint64_t *last_period = &history->periods[sample->event];
	uint64_t time_us = sample->time_ns / NS_PER_US;
	uint32_t stack_code = sample->stack;

	close_chain(writer);
	if (sample->stack == chain_ends_next(&writer->chain_ends))
		stack_code = STACK_CODE_CHAIN;
	else if (sample->stack == history->stack)
		stack_code = STACK_CODE_REPEAT;
	chain_ends_pass(&writer->chain_ends, sample->stack);

	buffer_uleb(&columns[COLUMN_SAMPLE_PLACES], sample->event);
	buffer_uleb(&columns[COLUMN_SAMPLE_PLACES], sample->thread);
	cpu_write(&columns[COLUMN_SAMPLE_PLACES], cpu);
	buffer_sleb(&columns[COLUMN_SAMPLE_TIMES], (int64_t)(time_us - *last_us));
	buffer_sleb(&columns[COLUMN_SAMPLE_PERIODS], (int64_t)(sample->period - *last_period));
	buffer_uleb(&columns[COLUMN_SAMPLE_STACKS], stack_code);

	*last_us = time_us;
	*last_period = sample->period;
	history->stack = sample->stack;
	writer->block_samples++;
	writer->totals.samples++;
	writer->totals.time_ns = MAX(writer->totals.time_ns, sample->time_ns);
	return NULL;
}

static size_t columns_size(const struct log_writer *writer)
{
	size_t size = 0;

	for (size_t i = 0; i < COLUMNS; i++)
		size += writer->columns[i].size;
	return size;
}

bool log_writer_block_is_full(const struct log_writer *writer)
{
	size_t full_bytes = FULL_ATTRIBUTE_BYTES / (writer->skips_compression ? 4 : 1);

	return writer->columns[COLUMN_SAMPLE_ATTRIBUTES].size >= full_bytes ||
	       columns_size(writer) >= FULL_BLOCK_BYTES;
}

bool log_writer_segment_is_full(const struct log_writer *writer)
{
	return writer->nodes.count + writer->attributes.count >= FULL_SEGMENT_RECORDS ||
	       writer->thread_count + writer->object_count + writer->symbols.count >=
		       FULL_SEGMENT_RECORDS;
}

static struct error *compress(struct log_writer *writer, const struct buffer *part,
			      ZSTD_EndDirective then)
{
	ZSTD_inBuffer in = { part->bytes, part->size, 0 };
	size_t pending;

	TRY(buffer_check(part));
	do {
		ZSTD_outBuffer out = { .size = ZSTD_compressBound(part->size) + 256 };

		TRY_ALLOC(out.dst = buffer_room(&writer->output, out.size));
		pending = ZSTD_compressStream2(writer->compressor, &out, &in, then);
		if (ZSTD_isError(pending))
			return error_create("cannot compress the log: %s",
					    ZSTD_getErrorName(pending));
		writer->output.size += out.pos;
	} while (in.pos < in.size || (then != ZSTD_e_continue && pending));
	return NULL;
}

/* The payload: the number of columns, the size of each, and then their bytes. */
static struct error *write_payload(struct log_writer *writer)
{
	SCOPED(buffer) sizes = { 0 };
	size_t count = COLUMNS;

	while (count > 1 && !writer->columns[count - 1].size && !writer->columns[count - 1].failed)
		count--;
	buffer_uleb(&sizes, count);
	for (size_t i = 0; i < count; i++)
		buffer_uleb(&sizes, writer->columns[i].size);
	if (sizes.size + columns_size(writer) > LARGEST_PAYLOAD_BYTES)
		return error_create("a block of the log has grown past %d bytes",
				    LARGEST_PAYLOAD_BYTES);
	buffer_uleb(&writer->output, sizes.size + columns_size(writer));
	TRY(compress(writer, &sizes, ZSTD_e_continue));
	for (size_t i = 0; i < count; i++) {
		struct buffer *column = &writer->columns[i];
		bool ends_tables = column->size >= OWN_TABLES_BYTES || i == count - 1;

		TRY(compress(writer, column, ends_tables ? ZSTD_e_flush : ZSTD_e_continue));
		column->size = 0;
	}
	return NULL;
}

struct error *log_writer_flush(struct log_writer *writer, enum log_flush kind,
			       struct log_output *out)
{
	struct buffer *output = &writer->output;
	struct block_head *head = &writer->head;

	close_chain(writer);
	output->size = 0;
	TRY_ALLOC(buffer_room(output, BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES));
	output->size = BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES;
	totals_write(output, &writer->totals);
	TRY(write_payload(writer));

	head->flags |= kind == LOG_FLUSH_END ? BLOCK_ENDS_RECORDING : 0;
	head->body_bytes = output->size - BLOCK_HEAD_BYTES;
	block_seal(output->bytes, head);
	*out = (struct log_output){ output->bytes, output->size, writer->block_samples,
				    head->flags & BLOCK_STARTS_SEGMENT };

	head->sequence++;
	head->flags = 0;
	writer->block_samples = writer->attributed_samples = writer->heap_samples = 0;
	writer->chain_ends.count = writer->chain_ends.passed = 0;
	if (kind == LOG_FLUSH_SEGMENT)
		start_segment(writer);
	writer->first_unranged_frame = writer->frames.count;
	return NULL;
}
