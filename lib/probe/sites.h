/*
 * The instructions to probe, gathered function by function.
 *
 * The end of a call is seen by probing return instructions, which changes nothing in the program.
 * The kernel's return probes replace the return address instead, and that kills a program which
 * throws, walks or switches its stack meanwhile. But on x86-64 they spare a costly single step, so
 * they are used where none of that can happen: in a closed function, which is orderly and calls
 * only closed ones, and only if no signal handler can do it either.
 */
#pragma once

#include "base/table.h"
#include "probe/attach.h"
#include "probe/objects.h"

enum {
	SITES_MOST = 100000
};

struct code_place {
	uint64_t object;
	uint64_t address; /* link-time */
};

struct code_range {
	struct code_place start;
	uint64_t size;
};

struct sites {
	const struct probe_objects *objects;
	struct table cookies;	/* by place */
	struct table returns;	/* struct code_place: entries that take a return probe too */
	struct table heights;	/* by place: how deep its calls go, if it is closed */
	struct table followed;	/* struct code_range: those whose exits are wanted, in order */
	bool may_probe_returns; /* of closed functions, by the kernel's means */
	size_t followed_count;	/* those of them that are done */
};

struct sites sites_empty(const struct probe_objects *objects);
void sites_release(struct sites *sites);

MUST_CHECK struct error *sites_add(struct sites *sites, struct code_place place, uint32_t actions,
				   uint32_t function);

struct entry_wish {
	uint32_t actions;
	uint32_t function; /* with PROBE_ENTER */
	bool may_be_late;  /* by a few instructions, if that is cheaper */
	bool wants_exits;
};

/*
 * Probes the beginning of a function, unless the kernel cannot. Its exits are its return
 * instructions, and those of all that it jumps to: its cold part, and its tail calls.
 */
MUST_CHECK struct error *sites_add_function(struct sites *sites, struct code_range function,
					    struct entry_wish wish, bool *is_probed);

/* Replaces list with the sites in one object. */
MUST_CHECK struct error *sites_list(const struct sites *sites, size_t object,
				    struct probe_sites *list);

/* The symbol stands for a jump to a function in another object. */
bool sites_is_stub(const char *name);
