#include "support/unit.h"

#include "log/format.h"
#include "log/reader.h"
#include "log/writer.h"

enum {
	BLOCKS = 9,
	BLOCKS_PER_SEGMENT = 3,
	OBJECTS = 3,
	THREADS = 4,
	DEEPEST = 12,
	EVENTS = 2
};

/* A log of random samples, and a digest of all that each of them means. */
struct trial {
	struct buffer bytes;
	ARRAY(uint64_t) digests;
	size_t block_ends[BLOCKS];
	size_t samples_up_to[BLOCKS];
};

struct reading {
	ARRAY(uint64_t) digests;
	struct log_status status;
};

static const struct log_event events[EVENTS] = {
	{ .name = "cycles", .frequency_hz = 999, .config = { 1, 2, UINT64_MAX }, .precision = 2 },
	{ .name = "cpu-clock", .unit = LOG_UNIT_NANOSECONDS, .leader = 1, .excludes_kernel = true },
};
static const struct log_header header = { "host", "6.1", "aarch64", "make",
					  "auto", 7,	 events,    EVENTS };

static void trial_release(struct trial *trial)
{
	buffer_release(&trial->bytes);
	free(trial->digests.items);
}

static void reading_release(struct reading *reading)
{
	free(reading->digests.items);
}

static uint64_t mix(uint64_t digest, uint64_t value)
{
	digest ^= value;
	return random_next(&digest);
}

static uint64_t frame_digest(uint64_t caller, const struct log_frame *frame)
{
	return mix(mix(mix(caller, frame->object), frame->offset), frame->flags);
}

static uint64_t sample_digest(uint64_t stack, const struct log_sample *sample)
{
	return mix(mix(mix(mix(mix(stack, sample->time_ns), sample->period), sample->event),
		       sample->thread),
		   sample->cpu);
}

static void define_places(struct log_writer *writer)
{
	uint32_t id;

	for (uint32_t i = 0; i < OBJECTS; i++) {
		struct log_object object = { .path = "/bin/x",
					     .id = { OBJECT_ID_BUILD, 1, { i } } };

		assert_ok(log_writer_object(writer, &object, &id));
		assert_ok(log_writer_symbol(writer, &(struct log_symbol){ id, 16, 32, "main" }));
	}
	for (uint32_t i = 0; i < THREADS; i++)
		assert_ok(log_writer_thread(writer, &(struct log_thread){ 1, i, "a\n", "b" }, &id));
}

/* Frame by frame. The short cut must find just the nodes that were there before. */
static uint32_t write_stack(struct log_writer *writer, uint32_t root,
			    const struct log_frame *frames, size_t count)
{
	struct log_node node = { .parent = root };
	uint32_t found = root;
	size_t found_depth;

	assert_ok(log_writer_find_stack(writer, frames, count, &found, &found_depth));
	for (size_t depth = 0; depth < count; depth++) {
		assert_true((node.parent == found) == (depth == found_depth));
		assert_ok(log_writer_frame(writer, &frames[depth], &node.frame, NULL));
		assert_ok(log_writer_node(writer, node, &node.parent));
	}
	assert_true((node.parent == found) == (found_depth == count));
	found = root;
	assert_ok(log_writer_find_stack(writer, frames, count, &found, &found_depth));
	assert_int_equal(found, node.parent);
	return found;
}

static void write_sample(struct log_writer *writer, uint64_t *seed, struct trial *trial)
{
	struct log_sample sample = { .stack = random_below(seed, LOG_STACK_ENDS) };
	uint64_t digest = sample.stack;
	struct log_frame frames[DEEPEST];
	size_t count = 1 + random_below(seed, DEEPEST);

	for (size_t depth = 0; depth < count; depth++) {
		frames[depth].offset = -random_below(seed, 3);
		frames[depth].object = random_below(seed, OBJECTS);
		frames[depth].flags = random_below(seed, 4);
		digest = frame_digest(digest, &frames[depth]);
	}
	sample.stack = write_stack(writer, sample.stack, frames, count);
	sample.time_ns = random_below(seed, 1000000) * 1000;
	sample.period = random_next(seed) >> random_below(seed, 64);
	sample.event = random_below(seed, EVENTS);
	sample.thread = random_below(seed, THREADS);
	sample.cpu = (uint32_t)random_below(seed, 300) - 1;

	/* Some stacks are defined and never sampled; some are sampled twice. */
	for (uint64_t uses = random_below(seed, 3); uses; uses--) {
		assert_ok(log_writer_sample(writer, &sample));
		assert_ok(ARRAY_PUSH(&trial->digests, sample_digest(digest, &sample)));
	}
}

