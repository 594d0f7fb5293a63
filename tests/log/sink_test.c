#include "support/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>

#include "base/file.h"
#include "base/interrupts.h"
#include "log/endpoint.h"
#include "log/sink.h"
#include "log/sink_queue.h"

enum {
	BLOCK_BYTES = 64 << 10,
	BLOCK_SAMPLES = 10
};

static const uint8_t zeroes[BLOCK_BYTES];
static const struct log_output large_block = { zeroes, BLOCK_BYTES, BLOCK_SAMPLES };

static struct error *write_log(const char *name, const char *text)
{
	AUTO(sink) *sink = NULL;
	struct sink_summary summary;

	TRY(sink_create(&(struct sink_options){ name }, &sink));
	TRY(sink_write(sink, &(struct log_output){ (const uint8_t *)text, strlen(text), 1, true }));
	return sink_close(sink, &summary);
}

static void assert_holds(const char *path, const char *text)
{
	SCOPED(buffer) contents = { 0 };

	assert_ok(file_read(&contents, "%s", path));
	assert_string_equal((char *)contents.bytes, text);
}

static void endpoints_are_read_as_users_type_them(void **state)
{
	const char *const cases[][3] = { { ":9000", "", "9000" },
					 { " Box : 80\r\n", "Box", "80" },
					 { "[::1]:65535", "::1", "65535" } };
	struct endpoint endpoint;

	for (size_t i = 0; i < 3; i++) {
		assert_true(endpoint_is_named_by(cases[i][0]));
		assert_ok(endpoint_parse(cases[i][0], &endpoint));
		assert_string_equal(endpoint.host, cases[i][1]);
		assert_string_equal(endpoint.port, cases[i][2]);
	}
	assert_false(endpoint_is_named_by("./a:1") || endpoint_is_named_by("/a:1"));
	assert_fails(endpoint_parse("run-12:30.pmc", &endpoint), "a port from 1");
	assert_fails(endpoint_parse("box:65536", &endpoint), "a port from 1");
	assert_fails(endpoint_parse("box:0", &endpoint), "a port from 1");
	assert_fails(endpoint_parse("::1:9000", &endpoint), "brackets");
	assert_fails(endpoint_parse("tcp://box:9000", &endpoint), "slash");
}

static void new_log_is_private_and_the_old_one_is_kept(void **state)
{
	struct stat status;

	assert_ok(write_log("log", "first"));
	require(chmod("log", 0644) == 0);
	assert_ok(write_log("log", "second"));
	assert_holds("log", "second");
	assert_holds("log.old", "first");
	require(stat("log", &status) == 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

static void sink_that_got_nothing_puts_the_old_log_back(void **state)
{
	struct sink *sink;

	assert_ok(write_log("log", "first"));
	assert_ok(sink_create(&(struct sink_options){ "log" }, &sink));
	sink_destroy(sink);
	assert_holds("log", "first");
}

static void fifo_is_written_to_and_never_renamed(void **state)
{
	char text[8] = "";

	require(mkfifo("fifo", 0600) == 0);

	AUTO_CLOSE int fd = open("fifo", O_RDONLY | O_NONBLOCK);

	assert_ok(write_log("fifo", "bytes"));
	assert_int_equal(read(fd, text, sizeof(text)), 5);
	assert_int_equal(access("fifo.old", F_OK), -1);
}

static void terminal_folder_and_full_device_are_errors(void **state)
{
	AUTO_CLOSE int master = -1;
	AUTO_CLOSE int slave = -1;

	require(openpty(&master, &slave, NULL, NULL, NULL) == 0 && mkdir("folder", 0700) == 0);
	require(symlink(ttyname(slave), "terminal") == 0 && symlink("/dev/full", "full") == 0);
	assert_fails(write_log("terminal", "x"), "is a terminal");
	assert_fails(write_log("folder", "x"), "Is a directory");
	assert_fails(write_log("full", "x"), "No space left");
}

static struct sink *open_stalled(int *reader, uint64_t *blocks)
{
	struct sink *sink;

	require(mkfifo("fifo", 0600) == 0);
	*reader = open("fifo", O_RDONLY | O_NONBLOCK);
	assert_ok(sink_create(&(struct sink_options){ "fifo" }, &sink));
	for (*blocks = 0; !sink_is_full(sink); ++*blocks)
		assert_ok(sink_write(sink, &large_block));
	return sink;
}

static void stalled_reader_fills_the_backlog_and_a_signal_ends_the_wait(void **state)
{
	SCOPED(interrupts) interrupts = { 0 };
	AUTO_CLOSE int reader = -1;
	struct sink_summary summary;
	uint64_t blocks;
	AUTO(sink) *sink = open_stalled(&reader, &blocks);

	assert_in_range(blocks * BLOCK_BYTES, SINK_BACKLOG_BYTES,
			SINK_BACKLOG_BYTES + BLOCK_BYTES + fcntl(reader, F_GETPIPE_SZ));
	assert_ok(interrupts_catch(&interrupts));
	raise(SIGINT);
	assert_fails(sink_close(sink, &summary), "gave up");
	assert_int_equal(summary.unsent_samples,
			 (blocks - summary.size_bytes / BLOCK_BYTES) * BLOCK_SAMPLES);
}

static void reader_that_leaves_gives_epipe(void **state)
{
	struct sink_summary summary;
	uint64_t blocks;
	int reader;
	AUTO(sink) *sink = open_stalled(&reader, &blocks);

	close(reader);

	AUTO(error) *error = sink_close(sink, &summary);

	require(error);
	assert_int_equal(error->code, EPIPE);
}

static void closed_port_fails_at_once(void **state)
{
	struct phrase name;
	int fd = scratch_socket(&name);

	assert_fails(write_log(name.text, "x"), "Connection refused");
	close(fd);
}

static uint64_t history_after(unsigned blocks, unsigned per_segment)
{
	SCOPED(sink_queue) queue;
	bool replaces_log;

	sink_queue_init(&queue);
	queue.history_bytes = SINK_HISTORY_BYTES;
	for (unsigned i = 0; i < blocks; i++) {
		struct log_output block = large_block;

		block.starts_segment = i % per_segment == 0;
		assert_ok(sink_queue_add(&queue, &block, false));
		sink_queue_mark_sent(&queue, sink_queue_peek(&queue, &replaces_log).size_bytes);
		sink_queue_mark_delivered(&queue, 0);
	}
	sink_queue_rewind(&queue);
	assert_int_equal(sink_queue_waiting_samples(&queue), 0);
	return (queue.end - queue.sent) / BLOCK_BYTES;
}

static void link_keeps_two_segments_or_a_tunnels_worth_within_a_bound(void **state)
{
	assert_int_equal(history_after(250, 100), 150);
	assert_int_equal(history_after(250, 10), 40);
	assert_int_equal(history_after(1000, 2000), SINK_HISTORY_BYTES / BLOCK_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(endpoints_are_read_as_users_type_them),
		scratch_test(new_log_is_private_and_the_old_one_is_kept),
		scratch_test(sink_that_got_nothing_puts_the_old_log_back),
		scratch_test(fifo_is_written_to_and_never_renamed),
		scratch_test(terminal_folder_and_full_device_are_errors),
		scratch_test(stalled_reader_fills_the_backlog_and_a_signal_ends_the_wait),
		scratch_test(reader_that_leaves_gives_epipe),
		cmocka_unit_test(closed_port_fails_at_once),
		cmocka_unit_test(link_keeps_two_segments_or_a_tunnels_worth_within_a_bound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
