/* A file, which may still be growing, or a pipe. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "log/sink_file.h"
#include "perfdata/perfdata.h"
#include "source/input.h"

enum {
	QUIET_S = 3, /* an unlocked file counts as finished once it is unchanged for this long */
};

const char input_stdin_name[] = "stdin";

struct file_input {
	struct source_input input;
	int fd;
	off_t start;
	uint64_t give_up_ns;
	size_t held; /* bytes in the chunk that were too few to tell the kind of file */
	bool kind_is_known;
	struct perfdata *perfdata; /* if that is what it holds */
	uint8_t chunk[INPUT_CHUNK_BYTES];
};

static const struct {
	const char *magic;
	const char *kind;
	const char *cure;
} other_kinds[] = {
	{ ELFMAG, "a program", "record it first: pmcprof record -- PROGRAM" },
	{ "\x1f\x8b\x08", "compressed with gzip", "if it holds a log, pipe it in through zcat" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd",
	  "if it holds a log, pipe it in through zstdcat" },
	{ "\xfd"
	  "7zXZ",
	  "compressed with xz", "if it holds a log, pipe it in through xzcat" },
};

static struct error *identify(struct file_input *file)
{
	const struct source_options *options = file->input.options;

	file->kind_is_known = true;
	if (perfdata_identify(file->chunk, file->held))
		return error_context(
			perfdata_create(file->fd, cursor_over(file->chunk, file->held),
					&(struct perfdata_options){ options->name, options->sysroot,
								    options->messages,
								    &options->symbol_folders },
					&file->perfdata),
			"%s", options->name);
	for (size_t i = 0; i < COUNT_OF(other_kinds); i++)
		if (memcmp(file->chunk, other_kinds[i].magic, strlen(other_kinds[i].magic)) == 0)
			return error_hint(
				error_create("%s is %s, not a pmcprof log or a perf.data file",
					     options->name, other_kinds[i].kind),
				"%s", other_kinds[i].cure);
	return NULL;
}

bool input_file_may_grow(int fd)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	struct stat status;

	/* In this order, a writer that ends meanwhile cannot leave bytes unseen. */
	return sink_file_has_writer(fd) ||
	       (fstat(fd, &status) == 0 &&
		(status.st_size > lseek(fd, 0, SEEK_CUR) ||
		 now_ns - timespec_ns(status.st_mtim) < QUIET_S * NS_PER_S));
}

static bool may_grow(const struct file_input *file)
{
	return file->input.kind == SOURCE_FILE && file->input.options->is_live &&
	       !log_reader_status(file->input.reader).has_ended && input_file_may_grow(file->fd);
}

static struct error *read_log(struct file_input *file, struct input_chunk *chunk)
{
	ssize_t got = read(file->fd, file->chunk + file->held, sizeof(file->chunk) - file->held);

	if (got < 0 && errno != EAGAIN && errno != EINTR)
		return error_system(errno, "cannot read %s", file->input.options->name);
	if (got == 0 && may_grow(file)) {
		chunk->wake_ns = clock_now_ns() + INPUT_FOLLOW_MS * NS_PER_MS;
		return NULL;
	}
	file->held += MAX(got, 0);
	chunk->event = got || file->held ? INPUT_BYTES : INPUT_END;
	if (!file->kind_is_known && got && file->held < PERFDATA_IDENTIFY_BYTES)
		return NULL;
	if (!file->kind_is_known && got)
		TRY(identify(file));
	chunk->bytes = file->chunk;
	chunk->size = file->perfdata ? 0 : file->held;
	file->held = 0;
	return NULL;
}

static struct error *read_perfdata(struct file_input *file, struct input_chunk *chunk)
{
	struct log_output block;
	enum perfdata_state state;

	TRY(error_context(perfdata_next(file->perfdata, &block, &state), "%s",
			  file->input.options->name));
	if (state == PERFDATA_WORKING)
		*chunk = (struct input_chunk){ INPUT_BYTES, block.bytes, block.size_bytes };
	if (state == PERFDATA_ENDED)
		chunk->event = INPUT_END;
	return NULL;
}

static void forget_kind(struct file_input *file)
{
	if (file->perfdata)
		perfdata_destroy(TAKE(file->perfdata));
	file->kind_is_known = false;
}

static struct error *file_input_read(struct source_input *input, struct input_chunk *chunk)
{
	struct file_input *file = (struct file_input *)input;

	chunk->wake_ns = file->give_up_ns;
	if (clock_now_ns() >= file->give_up_ns) {
		chunk->event = INPUT_END;
		return NULL;
	}
	if (file->perfdata)
		return read_perfdata(file, chunk);
	/* O_NONBLOCK on stdin would affect other processes that share it, so poll first. */
	if (input->kind == SOURCE_PIPE && poll(&(struct pollfd){ file->fd, POLLIN }, 1, 0) <= 0)
		return NULL;
	return read_log(file, chunk);
}

static void file_input_stop(struct source_input *input)
{
	struct file_input *file = (struct file_input *)input;

	/* Ctrl-C reaches a whole pipeline, and the recorder in it is about to end its log. */
	bool waits = input->kind == SOURCE_PIPE && !input->options->is_live &&
		     file->give_up_ns == POLLER_NEVER;

	file->give_up_ns = waits ? clock_now_ns() + INPUT_TIMEOUT_S * NS_PER_S : 0;
}

static struct error *file_input_rewind(struct source_input *input)
{
	struct file_input *file = (struct file_input *)input;

	if (lseek(file->fd, file->start, SEEK_SET) < 0)
		return error_system(errno, "cannot read %s again", input->options->name);
	file->held = 0;
	forget_kind(file);
	file->give_up_ns = POLLER_NEVER;
	return NULL;
}

static void file_input_destroy(struct source_input *input)
{
	struct file_input *file = (struct file_input *)input;

	forget_kind(file);
	cleanup_close(&file->fd);
	free(file);
}

static const struct input_type file_type = { file_input_read, file_input_stop, file_input_rewind,
					     file_input_destroy };

struct error *input_refuse_open(const char *name, int code)
{
	struct error *error = error_system(code, "cannot open %s", name);

	if (code == EACCES)
		return error_hint(error, "a log is private to the user who recorded it: read it as "
					 "that user, or chown it");
	return error_hint(error, "name a log, or make one: pmcprof record -- COMMAND");
}

struct error *input_open_file(const struct source_options *options, struct poller *poller,
			      struct source_input **out)
{
	const char *name = options->name;
	struct file_input *file;
	struct stat status;

	TRY_ALLOC(file = calloc(1, sizeof(*file)));
	file->input = (struct source_input){ &file_type, SOURCE_PIPE, options, poller };
	file->give_up_ns = POLLER_NEVER;
	file->fd = name == input_stdin_name ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
					    : open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	*out = &file->input;
	if (file->fd < 0 || fstat(file->fd, &status) != 0)
		return input_refuse_open(name, errno);
	if (S_ISDIR(status.st_mode))
		return error_hint(error_create("cannot read %s: it is closed, or a folder", name),
				  "name a log, or the folder that holds the logs");
	if (!S_ISREG(status.st_mode) && isatty(file->fd))
		return error_hint(
			error_usage("%s is a terminal, not a log", name),
			"name a file, or pipe a log in: pmcprof record -o - ... | pmcprof ...");
	if (!S_ISREG(status.st_mode))
		return poller_watch(poller, file->fd);
	file->input.kind = SOURCE_FILE;
	file->input.has_writer = sink_file_has_writer(file->fd);
	file->start = lseek(file->fd, 0, SEEK_CUR);
	return NULL;
}