static struct trial write_trial(uint64_t seed, unsigned stacks_per_block)
{
	AUTO(log_writer) *writer = NULL;
	struct trial trial = { 0 };

	assert_ok(log_writer_create(&header, &writer));
	for (unsigned i = 0; i < BLOCKS; i++) {
		enum log_flush kind =
			(i + 1) % BLOCKS_PER_SEGMENT ? LOG_FLUSH_BLOCK : LOG_FLUSH_SEGMENT;
		struct log_output output;

		if (i % BLOCKS_PER_SEGMENT == 0)
			define_places(writer);
		for (unsigned k = 0; k < stacks_per_block; k++)
			write_sample(writer, &seed, &trial);
		assert_ok(
			log_writer_flush(writer, i == BLOCKS - 1 ? LOG_FLUSH_END : kind, &output));
		buffer_append(&trial.bytes, output.bytes, output.size_bytes);
		trial.block_ends[i] = trial.bytes.size;
		trial.samples_up_to[i] = trial.digests.count;
	}
	require(trial.bytes.bytes && trial.digests.items);
	return trial;
}

static void check_definitions(const struct log_block *block)
{
	assert_string_equal(block->header->arch, "aarch64");
	assert_int_equal(block->header->events[0].config[2], UINT64_MAX);
	assert_true(block->header->events[1].excludes_kernel);
	ARRAY_EACH(object, &block->objects)
		assert_int_equal(object->id.bytes[0], object - block->objects.items);
	ARRAY_EACH(thread, &block->threads)
		assert_string_equal(thread->name, "a\n");
	ARRAY_EACH(symbol, &block->symbols)
		assert_string_equal(symbol->name, "main");
}

static struct reading read_in_pieces(const uint8_t *bytes, size_t size, size_t piece)
{
	AUTO(log_reader) *reader = NULL;
	AUTO_ARRAY ARRAY(struct log_frame) frames = { 0 };
	AUTO_ARRAY ARRAY(uint64_t) stacks = { 0 };
	struct reading reading = { 0 };
	const struct log_block *block;

	assert_ok(log_reader_create(&reader));
	for (size_t at = 0; at <= size;) {
		assert_ok(log_reader_next(reader, &block));
		if (!block && at == size) {
			log_reader_finish(reader);
			assert_ok(log_reader_next(reader, &block));
			at += !block;
		} else if (!block) {
			assert_ok(log_reader_feed(reader, bytes + at, MIN(piece, size - at)));
			at += MIN(piece, size - at);
		}
		if (!block)
			continue;
		check_definitions(block);
		if (block->starts_segment)
			frames.count = stacks.count = 0;
		while (stacks.count < LOG_FIRST_NODE)
			assert_ok(ARRAY_PUSH(&stacks, stacks.count));
		ARRAY_EACH(frame, &block->frames)
			assert_ok(ARRAY_PUSH(&frames, *frame));
		require(frames.items);
		ARRAY_EACH(node, &block->nodes)
			assert_ok(ARRAY_PUSH(&stacks, frame_digest(stacks.items[node->parent],
								   &frames.items[node->frame])));
		ARRAY_EACH(sample, &block->samples)
			assert_ok(ARRAY_PUSH(&reading.digests,
					     sample_digest(stacks.items[sample->stack], sample)));
	}
	reading.status = log_reader_status(reader);
	return reading;
}

static size_t samples_before(const struct trial *trial, size_t block)
{
	return block ? trial->samples_up_to[block - 1] : 0;
}

/* The reading holds the trial's samples, less those of the blocks from `first` up to `end`. */
static void check_samples(const struct trial *trial, const struct reading *reading, size_t first,
			  size_t end)
{
	size_t kept = samples_before(trial, first);
	size_t skipped = samples_before(trial, end) - kept;

	require(reading->digests.count == trial->digests.count - skipped);
	for (size_t i = 0; i < reading->digests.count; i++)
		require(reading->digests.items[i] ==
			trial->digests.items[i < kept ? i : i + skipped]);
}

static size_t block_holding(const struct trial *trial, size_t offset)
{
	size_t block = 0;

	while (trial->block_ends[block] <= offset)
		block++;
	return block;
}

static void random_logs_read_back_exactly(void **state)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		SCOPED(trial) trial = write_trial(seed, seed * seed / 4 + 1);
		SCOPED(reading) reading = read_in_pieces(trial.bytes.bytes, trial.bytes.size, seed);

		check_samples(&trial, &reading, 0, 0);
		assert_true(log_status_is_complete(&reading.status));
		assert_int_equal(reading.status.totals.samples, trial.digests.count);
	}
}

