#include "target/cpuset.h"

#include <sched.h>
#include <string.h>

#include "base/file.h"

enum {
	MOST_CPUS = 8192 /* the kernel's largest NR_CPUS */
};

struct error *cpuset_add_affinity(uint32_t tid, const struct id_list *among, struct id_list *cpus)
{
	cpu_set_t mask[MOST_CPUS / CPU_SETSIZE];

	if (sched_getaffinity((pid_t)tid, sizeof(mask), mask) != 0)
		return NULL;
	ARRAY_EACH(cpu, among)
		if (CPU_ISSET_S(*cpu, sizeof(mask), mask))
			TRY(id_list_add(cpus, *cpu));
	return NULL;
}

static const char *first_line(struct buffer *text)
{
	*strchrnul((char *)text->bytes, '\n') = 0;
	return (char *)text->bytes;
}

static bool read_cpuset(uint32_t tid, struct id_list *cpus)
{
	SCOPED(buffer) group = { 0 };
	SCOPED(buffer) list = { 0 };

	if (!error_absent(tid ? file_read(&group, "/proc/%u/cpuset", tid)
			      : file_read(&group, "/proc/self/cpuset")))
		return false;

	const char *path = first_line(&group);

	/* The first is of cgroup v2, and the second of v1. */
	return (error_absent(file_read(&list, "/sys/fs/cgroup%s/cpuset.cpus.effective", path)) ||
		error_absent(
			file_read(&list, "/sys/fs/cgroup/cpuset%s/cpuset.effective_cpus", path))) &&
	       error_absent(parse_id_list(first_line(&list), cpus));
}

struct error *cpuset_add_reachable(uint32_t tid, const struct id_list *among, struct id_list *cpus)
{
	AUTO_ARRAY struct id_list allowed = { 0 };

	TRY(cpuset_add_affinity(tid, among, cpus));
	if (cpus->count >= among->count)
		return NULL;

	bool is_known = read_cpuset(tid, &allowed);

	ARRAY_EACH(cpu, among)
		if (!is_known || id_list_contains(&allowed, *cpu))
			TRY(id_list_add(cpus, *cpu));
	return NULL;
}
