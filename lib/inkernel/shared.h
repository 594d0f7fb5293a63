/* What the BPF program and the recorder both read and write. */
#pragma once

#include <linux/types.h>

enum {
	/* Rules are taught for a chunk of code at a time, with an index entry for each stretch. */
	WALK_CHUNK_BITS = 16,
	WALK_STRETCH_BITS = 8,
	WALK_STRETCHES = 1 << (WALK_CHUNK_BITS - WALK_STRETCH_BITS),

	WALK_RULE_BITS = 14,
	WALK_RULES = 1 << WALK_RULE_BITS,
	WALK_ARENA_WORDS = 1 << 20,
	WALK_DIRECTORY_ALIGNMENT = 16,
	WALK_SITE_SET_BITS = 13,
	WALK_SITE_WAYS = 4,
	WALK_MAPPINGS = 120, /* of one process */
	WALK_PROCESSES = 4096,

	WALK_PIECE_FRAMES = 512, /* a record holds at most this many */
	WALK_PIECES = 16,
	WALK_RUNTIME_WORDS = 2048,
	WALK_RECORD_WORDS = WALK_RUNTIME_WORDS + 2 * WALK_PIECE_FRAMES,
};

/* The first rules are fixed. */
enum {
	WALK_RULE_UNKNOWN, /* the recorder is asked */
	WALK_RULE_COPY,	   /* it has been asked: only the copy can be walked from here */
};

enum walk_rule_kind {
	WALK_UNKNOWN,
	WALK_COPY,
	WALK_FROM_SP, /* the CFA is that register plus cfa_offset */
	WALK_FROM_FP,
	WALK_ROOT,
	WALK_COROUTINE_ROOT,
	WALK_SIGNAL_RETURN,
};

enum walk_fp_kind {
	WALK_FP_SAME,
	WALK_FP_AT_CFA,
	WALK_FP_IS_CFA,
	WALK_FP_LOST,
};

struct walk_rule {
	__s32 cfa_offset;
	__s32 return_offset; /* from the CFA; 0 if the return address is in the link register */
	__s32 fp_offset;
	__u8 kind;
	__u8 fp_kind;
	/* A return address here may be a planted one, so it needs a site of its own. */
	__u16 doubts_return;
};

/*
 * The rules of all objects. The recorder writes them in place, and links each part in only when it
 * is complete. To make room it starts a new epoch, which voids the walks in progress.
 *
 * In the arena, an object has a directory: the position of each of its chunks, or 0. A chunk has
 * WALK_STRETCHES + 1 positions, each of the row that holds the first byte of a stretch, and then
 * the rows: an offset in the chunk, above 16 bits for the rule that starts there.
 */
struct walk_tables {
	__u64 epoch;
	__u64 unused[7];
	struct walk_rule rules[WALK_RULES];
	/* Rules for single addresses, where rows do not tell: walk_site_key, and the rule. */
	__u64 sites[1 << WALK_SITE_SET_BITS][WALK_SITE_WAYS];
	__u32 arena[WALK_ARENA_WORDS];
};

/* `offset` is that of the call, for a return address. */
static inline __u64 walk_site_key(__u32 directory, __u32 offset, __u32 is_return)
{
	return ((__u64)(directory / WALK_DIRECTORY_ALIGNMENT) << 33 | (__u64)offset << 1 |
		is_return)
	       << WALK_RULE_BITS;
}

static inline __u32 walk_site_set(__u64 key)
{
	return (key >> WALK_RULE_BITS) * 0x9e3779b97f4a7c15 >> (64 - WALK_SITE_SET_BITS);
}

/* One program in one process: it changes with exec, and when a pid is used again. */
struct walk_process_key {
	__u64 start_ns;
	__u32 pid; /* in the initial namespace */
	__u32 exec_count;
};

struct walk_mapping {
	__u64 start;
	__u64 end;
	__u32 offset;
	__u32 directory; /* 0 for code that only the copy can be walked through */
	/* Unless it is 0, part of the build id lies at this address while the file is mapped. */
	__u64 mark_address;
	__u64 mark;
};

struct walk_process {
	__u64 serial; /* grows with each table that is published, for any process */
	__u64 epoch;
	__u64 count;
	struct walk_mapping mappings[WALK_MAPPINGS];
};

/*
 * Each CPU has an output event of each kind. The kernel may have put the sample's call chain in a
 * buffer that any other chain overwrites, so only a record that replaces the sample can have one.
 */
enum walk_output_kind {
	WALK_OUTPUT_PLAIN,
	WALK_OUTPUT_KERNEL_CHAIN,
	WALK_OUTPUT_KINDS,
};

enum walk_outcome {
	WALK_GOES_ON, /* the record is a piece of a deep stack, and no sample */
	WALK_WHOLE,
	WALK_CUT,
	/* The rest are notes, and the ordinary sample follows them. */
	WALK_FALLS_BACK,
	WALK_ASKS,
	WALK_ASKS_URGENTLY, /* about a frame that a copy may not reach */
};

/*
 * A frame is a word with its address in the low bits, and above it how many words its stack pointer
 * lies above that of the frame before. WALK_LONG_FRAME there says that the stack pointer is in the
 * next word, along with WALK_NAMES_ITSELF unless the address follows a call.
 */
#define WALK_ADDRESS_BITS 48
#define WALK_LONG_FRAME 0xffffULL
#define WALK_NAMES_ITSELF (1ULL << 63)

struct walk_header {
	__u64 event_id; /* of the event that was opened, which inherited ones also report */
	__u64 period;
	struct walk_process_key process;
	__u64 serial;	     /* of the process's table */
	__u64 asked_address; /* for WALK_ASKS */
	__u16 asked_is_return;
	__u16 outcome;
	__u16 runtime_words;
	__u16 earlier_frame_words; /* in the pieces before */
};

/* The contents of PERF_SAMPLE_RAW start at `padding`, so that the rest is aligned in the ring. */
struct walk_record {
	__u32 unsent;
	__u32 padding;
	struct walk_header header;
	__u64 words[WALK_RECORD_WORDS]; /* the runtime's, and then the frames, innermost first */
};

/* What a runtime's own program has read at this sample. One for each CPU. */
struct walk_payload {
	__u64 count;
	__u64 words[WALK_RUNTIME_WORDS];
};

/* Constants of the program. */
struct walk_settings {
	__u64 plain_sample_type; /* an event whose samples have other fields goes by the copy */
	__u64 address_mask;	 /* strips the signature from a return address */
	__u64 longest_walk_ns;
	/* Where a signal frame has these registers, from the stack pointer at the trampoline. */
	__u32 signal_pc;
	__u32 signal_sp;
	__u32 signal_fp;
	__u32 signal_link;
	__u32 signal_result;
	__u32 signal_call; /* see may_be_clone_child */
	/* Where the kernel's task_struct and perf_event have these members. */
	__u32 task_mm;
	__u32 task_group_leader;
	__u32 task_start_time;
	__u32 task_self_exec_id;
	__u32 event_parent;
	__u32 event_attr;
	__u32 event_rb;
	__u32 event_id;
};

/* The DWARF numbers of the registers that arch->may_be_clone_child reads. */
#define WALK_RESULT_REGISTER 0
#ifdef __aarch64__
#define WALK_CALL_REGISTER 8
#else
#define WALK_CALL_REGISTER 2
#endif