static void cut_log_keeps_whole_blocks(void **state)
{
	SCOPED(trial) trial = write_trial(1, 5);

	for (size_t size = 0; size < trial.bytes.size; size++) {
		SCOPED(reading) reading = read_in_pieces(trial.bytes.bytes, size, 1000);

		check_samples(&trial, &reading, block_holding(&trial, size), BLOCKS);
		assert_false(reading.status.has_ended);
		assert_int_equal(reading.status.gaps, 0);
	}
}

static void changed_byte_costs_the_rest_of_its_segment_and_is_counted(void **state)
{
	SCOPED(trial) trial = write_trial(2, 5);
	uint64_t seed = 3;

	for (size_t at = 0; at < trial.bytes.size; at++) {
		uint8_t change = 1 + random_below(&seed, 255);
		size_t damaged = block_holding(&trial, at);

		trial.bytes.bytes[at] ^= change;

		SCOPED(reading) reading = read_in_pieces(trial.bytes.bytes, trial.bytes.size, 1000);

		trial.bytes.bytes[at] ^= change;
		check_samples(&trial, &reading, damaged, roundup(damaged + 1, BLOCKS_PER_SEGMENT));
		assert_int_equal(reading.status.gaps, 1);
		if (damaged < BLOCKS - 1)
			assert_int_equal(reading.status.missing + reading.digests.count,
					 trial.digests.count);
	}
}

static void blocks_sent_again_after_a_cut_count_once(void **state)
{
	SCOPED(trial) trial = write_trial(4, 20);
	SCOPED(buffer) stream = { 0 };
	size_t segment = trial.block_ends[BLOCKS_PER_SEGMENT - 1];

	buffer_append(&stream, trial.bytes.bytes, trial.block_ends[BLOCKS_PER_SEGMENT + 1] - 9);
	buffer_append(&stream, trial.bytes.bytes + segment, trial.bytes.size - segment);

	SCOPED(reading) reading = read_in_pieces(stream.bytes, stream.size, 64);

	check_samples(&trial, &reading, 0, 0);
	assert_int_equal(reading.status.missing, 0);
}

static struct error *read_all(const void *bytes, size_t size)
{
	AUTO(log_reader) *reader = NULL;
	const struct log_block *block;

	TRY(log_reader_create(&reader));
	TRY(log_reader_feed(reader, bytes, size));
	do
		TRY(log_reader_next(reader, &block));
	while (block);
	return NULL;
}

static void newer_versions_and_oversized_blocks_are_refused(void **state)
{
	uint8_t block[BLOCK_HEAD_BYTES + BLOCK_CHECKSUM_BYTES + 5] = { 0 };
	struct block_head head = { LOG_FORMAT_VERSION + 1, BLOCK_STARTS_SEGMENT,
				   sizeof(block) - BLOCK_HEAD_BYTES };
	AUTO_FREE uint8_t *large = calloc(1, BLOCK_HEAD_BYTES + LARGEST_BODY_BYTES + 1);

	block_seal(block, &head);
	assert_fails(read_all(block, sizeof(block)), "newer");

	head.version = LOG_FORMAT_VERSION;
	memset(block + sizeof(block) - 4, 0xff, 3);
	block[sizeof(block) - 1] = 0x7f;
	block_seal(block, &head);
	assert_fails(read_all(block, sizeof(block)), "bytes in a decompressed block");

	require(large);
	head.body_bytes = LARGEST_BODY_BYTES + 1;
	block_seal(large, &head);
	assert_fails(read_all(large, BLOCK_HEAD_BYTES), "bytes in a block");
}

static void stack_past_the_depth_limit_is_refused(void **state)
{
	AUTO(log_writer) *writer = NULL;
	struct log_node node = { .parent = LOG_STACK_WHOLE };
	struct log_output output;

	assert_ok(log_writer_create(&header, &writer));
	define_places(writer);
	assert_ok(log_writer_frame(writer, &(struct log_frame){ 0 }, &node.frame, NULL));
	for (unsigned depth = 0; depth <= LOG_DEEPEST_STACK; depth++)
		assert_ok(log_writer_node(writer, node, &node.parent));
	assert_ok(log_writer_flush(writer, LOG_FLUSH_END, &output));
	assert_fails(read_all(output.bytes, output.size_bytes), "frames in a stack");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_logs_read_back_exactly),
		cmocka_unit_test(cut_log_keeps_whole_blocks),
		cmocka_unit_test(changed_byte_costs_the_rest_of_its_segment_and_is_counted),
		cmocka_unit_test(blocks_sent_again_after_a_cut_count_once),
		cmocka_unit_test(newer_versions_and_oversized_blocks_are_refused),
		cmocka_unit_test(stack_past_the_depth_limit_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
