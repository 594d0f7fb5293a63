/* Machine code of any supported architecture as text, through Capstone. */
#pragma once

#include "base/error.h"
#include "elf/file.h"

struct disassembler;

/* Fails, with a message for the user, if Capstone or its support for that file is missing. */
MUST_CHECK struct error *disassembler_create(const struct elf_file *file,
					     struct disassembler **out);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_AUTO(disassembler)

struct instruction {
	size_t size;	 /* at least 1 */
	uint64_t target; /* of a direct call or jump; otherwise 0 */
	char text[224];
};

/* The first instruction in code, which is not empty. Bytes that are none come as `.byte`. */
struct instruction disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				       size_t size, uint64_t address);
