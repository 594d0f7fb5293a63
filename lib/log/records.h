/* What a log holds. pmcprof-log(5) describes how it is laid out in bytes. */
#pragma once

#include <stddef.h>

#include "base/object_id.h"

#define LOG_DEFAULT_PATH "profile.pmc"
#define LOG_KERNEL_PATH "[kernel.kallsyms]"
#define LOG_OFF_CPU_EVENT "off-cpu"
#define LOG_RUN_QUEUE_EVENT "run-queue"
#define LOG_HEAP_EVENT "heap-allocated"
#define LOG_LIVE_HEAP_EVENT "heap-live" /* no log has it: readers derive it */
#define LOG_NO_CPU UINT32_MAX

enum {
	LOG_FORMAT_VERSION = 1,
	LOG_MOST_EVENTS = 256,
	LOG_MOST_CPUS = 8192,
	LOG_LONGEST_NAME = 8191,  /* bytes; the writer cuts a longer one */
	LOG_DEEPEST_STACK = 8192, /* frames; a deeper stack keeps its innermost ones */
};

enum log_unit {
	LOG_UNIT_EVENTS,
	LOG_UNIT_NANOSECONDS,
	LOG_UNIT_BYTES,
	LOG_UNITS,
};

/* An event as it was really opened. */
struct log_event {
	const char *name;
	enum log_unit unit; /* of its samples' periods */
	/*
	 * Its own index, or that of the event whose samples read it. Each such reading is a sample
	 * of its own right after the leader's, with the same time and stack, and the counter's
	 * change as its period.
	 */
	uint32_t leader;
	uint32_t type;
	uint64_t config[3];
	uint64_t frequency_hz; /* 0 if it was sampled by period */
	uint64_t period;
	bool excludes_user;
	bool excludes_kernel;
	uint8_t precision;
	bool is_kernel_denied; /* it excludes the kernel for lack of privilege, not by request */
	bool lacks_some_cpus;  /* only some kinds of core have it */
	bool needs_counter;    /* of a PMU, so it may be multiplexed */
};

/*
 * What the kernel counted of an event since the last such record; log/coverage.h turns the sum into
 * a coverage. The members of a group, which are sampled together, repeat their leader's figures.
 */
struct log_event_count {
	uint32_t event;
	uint64_t count;
	uint64_t sampled;    /* the part of count that the periods of samples add up to */
	uint64_t enabled_ns; /* for how long it should have counted */
	uint64_t running_ns; /* and for how long it did */
	uint64_t exited_threads;
};

struct log_header {
	const char *host;
	const char *kernel;
	const char *arch;    /* as uname -m gives it */
	const char *command; /* the target, in words */
	const char *unwind;  /* "auto", "fp" or "none" */
	uint64_t start_unix_ns;
	const struct log_event *events;
	size_t event_count;
	const char *walker; /* as chosen: "auto", "kernel" or "copy"; NULL or "" if not said */
};

/* The kind says what a frame's offset counts from. */
enum log_object_kind {
	LOG_OBJECT_FILE,    /* the start of the file */
	LOG_OBJECT_VDSO,    /* the start of its image */
	LOG_OBJECT_KERNEL,  /* the symbol `anchor`, modulo 2^64; address 0 if that is "" */
	LOG_OBJECT_MODULE,  /* the module's load address */
	LOG_OBJECT_JIT,	    /* address 0; code in no ELF file, one object for each process */
	LOG_OBJECT_UNKNOWN, /* address 0; no mapping held the address */
	LOG_OBJECT_MANAGED, /* nothing; a source file of a runtime's code: see managed_offset */
	LOG_OBJECT_KINDS,
};

/* Which frames in a runtime's own file an analysis leaves out, unless it is asked for them. */
enum log_folding {
	LOG_FOLD_NONE,
	LOG_FOLD_BETWEEN, /* those between two managed frames */
	LOG_FOLD_CALLEES, /* all that a managed frame leads to, and its callers that have no name */
	LOG_FOLDINGS,
};

enum {
	MANAGED_LINE_BYTES = 2, /* so that a return address less 1 is in the same line */
	MANAGED_FUNCTION_BYTES = 1 << 25,
};

/* The offset of a line in a managed object's nth function. A line past 16 million counts as 0. */
static inline uint64_t managed_offset(uint32_t function, uint32_t line)
{
	uint64_t within = (uint64_t)line * MANAGED_LINE_BYTES;

	return (uint64_t)function * MANAGED_FUNCTION_BYTES +
	       (within < MANAGED_FUNCTION_BYTES ? within : 0) + 1;
}

struct log_object {
	enum log_object_kind kind;
	const char *path; /* as the process saw it; in brackets if it is no file */
	struct object_id id;
	uint64_t link_bias; /* offset + link_bias is the link-time address of code; 0 if unknown */
	const char *anchor; /* for the kernel; the runtime of managed code; otherwise "" */
	uint32_t pid;	    /* for JIT code, the PID in its perf-PID.map; otherwise 0 */
	enum log_folding folding;
};

/* A thread that is renamed or that runs exec is defined again. */
struct log_thread {
	uint32_t pid;
	uint32_t tid;
	const char *name;
	const char *process_name;
	const char *command_line; /* of the process, with spaces between its words; "" if unknown */
};

