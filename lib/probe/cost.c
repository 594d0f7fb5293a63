#include "probe/cost.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>

#include "base/clock.h"
#include "probe/instruction.h"

enum {
	ROUNDS = 8, /* the quickest counts, as others may have been interrupted */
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

static struct probe_site site_at(uintptr_t address, uint32_t actions, uint32_t function)
{
	struct probe_site site = { address, { { actions, function } } };

	dl_iterate_phdr(to_file_offset, &site.offset);
	return site;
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
	struct probe_site items[2 * SPECIMEN_COUNT];
	struct probe_sites sites = { items };

	if (self_fd < 0)
		return error_system(errno, "cannot open /proc/self/exe");
	for (size_t i = 0; i < SPECIMEN_COUNT; i++) {
		const struct specimen *specimen = &instruction_specimens[i];

		items[sites.count++] =
			site_at((uintptr_t)specimen->call, PROBE_ENTER, spare_function);
		if (!specimen->return_instruction && !attach_can_probe_returns())
			continue;
		items[sites.count++] =
			specimen->return_instruction
				? site_at((uintptr_t)specimen->return_instruction, PROBE_EXIT, 0)
				: site_at((uintptr_t)specimen->call, PROBE_EXIT | PROBE_RETURNED,
					  0);
	}
	TRY(tracer_attach(tracer, getpid(), self_fd, &sites));

	tracer->control->is_running = true;

	uint64_t cheap_ns = time_call_ns(instruction_specimens[0].call);
	uint64_t dear_ns = time_call_ns(instruction_specimens[1].call);

	tracer->control->is_running = false;
	*out = (struct probe_cost){ MIN(cheap_ns, dear_ns), MAX(cheap_ns, dear_ns) };
	return NULL;
}
