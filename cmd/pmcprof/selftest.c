#include "selftest/selftest.h"

#include <errno.h>
#include <limits.h>

#include "base/clock.h"
#include "pmcprof/command.h"
#include "selftest/workloads.h"

#define FIELD(name) offsetof(struct selftest_flags, name)

struct selftest_flags {
	uint64_t duration_ns;
	const char *workload;
};

static struct error *flag_length(void *field, const char *text)
{
	TRY(flag_duration(field, text));
	return *(uint64_t *)field >= 100 * NS_PER_MS
		       ? NULL
		       : error_usage("under 100ms there are too few samples to check");
}

static const struct flag flags[] = {
	{ 'd', "duration", "TIME", flag_length, FIELD(duration_ns),
	  "the CPU time of each recording (2s)" },
	{ 0, "workload", "NAME", flag_text, FIELD(workload),
	  "only run what a check measures: idle, faults, loop or stacks" },
	{ 0 },
};

static struct error *run(struct invocation *invocation)
{
	const struct selftest_flags *chosen = invocation->options;
	char program[PATH_MAX] = "";
	bool has_failed = false;
	unsigned workload;

	if (chosen->workload) {
		TRY(error_context(
			parse_choice(chosen->workload, selftest_workload_names, &workload),
			"--workload"));
		return selftest_run_workload(workload, chosen->duration_ns);
	}
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return error_hint(error_system(errno, "cannot find this program"), "mount /proc");
	TRY(selftest_run(&(struct selftest_options){ program, chosen->duration_ns }, stdout,
			 &has_failed));
	invocation->status = has_failed;
	return NULL;
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "check counts and stacks on this machine against known work",
	.usage = "[FLAGS]",
	.details =
		"It takes under a minute, and measures only processes of its own. If a check fails,\n"
		"it prints what a bug report needs, and the status is 1.\n",
	.examples = "  pmcprof selftest\n",
	.flags = (const struct flag_group[]){ { flags, 0 }, { 0 } },
	.options_size = sizeof(struct selftest_flags),
	.defaults = &(struct selftest_flags){ .duration_ns = 2 * NS_PER_S },
	.run = run,
};
