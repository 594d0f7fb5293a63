/* What kernel.perf_event_paranoid and the capabilities allow. */
#pragma once

#include <stdbool.h>

/* Each is the highest kernel.perf_event_paranoid that allows it without a capability. */
enum perf_access {
	PERF_ACCESS_RAW_TRACEPOINTS = -1,
	PERF_ACCESS_WHOLE_CPUS = 0,
	PERF_ACCESS_KERNEL = 1,
	PERF_ACCESS_USER_SPACE = 2,
};

struct perf_advice {
	char text[160];
};

int perf_paranoid_level(void);
/* Whether this process has CAP_PERFMON or CAP_SYS_ADMIN, outside of any user namespace. */
bool perf_is_privileged(void);

/* The cure for a refusal, right for this kernel and its setting. It starts "run as root". */
struct perf_advice perf_permission_advice(enum perf_access needed);
