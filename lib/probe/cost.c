#include "probe/cost.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "base/clock.h"
#include "probe/instruction.h"

enum {
	ROUNDS = 8, /* only the fastest is used: the others may have been interrupted */
	CALLS_IN_ROUND = 25,
};

/* Turns an address in the first object, the program, into an offset in its file. */
static int to_file_offset(struct dl_phdr_info *program, size_t size, void *argument)
{
	uint64_t *place = argument;
	uint64_t address = *place - program->dlpi_addr;

	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*place = address - segment->p_vaddr + segment->p_offset;
	}
	return 1;
}

static struct uprobe uprobe_at(uintptr_t address, uint32_t actions, uint32_t function)
{
	struct uprobe probe = { address, { { actions, function } } };

	dl_iterate_phdr(to_file_offset, &probe.offset);
	return probe;
}

static uint64_t time_call_ns(void (*call)(void))
{
	uint64_t least_ns = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_now_ns();

		for (int i = 0; i < CALLS_IN_ROUND; i++)
			call();

		uint64_t taken_ns = clock_now_ns() - start_ns;

		least_ns = MIN(least_ns, taken_ns);
	}
	return least_ns / CALLS_IN_ROUND;
}

struct error *probe_cost_measure(struct tracer *tracer, uint32_t spare_function,
				 struct probe_cost *out)
{
	AUTO_CLOSE int self_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	struct uprobe items[2 * CALIBRATION_FUNCTIONS];
	struct uprobes probes = { items };

	if (self_fd < 0)
		return error_system(errno, "cannot open /proc/self/exe");
	for (size_t i = 0; i < CALIBRATION_FUNCTIONS; i++) {
		const struct calibration_function *function = &calibration_functions[i];

		items[probes.count++] =
			uprobe_at((uintptr_t)function->call, PROBE_ENTER, spare_function);
		if (!function->return_instruction && !attach_allows_uretprobes())
			continue;
		items[probes.count++] =
			function->return_instruction
				? uprobe_at((uintptr_t)function->return_instruction, PROBE_EXIT, 0)
				: uprobe_at((uintptr_t)function->call, PROBE_EXIT | PROBE_RETURNED,
					    0);
	}
	TRY(tracer_attach(tracer, getpid(), self_fd, &probes));

	tracer->control->is_running = true;

	uint64_t cheap_ns = time_call_ns(calibration_functions[0].call);
	uint64_t costly_ns = time_call_ns(calibration_functions[1].call);

	tracer->control->is_running = false;
	*out = (struct probe_cost){ MIN(cheap_ns, costly_ns), MAX(cheap_ns, costly_ns) };
	return NULL;
}
