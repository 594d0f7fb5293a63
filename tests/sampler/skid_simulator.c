/*
 * skid_simulator FOLDER SAMPLES WARM_MS COMMAND...
 *
 * Single-steps a command, and writes the perf.data files that a PMU with skid would have given.
 * A sample has a thread of its own, named by its number. For skids S of 10, 30 and 100
 * instructions:
 *
 *   true-0, true-S     the shadow stack at the event and at the interrupt, as a call chain
 *   plain-0, plain-S   precise_ip 0: address, registers and stack copy are all of one moment
 *   late-S             precise: the interrupt's registers, with the precise address put in
 *   own-S              precise: the PEBS record's own registers, and the stack of the interrupt
 *   late-chain-S, own-chain-S   the same with the interrupt's user call chain, as pmcprof records
 *   fp-S               precise, with no stack copy and the interrupt's true stack as its chain
 *
 * These are the two ways of setup_pebs_*_sample_data in arch/x86/events/intel/ds.c. The shadow
 * stack follows every call and return, so it is whole only with WARM_MS 0, which steps from the
 * exec on.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/text.h"
#include "space/proc_maps.h"
#include "space/task.h"
#include "unwind/arch.h"

enum {
	COPY_BYTES = 32 << 10,
	LONGEST_INSTRUCTION = 15,
	MOST_DEPTH = 1024,
	FIRST_TID = 10000000,
	ATTR_RECORD = 64,
	FEATURE_RECORD = 80,
	ARCH_FEATURE = 6,
};

enum variant {
	TRUE_CHAIN,
	PLAIN,
	LATE,
	OWN,
	LATE_CHAIN,
	OWN_CHAIN,
	CHAIN_ONLY,
	VARIANTS
};

static const char *const variant_names[] = { "true",	   "plain",	"late", "own",
					     "late-chain", "own-chain", "fp" };
static const unsigned skids[] = { 0, 10, 30, 100 };

struct simulation {
	pid_t pid;
	struct user_regs_struct now;
	struct {
		uint64_t slot;
		uint64_t address;
	} shadow[MOST_DEPTH];
	size_t depth;
	struct buffer samples[VARIANTS][COUNT_OF(skids)];
};

static void die(const char *what)
{
	fprintf(stderr, "skid_simulator: %s\n", what);
	exit(1);
}

static void await_stop(struct simulation *simulation)
{
	int status;

	if (waitpid(simulation->pid, &status, 0) < 0 || !WIFSTOPPED(status) ||
	    ptrace(PTRACE_GETREGS, simulation->pid, 0, &simulation->now) != 0)
		die("the command has ended too soon");
}

static uint64_t peek(const struct simulation *simulation, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, simulation->pid, address, 0);
}

static void step(struct simulation *simulation)
{
	struct user_regs_struct before = simulation->now;
	const struct user_regs_struct *now = &simulation->now;

	ptrace(PTRACE_SINGLESTEP, simulation->pid, 0, 0);
	await_stop(simulation);
	while (simulation->depth && simulation->shadow[simulation->depth - 1].slot < now->rsp)
		simulation->depth--;
	if (now->rsp != before.rsp - 8)
		return;

	/* A call pushes the address of the next instruction, and goes elsewhere. */
	uint64_t pushed = peek(simulation, now->rsp);

	if (pushed - before.rip - 1 >= LONGEST_INSTRUCTION || pushed == now->rip)
		return;
	if (simulation->depth == MOST_DEPTH)
		die("the stack is too deep");
	simulation->shadow[simulation->depth].slot = now->rsp;
	simulation->shadow[simulation->depth++].address = pushed;
}

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
	buffer_append(out, words, count * sizeof(*words));
}

#define PUT(out, ...)                                                                              \
	put_words(out, (uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))

static void put_record(struct buffer *out, uint32_t type, struct buffer *body)
{
	while (body->size % 8)
		buffer_unsigned(body, 0, 1);
	buffer_append(
		out, &(struct perf_event_header){ type, PERF_RECORD_MISC_USER, 8 + body->size }, 8);
	buffer_append(out, body->bytes, body->size);
	body->size = 0;
}

static bool has_chain(enum variant variant)
{
	return variant != LATE && variant != OWN;
}

static bool has_copy(enum variant variant)
{
	return variant != TRUE_CHAIN && variant != CHAIN_ONLY;
}

static void put_chain(const struct simulation *simulation, enum variant variant, struct buffer *out)
{
	/* Beside a stack copy only the chain's first address matters, so the rest is left out. */
	size_t callers = has_copy(variant) ? 0 : simulation->depth;

	PUT(out, 2 + callers, PERF_CONTEXT_USER, simulation->now.rip);
	while (callers)
		PUT(out, simulation->shadow[--callers].address);
}

static void put_copy(const struct simulation *simulation, uint64_t ip,
		     const struct user_regs_struct *from, struct buffer *out)
{
	SCOPED(buffer) copy = { 0 };

	PUT(out, PERF_SAMPLE_REGS_ABI_64, from->rax, from->rbx, from->rcx, from->rdx, from->rsi,
	    from->rdi, from->rbp, from->rsp, ip, from->r8, from->r9, from->r10, from->r11,
	    from->r12, from->r13, from->r14, from->r15);
	if (!buffer_room(&copy, COPY_BYTES))
		die("out of memory");
	task_copy_memory(simulation->pid, from->rsp, COPY_BYTES, &copy);
	PUT(out, copy.size);
	buffer_append(out, copy.bytes, copy.size);
	PUT(out, copy.size);
}

