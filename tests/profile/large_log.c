/*
 * large_log SAMPLES STACKS [DEPTH] > LOG: what a long recording of a large program on a large
 * machine looks like. The stacks form a random call tree, and each sample takes any of them, on any
 * thread and CPU, which is harder on a report than a real program's few hot ones.
 *
 * With DEPTH, the stacks are sampled in turn, have that many frames and share only their first two.
 * There are then 1 + ceil(STACKS / 1000) + STACKS * (DEPTH - 2) distinct nodes.
 */
#include "base/parse.h"
#include "log/writer.h"

enum {
	FUNCTIONS = 5000,
	CALLS_PER_FUNCTION = 4,
	FUNCTION_BYTES = 256,
	THREADS = 64,
	CPUS = 64,
	PERIOD_NS = 100000,
	UNDEFINED = 0,
	FANOUT = 1000,
};

struct call {
	uint32_t caller; /* a lower index; the first call is the root */
	uint32_t site;
	uint32_t node; /* in the open segment, or UNDEFINED */
};

struct generator {
	struct log_writer *writer;
	ARRAY(struct call) calls;
	uint64_t depth; /* or 0 */
	unsigned short seed[3];
};

static void generator_release(struct generator *generator)
{
	log_writer_cleanup(&generator->writer);
	free(generator->calls.items);
}

static uint32_t draw(struct generator *generator, uint32_t bound)
{
	return nrand48(generator->seed) % bound;
}

/* Callers are drawn from the newer half, which makes stacks some tens of frames deep. */
static struct error *grow_calls(struct generator *generator, size_t count)
{
	TRY(ARRAY_RESIZE(&generator->calls, count));
	for (uint32_t id = 1; id < count; id++) {
		generator->calls.items[id].caller = id - 1 - draw(generator, (id + 1) / 2);
		generator->calls.items[id].site = draw(generator, FUNCTIONS * CALLS_PER_FUNCTION);
	}
	return NULL;
}

static struct error *start_segment(struct generator *generator)
{
	struct log_object object = { .path = "/nonexistent/large", .anchor = "" };
	char name[32];
	uint32_t id;

	ARRAY_EACH(call, &generator->calls)
		call->node = UNDEFINED;
	TRY(log_writer_object(generator->writer, &object, &id));
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		struct log_symbol symbol = { 0, i * FUNCTION_BYTES, FUNCTION_BYTES, name };

		snprintf(name, sizeof(name), "function_%u", i);
		TRY(log_writer_symbol(generator->writer, &symbol));
	}
	for (uint32_t i = 0; i < THREADS; i++)
		TRY(log_writer_thread(generator->writer,
				      &(struct log_thread){ 100, 100 + i, "worker", "large" },
				      &id));
	return NULL;
}

static struct error *define_stack(struct generator *generator, uint32_t id)
{
	struct call *call = &generator->calls.items[id];
	struct log_frame frame = { .offset = call->site * (FUNCTION_BYTES / CALLS_PER_FUNCTION) };
	struct log_node node = { .parent = LOG_STACK_WHOLE };

	if (call->node != UNDEFINED)
		return NULL;
	if (id) {
		TRY(define_stack(generator, call->caller));
		node.parent = generator->calls.items[call->caller].node;
	}
	TRY(log_writer_frame(generator->writer, &frame, &node.frame, NULL));
	return log_writer_node(generator->writer, node, &call->node);
}

static struct error *define_own_stack(struct generator *generator, uint32_t id, uint32_t *stack)
{
	unsigned short seed[3] = { 0, id, id >> 16 };

	*stack = LOG_STACK_WHOLE;
	for (uint64_t level = 0; level < generator->depth; level++) {
		uint32_t site = level == 0   ? 0
				: level == 1 ? id / FANOUT
				: level == 2 ? id % FANOUT
					     : nrand48(seed) % (FUNCTIONS * CALLS_PER_FUNCTION);
		struct log_frame frame = { .offset = site * (FUNCTION_BYTES / CALLS_PER_FUNCTION) };
		struct log_node node = { .parent = *stack };

		TRY(log_writer_frame(generator->writer, &frame, &node.frame, NULL));
		TRY(log_writer_node(generator->writer, node, stack));
	}
	return NULL;
}

static struct error *flush(struct generator *generator, enum log_flush kind)
{
	struct log_output block;

	TRY(log_writer_flush(generator->writer, kind, &block));
	if (fwrite(block.bytes, 1, block.size_bytes, stdout) != block.size_bytes)
		return error_create("cannot write the log");
	return kind == LOG_FLUSH_SEGMENT ? start_segment(generator) : NULL;
}

static struct error *add_sample(struct generator *generator, uint64_t index)
{
	uint32_t call = draw(generator, generator->calls.count);
	struct log_sample sample = { .time_ns = index * PERIOD_NS / CPUS, .period = PERIOD_NS };

	if (log_writer_segment_is_full(generator->writer))
		TRY(flush(generator, LOG_FLUSH_SEGMENT));
	else if (log_writer_block_is_full(generator->writer))
		TRY(flush(generator, LOG_FLUSH_BLOCK));
	if (generator->depth) {
		TRY(define_own_stack(generator, index % generator->calls.count, &sample.stack));
	} else {
		TRY(define_stack(generator, call));
		sample.stack = generator->calls.items[call].node;
	}
	sample.thread = draw(generator, THREADS);
	sample.cpu = draw(generator, CPUS);
	return log_writer_sample(generator->writer, &sample);
}

static struct error *generate(int argc, char **argv)
{
	struct log_event event = { "cpu-clock", LOG_UNIT_NANOSECONDS, .period = PERIOD_NS };
	struct log_header header = { "host", "6.1", "x86_64", "large", "auto", 0, &event, 1 };
	SCOPED(generator) generator = { 0 };
	uint64_t samples, stacks;

	if (argc != 3 && argc != 4)
		return error_usage("usage: large_log SAMPLES STACKS [DEPTH] > LOG");
	TRY(parse_count(argv[1], 1, INT64_MAX, &samples));
	TRY(parse_count(argv[2], 1, INT32_MAX, &stacks));
	if (argc == 4)
		TRY(parse_count(argv[3], 3, LOG_DEEPEST_STACK, &generator.depth));
	TRY(grow_calls(&generator, stacks));
	TRY(log_writer_create(&header, &generator.writer));
	TRY(start_segment(&generator));
	for (uint64_t index = 0; index < samples; index++)
		TRY(add_sample(&generator, index));
	return flush(&generator, LOG_FLUSH_END);
}

int main(int argc, char **argv)
{
	AUTO(error) *error = generate(argc, argv);

	if (error)
		error_print(error, stderr);
	return error != NULL;
}
