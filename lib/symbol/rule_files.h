/* Finds the unwind rules that a stripped object lacks, in a sysroot and in trees of builds. */
#pragma once

#include "log/records.h"
#include "symbol/symbol_trees.h"

#define RULES_NOT_FOUND_CURE                                                                       \
	"no file of that build under --symbols or --sysroot has a .debug_frame for that code; "    \
	"build it with -g or -fasynchronous-unwind-tables"

/* Where a recorder gets such rules. Any thread may ask, one at a time. */
struct rule_supplier {
	/* A file that has the object's .debug_frame, for the caller to own; or NULL. */
	struct elf_file *(*open)(struct rule_supplier *supplier, const struct log_object *object);
	void (*destroy)(struct rule_supplier *supplier);
	const char *cure; /* for an object whose rules it did not supply */
};

static inline void rule_supplier_destroy(struct rule_supplier *supplier)
{
	supplier->destroy(supplier);
}
DEFINE_AUTO(rule_supplier)

/* The flags --sysroot and --symbols. */
struct rule_places {
	const char *sysroot; /* or NULL */
	struct symbol_folders folders;
};

static inline bool rule_places_are_set(const struct rule_places *places)
{
	return places->sysroot || places->folders.count;
}

/*
 * Looks in those places and nowhere else. It reads the trees now, so that no sample waits for
 * that. The paths must outlive the result.
 */
MUST_CHECK struct error *rule_files_create(const struct rule_places *places,
					   struct rule_supplier **out);
