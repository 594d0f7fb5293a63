/* Split recordings: writing and pruning a folder, and reading any window of it exactly once. */
#include "support/scratch.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/file.h"
#include "log/part_name.h"
#include "log/series.h"
#include "source/source_list.h"
#include "source/steady_log.h"

#define PERIOD_NS (100 * NS_PER_MS)

enum {
	SECONDS = 60,
	SAMPLES = SECONDS * 10,
	BLOCKS = SECONDS * 2,
	BLOCKS_PER_SEGMENT = 6,
	SAMPLES_PER_BLOCK = SAMPLES / BLOCKS,
};

struct recorded_blocks {
	struct log_output items[BLOCKS];
};

/* What reading some SOURCEs gave. */
struct folder_reading {
	uint8_t times_seen[SAMPLES];
	struct log_status status;
	unsigned sources;
	uint64_t start_unix_ns;
};

static void recorded_blocks_release(struct recorded_blocks *blocks)
{
	for (size_t i = 0; i < BLOCKS; i++)
		free((void *)blocks->items[i].bytes);
}

static struct recorded_blocks record(void)
{
	SCOPED(steady_log) log = { PERIOD_NS, BLOCKS_PER_SEGMENT * STEADY_BLOCK_NS };
	struct recorded_blocks blocks;

	for (struct log_output *block = blocks.items; block < blocks.items + BLOCKS; block++) {
		assert_ok(steady_log_next(&log, SECONDS * NS_PER_S, block));

		void *copy = malloc(block->size_bytes);

		require(copy);
		block->bytes = memcpy(copy, block->bytes, block->size_bytes);
	}
	return blocks;
}

static void write_series(const struct recorded_blocks *blocks, size_t from, size_t to,
			 struct log_rotation rotation)
{
	AUTO(log_folder) *folder = NULL;
	AUTO(log_series) *series = NULL;

	assert_ok(log_folder_open("logs", PART_WRITER_RECORD, &rotation, NULL, &folder));
	assert_ok(log_series_create(folder, "", NULL, &series));
	for (size_t i = from; i < to; i++)
		assert_ok(log_series_write(series, &blocks->items[i]));
	assert_ok(log_series_finish(series));
}

/* The last block is cut in half, unless it ends the recording. */
static void write_plain(const char *path, const struct recorded_blocks *blocks, size_t from,
			size_t to)
{
	AUTO_CLOSE int fd = creat(path, 0600);

	for (size_t i = from; i < MIN(to + 1, BLOCKS); i++)
		assert_int_equal(file_write_all(fd, blocks->items[i].bytes,
						blocks->items[i].size_bytes / (i == to ? 2 : 1)),
				 0);
}

static void read_source(struct source *source, struct folder_reading *reading)
{
	const struct log_block *block;

	for (;;) {
		assert_ok(source_next(source, SOURCE_NO_TIMEOUT, &block));
		if (!block)
			break;
		reading->start_unix_ns = block->header->start_unix_ns;
		ARRAY_EACH(sample, &block->samples) {
			uint64_t time_ns =
				reading->start_unix_ns + sample->time_ns - STEADY_START_UNIX_NS;

			require(time_ns % PERIOD_NS == 0 && time_ns / PERIOD_NS < SAMPLES);
			reading->times_seen[time_ns / PERIOD_NS]++;
		}
	}
	reading->status = source_status(source);
	reading->sources++;
}

static struct folder_reading read_window(const char *name, struct log_window window)
{
	AUTO(source_list) *list = NULL;
	struct folder_reading reading = { 0 };

	assert_ok(source_list_create((char *[]){ (char *)name }, 1, &list));
	for (;;) {
		AUTO(source) *source = NULL;

		assert_ok(source_list_next(list, &(struct source_options){ .window = window },
					   &source));
		if (!source)
			return reading;
		read_source(source, &reading);
	}
}

static void assert_whole(const struct folder_reading *reading, size_t from, size_t to)
{
	for (size_t i = 0; i < SAMPLES; i++)
		assert_in_range(reading->times_seen[i], i >= from && i < to, 1);
	assert_int_equal(reading->sources, 1);
	assert_int_equal(reading->status.missing, 0);
	assert_true(log_status_is_complete(&reading->status));
}

static void glob_release(glob_t *found)
{
	globfree(found);
}

