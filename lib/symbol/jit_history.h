/* The functions that a runtime has generated, with what is known of when each got its address. */
#pragma once

#include "symbol/name_map.h"

/* A moment that is known only to lie between two times. */
struct time_window {
	uint64_t earliest_ns;
	uint64_t latest_ns;
};

#define ANY_TIME ((struct time_window){ 0, UINT64_MAX })

/* All zeroes is an empty one. */
struct jit_history {
	struct name_map functions;
	ARRAY(struct jit_arrival) arrivals; /* one for each function */
	ARRAY(uint64_t) snapshot_ends_ns;
	uint64_t settled_ns; /* no function that is added later has arrived before this */
};

void jit_history_release(struct jit_history *history);

/* Copies the name. lines_at is for the caller: where the function's lines are, or 0. */
MUST_CHECK struct error *jit_history_add(struct jit_history *history, struct elf_symbol function,
					 struct time_window arrival, uint64_t lines_at);
/* The runtime lists its functions afresh. Those that are not added again are gone by time_ns. */
MUST_CHECK struct error *jit_history_start_snapshot(struct jit_history *history, uint64_t time_ns);

enum jit_verdict {
	JIT_UNLISTED,  /* a name may yet come */
	JIT_AMBIGUOUS, /* functions of different names may have been there */
	JIT_NAMED,
};

struct jit_match {
	enum jit_verdict verdict;
	/* The rest is for JIT_NAMED. The name's pointer stands for this one function. */
	struct elf_symbol function;
	const struct jit_history *history;
	uint64_t lines_at;
	uint64_t earliest_ns; /* of its arrival, which may follow the time that was asked for */
	bool is_last;	      /* it is the answer for later times too, until the history grows */
};

/* What was at address at time_ns. Code that ran before it was listed gets its first name. */
struct jit_match jit_history_find(const struct jit_history *history, uint64_t address,
				  uint64_t time_ns);
