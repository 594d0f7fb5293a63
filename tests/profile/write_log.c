/*
 * write_log < SCRIPT > LOG: a log with known answers, for tests/e2e/synthetic.py. A script is a
 * row of words that each end with a zero byte, so that names can hold any other.
 */
#include <string.h>

#include "base/arena.h"
#include "base/array.h"
#include "log/writer.h"

struct script {
	struct arena words;
	struct log_writer *writer;
};

static void script_release(struct script *script)
{
	arena_release(&script->words);
	log_writer_cleanup(&script->writer);
}

/* "" at the end. */
static const char *word(struct script *script)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	return getdelim(&text, &size, '\0', stdin) > 0 ? arena_strdup(&script->words, text) : "";
}

static uint64_t number(void)
{
	uint64_t value = 0;

	for (int digit = getchar(); digit > 0; digit = getchar())
		value = 10 * value + (digit - '0');
	return value;
}

static struct error *start(struct script *script)
{
	AUTO_FREE struct log_event *events = calloc(LOG_MOST_EVENTS, sizeof(*events));
	struct log_header header = { .kernel = "6.1", .arch = "x86_64", .unwind = "auto" };

	TRY_ALLOC(events);
	header.host = word(script);
	header.command = word(script);
	header.start_unix_ns = number();
	header.events = events;
	header.event_count = number();
	for (size_t i = 0; i < header.event_count; i++) {
		events[i].name = word(script);
		events[i].unit = number();
		events[i].leader = number();
		events[i].excludes_kernel = events[i].is_kernel_denied = number();
		events[i].needs_counter = events[i].unit == LOG_UNIT_EVENTS;
	}
	return log_writer_create(&header, &script->writer);
}

static struct error *add_object(struct script *script)
{
	struct log_object object = { .path = word(script), .anchor = "" };
	uint32_t id;

	return log_writer_object(script->writer, &object, &id);
}

static struct error *add_thread(struct script *script)
{
	struct log_thread thread;
	uint32_t id;

	thread.pid = number();
	thread.tid = number();
	thread.name = word(script);
	thread.process_name = word(script);
	thread.command_line = word(script);
	return log_writer_thread(script->writer, &thread, &id);
}

static struct error *add_symbol(struct script *script)
{
	struct log_symbol symbol;

	symbol.object = number();
	symbol.offset = number();
	symbol.size = number();
	symbol.name = word(script);
	return log_writer_symbol(script->writer, &symbol);
}

static struct error *add_sample(struct script *script)
{
	struct log_sample sample;
	uint64_t count = number();

	sample.time_ns = number();
	sample.period = number();
	sample.event = number();
	sample.thread = number();
	sample.cpu = number();
	sample.stack = number();
	for (uint64_t depth = number(); depth; depth--) {
		struct log_node node = { .parent = sample.stack };
		struct log_frame frame;

		frame.object = number();
		frame.offset = number();
		frame.flags = number();
		TRY(log_writer_frame(script->writer, &frame, &node.frame, NULL));
		TRY(log_writer_node(script->writer, node, &sample.stack));
	}
	for (; count; count--)
		TRY(log_writer_sample(script->writer, &sample));
	return NULL;
}

static struct error *add_totals(struct script *script)
{
	struct log_totals *totals = log_writer_totals(script->writer);

	totals->lost += number();
	totals->dropped += number();
	totals->throttled += number();
	totals->joined += number();
	return NULL;
}

static struct error *set_time(struct script *script)
{
	log_writer_totals(script->writer)->time_ns = number();
	return NULL;
}

static struct error *add_event_count(struct script *script)
{
	struct log_event_count count = { 0 };

	count.event = number();
	count.count = number();
	count.sampled = number();
	count.enabled_ns = number();
	count.running_ns = number();
	return log_writer_event_count(script->writer, &count);
}

static struct error *flush(struct script *script)
{
	struct log_output block;

	TRY(log_writer_flush(script->writer, number(), &block));
	fwrite(block.bytes, 1, block.size_bytes, stdout);
	fprintf(stderr, "%zu\n", block.size_bytes);
	return NULL;
}

static struct error *run_script(void)
{
	static const struct {
		const char *name;
		struct error *(*run)(struct script *script);
	} steps[] = {
		{ "object", add_object }, { "thread", add_thread },	{ "symbol", add_symbol },
		{ "sample", add_sample }, { "totals", add_totals },	{ "time", set_time },
		{ "flush", flush },	  { "count", add_event_count },
	};
	SCOPED(script) script = { 0 };

	TRY(start(&script));
	for (const char *name = word(&script); *name; name = word(&script))
		for (size_t i = 0; i < COUNT_OF(steps); i++)
			if (strcmp(name, steps[i].name) == 0)
				TRY(steps[i].run(&script));
	return NULL;
}

int main(void)
{
	AUTO(error) *error = run_script();

	if (error)
		error_print(error, stderr);
	return error != NULL;
}