#define LIST_PARTS(name)                                                                           \
	__attribute__((cleanup(glob_release))) glob_t name;                                        \
	require(glob("logs/record-*Z-*.pmc", 0, NULL, &(name)) == 0)

static void each_part_reads_alone_as_a_recording_that_starts_there(void **state)
{
	SCOPED(recorded_blocks) blocks = record();

	write_series(&blocks, 0, BLOCKS, (struct log_rotation){ 6 * NS_PER_S });

	LIST_PARTS(parts);
	assert_int_equal(parts.gl_pathc, SECONDS / 6);
	for (size_t i = 0; i < parts.gl_pathc; i++) {
		struct folder_reading part =
			read_window(parts.gl_pathv[i], (struct log_window){ 0 });

		assert_whole(&part, i * 60, (i + 1) * 60);
		assert_int_equal(part.status.totals.samples, 60);
		assert_int_equal(part.status.totals.time_ns, 6 * NS_PER_S);
		assert_int_equal(part.start_unix_ns, STEADY_START_UNIX_NS + i * 6 * NS_PER_S);
	}
}

static void part_that_is_absent_is_counted_unless_it_is_the_oldest(void **state)
{
	SCOPED(recorded_blocks) blocks = record();

	write_series(&blocks, 0, BLOCKS, (struct log_rotation){ 6 * NS_PER_S });

	LIST_PARTS(parts);
	require(unlink(parts.gl_pathv[0]) == 0);

	struct folder_reading reading = read_window("logs", (struct log_window){ 0 });

	assert_whole(&reading, 60, SAMPLES);
	require(unlink(parts.gl_pathv[4]) == 0);
	reading = read_window("logs", (struct log_window){ 0 });
	assert_int_equal(reading.status.missing, 60);
	assert_int_equal(reading.status.gaps, 1);
	reading = read_window("logs", (struct log_window){ 15 * NS_PER_S, 30 * NS_PER_S });
	assert_int_equal(reading.status.missing, 60);
	reading = read_window("logs", (struct log_window){ 30 * NS_PER_S });
	assert_whole(&reading, 360, SAMPLES);
}

/* As a collector leaves it that is restarted at random, with or without --split each time. */
static void write_overlapping(const struct recorded_blocks *blocks, unsigned short seed[3])
{
	require(mkdir("logs", 0700) == 0);
	for (size_t reached = 0, run = 0; reached < BLOCKS; run++) {
		size_t from =
			nrand48(seed) % (reached / BLOCKS_PER_SEGMENT + 1) * BLOCKS_PER_SEGMENT;
		size_t length = 1 + nrand48(seed) % BLOCKS;
		uint64_t split_ns = nrand48(seed) % 4 * 3 * NS_PER_S;
		char path[32];

		reached = MIN(reached + length, BLOCKS);
		snprintf(path, sizeof(path), "logs/%ld-%zu.pmc", nrand48(seed) % 10, run);
		if (split_ns)
			write_series(blocks, from, reached, (struct log_rotation){ split_ns });
		else
			write_plain(path, blocks, from, reached);
	}
}

static void any_window_of_overlapping_logs_has_each_sample_once(void **state)
{
	SCOPED(recorded_blocks) blocks = record();

	for (unsigned short round = 0; round < 40; round++) {
		unsigned short seed[3] = { round, 1, 2 };
		struct folder_reading reading;

		write_overlapping(&blocks, seed);
		reading = read_window("logs", (struct log_window){ 0 });
		assert_whole(&reading, 0, SAMPLES);
		for (unsigned i = 0; i < 10; i++) {
			size_t from = nrand48(seed) % SAMPLES;
			size_t to = from + 1 + nrand48(seed) % 100;
			struct log_window by_clock = {
				.from_unix_ns = STEADY_START_UNIX_NS + from * PERIOD_NS,
				.until_unix_ns = STEADY_START_UNIX_NS + to * PERIOD_NS,
			};

			reading =
				read_window("logs", i % 2 ? by_clock
							  : (struct log_window){ from * PERIOD_NS,
										 to * PERIOD_NS });
			assert_whole(&reading, from, to);
			/* The first block, the start of a segment, and late waits come on top. */
			assert_in_range(reading.status.blocks, 1,
					(to - from) / SAMPLES_PER_BLOCK + BLOCKS_PER_SEGMENT + 7);
		}
		require(nftw("logs", scratch_remove, 4, FTW_DEPTH | FTW_PHYS) == 0);
	}
}

