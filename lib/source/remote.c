#include "source/remote.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupts.h"
#include "base/text.h"
#include "source/recorder_process.h"

enum {
	FULL_SINK_POLL_MS = 50,
	LAST_OUTPUT_S = 5,
};

static struct error *pass_on(const struct log_block *block, struct sink *sink)
{
	const struct log_output output = { .bytes = block->bytes,
					   .size_bytes = block->size_bytes,
					   .samples = block->samples.count,
					   .starts_segment = block->starts_segment };

	return sink_write(sink, &output);
}

/* While the sink is full nothing is read, so that the recorder drops samples and counts them. */
static struct error *relay(struct source *source, struct sink *sink, struct interrupts *interrupts)
{
	bool was_stopped = false;

	while (!source_has_ended(source)) {
		const struct log_block *block = NULL;
		bool is_full = !was_stopped && sink_is_full(sink);
		struct pollfd watched[] = { { interrupts->fd, POLLIN },
					    { is_full ? -1 : source_fd(source), POLLIN } };

		if (!is_full)
			TRY(source_next(source, 0, &block));
		if (block)
			TRY(pass_on(block, sink));
		else if (!source_has_ended(source))
			poll(watched, COUNT_OF(watched), is_full ? FULL_SINK_POLL_MS : -1);
		if (interrupts_take(interrupts)) {
			source_stop(source);
			sink_hurry(sink);
			was_stopped = true;
		}
	}
	return NULL;
}

/* A new log can start only where a segment does. The user's own --segment comes later, and wins. */
static struct error *spawn_recorder(const struct source_options *options,
				    struct recorder_command *command,
				    const struct log_rotation *rotation, struct source **out)
{
	AUTO_ARRAY ARRAY(const char *) arguments = { 0 };
	char segment[48];

	snprintf(segment, sizeof(segment), "--segment=%" PRIu64 "ns",
		 log_rotation_segment_ns(rotation));
	if (log_rotation_is_set(rotation))
		TRY(ARRAY_PUSH(&arguments, segment));
	do
		TRY(ARRAY_PUSH(&arguments, *command->arguments));
	while (*command->arguments++);
	command->arguments = arguments.items;

	struct error *error = source_spawn(options, command, out);

	command->arguments = NULL;
	return error;
}

struct error *remote_record_to(const struct recorder_command *command,
			       const struct sink_options *sink_options, int *status)
{
	const char *sink_name = sink_options->name;
	FILE *messages = sink_options->messages;
	const struct source_options options = { .is_live = true,
						.messages = messages,
						.failure_status = status };
	struct recorder_command extended = *command;
	SCOPED(interrupts) interrupts = { 0 };
	AUTO(sink) *sink = NULL;
	AUTO(source) *source = NULL;
	struct sink_summary summary;

	TRY(sink_create(sink_options, &sink));
	TRY(interrupts_catch(&interrupts));
	TRY(spawn_recorder(&options, &extended, &sink_options->rotation, &source));

	struct error *error = relay(source, sink, &interrupts);

	if (error)
		source_stop(source);
	*status = source_exit_status(source);
	TRY(error_first(error, sink_close(sink, &summary)));
	interrupts_take(&interrupts);

	struct log_status received = source_status(source);

	notice(command->is_quiet ? NULL : messages, "received %s samples from %s into %s (%s)",
	       text_count(received.totals.samples - received.missing).text, source_name(source),
	       strcmp(sink_name, "-") == 0 ? "stdout" : sink_name,
	       text_size(summary.size_bytes).text);
	if (!received.has_ended)
		return error_hint(
			error_create("the recording on %s was cut short", source_name(source)),
			"what arrived still reads");
	return NULL;
}

/* What the device's shell prints on starting comes before the mark, and is only a message. */
static void print_output(const char *text, size_t size, FILE *out, FILE *messages, bool *has_begun)
{
	const char *mark = *has_begun ? NULL : memchr(text, SSH_OUTPUT_MARK, size);

	if (mark) {
		fwrite(text, 1, mark - text, messages);
		size -= mark + 1 - text;
		text = mark + 1;
		*has_begun = true;
	}
	fwrite(text, 1, size, *has_begun ? out : messages);
	fflush(out);
}

static struct error *relay_output(struct recorder_process *process, FILE *out, FILE *messages,
				  bool *has_begun)
{
	SCOPED(interrupts) interrupts = { 0 };
	char text[16 << 10];

	TRY(interrupts_catch(&interrupts));
	while (!ferror(out)) {
		struct pollfd watched[] = { { process->log_fd, POLLIN },
					    { interrupts.fd, POLLIN } };
		bool was_stopped = process->stdin_fd < 0;

		if (poll(watched, COUNT_OF(watched), was_stopped ? LAST_OUTPUT_S * 1000 : -1) == 0)
			return error_create("no answer came after the interrupt");
		if (interrupts_take(&interrupts)) {
			if (!*has_begun)
				return error_create("interrupted before pmcprof had started there");
			recorder_process_stop(process);
		}

		ssize_t got = read(process->log_fd, text, sizeof(text));

		if (got == 0)
			break;
		print_output(text, MAX(got, 0), out, messages, has_begun);
	}
	return NULL;
}

struct error *remote_print(const struct ssh_options *ssh, const struct argument_list *arguments,
			   FILE *out, FILE *messages, int *status)
{
	struct recorder_process process;
	bool has_begun = false;
	struct error *error = recorder_process_start_printing(ssh, arguments, messages, &process)
				      ?: relay_output(&process, out, messages, &has_begun);

	if (!error && !has_begun) {
		recorder_process_await(&process, LAST_OUTPUT_S * NS_PER_S);
		error = recorder_process_explain(&process, ssh);
	}
	recorder_process_end(&process, error ? 0 : LAST_OUTPUT_S * NS_PER_S);
	*status = error ? 0 : process.status;
	return error;
}
