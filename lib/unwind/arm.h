/* 32-bit ARM: its registers, and what the decoders of its two instruction sets share. */
#pragma once

#include "unwind/arch.h"

enum {
	ARM_FP = 11,
	ARM_IP = 12,
	ARM_SP = 13,
	ARM_LR = 14,
	ARM_PC = 15,
	ARM_WORD_BYTES = 4,
};

/* A load or store of one register, or of two that lie side by side in memory. */
struct arm_access {
	bool is_load;
	bool is_word;
	bool has_offset; /* the address is the base plus a constant */
	bool is_post_index;
	bool writes_base;
	unsigned base;
	int32_t offset;
	size_t count;
	unsigned regs[2];
};

/* Each adds to insn. A write to pc is a jump of the kind that the source suggests. */
void arm_clobber(struct insn *insn, unsigned reg);
void arm_set(struct insn *insn, unsigned reg, unsigned base, uint32_t offset);
void arm_add(struct insn *insn, unsigned reg, unsigned first, unsigned second, bool subtracts);
void arm_compare(struct insn *insn, unsigned first, unsigned second);
void arm_jump_through(struct insn *insn, unsigned reg);
void arm_describe_access(struct insn *insn, const struct arm_access *access);

/* These groups have the same fields in both sets, with a Thumb instruction's first half on top. */
void arm_describe_multiple(struct insn *insn, uint32_t word);
void arm_describe_coprocessor(struct insn *insn, uint32_t word);
void arm_describe_vector_access(struct insn *insn, uint32_t word);

/* The target is `distance` bytes from `from`, and in Thumb code if that is. */
void arm_branch(struct insn *insn, enum insn_flow flow, uint64_t from, int32_t distance);

bool arm_a32_decode(struct cursor code, struct insn *insn);
bool arm_thumb_decode(struct cursor code, struct insn *insn);

/* Judges by the instructions. A sample does not have the status register, which would tell. */
bool arm_is_thumb_code(const struct code_window *code);