static void damage_counts_only_where_the_window_needs_the_block(void **state)
{
	SCOPED(recorded_blocks) blocks = record();

	((uint8_t *)blocks.items[20].bytes)[50] ^= 1; /* 10 s, in the segment from 9 s to 12 s */
	write_plain("log", &blocks, 0, BLOCKS);

	struct folder_reading reading = read_window("log", (struct log_window){ 13 * NS_PER_S });

	assert_whole(&reading, 130, SAMPLES);
	reading = read_window("log", (struct log_window){ 0, 5 * NS_PER_S });
	assert_whole(&reading, 0, 50);
	reading = read_window("log", (struct log_window){ 11 * NS_PER_S + 1, 14 * NS_PER_S });
	assert_int_equal(reading.status.gaps, 1);
	assert_int_equal(reading.status.missing, 10);
}

static void span_is_that_of_the_first_and_the_last_block(void **state)
{
	SCOPED(recorded_blocks) blocks = record();
	AUTO(source_list) *list = NULL;
	uint64_t first_ns, last_ns;

	write_series(&blocks, 0, BLOCKS, (struct log_rotation){ 6 * NS_PER_S });

	LIST_PARTS(parts);
	assert_ok(source_list_create(parts.gl_pathv + 2, 3, &list));
	assert_ok(source_list_span(list, &first_ns, &last_ns));
	assert_int_equal(first_ns, STEADY_START_UNIX_NS + 12 * NS_PER_S);
	assert_int_equal(last_ns, STEADY_START_UNIX_NS + 30 * NS_PER_S);
}

static void keep_deletes_the_oldest_of_its_own_files_and_no_other(void **state)
{
	const char *const others[] = { "logs/a.pmc", "logs/record-x-0123abcd-000001.pmc",
				       "logs/saved.pmc", "logs/record-x-00000000-000001.pmc" };
	SCOPED(recorded_blocks) earlier = record();
	SCOPED(recorded_blocks) blocks = record();
	const struct log_rotation rotation = { 3 * NS_PER_S, .keep_bytes = 40 << 10 };
	struct stat status;
	uint64_t size_bytes = 0;

	write_series(&earlier, 0, BLOCKS, (struct log_rotation){ 6 * NS_PER_S });

	LIST_PARTS(old);
	write_plain(others[0], &earlier, 0, BLOCKS);
	write_plain(others[1], &earlier, 0, BLOCKS);
	require(rename(old.gl_pathv[0], others[2]) == 0 && rename(old.gl_pathv[1], others[3]) == 0);
	write_series(&blocks, 0, BLOCKS, rotation);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		assert_int_equal(unlink(others[i]), 0);

	LIST_PARTS(parts);
	for (size_t i = 0; i < parts.gl_pathc; i++) {
		require(stat(parts.gl_pathv[i], &status) == 0);
		size_bytes += status.st_size;
	}
	assert_in_range(size_bytes, rotation.keep_bytes * 2 / 3, rotation.keep_bytes);

	struct folder_reading reading = read_window("logs", (struct log_window){ 0 });

	assert_whole(&reading, SAMPLES - parts.gl_pathc * 30, SAMPLES);
}

static void folder_is_shared_only_while_nobody_deletes(void **state)
{
	const struct log_rotation splits = { .split_ns = 1 }, keeps = { .keep_ns = 1 };
	AUTO(log_folder) *first = NULL;
	AUTO(log_folder) *second = NULL;
	AUTO(log_folder) *third = NULL;

	assert_ok(log_folder_open("logs", PART_WRITER_RECORD, &splits, NULL, &first));
	assert_ok(log_folder_open("logs", PART_WRITER_RECORD, &splits, NULL, &second));
	assert_fails(log_folder_open("logs", PART_WRITER_RECORD, &keeps, NULL, &third),
		     "another pmcprof");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_part_reads_alone_as_a_recording_that_starts_there),
		scratch_test(part_that_is_absent_is_counted_unless_it_is_the_oldest),
		scratch_test(any_window_of_overlapping_logs_has_each_sample_once),
		scratch_test(damage_counts_only_where_the_window_needs_the_block),
		scratch_test(span_is_that_of_the_first_and_the_last_block),
		scratch_test(keep_deletes_the_oldest_of_its_own_files_and_no_other),
		scratch_test(folder_is_shared_only_while_nobody_deletes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
