/*
 * One file's DWARF, open in libdwarf, which gets its sections from here: each is read and unpacked
 * on first use. All that differs between the releases of libdwarf is in this pair of files.
 */
#pragma once

#if __has_include(<libdwarf.h>)
#include <dwarf.h>
#include <libdwarf.h>
#else
#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#endif

#include "base/cursor.h"
#include "symbol/local_files.h"
#include "symbol/unpack.h"

enum debug_section {
	DEBUG_NOTHING,
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE_STR,
	DEBUG_ADDR,
	DEBUG_CU_INDEX,
	DEBUG_TU_INDEX,
	/* libdwarf is not shown the rest, which it reads wrongly or slowly. */
	DEBUG_LINE,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_ARANGES,
	DEBUG_SECTIONS,
};

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a debug_access;
#else
typedef Dwarf_Obj_Access_Interface debug_access;
#endif

struct debug_file {
	Dwarf_Debug handle;
	Dwarf_Error error;	   /* for every call: pass its result to debug_ok */
	struct debug_file *shared; /* its .gnu_debugaltlink file, or NULL; not owned */
	struct debug_file *whole;  /* itself, unless it is a view of one unit */
	uint64_t view_offset;
	struct elf_file *elf;
	struct local_files *files; /* to warn through */
	bool owns_elf, is_split;
	struct {
		char name[32];
		struct packed_section packed;
		uint8_t *bytes;
	} sections[DEBUG_SECTIONS];
	debug_access access;
};

enum debug_file_kind {
	DEBUG_FILE_BORROWED, /* the ELF file outlives it */
	DEBUG_FILE_SHARED,   /* made by dwz; takes the ELF file, also on failure */
	DEBUG_FILE_SPLIT,    /* a .dwo or .dwp; takes it likewise */
};

/* NULL if elf is NULL, or has no DWARF that can be read. */
struct debug_file *debug_file_open(struct local_files *files, struct elf_file *elf,
				   enum debug_file_kind kind);
/*
 * The unit at that offset as a file of its own, or NULL. To reach a unit in the whole file,
 * libdwarf reads the start of every one before it.
 */
struct debug_file *debug_file_open_view(struct debug_file *whole, uint64_t offset);
void debug_file_destroy(struct debug_file *file);

/* Whether a call succeeded. Damage is no error: it only leaves a frame without its details. */
bool debug_ok(struct debug_file *file, int status);

/* A section from that offset on; a failed cursor if there is no such place. */
struct cursor debug_file_cursor(struct debug_file *file, enum debug_section section,
				uint64_t offset);
/* The string at that offset, or "". */
const char *debug_file_text(struct debug_file *file, enum debug_section section, uint64_t offset);

/* Steps over a table that begins with its length, and gives the rest of it. */
struct cursor debug_cursor_table(struct cursor *section, unsigned *offset_size);
