#include "perf/permission.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"

int perf_paranoid_level(void)
{
	return (int)file_read_number(2, "/proc/sys/kernel/perf_event_paranoid");
}

bool perf_is_privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	SCOPED(buffer) map = { 0 };

	/* Only the initial user namespace maps every user id. */
	if (error_absent(file_read(&map, "/proc/self/uid_map")) &&
	    !strstr((char *)map.bytes, "4294967295"))
		return false;
	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(CAP_PERFMON)].effective & CAP_TO_MASK(CAP_PERFMON) ||
	       sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN);
}

static const char *capability_needed(void)
{
	struct utsname system;

	/* The level that Debian and Android add is checked with capable(CAP_SYS_ADMIN). */
	if (perf_paranoid_level() > PERF_ACCESS_USER_SPACE)
		return "CAP_SYS_ADMIN (at this level CAP_PERFMON is not enough)";
	return uname(&system) == 0 && strverscmp(system.release, "5.8") < 0 ? "CAP_SYS_ADMIN"
									    : "CAP_PERFMON";
}

struct perf_advice perf_permission_advice(enum perf_access needed)
{
	struct perf_advice advice;

	/* From level 2 down, CAP_PERFMON allows everything. */
	snprintf(advice.text, sizeof(advice.text),
		 "run as root or with %s, or `sysctl kernel.perf_event_paranoid=%d`",
		 capability_needed(), perf_is_privileged() ? PERF_ACCESS_USER_SPACE : needed);
	return advice;
}
