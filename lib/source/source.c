#include "source/source.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/interrupts.h"
#include "log/endpoint.h"
#include "log/sink_file.h"
#include "source/input.h"

enum {
	/* Input with no readable block in this many bytes is not a log. */
	LONGEST_SEARCH_BYTES = 256 << 20
};

/* All that a rewind forgets. */
struct source_progress {
	uint64_t input_bytes;
	uint64_t heard_ns; /* when the last of them came; 0 after a break */
	bool began_as_log;
	bool has_block;
	bool input_has_ended;
	bool has_ended;
};

struct source {
	struct source_options options;
	struct arena names;
	struct poller poller;
	struct interrupts interrupts;
	struct log_files folder_files;
	struct source_input *input;
	struct log_reader *reader;
	struct source_progress progress;
	struct sink_file copy;
	uint64_t copied_blocks;
	uint64_t copied_recording; /* of the first of them */
	bool copy_is_whole;
	bool was_stopped;
};

static struct error *keep_name(struct source *source, const char **name)
{
	if (*name && *name != input_stdin_name)
		TRY_ALLOC(*name = arena_strdup(&source->names, *name));
	return NULL;
}

static struct error *reset_reader(struct source *source)
{
	struct log_reader *reader;

	TRY(log_reader_create(&reader));
	log_reader_set_window(reader, &source->options.window);
	log_reader_destroy(source->reader);
	source->reader = reader;
	return NULL;
}

static struct error *prepare(struct source *source, const struct source_options *options,
			     const char *name)
{
	source->options = *options;
	source->options.name = name;
	TRY(keep_name(source, &source->options.name));
	TRY(keep_name(source, &source->options.sysroot));
	TRY(poller_open(&source->poller));
	return reset_reader(source);
}

static struct error *open_copy(struct source *source)
{
	const char *path = TAKE(source->options.save_path);

	return path ? sink_file_open(&source->copy, path, source->options.messages) : NULL;
}

static struct error *catch_interrupts(struct source *source)
{
	if (source->options.is_live || source->input->kind == SOURCE_FILE)
		return NULL;
	TRY(interrupts_catch(&source->interrupts));
	return poller_watch(&source->poller, source->interrupts.fd);
}

static struct error *open_folder(struct source *source)
{
	struct log_files *files = &source->folder_files;

	TRY(log_files_gather(&source->options.name, 1, files));
	return input_open_files(&source->options, files->items, files->count, &source->poller,
				&source->input);
}

struct error *source_open(const struct source_options *options, struct source **out)
{
	const char *name = options->name ?: LOG_DEFAULT_PATH;
	AUTO(source) *source = NULL;

	TRY_ALLOC(source = calloc(1, sizeof(*source)));
	TRY(prepare(source, options, strcmp(name, "-") == 0 ? input_stdin_name : name));
	if (endpoint_is_named_by(name))
		TRY(input_open_listener(&source->options, &source->poller, &source->input));
	else if (log_files_is_folder(name))
		TRY(open_folder(source));
	else
		TRY(input_open_file(&source->options, &source->poller, &source->input));
	TRY(open_copy(source));
	TRY(catch_interrupts(source));
	if (source->input->kind == SOURCE_LISTENER)
		notice(options->messages, "listening on %s", name);
	*out = TAKE(source);
	return NULL;
}

struct error *source_open_files(const struct source_options *options, const struct log_file *files,
				size_t count, struct source **out)
{
	AUTO(source) *source = NULL;

	TRY_ALLOC(source = calloc(1, sizeof(*source)));
	TRY(prepare(source, options, options->name));
	TRY(input_open_files(&source->options, files, count, &source->poller, &source->input));
	TRY(open_copy(source));
	*out = TAKE(source);
	return NULL;
}

struct error *source_spawn(const struct source_options *options,
			   const struct recorder_command *command, struct source **out)
{
	AUTO(source) *source = NULL;

	TRY_ALLOC(source = calloc(1, sizeof(*source)));
	TRY(prepare(source, options, command->ssh.host ?: "this machine"));
	TRY(open_copy(source));
	TRY(input_open_recorder(&source->options, command, &source->poller, &source->input));
	TRY(catch_interrupts(source));
	*out = TAKE(source);
	return NULL;
}

void source_destroy(struct source *source)
{
	if (!source)
		return;
	if (source->input)
		source->input->type->destroy(source->input);
	log_files_release(&source->folder_files);
	log_reader_cleanup(&source->reader);
	sink_file_release(&source->copy);
	interrupts_release(&source->interrupts);
	poller_release(&source->poller);
	arena_release(&source->names);
	free(source);
}

static struct error *explain_no_block(const struct source *source)
{
	const char *name = source->options.name;

	if (source->input->kind == SOURCE_LISTENER)
		return error_hint(error_create("no log arrived on %s", name),
				  "while this listens, run: pmcprof record -o %s -- COMMAND", name);
	if (!source->progress.input_bytes)
		return error_hint(error_create("%s is empty", name),
				  "nothing was recorded into it: run `pmcprof record` again, and "
				  "read its messages");
	if (source->progress.began_as_log)
		return error_hint(error_create("%s is a log, but so cut or damaged that no part "
					       "of it reads",
					       name),
				  "copy it again, or record again");
	return error_hint(error_create("%s is not a pmcprof log or a perf.data file", name),
			  "name a file that `pmcprof record` or `perf record` wrote");
}

static struct error *take_chunk(struct source *source, const struct input_chunk *chunk)
{
	struct source_progress *progress = &source->progress;
	uint64_t recording;

