/*
 * Follows the paths through code from an address, stepping over calls, and emulates each. Every
 * instruction is visited once. The fall-through side of a branch comes first, since compilers put
 * the likely path there.
 */
#pragma once

#include "unwind/code.h"
#include "unwind/emulator.h"

enum {
	MOST_PATH_INSNS = 8192,
	MOST_WAITING_PATHS = 48,
	VISITED_BITS = 14,
};

struct code_path {
	uint64_t address;
	struct emulator emulator;
	uint64_t
		condition_end; /* up to here, instructions have a condition that the path has met */
	/* Of the calls on the path, the last one that was made with the least on the stack: */
	bool has_called;
	struct formula call_sp;
	uint64_t call_target;
};

struct path_search {
	struct code_source *code;
	struct insn insn;      /* the current one */
	struct code_path path; /* just before it runs */
	bool is_incomplete;    /* some code was left out: unreadable, or past a limit */

	bool has_insn;
	bool has_path;
	size_t insns_left;
	size_t waiting_count;
	struct code_path waiting[MOST_WAITING_PATHS];
	uint32_t visited[1 << VISITED_BITS];
};

/* `known` is as for emulator_start. most_insns is at most MOST_PATH_INSNS. */
void path_search_start(struct path_search *search, struct code_source *code, uint64_t address,
		       uint32_t known, size_t most_insns);
/* Moves to the next instruction. False when there is none. */
bool path_search_next(struct path_search *search);
/* Goes no further on the current path. */
void path_search_abandon(struct path_search *search);

/*
 * i386 code pushes arguments, and leaves them there if the call never returns. A path through such
 * a call runs on into other code with a wrong stack pointer.
 */
bool path_may_leave_arguments(struct code_source *code, uint64_t return_address);
