/* Which processor a CPU is, as /proc/cpuinfo tells it. */
#pragma once

#include "base/text.h"
#include "perf/pmu.h"

/* Arm's MIDR_EL1 without its variant and revision, which no event depends on. */
#define MIDR_OF(implementer, part) ((uint64_t)(implementer) << 24 | 0xf << 16 | (part) << 4)
#define MIDR_MODEL_MASK MIDR_OF(0xff, 0xfff)

struct cpu_id {
	char vendor[16]; /* on x86: "GenuineIntel", "AuthenticAMD" */
	unsigned family;
	unsigned model;
	unsigned stepping;
	uint64_t midr;		    /* on Arm; else 0 */
	unsigned variant, revision; /* on Arm */
	bool is_virtual;	    /* on x86, a hypervisor says that it is there */
};

/* That of the first CPU of a core PMU, or of the machine if `core` is NULL. Zeroes if unknown. */
struct cpu_id cpu_id_read(const char *sysfs, const struct pmu *core);
/* As a mapfile.csv has it: "GenuineIntel-6-8F-8" or "0x410fd0c0". */
struct phrase cpu_id_text(const struct cpu_id *id);

static inline bool cpu_id_is_intel(const struct cpu_id *id)
{
	return strcmp(id->vendor, "GenuineIntel") == 0;
}
