/* The parts of a file that describe its stack frames. */
#pragma once

#include "base/cursor.h"
#include "elf/file.h"

/*
 * Bytes that are read a page at a time, on first use. Few of a large program's rules are ever
 * needed, so its first sample costs little time and memory.
 */
struct elf_span {
	uint8_t *bytes;
	size_t size;
	uint64_t address; /* link-time */

	const struct elf_file *file; /* NULL: all the bytes are there, and are not ours */
	uint64_t offset;
	bool *has_page;
	bool is_32_bit; /* the addresses in it are */
};

struct arm_exidx {
	struct elf_span segment; /* all of the one that holds the index, and so .ARM.extab too */
	uint64_t index_address;
	uint64_t index_bytes;
};

/* Reads nothing yet. Leaves *out as it is if size is 0 or over 1 GiB. file must outlive it. */
MUST_CHECK struct error *elf_span_create(const struct elf_file *file, uint64_t offset,
					 uint64_t address, uint64_t size, struct elf_span *out);
/* A cursor over part of a span; a failed one if that part is outside it or cannot be read. */
struct cursor elf_span_cursor(const struct elf_span *span, uint64_t offset, uint64_t size);
void elf_span_release(struct elf_span *span);

/* Each leaves an empty span if the file has no such part. file must outlive the span. */
MUST_CHECK struct error *elf_eh_frame_header(const struct elf_file *file, struct elf_span *out);
/* address is where the header says that it lies, or 0. */
MUST_CHECK struct error *elf_eh_frame(const struct elf_file *file, uint64_t address,
				      struct elf_span *out);
MUST_CHECK struct error *elf_arm_exidx(const struct elf_file *file, struct arm_exidx *out);
void elf_debug_frame(struct elf_file *file, struct elf_span *out);

/* Whether a link-time address lies in a table of PLT stubs. */
bool elf_is_in_plt(const struct elf_file *file, uint64_t address);
