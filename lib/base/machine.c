#include "base/machine.h"

#include <sys/param.h>
#include <sys/sysinfo.h>

enum {
	AMPLE_MIB = 512,
	LEAST_MIB = 32,
};

uint64_t machine_share_bytes(uint64_t usual_bytes)
{
	struct sysinfo system = { 0 };

	sysinfo(&system);

	uint64_t memory_mib = (uint64_t)system.totalram * system.mem_unit >> 20 ?: AMPLE_MIB;

	return usual_bytes * MIN(MAX(memory_mib, LEAST_MIB), AMPLE_MIB) / AMPLE_MIB;
}
