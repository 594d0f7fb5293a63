#include "snapshot/snapshot_log.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "log/sink.h"

struct snapshot_log {
	struct log_writer *writer;
	struct sampler *sampler;
	struct sink *sink; /* or NULL, for memory_fd */
	int memory_fd;
	char memory_path[32];
	uint64_t block_due_ns;
};

static struct error *flush(struct snapshot_log *log, enum log_flush kind)
{
	struct log_output block;

	if (kind != LOG_FLUSH_BLOCK)
		TRY(sampler_settle(log->sampler, clock_perf_ns()));
	TRY(log_writer_flush(log->writer, kind, &block));
	if (log->sink) {
		log->block_due_ns = clock_now_ns() + sink_flush_interval_ns(log->sink);
		return sink_write(log->sink, &block);
	}

	int code = file_write_all(log->memory_fd, block.bytes, block.size_bytes);

	return code ? error_system(code, "cannot keep the snapshots in memory") : NULL;
}

static struct error *start_writer(struct snapshot_log *log, const char *description,
				  bool leaves_out_command_lines)
{
	static const struct log_event event = { .name = "snapshots",
						.unit = LOG_UNIT_EVENTS,
						.type = PERF_TYPE_SOFTWARE,
						.config = { PERF_COUNT_SW_DUMMY },
						.period = 1 };
	struct utsname system;

	uname(&system);

	struct log_header header = {
		.host = system.nodename,
		.kernel = system.release,
		.arch = arch_native()->name,
		.command = description,
		.unwind = "auto",
		.start_unix_ns = clock_read_ns(CLOCK_REALTIME),
		.events = &event,
		.event_count = 1,
	};

	TRY(log_writer_create(&header, &log->writer));
	return sampler_create(
		&(struct sampler_options){ .log = log->writer,
					   .arch = header.arch,
					   .start_ns = clock_perf_ns(),
					   .leaves_out_command_lines = leaves_out_command_lines },
		&log->sampler);
}

struct error *snapshot_log_create(const char *sink_name, const char *description,
				  bool leaves_out_command_lines, FILE *messages,
				  struct snapshot_log **out)
{
	AUTO(snapshot_log) *log = NULL;

	TRY_ALLOC(log = malloc(sizeof(*log)));
	*log = (struct snapshot_log){ .memory_fd = -1, .block_due_ns = sink_name ? 0 : UINT64_MAX };
	if (sink_name)
		TRY(sink_create(&(struct sink_options){ sink_name, messages }, &log->sink));
	else if ((log->memory_fd = memfd_create("snapshots", MFD_CLOEXEC)) < 0)
		return error_system(errno, "cannot keep the snapshots in memory");
	TRY(start_writer(log, description, leaves_out_command_lines));
	*out = TAKE(log);
	return NULL;
}

void snapshot_log_destroy(struct snapshot_log *log)
{
	sampler_cleanup(&log->sampler);
	log_writer_cleanup(&log->writer);
	sink_cleanup(&log->sink);
	cleanup_close(&log->memory_fd);
	free(log);
}

struct sampler *snapshot_log_sampler(const struct snapshot_log *log)
{
	return log->sampler;
}

struct error *snapshot_log_add(struct snapshot_log *log, uint32_t pid, uint32_t tid,
			       const struct stack *stack, size_t most_frames)
{
	struct stack kept = *stack;

	if (kept.count > most_frames) {
		kept.count = most_frames;
		kept.end = LOG_STACK_CUT;
	}
	TRY(sampler_add_walked(log->sampler, &(struct walked_sample){ .pid = pid,
								      .tid = tid,
								      .cpu = LOG_NO_CPU,
								      .time_ns = clock_perf_ns(),
								      .period = 1,
								      .stack = &kept }));
	if (log_writer_segment_is_full(log->writer))
		return flush(log, LOG_FLUSH_SEGMENT);
	return log_writer_block_is_full(log->writer) ? flush(log, LOG_FLUSH_BLOCK) : NULL;
}

struct error *snapshot_log_tick(struct snapshot_log *log)
{
	bool is_full = log->sink && sink_is_full(log->sink);

	sampler_set_dropping(log->sampler, is_full);
	TRY(sampler_tick(log->sampler, clock_perf_ns()));
	return !is_full && clock_now_ns() >= log->block_due_ns ? flush(log, LOG_FLUSH_BLOCK) : NULL;
}

struct error *snapshot_log_finish(struct snapshot_log *log, uint64_t *size_bytes)
{
	struct sink_summary sent = { 0 };

	TRY(sampler_finish(log->sampler));
	TRY(flush(log, LOG_FLUSH_END));
	if (log->sink)
		TRY(sink_close(log->sink, &sent));
	*size_bytes = sent.size_bytes;
	return NULL;
}

char *snapshot_log_path(struct snapshot_log *log)
{
	snprintf(log->memory_path, sizeof(log->memory_path), "/proc/self/fd/%d", log->memory_fd);
	return log->memory_path;
}
