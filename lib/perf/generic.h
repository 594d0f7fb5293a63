/* The kernel's own names for hardware, cache and software events, which need no table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	GENERIC_LONGEST_NAME = 40
};

struct generic_event {
	char name[GENERIC_LONGEST_NAME];
	const char *alias; /* or NULL */
	uint32_t type;
	uint64_t config;
	char description[64];
	const char *arm_name; /* the same event in an Arm PMU's sysfs folder, or NULL */
};

/* False past the last one. */
bool generic_at(size_t index, struct generic_event *out);
/* By name or alias, in any letter case. If it is the alias, out->name is the alias too. */
bool generic_find(const char *name, struct generic_event *out);
