/* The entries of .eh_frame and .debug_frame. Private to this folder. */
#pragma once

#include "elf/unwind_sections.h"
#include "unwind/cfi_span.h"

/* A frame description entry, together with the common entry that it refers to. */
struct frame_entry {
	uint64_t start;
	uint64_t size;
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	bool is_signal;
	struct cursor common_program;
	struct cursor program;
};

/* How the function entries of a common entry are written, and the members that they share. */
struct common_entry {
	bool is_read;
	uint64_t offset;
	uint8_t encoding;
	bool has_augmentation;
	struct frame_entry shared;
};

struct frame_section {
	struct elf_span span;
	bool is_debug_frame;
	struct common_entry last_common; /* most entries refer to the same one */
};

enum entry_kind {
	ENTRY_FUNCTION,
	ENTRY_OTHER, /* a common entry, or one that we cannot read */
	ENTRY_END,
};

/* Reads the entry at *offset, and moves that to the next one. Only ENTRY_FUNCTION sets *out. */
enum entry_kind frame_entry_read(struct frame_section *section, uint64_t *offset,
				 struct frame_entry *out);

/* Reads a DW_EH_PE value from a cursor over span. */
uint64_t encoded_read(struct cursor *in, uint8_t encoding, const struct elf_span *span);

/* Runs the entry's program as far as address. False if it is not sound. */
bool frame_entry_rule(const struct frame_entry *entry, uint64_t address, struct unwind_rule *out);
/* Runs it once, for all of its addresses from start up to end, as far as it is sound. */
MUST_CHECK struct error *frame_entry_visit_spans(const struct frame_entry *entry, uint64_t start,
						 uint64_t end, unsigned saved_register,
						 cfi_span_visitor *visit, void *context);
