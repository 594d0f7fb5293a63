#include "pmcprof/target_flags.h"

#include "target/target.h"

#define FIELD(name) offsetof(struct target_options, name)

struct error *flag_process_name(void *field, const char *text)
{
	return ARRAY_PUSH((struct target_names *)field, text);
}

const struct flag target_flags[] = {
	{ 'p', "pid", "PID,...", flag_ids, FIELD(pids), "running processes" },
	{ 0, "name", "NAME", flag_process_name, FIELD(names),
	  "running processes of this name or wildcard" },
	{ 0, "tree", NULL, flag_switch, FIELD(has_tree),
	  "with -p or --name: also their running descendants" },
	{ 't', "tid", "TID,...", flag_ids, FIELD(tids), "running threads" },
	{ 'a', "all-cpus", NULL, flag_switch, FIELD(all_cpus), "the whole system" },
	{ 'C', "cpu", "CPULIST", flag_ids, FIELD(cpus),
	  "all that runs on these CPUs, as in 0,2-3" },
	{ 0, "cgroup", "PATH", flag_text, FIELD(cgroup), "all that runs in a cgroup" },
	{ 'd', "duration", "TIME", flag_duration, FIELD(duration_ns), "stop after this long" },
	{ 0 },
};
