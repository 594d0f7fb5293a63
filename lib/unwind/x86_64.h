/* x86-64's registers, and the encoding of its instructions and i386's, up to AVX-512. */
#pragma once

#include "base/cursor.h"

/* DWARF numbers. */
// clang-format off
enum { AX, DX, CX, BX, SI, DI, BP, SP, R8, R9, R10, R11, R12, R13, R14, R15 };
// clang-format on

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	MAP_0F = 1,
	MAP_0F38 = 2,
	MAP_0F3A = 3,
};

/* The fields of an instruction. Its registers are numbered as in the encoding, not as in DWARF. */
struct x86_fields {
	bool is_i386;
	uint8_t rex;
	uint8_t repeat; /* the F2 or F3 prefix */
	bool is_16_bit;
	bool has_short_address;
	bool has_segment;
	bool is_vex;
	uint8_t vex_register;
	uint8_t map;
	uint8_t opcode;

	uint8_t reg;
	uint8_t rm;
	bool is_rm_register;
	bool is_rip_relative;
	bool is_absolute; /* i386 has this in its place */
	bool has_no_base;
	bool is_plain_memory; /* rm + displacement, with no index */
	int32_t displacement;
	int64_t immediate;
};

/* Steps over one instruction. False if the bytes are none. */
bool x86_64_read_fields(struct cursor *in, struct x86_fields *out);
bool i386_read_fields(struct cursor *in, struct x86_fields *out);
