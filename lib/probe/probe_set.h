/*
 * The instructions that get a uprobe, gathered function by function.
 *
 * The end of a call is normally seen by a uprobe on each return instruction, which changes nothing
 * in the program. A uretprobe is much cheaper on x86-64, but it replaces the return address, which
 * kills a program that throws, walks or switches its stack meanwhile. So one is used only where
 * none of that can happen: in a function that has a simple stack (see control_flow.h) and calls
 * only such functions, and only if no signal handler can do it either.
 */
#pragma once

#include "base/table.h"
#include "probe/attach.h"
#include "probe/objects.h"

enum {
	MOST_PROBES = 100000
};

struct code_place {
	WITHOUT_PADDING(uint64_t object; uint64_t address; /* link-time */)
};

struct code_range {
	struct code_place start;
	uint64_t size;
};

struct probe_point {
	struct code_place key;
	union probe_cookie cookie;
	bool has_uretprobe; /* as well as a uprobe */
};

/* How deep the calls under a function go, if a uretprobe is safe in it. */
struct call_depth {
	struct code_place key;
	unsigned depth;
};

/* A function whose exits need probes. */
struct followed_function {
	struct code_place key;
	uint64_t size;
};

/* Set `objects`, and leave the rest zero. */
struct probe_set {
	const struct probe_objects *objects;
	bool may_use_uretprobes;
	TABLE(struct probe_point) points;
	TABLE(struct call_depth) depths;
	TABLE(struct followed_function) followed; /* also the work list */
	size_t followed_count;			  /* how many of those are done */
};

void probe_set_release(struct probe_set *probes);

MUST_CHECK struct error *probe_set_add(struct probe_set *probes, struct code_place place,
				       uint32_t actions, uint32_t function);

struct entry_request {
	uint32_t actions;
	uint32_t function; /* with PROBE_ENTER */
	bool may_be_late;  /* the probe may lie a few instructions in, if that is cheaper */
	bool wants_exits;
};

/*
 * Adds a probe at a function's entry, unless the kernel cannot put one there. Its exits are its
 * return instructions and those of all code that it jumps to: its cold part and its tail calls.
 */
MUST_CHECK struct error *probe_set_add_function(struct probe_set *probes,
						struct code_range function,
						struct entry_request request, bool *is_probed);

/* Replaces list with the uprobes of one object. */
MUST_CHECK struct error *probe_set_list(const struct probe_set *probes, size_t object,
					struct uprobes *list);

/* Whether the symbol is a PLT stub, NAME@plt. */
bool is_plt_stub(const char *name);
