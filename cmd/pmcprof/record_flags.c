#include "pmcprof/record_flags.h"

#include <strings.h>

#include "pmcprof/event_flags.h"
#include "pmcprof/target_flags.h"

static struct error *flag_unwind(void *field, const char *text)
{
	unsigned choice;

	TRY(parse_choice(text, unwind_mode_names, &choice));
	*(enum unwind_mode *)field = choice;
	return NULL;
}

static struct error *flag_walker(void *field, const char *text)
{
	unsigned choice;

	TRY(parse_choice(text, walker_choice_names, &choice));
	*(enum walker_choice *)field = choice;
	return NULL;
}

static struct error *flag_stack_size(void *field, const char *text)
{
	uint64_t *size_bytes = field;

	TRY(parse_size(text, size_bytes));
	if (*size_bytes < 256 || *size_bytes > 65536)
		return error_usage("the kernel copies from 256 bytes to 64K of a stack");
	return NULL;
}

static struct error *flag_heap_interval(void *field, const char *text)
{
	uint64_t *interval_bytes = field;

	TRY(parse_size(text, interval_bytes));
	if (*interval_bytes > HEAP_LONGEST_INTERVAL_BYTES)
		return error_usage("the interval between heap samples is at most 1G");
	return NULL;
}

#define FIELD(name) offsetof(struct record_flags, name)

const struct flag record_flags[] = {
	{ 'e', "event", "EVENT", flag_texts, FIELD(events),
	  "sample this too (cycles, or else cpu-clock)" },
	{ 'F', "frequency", "HZ", flag_count, FIELD(sampling.frequency_hz),
	  "samples a second (999)" },
	{ 'c', "period", "PERIOD", flag_count, FIELD(sampling.period),
	  "events between samples, instead" },
	{ 0, "unwind", "MODE", flag_unwind, FIELD(sampling.unwind),
	  "auto, fp (frame pointers only) or none" },
	{ 0, "walker", "WHERE", flag_walker, FIELD(record.walker),
	  "auto, kernel (with BPF) or copy (of the stack)" },
	{ 0, "off-cpu", NULL, flag_switch, FIELD(sampling.records_off_cpu),
	  "also record time spent blocked" },
	{ 0, "branches", NULL, flag_switch, FIELD(sampling.records_branches),
	  "also record the last taken branches (LBR)" },
	{ 0, "data", NULL, flag_switch, FIELD(sampling.records_data),
	  "also record data addresses; without -e, sample loads" },
	{ 0, "topdown", NULL, flag_switch, FIELD(sampling.records_topdown),
	  "record where each function's pipeline slots go" },
	{ 0, "heap", NULL, flag_switch, FIELD(records_heap),
	  "sample a command's allocations, and find its leaks" },
	{ 0, "heap-interval", "SIZE", flag_heap_interval, FIELD(heap_interval_bytes),
	  "mean bytes between those samples (64K, and growing)" },
	{ 0, "stack-size", "SIZE", flag_stack_size, FIELD(record.stack_bytes),
	  "copy this much of each stack (up to 64K)" },
	{ 0, "ring-size", "SIZE", flag_size, FIELD(record.ring_bytes),
	  "buffer this much on each CPU" },
	{ 0, "segment", "TIME", flag_duration, FIELD(record.segment_ns),
	  "start a self-contained part this often (2m)" },
	{ 0, "delay", "TIME", flag_duration, FIELD(record.delay_ns),
	  "start sampling after this long; -d counts from then" },
	{ 0, "paused", NULL, flag_switch, FIELD(record.starts_paused),
	  "start sampling at the order resume" },
	{ 0, "control", "PIPE", flag_text, FIELD(record.control),
	  "obey pause, resume, reset, snapshot and quit" },
	{ 0, "no-command-lines", NULL, flag_switch, FIELD(record.leaves_out_command_lines),
	  "keep arguments, which may be secret, out of the log" },
	{ 0, "per-thread", NULL, flag_switch, FIELD(record.stays_per_thread),
	  "never sample whole CPUs to catch short threads" },
	FLAG_OF_PERF('g', "call-graph",
		     "leave it out: stacks are always recorded, with or without frame pointers; "
		     "--unwind fp or --unwind none does less"),
	{ 0 },
};

const char *record_flags_take_heap_event(struct record_flags *flags)
{
	const char *first = NULL;
	size_t kept = 0;

	ARRAY_EACH(name, &flags->events)
		if (strcasecmp(*name, LOG_HEAP_EVENT) != 0 &&
		    strcasecmp(*name, LOG_LIVE_HEAP_EVENT) != 0)
			flags->events.items[kept++] = *name;
		else
			first = first ?: *name;
	flags->events.count = kept;
	return first;
}

void record_flags_release(struct record_flags *flags)
{
	free(flags->events.items);
}

struct error *record_flags_pass_on(const struct command *command,
				   const struct invocation *invocation, struct command_line *line)
{
	TRY(flags_repeat(
		command->flags, command->operand_style, invocation->arguments,
		(const struct flag *[]){ record_flags, event_tables_flags, target_flags, NULL },
		line));
	if (invocation->operands.command)
		TRY(ARRAY_PUSH(&line->words, "--"));
	for (char **word = invocation->operands.command; word && *word; word++)
		TRY(ARRAY_PUSH(&line->words, *word));
	return ARRAY_PUSH(&line->words, NULL);
}