/* A function that the recorder could see, by its mangled name; "" if only its range is known. */
struct log_symbol {
	uint32_t object;
	uint64_t offset;
	uint64_t size;
	const char *name;
};

/* The source line of a range of code that has no debug file, such as JIT code. */
struct log_line {
	uint32_t object;
	uint64_t offset;
	uint64_t size;
	const char *file;
	uint32_t line;
};

enum {
	LOG_FRAME_RETURN = 1, /* a return address: the call is at offset - 1 */
	LOG_FRAME_GUESS = 2,  /* found by scanning the stack */
};

struct log_frame {
	WITHOUT_PADDING(uint64_t offset; uint32_t object; uint32_t flags;)
};

/* Why the walk of a stack ended. */
enum log_stack_end {
	LOG_STACK_WHOLE,	 /* at the true root */
	LOG_STACK_GUESSED,	 /* at a root, but through guessed frames */
	LOG_STACK_CUT,		 /* at the end of the copy, or at LOG_DEEPEST_STACK */
	LOG_STACK_NO_RULE,	 /* at a frame that nothing describes */
	LOG_STACK_FRAME_POINTER, /* where the kernel's walk of frame pointers did */
	LOG_STACK_NOT_WALKED,	 /* at the sampled address */
	LOG_STACK_ENDS,
};

/*
 * A stack is the id of its innermost node; a node's parent is its caller, and has a lower id.
 * Ids below LOG_FIRST_NODE have no frame: they are the roots, and each is a log_stack_end.
 */
enum {
	LOG_FIRST_NODE = LOG_STACK_ENDS
};

struct log_node {
	WITHOUT_PADDING(uint32_t parent; uint32_t frame;)
};

enum log_attribute_kind {
	LOG_ATTRIBUTE_BRANCH, /* a taken branch; a sample has the newest first */
	LOG_ATTRIBUTE_DATA,   /* the memory that the sampled instruction touched */
};

enum {
	LOG_BRANCH_MISPREDICTED = 1,
	LOG_BRANCH_PREDICTED = 2, /* with neither, the processor does not say */
	LOG_BRANCH_FILTERED = 4,  /* branches of other kinds were left out of the records */
	LOG_DATA_IN_OBJECT = 1,	  /* `from` is the address, in an object that was stripped */
};

/*
 * What a sample may have besides its stack. `from` and `to` are frames. Data has a
 * perf_mem_data_src, a mapping, and a mangled name or "". The members that a kind does not use are
 * zero.
 */
struct log_attribute {
	WITHOUT_PADDING(uint32_t kind; uint32_t flags; uint32_t from; uint32_t to;
			uint64_t data_source; const char *mapping; const char *variable;)
};

struct log_attribute_ref {
	uint32_t id;
	uint32_t latency; /* of a data access, in cycles; 0 if unknown */
};

struct log_sample {
	uint64_t time_ns; /* since the start, to the microsecond; nearly in order */
	uint64_t period;  /* the events or nanoseconds that it stands for */
	uint32_t event;
	uint32_t thread;
	uint32_t cpu;	/* or LOG_NO_CPU */
	uint32_t stack; /* has at least one frame */
	/* For readers: a range of the attribute_refs that came with it. */
	uint32_t first_attribute;
	uint32_t attribute_count;
};

enum log_heap_change_kind {
	LOG_HEAP_ALLOCATED,
	LOG_HEAP_FREED, /* by the program, or by its exec */
	LOG_HEAP_LEFT_AT_EXIT,
	LOG_HEAP_CHANGE_KINDS,
};

/* The start or the end of a sampled allocation. */
struct log_heap_change {
	enum log_heap_change_kind kind;
	uint32_t sample;     /* of an allocation, for readers: its index in the block */
	uint64_t block;	     /* its number, which holds for the whole recording */
	uint64_t size_bytes; /* of an allocation, as it was asked for */
	uint64_t time_ns;    /* of an end, as for a sample */
};

enum log_count_cause {
	LOG_COUNT_READ,
	LOG_COUNT_EXIT,
	LOG_COUNT_SWITCH,
};

/* The reading of a counter that is not sampled. It is no part of a profile. */
struct log_count {
	const char *event;
	enum log_count_cause cause;
	uint32_t pid;
	uint32_t cpu; /* or LOG_NO_CPU */
	uint64_t time_ns;
	uint64_t value;
};

/* Running totals since the start of the recording. */
struct log_totals {
	uint64_t time_ns;
	uint64_t samples;      /* written to the log */
	uint64_t lost;	       /* samples that found the kernel's ring, or the recorder, full */
	uint64_t dropped;      /* samples that found the sink's backlog full */
	uint64_t throttled;    /* times that the kernel paused an event for sampling too fast */
	uint64_t lost_records; /* of mappings and threads: names after them may be missing */
	uint64_t joined; /* stacks deeper than the copy, completed by proof from a recent one */
	uint64_t walked_in_kernel; /* samples that needed no stack copy */
	uint64_t lost_frees;	   /* of sampled allocations, which thus seem to be live */
	uint64_t unseen_heaps;	   /* programs whose allocations the heap library could not see */
};

void log_totals_subtract(struct log_totals *totals, const struct log_totals *earlier);

/* A word for each log_stack_end, and NULL. */
extern const char *const log_stack_end_names[LOG_STACK_ENDS + 1];
