/* The open counters of one list of events: opening, turning on and off, reading and scaling. */
#pragma once

#include <sys/queue.h>

#include "count/counters.h"
#include "perf/open.h"

/* One event's raw count. Readings come in arrays of meter->width: the events, then the clock. */
struct reading {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t wanted_ns;
	uint64_t missed_ns;  /* that the thread ran before its counters were open */
	unsigned slot_count; /* 0: the event does not exist there */
};

/* What reading a counter yields, from its descriptor or in a PERF_RECORD_READ. */
struct slot_values {
	uint64_t value;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct slot {
	int fd;
	size_t column;
	size_t encoding;
	bool is_leader;
	struct slot_values values; /* as last read */
};

enum bank_reach {
	BANK_ALONE,
	BANK_INHERITED,	 /* descendants add to it */
	BANK_TELLS_EXITS /* and each reports its own part as it exits */
};

/* All the events at one place. */
struct bank {
	LIST_ENTRY(bank) link;
	struct perf_place place;
	enum bank_reach reach;
	ARRAY(struct slot) slots;
};

struct banks {
	ARRAY_MEMBERS(struct bank *);
};

struct column {
	bool is_refused;
	enum count_state refusal;
	bool lacks_kernel;
	bool was_opened;
	bool is_software;    /* so it never waits for a counter */
	bool is_on_one_kind; /* of core: time on the others is no reason to scale it */
	size_t turn;
};

struct meter {
	const struct count_options *options;
	size_t width;
	struct column *columns;
	LIST_HEAD(, bank) banks;
	bool starts_at_exec;
	bool has_started;
	bool is_counting;
	bool has_told_forbidden;
	size_t turn;
	size_t turn_count;
};

static inline size_t meter_clock_column(const struct meter *meter)
{
	return meter->width - 1;
}

/* Counts nothing, and so tells only how long its place ran; it also carries side records. */
extern const struct event meter_dummy;
/* Disabled, and in user space only, which every user may have. */
struct perf_event_attr meter_dummy_attr(void);

MUST_CHECK struct error *meter_prepare(struct meter *meter, const struct count_options *options);
void meter_release(struct meter *meter);
/* Deals the events that are not refused into turns. */
void meter_plan_turns(struct meter *meter);
void meter_set_counting(struct meter *meter, bool is_counting);
void meter_next_turn(struct meter *meter);
/* Sets the inherit bits as the options ask. */
void meter_inherit(const struct meter *meter, struct perf_event_attr *attr);

/* Like perf_open, but a thread or CPU that has gone is no error: *fd is then -1. */
MUST_CHECK struct error *meter_open(const struct event *event, struct perf_event_attr *attr,
				    const struct perf_place *place, int *fd);

/* The meter owns the bank. *out is NULL if the thread or CPU has gone. */
MUST_CHECK struct error *bank_open(struct meter *meter, struct perf_place place,
				   enum bank_reach reach, struct bank **out);
/* Accepts NULL. */
void bank_close(struct bank *bank);
/* Adds a thread's bank on each of these CPUs; with NULL, one for all. */
MUST_CHECK struct error *banks_open(struct banks *banks, struct meter *meter, uint32_t tid,
				    const struct id_list *cpus, enum bank_reach reach);
void banks_close(struct banks *banks);
/* Adds what they have counted since they were opened: one bank, or one thread's on each CPU. */
void banks_add_to(const struct meter *meter, struct bank *const *banks, size_t count,
		  struct reading *sums);

/* Gathers one thread's or one bank's slots into zeroed readings; readings_settle completes them. */
void reading_add_slot(struct reading *reading, const struct slot_values *values);
void readings_settle(const struct meter *meter, struct reading *readings);
void readings_add(const struct meter *meter, struct reading *sums, const struct reading *more);
void readings_subtract(const struct meter *meter, struct reading *sums, const struct reading *less);
/* Fills shown with the part of `now` that the span covers, and then makes `now` the last. */
void readings_over(const struct meter *meter, enum count_span span, const struct reading *now,
		   struct reading *last, struct reading *shown);
struct count reading_scale(const struct meter *meter, size_t column, const struct reading *reading);
