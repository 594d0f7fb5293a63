#include "support/scratch.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "log/endpoint.h"
#include "log/sink_file.h"
#include "log/writer.h"
#include "source/source.h"

enum {
	BLOCKS = 6,
	BLOCKS_PER_SEGMENT = 2,
	LONG_WAIT_MS = 30000
};

/* A log with one sample in each block. */
struct example {
	struct buffer bytes;
	size_t starts[BLOCKS + 1];
};

static void example_release(struct example *example)
{
	buffer_release(&example->bytes);
}

static void write_sample(struct log_writer *writer)
{
	struct log_sample sample = { .period = 1 };
	struct log_frame frame = { 0 };
	struct log_node node = { 0 };

	assert_ok(log_writer_object(writer, &(struct log_object){ .path = "/x", .anchor = "" },
				    &frame.object));
	assert_ok(
		log_writer_thread(writer, &(struct log_thread){ 1, 1, "x", "x" }, &sample.thread));
	assert_ok(log_writer_frame(writer, &frame, &node.frame, NULL));
	assert_ok(log_writer_node(writer, node, &sample.stack));
	assert_ok(log_writer_sample(writer, &sample));
}

static struct example make_example(void)
{
	const struct log_event event = { .name = "cycles" };
	const struct log_header header = { "host", "6.1", "x86_64", "x", "auto", 0, &event, 1 };
	AUTO(log_writer) *writer = NULL;
	struct example example = { 0 };

	assert_ok(log_writer_create(&header, &writer));
	for (unsigned count = 1; count <= BLOCKS; count++) {
		enum log_flush kind =
			count % BLOCKS_PER_SEGMENT ? LOG_FLUSH_BLOCK : LOG_FLUSH_SEGMENT;
		struct log_output block;

		write_sample(writer);
		assert_ok(log_writer_flush(writer, count == BLOCKS ? LOG_FLUSH_END : kind, &block));
		buffer_append(&example.bytes, block.bytes, block.size_bytes);
		example.starts[count] = example.bytes.size;
	}
	return example;
}

static void put(int fd, const struct example *example, size_t from, size_t to)
{
	assert_int_equal(file_write_all(fd, example->bytes.bytes + from, to - from), 0);
}

static void save(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = creat(path, 0600);

	assert_int_equal(file_write_all(fd, bytes, size), 0);
}

static struct error *read_to_end(struct source *source)
{
	const struct log_block *block;

	do
		TRY(source_next(source, LONG_WAIT_MS, &block));
	while (block);
	assert_true(source_has_ended(source));
	return NULL;
}

static struct error *read_file(const char *name, struct log_status *status)
{
	AUTO(source) *source = NULL;

	TRY(source_open(&(struct source_options){ .name = name }, &source));
	TRY(read_to_end(source));
	*status = source_status(source);
	return NULL;
}

/* As a live view does: by the descriptor alone. */
static void await_blocks(struct source *source, uint64_t count)
{
	while (source_status(source).blocks < count) {
		const struct log_block *block;

		assert_ok(source_next(source, 0, &block));
		if (!block)
			require(poll(&(struct pollfd){ source_fd(source), POLLIN }, 1,
				     LONG_WAIT_MS));
	}
}

static void assert_waits(struct source *source)
{
	const struct log_block *block;

	assert_ok(source_next(source, 20, &block));
	assert_null(block);
	assert_false(source_has_ended(source));
}

static void each_wrong_input_has_its_own_message(void **state)
{
	SCOPED(example) example = make_example();
	struct log_status status;

	save("empty", "", 0);
	save("text", "some words, and enough of them for a head\n", 42);
	save("program", "\177ELF\2\1\1\0\0\0\0\0\0\0\0\0", 16);
	save("stump", example.bytes.bytes, LOG_IDENTIFY_BYTES + 1);
	assert_fails(read_file("absent", &status), "No such file");
	assert_fails(read_file(".", &status), "is a folder");
	assert_fails(read_file("empty", &status), "is empty");
	assert_fails(read_file("text", &status), "is not a pmcprof log");
	assert_fails(read_file("program", &status), "is a program");
	assert_fails(read_file("stump", &status), "so cut or damaged");
	assert_fails(read_file("/dev/zero", &status), "is not a pmcprof log");
}

static void log_with_a_damaged_start_reads_from_its_next_segment(void **state)
{
	SCOPED(example) example = make_example();
	struct log_status status;

	memset(example.bytes.bytes, 'x', 16);
	save("log", example.bytes.bytes, example.bytes.size);
	assert_ok(read_file("log", &status));
	assert_int_equal(status.blocks, BLOCKS - BLOCKS_PER_SEGMENT);
	assert_int_equal(status.missing, BLOCKS_PER_SEGMENT);
}