/* The interrupt comes now. `recorded` are the registers after the instruction at `precise`. */
static void interrupt(struct simulation *simulation, size_t skid, uint64_t number, uint64_t precise,
		      const struct user_regs_struct *recorded)
{
	uint64_t thread = (FIRST_TID + number) << 32 | simulation->pid;
	SCOPED(buffer) body = { 0 };

	for (enum variant variant = 0; variant < (skid ? VARIANTS : LATE); variant++) {
		uint64_t ip = variant < LATE ? simulation->now.rip : precise;
		bool has_own = variant == OWN || variant == OWN_CHAIN;

		PUT(&body, thread);
		buffer_string(&body, text_count(number).text, SIZE_MAX);
		put_record(&simulation->samples[variant][skid], PERF_RECORD_COMM, &body);
		PUT(&body, ip, thread, number * 1000);
		if (has_chain(variant))
			put_chain(simulation, variant, &body);
		if (has_copy(variant))
			put_copy(simulation, ip, has_own ? recorded : &simulation->now, &body);
		put_record(&simulation->samples[variant][skid], PERF_RECORD_SAMPLE, &body);
	}
}

static void take_sample(struct simulation *simulation, uint64_t number)
{
	uint64_t precise = simulation->now.rip;
	struct user_regs_struct recorded = simulation->now;
	unsigned steps = 0;

	for (size_t skid = 0; skid < COUNT_OF(skids); skid++) {
		for (; steps < skids[skid]; steps++) {
			step(simulation);
			if (!steps)
				recorded = simulation->now;
		}
		interrupt(simulation, skid, number, precise, &recorded);
	}
	/* Out of step with any loop. */
	for (uint64_t gap = number * 7 % 13; gap; gap--)
		step(simulation);
}

static void put_header(enum variant variant, struct buffer *out)
{
	SCOPED(buffer) body = { 0 };
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.sample_period = 100003,
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			(has_chain(variant) ? PERF_SAMPLE_CALLCHAIN : 0) |
			(has_copy(variant) ? PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER : 0),
		.sample_regs_user = arch_x86_64.perf_mask,
		.sample_stack_user = COPY_BYTES,
		.precise_ip = variant < LATE ? 0 : 3,
	};

	buffer_append(out, "PERFILE2", 8);
	PUT(out, 16);
	buffer_append(&body, &attr, sizeof(attr));
	put_record(out, ATTR_RECORD, &body);
	PUT(&body, ARCH_FEATURE);
	buffer_unsigned(&body, sizeof("x86_64"), 4);
	buffer_string(&body, "x86_64", SIZE_MAX);
	put_record(out, FEATURE_RECORD, &body);
}

static void put_mappings(pid_t pid, struct buffer *out)
{
	SCOPED(proc_maps) maps = { 0 };
	SCOPED(buffer) body = { 0 };
	struct perf_map map;

	if (!error_absent(proc_maps_read(&maps, pid, pid)))
		die("cannot read the mappings");
	while (proc_maps_next(&maps, &map)) {
		PUT(&body, (uint64_t)pid << 32 | pid, map.start, map.size, map.offset);
		buffer_string(&body, map.path, SIZE_MAX);
		put_record(out, PERF_RECORD_MMAP, &body);
	}
}

static void write_file(struct simulation *simulation, const char *folder, enum variant variant,
		       size_t skid)
{
	struct buffer *samples = &simulation->samples[variant][skid];
	SCOPED(buffer) head = { 0 };
	char path[4096];

	snprintf(path, sizeof(path), "%s/%s-%u", folder, variant_names[variant], skids[skid]);
	put_header(variant, &head);
	put_mappings(simulation->pid, &head);

	FILE *file = fopen(path, "we");

	if (!file || head.failed || samples->failed || !fwrite(head.bytes, head.size, 1, file) ||
	    !fwrite(samples->bytes, samples->size, 1, file) || fclose(file) != 0)
		die("cannot write a file");
	buffer_release(samples);
}

static void start(struct simulation *simulation, char **command, long warm_ms)
{
	simulation->pid = fork();
	if (simulation->pid == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		_exit(1);
	}
	await_stop(simulation);
	ptrace(PTRACE_SETOPTIONS, simulation->pid, 0, PTRACE_O_EXITKILL);
	if (!warm_ms)
		return;
	ptrace(PTRACE_CONT, simulation->pid, 0, 0);
	usleep(warm_ms * 1000);
	kill(simulation->pid, SIGSTOP);
	await_stop(simulation);
}

int main(int argc, char **argv)
{
	static struct simulation simulation;

	if (argc < 5)
		die("usage: skid_simulator FOLDER SAMPLES WARM_MS COMMAND...");

	uint64_t count = strtoull(argv[2], NULL, 10);

	start(&simulation, argv + 4, strtol(argv[3], NULL, 10));
	for (uint64_t number = 1; number <= count; number++)
		take_sample(&simulation, number);
	for (size_t skid = 0; skid < COUNT_OF(skids); skid++)
		for (enum variant variant = 0; variant < (skid ? VARIANTS : LATE); variant++)
			write_file(&simulation, argv[1], variant, skid);
	return 0;
}
