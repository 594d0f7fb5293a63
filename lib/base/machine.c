#include "base/machine.h"

#include <sys/param.h>
#include <sys/sysinfo.h>

enum {
	AMPLE_MIB = 512,
	SMALL_MIB = 200,
	LEAST_MIB = 32,
};

static uint64_t memory_mib(void)
{
	struct sysinfo system = { 0 };

	sysinfo(&system);
	return (uint64_t)system.totalram * system.mem_unit >> 20 ?: AMPLE_MIB;
}

bool machine_is_small(void)
{
	return memory_mib() < SMALL_MIB;
}

uint64_t machine_share_bytes(uint64_t usual_bytes)
{
	uint64_t mib = memory_mib();

	return usual_bytes * MIN(MAX(mib, LEAST_MIB), AMPLE_MIB) / AMPLE_MIB;
}