static void rewound_file_reads_again_and_is_saved_once(void **state)
{
	SCOPED(example) example = make_example();
	SCOPED(buffer) copy = { 0 };
	AUTO(source) *source = NULL;

	save("log", example.bytes.bytes, example.bytes.size);
	assert_ok(source_open(&(struct source_options){ "log", "copy" }, &source));
	await_blocks(source, 3);
	assert_ok(source_rewind(source));
	assert_int_equal(source_status(source).blocks, 0);
	assert_ok(read_to_end(source));
	assert_int_equal(source_status(source).blocks, BLOCKS);
	assert_ok(file_read(&copy, "copy"));
	assert_int_equal(copy.size, example.bytes.size);
	assert_memory_equal(copy.bytes, example.bytes.bytes, copy.size);
}

static void live_file_is_followed_while_its_writer_lives(void **state)
{
	const struct timespec long_ago[2] = { { 1 }, { 1 } };
	SCOPED(example) example = make_example();
	SCOPED(sink_file) file = { 0 };
	AUTO(source) *source = NULL;

	assert_ok(sink_file_open(&file, "log", NULL));
	put(file.fd, &example, 0, example.starts[1] + 5);
	require(futimens(file.fd, long_ago) == 0);
	assert_ok(source_open(&(struct source_options){ "log", .is_live = true }, &source));
	assert_true(source_is_arriving(source));
	await_blocks(source, 1);
	assert_waits(source);
	put(file.fd, &example, example.starts[1] + 5, example.starts[3]);
	await_blocks(source, 3);
	require(futimens(file.fd, long_ago) == 0);
	sink_file_release(&file);
	assert_ok(read_to_end(source));
	assert_false(source_status(source).has_ended);
}

static struct source *listen_on(struct phrase *name)
{
	struct source *source;

	/* The port stays bound until the listener has it, so that nobody else is given it. */
	AUTO_CLOSE int held = scratch_socket(name);

	require(setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0);
	assert_ok(source_open(&(struct source_options){ name->text, .is_live = true }, &source));
	return source;
}

static int call(const struct phrase *name)
{
	SCOPED(addresses) addresses = { 0 };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_ok(endpoint_resolve(name->text, &addresses));
	require(connect(fd, addresses.first->ai_addr, addresses.first->ai_addrlen) == 0);
	return fd;
}

static void link_cut_anywhere_yields_each_block_once(void **state)
{
	SCOPED(example) example = make_example();

	for (size_t cut = 0; cut < example.bytes.size; cut += 7) {
		struct phrase name;
		AUTO(source) *source = listen_on(&name);
		AUTO_CLOSE int first = call(&name);
		AUTO_CLOSE int second = call(&name);

		put(first, &example, 0, cut);
		/* Half of the time, the listener has not been told that the first link is dead. */
		if (cut % 2)
			close(take_fd(&first));
		await_blocks(source, cut >= example.starts[1]);
		put(second, &example, 0, example.bytes.size);
		assert_ok(read_to_end(source));

		struct log_status status = source_status(source);

		assert_int_equal(status.blocks, BLOCKS);
		assert_true(log_status_is_complete(&status));
	}
}

static void second_recorder_is_refused_and_the_first_goes_on(void **state)
{
	SCOPED(example) ours = make_example();
	SCOPED(example) theirs = make_example();
	char answer[64] = "";
	struct phrase name;
	AUTO(source) *source = listen_on(&name);
	AUTO_CLOSE int first = call(&name);
	AUTO_CLOSE int second = call(&name);

	put(first, &ours, 0, ours.starts[2]);
	await_blocks(source, 2);
	put(second, &theirs, 0, theirs.bytes.size);
	while (!poll(&(struct pollfd){ second, POLLIN }, 1, 0))
		assert_waits(source);
	assert_int_equal(read(second, answer, sizeof(answer) - 1), strlen(ENDPOINT_REFUSAL));
	assert_string_equal(answer, ENDPOINT_REFUSAL);
	assert_int_equal(read(second, answer, 1), -1);
	put(first, &ours, ours.starts[2], ours.bytes.size);
	assert_ok(read_to_end(source));
	assert_int_equal(source_status(source).totals.samples, BLOCKS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(each_wrong_input_has_its_own_message),
		scratch_test(log_with_a_damaged_start_reads_from_its_next_segment),
		scratch_test(rewound_file_reads_again_and_is_saved_once),
		scratch_test(live_file_is_followed_while_its_writer_lives),
		cmocka_unit_test(link_cut_anywhere_yields_each_block_once),
		cmocka_unit_test(second_recorder_is_refused_and_the_first_goes_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
