/* An object's call frame information: a rule for each address, compiled on first use. */
#pragma once

#include "elf/unwind_sections.h"
#include "unwind/cfi_span.h"

struct cfi;

/* Reads next to nothing yet. file must outlive the result. */
MUST_CHECK struct error *cfi_create(struct elf_file *file, struct cfi **out);
/* The same from bytes in memory, which must outlive it. Any span may be empty. */
MUST_CHECK struct error *cfi_from_spans(struct elf_span eh_frame_header, struct elf_span eh_frame,
					struct elf_span debug_frame, struct cfi **out);
void cfi_destroy(struct cfi *cfi);
DEFINE_AUTO(cfi)

/* The rule at a link-time address, valid as long as cfi, or NULL. */
MUST_CHECK struct error *cfi_find(struct cfi *cfi, uint64_t address,
				  const struct unwind_rule **out);

/* After a look-up that found nothing: the file has no .debug_frame, and no other was tried. */
bool cfi_wants_debug_file(const struct cfi *cfi);
/* Takes the .debug_frame of a separate debug file, which may be NULL and must outlive cfi. */
void cfi_add_debug_file(struct cfi *cfi, struct elf_file *debug_file);

/* The extent of the entry that describes a link-time address; a size of 0 if none does. */
MUST_CHECK struct error *cfi_find_function(struct cfi *cfi, uint64_t address, uint64_t *start,
					   uint64_t *size);

/*
 * Visits in order what .eh_frame says of the link-time addresses from start up to end, with the
 * location of one register. It is far quicker than cfi_find for each of them.
 */
MUST_CHECK struct error *cfi_visit_spans(struct cfi *cfi, uint64_t start, uint64_t end,
					 unsigned saved_register, cfi_span_visitor *visit,
					 void *context);
