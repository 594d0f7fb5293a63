/*
 * A library to preload, which makes a process see another machine: the files in the folder
 * $SIMULATED_MACHINE in place of those in /sys and /proc, and a perf_event_open that follows that
 * machine's drivers. tests/e2e/machines.py builds it and describes what it can do.
 */
#pragma once

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The function that one of ours hides. */
#define REAL(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *real_;                                                    \
		real_ = real_ ?: (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                      \
	})

#define EXPORTED __attribute__((visibility("default")))
#define NEVER_NS (UINT64_C(1) << 50)
#define REAL_CPUS 2

/* files.c. Paths are relative to the machine's folder; a missing file is "". */
struct line {
	char text[1024];
};

__attribute__((format(printf, 1, 2))) struct line machine_read(const char *path_format, ...);
void machine_append(const char *path, const char *text);
long setting_number(const char *name, long otherwise);
bool setting_is(const char *name, const char *value);
bool kernel_is_before(int major, int minor);
/* `list` is as in sysfs: "0,2-5". */
bool cpu_is_in(const char *list, int cpu);

/* drivers.c */
enum counter_kind {
	COUNTER_NONE, /* a software event, or a metric that comes with its slots */
	COUNTER_GENERAL,
	COUNTER_CYCLES,
	COUNTER_INSTRUCTIONS,
	COUNTER_REFERENCE,
	COUNTER_SLOTS,
};

struct simulated_pmu {
	char name[256];
	uint32_t type;
	const struct pmu_driver *driver;
	struct line cpus; /* "" for all */
};

struct simulated_event {
	int fd;
	struct perf_event_attr attr; /* as it was asked for */
	pid_t tid;		     /* -1 for a whole CPU, and -2 - FD for a cgroup */
	int cpu;
	struct simulated_event *leader; /* itself, if it is one */
	struct simulated_event *next_member;

	/* What the driver made of it. A software event has no driver. */
	struct simulated_pmu pmu;
	enum counter_kind counter;
	double per_ns; /* how often it occurs */

	/* counters.c */
	bool is_enabled; /* as its owner sees it */
	bool is_starved; /* its group can never have its counters */
	int clock_fd;	 /* while it takes turns, tells how long it has been enabled; else -1 */
	bool has_turn;
	uint64_t turn_order; /* how long it has had counters */
	uint64_t enabled_ns; /* of a whole CPU, up to enabled_at_ns */
	uint64_t enabled_at_ns;
};

struct pmu_driver {
	const char *name;
	/* Like the kernel's event_init: 0, or an errno value. */
	int (*event_init)(struct simulated_event *event);
	bool is_core;
	unsigned general_counters;
	unsigned fixed_counters;  /* a bit for each counter_kind */
	unsigned hardware_events; /* a bit for each perf_hw_id */
	/* For each perf_hw_cache_id, a letter for each operation and result: see generic_init. */
	const char *cache_events[PERF_COUNT_HW_CACHE_MAX];
};

/* Finds the event's PMU and asks its driver: 0, or an errno value. */
int driver_init_event(struct simulated_event *event);

/* counters.c. What is wanted of one PMU, by counter_kind. */
struct counter_demand {
	unsigned counts[COUNTER_SLOTS + 1];
};

void demand_add_group(struct counter_demand *demand, const struct simulated_event *leader);
bool demand_fits(struct counter_demand demand, const struct pmu_driver *driver);

/* Takes over an event that has been opened, and from then on serves its descriptor. */
void counters_add(struct simulated_event *event);
struct simulated_event *counters_find(int fd);

/* open.c. Opens the kernel's event that stands in for a simulated one. */
int open_backing(const struct simulated_event *event, struct perf_event_attr attr, int group_fd);
