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

/* Call it with each function's code first: on ARM it chooses between ARM and Thumb code. */
void disassembler_start_function(struct disassembler *disassembler, const uint8_t *code,
				 size_t size, uint64_t address);

struct disassembly {
	size_t size;	 /* at least 1 */
	uint64_t target; /* of a direct call or jump; otherwise 0 */
	char text[224];
};

/* Decodes the first instruction of non-empty code. Bytes that are no instruction give `.byte`. */
struct disassembly disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				       size_t size, uint64_t address);