	if (chunk->event == INPUT_DISCONTINUITY) {
		log_reader_restart(source->reader);
		progress->heard_ns = 0;
	}
	if (chunk->event == INPUT_END) {
		log_reader_finish(source->reader);
		progress->input_has_ended = true;
	}
	if (!chunk->size)
		return NULL;
	if (!progress->input_bytes && chunk->size >= LOG_IDENTIFY_BYTES)
		progress->began_as_log = log_identify(chunk->bytes, chunk->size, &recording);
	if (!progress->has_block && progress->input_bytes > LONGEST_SEARCH_BYTES)
		return explain_no_block(source);
	progress->input_bytes += chunk->size;
	progress->heard_ns = clock_now_ns();
	return log_reader_feed(source->reader, chunk->bytes, chunk->size);
}

static struct error *copy_block(struct source *source, const struct log_block *block)
{
	uint64_t number = source_status(source).blocks;

	/* Each reading of a perf.data file is a new recording, which cannot continue the last. */
	if (number == 1 && block->recording != source->copied_recording) {
		if (source->copied_blocks && sink_file_truncate(&source->copy) != 0)
			return sink_file_failure(source->copy.path, errno);
		source->copied_blocks = 0;
		source->copied_recording = block->recording;
	}
	if (number <= source->copied_blocks)
		return NULL;
	source->copied_blocks++;

	int code = file_write_all(source->copy.fd, block->bytes, block->size_bytes);

	return code ? sink_file_failure(source->copy.path, code) : NULL;
}

static struct error *end(struct source *source)
{
	/* From here on, Ctrl-C is meant for whatever the caller does with the blocks. */
	interrupts_take(&source->interrupts);
	interrupts_release(&source->interrupts);
	source->progress.has_ended = true;
	log_reader_free_buffers(source->reader);
	source->copy_is_whole |= source_status(source).has_ended;
	if (source->copy.path)
		TRY(sink_file_verify(&source->copy, 0));
	if (source->progress.has_block || source->options.may_be_empty ||
	    (source->options.is_live && source->was_stopped))
		return NULL;
	return explain_no_block(source);
}

/* Takes one chunk, or waits for one until the deadline. */
static struct error *read_input(struct source *source, uint64_t deadline_ns, bool *is_late)
{
	struct input_chunk chunk = { .wake_ns = POLLER_NEVER };

	if (interrupts_take(&source->interrupts))
		source_stop(source);
	source->input->reader = source->reader;
	TRY(source->input->type->read(source->input, &chunk));
	*is_late = clock_now_ns() >= deadline_ns;
	if (chunk.event == INPUT_NOTHING || *is_late)
		poller_set_timer(&source->poller, chunk.event == INPUT_NOTHING ? chunk.wake_ns : 0);
	if (chunk.event == INPUT_NOTHING && !*is_late)
		poller_wait(&source->poller, deadline_ns);
	return take_chunk(source, &chunk);
}

struct error *source_next(struct source *source, int timeout_ms, const struct log_block **out)
{
	uint64_t deadline_ns =
		timeout_ms < 0 ? POLLER_NEVER : clock_now_ns() + timeout_ms * NS_PER_MS;
	bool is_late = false;

	*out = NULL;
	while (!source->progress.has_ended) {
		TRY(error_context(log_reader_next(source->reader, out), "%s",
				  source->options.name));
		source->progress.has_block |= *out != NULL;
		if (*out)
			return source->copy.path && !source->copy_is_whole
				       ? copy_block(source, *out)
				       : NULL;
		if (source->progress.input_has_ended)
			return end(source);
		if (is_late)
			break;
		TRY(read_input(source, deadline_ns, &is_late));
	}
	return NULL;
}

bool source_has_ended(const struct source *source)
{
	return source->progress.has_ended;
}

int source_fd(const struct source *source)
{
	return source->poller.fd;
}

void source_stop(struct source *source)
{
	source->was_stopped = true;
	source->input->type->stop(source->input);
	poller_set_timer(&source->poller, 0);
}

struct error *source_rewind(struct source *source)
{
	if (source->input->kind != SOURCE_FILE)
		return error_hint(error_create("cannot read %s twice", source->options.name),
				  "save it to a file first");
	TRY(source->input->type->rewind(source->input));
	TRY(reset_reader(source));
	source->progress = (struct source_progress){ 0 };
	return NULL;
}

enum source_kind source_kind(const struct source *source)
{
	return source->input->kind;
}

bool source_is_arriving(const struct source *source)
{
	return source->input->kind != SOURCE_FILE || source->input->has_writer;
}

bool source_has_lost_recorder(const struct source *source)
{
	const struct source_progress *progress = &source->progress;
	enum source_kind kind = source->input->kind;

	if ((kind != SOURCE_LISTENER && kind != SOURCE_RECORDER) || !progress->has_block ||
	    source_status(source).has_ended)
		return false;
	/* A caller that was busy may not have looked for a while. */
	return !progress->heard_ns ||
	       (clock_now_ns() - progress->heard_ns >= INPUT_SILENCE_S * NS_PER_S &&
		poll(&(struct pollfd){ source_fd(source), POLLIN }, 1, 0) == 0);
}

const char *source_name(const struct source *source)
{
	return source->options.name;
}

struct log_status source_status(const struct source *source)
{
	return log_reader_status(source->reader);
}

int source_exit_status(const struct source *source)
{
	return source->input->exit_status;
}
